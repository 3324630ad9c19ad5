//! The point where two segments cross, known exactly without being rounded.

use std::cmp::Ordering;

use crate::exact::{approximate_area, side_of_crossing};
use crate::segment::Segment;
use crate::shape::Site;
use crate::{Bbox, Coord};

pub(super) struct Crossing {
    first: Segment,
    second: Segment,
    /// Certain to hold the point, and usually a few roundings wide.
    window: Bbox,
}

impl Crossing {
    /// The segments must [cross](Segment::crosses).
    pub fn new(first: Segment, second: Segment) -> Self {
        // The point divides `first` in the ratio of its ends' distances from `second`.
        let [start, end] = first.ends().map(|end| {
            let (area, error) = approximate_area(second.start, second.end, end);
            ((area.abs() - error).max(0.0), area.abs() + error)
        });
        let fractions = [start.0 / (start.0 + end.1), start.1 / (start.1 + end.0)];
        let estimate =
            Bbox::of(fractions.map(|fraction| first.start + (first.end - first.start) * fraction));
        let magnitude: f64 = first
            .ends()
            .iter()
            .map(|end| end.x.abs() + end.y.abs())
            .sum();
        let window = estimate
            .grow(8.0 * f64::EPSILON * magnitude)
            .intersection(&first.bbox())
            .intersection(&second.bbox());
        Self {
            first,
            second,
            window,
        }
    }

    /// How the point's x compares with `x`.
    fn compare_x(&self, x: f64) -> Ordering {
        compare_range(self.window.xmin, self.window.xmax, x)
            .unwrap_or_else(|| self.side(Coord { x, y: 1.0 }, Coord { x, y: 0.0 }))
    }

    /// How the point's y compares with `y`.
    fn compare_y(&self, y: f64) -> Ordering {
        compare_range(self.window.ymin, self.window.ymax, y)
            .unwrap_or_else(|| self.side(Coord { x: 0.0, y }, Coord { x: 1.0, y }))
    }

    fn side(&self, a: Coord, b: Coord) -> Ordering {
        side_of_crossing(a, b, self.first.ends(), self.second.ends())
    }
}

/// How every value of a range compares with `value`, if all compare alike.
fn compare_range(low: f64, high: f64, value: f64) -> Option<Ordering> {
    low.partial_cmp(&value)
        .filter(|&order| Some(order) == high.partial_cmp(&value))
}

impl Site for Crossing {
    fn window(&self) -> Bbox {
        self.window
    }

    fn is_below(&self, y: f64) -> bool {
        self.compare_y(y).is_lt()
    }

    fn side_of(&self, segment: &Segment) -> Option<Ordering> {
        if *segment == self.first || *segment == self.second {
            return None;
        }
        let side = self
            .window
            .side_of(segment)
            .unwrap_or_else(|| self.side(segment.start, segment.end));
        let Bbox {
            xmin,
            ymin,
            xmax,
            ymax,
        } = segment.bbox();
        let touches = side.is_eq()
            && self.compare_x(xmin).is_ge()
            && self.compare_x(xmax).is_le()
            && self.compare_y(ymin).is_ge()
            && self.compare_y(ymax).is_le();
        // On the line but past an end, the side is not used: a ray cannot straddle that segment.
        (!touches).then_some(side)
    }

    fn is_at(&self, vertex: Coord) -> bool {
        self.window.contains_point(vertex)
            && self.first.side(vertex).is_eq()
            && self.second.side(vertex).is_eq()
    }
}
