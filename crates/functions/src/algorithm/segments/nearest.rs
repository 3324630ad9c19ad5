//! The point of some segments that is nearest to a given one.

use quadlake_geometry::{Bbox, Coord};

use super::{FEW_GROUPS, Segments};
use crate::algorithm::measure::project;
use crate::algorithm::paths::between;

/// A point of a segment.
#[derive(Clone, Copy)]
pub(crate) struct Foot {
    /// The index of the segment's first vertex.
    pub start: usize,
    pub fraction: f64,
    /// Of its distance from what it is nearest to.
    pub squared: f64,
}

impl Segments {
    /// The first of the nearest points to `point`, if its squared distance is less than `bound`.
    pub fn nearest(&self, point: Coord, bound: f64) -> Option<Foot> {
        let target = Bbox::point(point.x, point.y);
        let mut best = Foot {
            start: 0,
            fraction: f64::NAN,
            squared: bound,
        };
        let search = |best: &mut Foot, group: usize| {
            let group = self.groups[group];
            near_boxes(self.boxes_of_runs(group), &target, best, |best, run| {
                for start in group.run(run).segments() {
                    let (fraction, squared) =
                        project(point, self.vertices[start], self.vertices[start + 1]);
                    if squared < best.squared || (squared == best.squared && start < best.start) {
                        *best = Foot {
                            start,
                            fraction,
                            squared,
                        };
                    }
                }
            });
        };
        match &self.tree {
            None => near_boxes(&self.group_boxes, &target, &mut best, search),
            Some(tree) if tree.bbox().distance_squared(&target) > bound => {}
            Some(tree) => {
                for (_, group) in tree.nearest(&target) {
                    if self.group_boxes[group as usize].distance_squared(&target) > best.squared {
                        break;
                    }
                    search(&mut best, group as usize);
                }
            }
        }
        (best.squared < bound).then_some(best)
    }

    pub fn place(&self, foot: Foot) -> Coord {
        let [start, end] = [0, 1].map(|step| self.vertices[foot.start + step].into());
        between(start, end, foot.fraction).xy()
    }
}

/// Visits the nearest box, and then the others that could still hold something as near as `best`.
#[inline]
fn near_boxes(boxes: &[Bbox], target: &Bbox, best: &mut Foot, visit: impl Fn(&mut Foot, usize)) {
    let mut distances = [f64::INFINITY; FEW_GROUPS];
    let (mut nearest, mut least) = (0, f64::INFINITY);
    for (index, bbox) in boxes.iter().enumerate() {
        distances[index] = bbox.distance_squared(target);
        if distances[index] < least {
            (nearest, least) = (index, distances[index]);
        }
    }
    if boxes.is_empty() || least > best.squared {
        return;
    }
    visit(best, nearest);
    for (index, &distance) in distances[..boxes.len()].iter().enumerate() {
        if distance <= best.squared && index != nearest {
            visit(best, index);
        }
    }
}
