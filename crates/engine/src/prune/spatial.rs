//! Conditions between a geometry column and a constant shape.

use quadlake_functions::Reach;
use quadlake_geometry::{Bbox, BoxLocation, Predicate, Shape, WkbError, wkb};

use super::Verdict;
use super::stats::Boxes;

/// A box is judged by distance only with this much to spare, relative to the coordinates, so that
/// rounding cannot make it disagree with the exact test.
const DISTANCE_MARGIN: f64 = 1e-9;

/// Past this, products of lengths may overflow, and the distance to a box's centre says nothing.
const MAX_SQUARABLE: f64 = 1e60;

#[derive(Debug, Clone, Copy)]
pub(super) enum Relation {
    /// With the shape as the first argument.
    Predicate(Predicate),
    /// Finite and not negative.
    WithinDistance(f64),
    /// The geometry's box meets the shape.
    BoxMeets,
    /// On the globe, the geometry may come within this reach. It is never negated.
    Reaches(Reach),
}

#[derive(Debug)]
pub(crate) struct Spatial {
    pub(super) column: usize,
    /// Not empty, so the relation is false for every empty geometry.
    shape: Shape,
    relation: Relation,
    pub(super) negated: bool,
    /// Met by every geometry for which the relation holds.
    reach: Bbox,
    margin: f64,
}

impl Spatial {
    pub(super) fn new(column: usize, shape: Shape, relation: Relation, negated: bool) -> Self {
        let bbox = shape.bbox();
        let (reach, margin) = match relation {
            Relation::Predicate(_) | Relation::BoxMeets => (bbox, 0.0),
            Relation::Reaches(_) => (Bbox::PLANE, 0.0),
            Relation::WithinDistance(distance) => {
                let sides = [bbox.xmin, bbox.ymin, bbox.xmax, bbox.ymax].map(f64::abs);
                let margin = (sides.into_iter().fold(0.0, f64::max) + distance) * DISTANCE_MARGIN;
                (bbox.grow(distance + margin), margin)
            }
        };
        Self {
            column,
            shape,
            relation,
            negated,
            reach,
            margin,
        }
    }

    pub(super) fn window(&self) -> Option<Bbox> {
        (!self.negated).then_some(self.reach)
    }

    /// A guess at the share of rows that pass, if they are spread evenly over a box.
    pub(super) fn share_of(&self, bbox: &Bbox) -> f64 {
        let common = self.reach.intersection(bbox);
        let share = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 1.0 };
        let inside = share(common.width(), bbox.width()) * share(common.height(), bbox.height());
        let passing = if self.negated { 1.0 - inside } else { inside };
        if passing > 0.0 { passing.min(1.0) } else { 0.0 }
    }

    #[inline]
    pub(super) fn verdict(&self, boxes: Boxes) -> Verdict {
        // A negation holds for empty geometries, which no box tells of.
        if self.negated && !boxes.complete {
            return Verdict::Unknown;
        }
        let answer = self.answer_in(&boxes.bbox);
        Verdict::of(answer.map(|answer| answer != self.negated), boxes.complete)
    }

    /// Whether the relation holds, if that is the same for every geometry inside the box.
    #[inline]
    fn answer_in(&self, bbox: &Bbox) -> Option<bool> {
        use Predicate::*;
        if !self.reach.intersects(bbox) {
            return Some(false);
        }
        let predicate = match self.relation {
            Relation::WithinDistance(distance) => return self.near(bbox, distance),
            Relation::Predicate(Within | CoveredBy | Equals) => {
                return (!bbox.contains(&self.reach)).then_some(false);
            }
            Relation::Predicate(predicate) => predicate,
            Relation::BoxMeets => Intersects,
            Relation::Reaches(reach) => {
                return (!reach.meets(&Reach::of_box(bbox, 0.0))).then_some(false);
            }
        };
        match self.shape.locate_box(bbox) {
            BoxLocation::Exterior => Some(false),
            BoxLocation::Interior => Some(matches!(predicate, Intersects | Contains | Covers)),
            BoxLocation::Mixed => None,
        }
    }

    fn near(&self, bbox: &Bbox, distance: f64) -> Option<bool> {
        let radius = bbox.width().hypot(bbox.height()) / 2.0;
        if radius.is_nan()
            || radius.max(self.reach.width()).max(self.reach.height()) > MAX_SQUARABLE
        {
            return None;
        }
        let slack = radius * (1.0 + DISTANCE_MARGIN) + self.margin;
        let to_centre = self.shape.distance_to_point(bbox.centre());
        if to_centre - slack > distance {
            return Some(false);
        }
        let inside = || to_centre == 0.0 && self.shape.locate_box(bbox) == BoxLocation::Interior;
        (to_centre + slack < distance || inside()).then_some(true)
    }

    /// The exact test. `scratch` lends its buffers.
    #[inline]
    pub(super) fn test(&self, wkb: &[u8], scratch: &mut Shape) -> Result<bool, WkbError> {
        let holds = match (wkb::point_xy(wkb), self.relation) {
            (Some(point), _) if !self.reach.contains_point(point) => false,
            (Some(point), Relation::Predicate(p)) => p.test_point(&self.shape, point),
            (Some(point), Relation::WithinDistance(d)) => self.shape.distance_to_point(point) <= d,
            (None, Relation::Predicate(predicate)) => {
                scratch.read_wkb(wkb)?;
                predicate.test(&self.shape, scratch)
            }
            (None, Relation::WithinDistance(distance)) => {
                scratch.read_wkb(wkb)?;
                self.shape.within_distance(scratch, distance)
            }
            (_, Relation::BoxMeets | Relation::Reaches(_)) => {
                self.answer_in(&wkb::bbox(wkb)?) != Some(false)
            }
        };
        Ok(holds != self.negated)
    }
}
