//! Points of the unit sphere, as vectors from its centre.

use std::ops::{Add, Mul, Sub};

use quadlake_geometry::Coord;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Vector(pub [f64; 3]);

impl Vector {
    pub fn of(place: Coord) -> Self {
        let ((sin_x, cos_x), (sin_y, cos_y)) = (
            place.x.to_radians().sin_cos(),
            place.y.to_radians().sin_cos(),
        );
        Self([cos_y * cos_x, cos_y * sin_x, sin_y])
    }

    /// The longitude and latitude that a vector of any length points at.
    pub fn place(self) -> Coord {
        let [x, y, z] = self.0;
        Coord {
            x: y.atan2(x).to_degrees(),
            y: z.atan2(x.hypot(y)).to_degrees(),
        }
    }

    #[inline]
    pub fn dot(self, Self([x, y, z]): Self) -> f64 {
        self.0[0] * x + self.0[1] * y + self.0[2] * z
    }

    #[inline]
    pub fn cross(self, Self([x, y, z]): Self) -> Self {
        let [a, b, c] = self.0;
        Self([b * z - c * y, c * x - a * z, a * y - b * x])
    }

    /// The cross product, in a form that keeps its digits for points close together.
    #[inline]
    pub fn normal(self, other: Self) -> Self {
        self.cross(other - self)
    }

    #[inline]
    pub fn length(self) -> f64 {
        self.dot(self).sqrt()
    }

    /// Zero stays zero.
    #[inline]
    pub fn unit(self) -> Self {
        let length = self.length();
        if length > 0.0 {
            self * length.recip()
        } else {
            self
        }
    }

    pub fn angle(self, other: Self) -> f64 {
        self.normal(other).length().atan2(self.dot(other))
    }
}

impl Add for Vector {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|axis| self.0[axis] + other.0[axis]))
    }
}

impl Sub for Vector {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|axis| self.0[axis] - other.0[axis]))
    }
}

impl Mul<f64> for Vector {
    type Output = Self;

    #[inline]
    fn mul(self, factor: f64) -> Self {
        Self(self.0.map(|value| value * factor))
    }
}
