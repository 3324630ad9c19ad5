//! Axis-aligned boxes.

use std::borrow::Borrow;

use serde::{Deserialize, Serialize};

use crate::Coord;

/// A closed axis-aligned box. It is empty when a minimum exceeds its maximum or is NaN.
///
/// [`union`](Self::union), [`intersects`](Self::intersects) and [`distance`](Self::distance)
/// expect an empty box to be [`Bbox::EMPTY`], as every method here returns it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bbox {
    pub xmin: f64,
    pub ymin: f64,
    pub xmax: f64,
    pub ymax: f64,
}

impl Bbox {
    /// The box of no points, and the identity of [`union`](Self::union).
    pub const EMPTY: Self = Self::new(
        f64::INFINITY,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NEG_INFINITY,
    );

    /// The whole plane.
    pub const PLANE: Self = Self::new(
        f64::NEG_INFINITY,
        f64::NEG_INFINITY,
        f64::INFINITY,
        f64::INFINITY,
    );

    #[inline]
    pub const fn new(xmin: f64, ymin: f64, xmax: f64, ymax: f64) -> Self {
        Self {
            xmin,
            ymin,
            xmax,
            ymax,
        }
    }

    #[inline]
    pub const fn point(x: f64, y: f64) -> Self {
        Self::new(x, y, x, y)
    }

    /// The box of some coordinates. NaN ordinates are skipped.
    #[inline]
    pub fn of(coords: impl IntoIterator<Item = Coord>) -> Self {
        Self::around(coords.into_iter().map(|c| Self::point(c.x, c.y))).or_empty()
    }

    /// The union of some boxes.
    #[inline]
    pub fn around(boxes: impl IntoIterator<Item = impl Borrow<Self>>) -> Self {
        (boxes.into_iter()).fold(Self::EMPTY, |all, one| all.union(one.borrow()))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        !(self.xmin <= self.xmax && self.ymin <= self.ymax)
    }

    #[inline]
    pub fn width(&self) -> f64 {
        self.xmax - self.xmin
    }

    #[inline]
    pub fn height(&self) -> f64 {
        self.ymax - self.ymin
    }

    #[inline]
    pub(crate) fn half_perimeter(&self) -> f64 {
        self.width() + self.height()
    }

    #[inline]
    pub fn centre(&self) -> Coord {
        Coord {
            x: self.xmin * 0.5 + self.xmax * 0.5,
            y: self.ymin * 0.5 + self.ymax * 0.5,
        }
    }

    /// Whether the boxes share a point, on an edge or inside.
    #[inline]
    pub fn intersects(&self, other: &Self) -> bool {
        // EMPTY against PLANE passes the first test.
        self.meets(other) && (self.xmin <= self.xmax) & (other.xmin <= other.xmax)
    }

    /// [`intersects`](Self::intersects) for boxes that are not empty.
    #[inline]
    pub fn meets(&self, other: &Self) -> bool {
        (self.xmin <= other.xmax)
            & (self.ymin <= other.ymax)
            & (other.xmin <= self.xmax)
            & (other.ymin <= self.ymax)
    }

    /// Whether `other` is not empty and lies in this box, edges included.
    #[inline]
    pub fn contains(&self, other: &Self) -> bool {
        (self.xmin <= other.xmin)
            & (self.ymin <= other.ymin)
            & (other.xmax <= self.xmax)
            & (other.ymax <= self.ymax)
            & !other.is_empty()
    }

    /// Whether `other` is not empty and lies in this box without touching an edge.
    #[inline]
    pub fn contains_strictly(&self, other: &Self) -> bool {
        (self.xmin < other.xmin)
            & (self.ymin < other.ymin)
            & (other.xmax < self.xmax)
            & (other.ymax < self.ymax)
            & !other.is_empty()
    }

    /// Whether the point lies in this box, edges included.
    #[inline]
    pub fn contains_point(&self, point: Coord) -> bool {
        (self.xmin <= point.x)
            & (point.x <= self.xmax)
            & (self.ymin <= point.y)
            & (point.y <= self.ymax)
    }

    /// The smallest box around both. NaN ordinates of `other` are skipped.
    #[inline]
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        Self::new(
            min(self.xmin, other.xmin),
            min(self.ymin, other.ymin),
            max(self.xmax, other.xmax),
            max(self.ymax, other.ymax),
        )
    }

    /// The points in both boxes.
    #[inline]
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        self.clip(other).or_empty()
    }

    /// [`intersection`](Self::intersection) for boxes that meet.
    #[inline]
    pub(crate) fn clip(&self, other: &Self) -> Self {
        Self::new(
            max(self.xmin, other.xmin),
            max(self.ymin, other.ymin),
            min(self.xmax, other.xmax),
            min(self.ymax, other.ymax),
        )
    }

    /// A box around every point whose computed distance from this box is at most `distance`.
    /// It is empty for a negative or NaN distance, which nothing is within.
    #[inline]
    #[must_use]
    pub fn grow(&self, distance: f64) -> Self {
        if self.is_empty() || distance.is_nan() || distance < 0.0 {
            return Self::EMPTY;
        }
        if distance == f64::INFINITY {
            return Self::PLANE;
        }
        // A computed distance can fall a few roundings short of the true one.
        let reach = distance * (1.0 + 8.0 * f64::EPSILON);
        Self::new(
            (self.xmin - reach).next_down(),
            (self.ymin - reach).next_down(),
            (self.xmax + reach).next_up(),
            (self.ymax + reach).next_up(),
        )
    }

    /// The least distance between the boxes: 0 where they meet, infinite if either is empty.
    #[inline]
    pub fn distance(&self, other: &Self) -> f64 {
        self.distance_squared(other).sqrt()
    }

    /// The square of [`distance`](Self::distance).
    #[inline]
    pub fn distance_squared(&self, other: &Self) -> f64 {
        let dx = max(max(0.0, self.xmin - other.xmax), other.xmin - self.xmax);
        let dy = max(max(0.0, self.ymin - other.ymax), other.ymin - self.ymax);
        dx * dx + dy * dy
    }

    /// `[xmin, ymin, xmax, ymax]`, rounded outward so that it still covers this box.
    #[inline]
    pub fn to_f32(&self) -> [f32; 4] {
        let down = |value: f64| {
            let rounded = value as f32;
            // `next_down` without its branch, which is a toss of a coin. A zero that is too high
            // came from a negative number, and has its sign.
            let step = i32::from(f64::from(rounded) > value);
            let bits = rounded.to_bits().cast_signed();
            f32::from_bits((bits - step * (bits >> 31 | 1)).cast_unsigned())
        };
        [
            down(self.xmin),
            down(self.ymin),
            -down(-self.xmax),
            -down(-self.ymax),
        ]
    }

    #[inline]
    fn or_empty(self) -> Self {
        if self.is_empty() { Self::EMPTY } else { self }
    }
}

impl Default for Bbox {
    fn default() -> Self {
        Self::EMPTY
    }
}

/// One instruction, unlike `f64::min`. Gives `kept` if either is NaN.
#[inline]
pub(crate) fn min(kept: f64, other: f64) -> f64 {
    if other < kept { other } else { kept }
}

/// One instruction, unlike `f64::max`. Gives `kept` if either is NaN.
#[inline]
pub(crate) fn max(kept: f64, other: f64) -> f64 {
    if other > kept { other } else { kept }
}
