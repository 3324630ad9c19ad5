//! The named spatial relations.

use crate::Location::{Boundary, Exterior, Interior};
use crate::relate::relate_until;
use crate::{Bbox, BoxLocation, Coord, Location, Matrix, Shape};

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
    #[inline]
    pub fn test(self, a: &Shape, b: &Shape) -> bool {
        if !a.bbox().intersects(&b.bbox()) {
            return self == Self::Equals && a.is_empty() && b.is_empty();
        }
        // The shape with the larger box goes first: it is the one that may hold the other.
        let (a_size, b_size) = (a.bbox().half_perimeter(), b.bbox().half_perimeter());
        if a_size >= b_size {
            self.test_larger_first(a, b)
        } else {
            self.converse().test_larger_first(b, a)
        }
    }

    /// Whether the relation holds from `shape` to `point`.
    #[inline]
    pub fn test_point(self, shape: &Shape, point: Coord) -> bool {
        let is_that_point = || shape.bbox() == Bbox::point(point.x, point.y);
        match self {
            Self::Intersects | Self::Covers => shape.locate(point) != Exterior,
            Self::Contains => shape.locate(point) == Interior,
            Self::Touches => shape.locate(point) == Boundary,
            Self::CoveredBy | Self::Equals => is_that_point(),
            Self::Within => is_that_point() && shape.locate(point) == Interior,
            Self::Crosses | Self::Overlaps => false,
        }
    }

    /// Whether the relation holds between two points.
    #[inline]
    pub fn test_points(self, a: Coord, b: Coord) -> bool {
        a == b && !matches!(self, Self::Touches | Self::Crosses | Self::Overlaps)
    }

    /// Whether the relation can hold between shapes that have these boxes, and that meet.
    #[inline]
    pub fn fits_boxes(self, a: &Bbox, b: &Bbox) -> bool {
        match self {
            Self::Contains | Self::Covers => a.contains(b),
            Self::Within | Self::CoveredBy => b.contains(a),
            Self::Equals => a == b,
            Self::Intersects | Self::Touches | Self::Crosses | Self::Overlaps => true,
        }
    }

    fn test_larger_first(self, a: &Shape, b: &Shape) -> bool {
        if let Some(point) = b.as_point() {
            return self.test_point(a, point);
        }
        if !self.is_possible(a, b) {
            return false;
        }
        match a.locate_box(&b.bbox()) {
            BoxLocation::Exterior => false,
            BoxLocation::Interior => {
                matches!(self, Self::Intersects | Self::Contains | Self::Covers)
            }
            BoxLocation::Mixed if self == Self::Intersects => a.meets(b),
            BoxLocation::Mixed => {
                let dimensions = [a.dimension(), b.dimension()];
                let matrix = relate_until(a, b, |matrix| self.judge(matrix, dimensions).is_final());
                self.judge(&matrix, dimensions).holds()
            }
        }
    }

    /// Whether the boxes and dimensions allow the relation.
    fn is_possible(self, a: &Shape, b: &Shape) -> bool {
        match self {
            Self::Touches => a.dimension() > 0 || b.dimension() > 0,
            Self::Crosses => a.dimension() != b.dimension() || a.dimension() == 1,
            Self::Overlaps => a.dimension() == b.dimension(),
            _ => self.fits_boxes(&a.bbox(), &b.bbox()),
        }
    }

    /// What a matrix that may still grow says, where the relation [is possible](Self::is_possible).
    fn judge(self, matrix: &Matrix, [a, b]: [u8; 2]) -> Verdict {
        let any = |a: &[Location], b: &[Location]| {
            a.iter()
                .any(|&a| b.iter().any(|&b| matrix.get(a, b).is_some()))
        };
        let closure = [Interior, Boundary];
        let meet = any(&closure, &closure);
        let a_outside = any(&closure, &[Exterior]);
        let b_outside = any(&[Exterior], &closure);
        let interiors = matrix.get(Interior, Interior);
        let inner = interiors.is_some();
        let (required, forbidden) = match self {
            Self::Intersects => (meet, None),
            Self::Contains => (inner, Some(b_outside)),
            Self::Within => (inner, Some(a_outside)),
            Self::Covers => (meet, Some(b_outside)),
            Self::CoveredBy => (meet, Some(a_outside)),
            Self::Equals => (meet, Some(a_outside || b_outside)),
            Self::Touches => (meet, Some(inner)),
            Self::Crosses if a == b => (inner, Some(interiors == Some(1))),
            Self::Crosses => (inner && if a < b { a_outside } else { b_outside }, None),
            Self::Overlaps => (
                inner && a_outside && b_outside && (a != 1 || interiors == Some(1)),
                None,
            ),
        };
        Verdict {
            required,
            forbidden,
        }
    }
}

/// Both findings can only turn from false to true as a matrix grows.
struct Verdict {
    required: bool,
    /// `None` if nothing could refute the relation.
    forbidden: Option<bool>,
}

impl Verdict {
    fn is_final(&self) -> bool {
        self.forbidden.unwrap_or(self.required)
    }

    fn holds(&self) -> bool {
        self.required && self.forbidden != Some(true)
    }
}
