//! A place as OpenStreetMap keeps it: in whole ten-millionths of a degree.

use std::fmt;

use quadlake_geometry::{Bbox, Coord};

const UNITS_PER_DEGREE: f64 = 1e7;

/// Ordered from west to east, and then from south to north.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Location {
    pub x: i32,
    pub y: i32,
}

impl Location {
    pub const UNKNOWN: Self = Self {
        x: i32::MAX,
        y: i32::MAX,
    };

    /// Unknown if it is not on the globe.
    #[inline]
    pub fn new(x: i64, y: i64) -> Self {
        match x.unsigned_abs() <= 1_800_000_000 && y.unsigned_abs() <= 900_000_000 {
            true => Self {
                x: x as i32,
                y: y as i32,
            },
            false => Self::UNKNOWN,
        }
    }

    #[inline]
    pub fn from_degrees(Coord { x, y }: Coord) -> Self {
        let units = |degrees: f64| (degrees * UNITS_PER_DEGREE + 0.5f64.copysign(degrees)) as i64;
        match x.is_nan() || y.is_nan() {
            true => Self::UNKNOWN,
            false => Self::new(units(x), units(y)),
        }
    }

    #[inline]
    pub fn degrees(self) -> Coord {
        Coord {
            x: f64::from(self.x) / UNITS_PER_DEGREE,
            y: f64::from(self.y) / UNITS_PER_DEGREE,
        }
    }

    #[inline]
    pub fn is_known(&self) -> bool {
        self.x != Self::UNKNOWN.x
    }

    #[inline]
    pub fn to_bits(self) -> i64 {
        i64::from(self.x) << 32 | i64::from(self.y.cast_unsigned())
    }

    #[inline]
    pub fn from_bits(bits: i64) -> Self {
        Self {
            x: (bits >> 32) as i32,
            y: bits as i32,
        }
    }
}

/// The box, in degrees, of the locations that are known.
pub(crate) fn extent(locations: &[Location]) -> Bbox {
    Bbox::of(
        locations
            .iter()
            .filter(|own| own.is_known())
            .map(|own| own.degrees()),
    )
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Coord { x, y } = self.degrees();
        write!(f, "POINT({x} {y})")
    }
}
