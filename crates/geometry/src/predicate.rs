//! The named spatial relations.
#![allow(clippy::todo, unused_variables)]

use crate::{Coord, Shape};

/// A relation between two shapes, as the OGC's Simple Features define it.
///
/// Each one implies that the shapes share a point, except that two empty shapes are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Predicate {
    Intersects,
    Contains,
    Within,
    Covers,
    CoveredBy,
    Touches,
    Crosses,
    Overlaps,
    Equals,
}

impl Predicate {
    pub const ALL: [Self; 9] = [
        Self::Intersects,
        Self::Contains,
        Self::Within,
        Self::Covers,
        Self::CoveredBy,
        Self::Touches,
        Self::Crosses,
        Self::Overlaps,
        Self::Equals,
    ];

    /// The predicate that gives the same answer with the arguments swapped.
    #[inline]
    #[must_use]
    pub fn converse(self) -> Self {
        match self {
            Self::Contains => Self::Within,
            Self::Within => Self::Contains,
            Self::Covers => Self::CoveredBy,
            Self::CoveredBy => Self::Covers,
            symmetric => symmetric,
        }
    }

    pub fn sql_name(self) -> &'static str {
        match self {
            Self::Intersects => "st_intersects",
            Self::Contains => "st_contains",
            Self::Within => "st_within",
            Self::Covers => "st_covers",
            Self::CoveredBy => "st_coveredby",
            Self::Touches => "st_touches",
            Self::Crosses => "st_crosses",
            Self::Overlaps => "st_overlaps",
            Self::Equals => "st_equals",
        }
    }

    pub fn from_sql_name(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|predicate| predicate.sql_name() == name)
    }

    /// Whether the relation holds from `a` to `b`.
    pub fn test(self, a: &Shape, b: &Shape) -> bool {
        todo!()
    }

    /// Whether the relation holds from `shape` to `point`.
    pub fn test_point(self, shape: &Shape, point: Coord) -> bool {
        todo!()
    }
}
