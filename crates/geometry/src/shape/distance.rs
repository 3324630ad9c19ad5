//! Planar distance, by branch and bound over the trees of runs.

use std::ops::ControlFlow;

use super::run::{FANOUT, LEAF, Run};
use super::{Location, Shape, stop_if};
use crate::bbox::min;
use crate::segment::distance_squared;
use crate::{Bbox, Coord, Predicate};

impl Shape {
    /// The distance to the nearest point of the shape; infinite if it is empty. It equals
    /// [`distance`](Self::distance) to that point, and is never less than that of the box.
    #[inline(always)]
    pub fn distance_to_point(&self, point: Coord) -> f64 {
        if self.locate(point) != Location::Exterior {
            return 0.0;
        }
        if self.paths.len() == 1 && self.coords.len() <= LEAF + 1 {
            return distance_squared(&self.coords, point).sqrt();
        }
        let mut search = Search::nearest();
        let _ = search.shape_to_point(self, point);
        search.best.sqrt()
    }

    /// The distance between the nearest points of two shapes; `None` if either is empty.
    pub fn distance(&self, other: &Self) -> Option<f64> {
        (!self.is_empty() && !other.is_empty()).then(|| Search::nearest().between(self, other))
    }

    /// Whether [`distance`](Self::distance) is at most `distance`, found with less work.
    pub fn within_distance(&self, other: &Self, distance: f64) -> bool {
        !self.is_empty()
            && !other.is_empty()
            && self.bbox.distance(&other.bbox) <= distance
            && Search::within(distance).between(self, other) <= distance
    }
}

struct Search {
    /// The least squared distance so far.
    best: f64,
    /// The search ends at this distance.
    enough: f64,
}

impl Search {
    #[inline]
    fn nearest() -> Self {
        Self {
            best: f64::INFINITY,
            enough: 0.0,
        }
    }

    fn within(distance: f64) -> Self {
        // Just beyond every square whose root rounds to `distance`.
        let best = (distance * distance * (1.0 + 8.0 * f64::EPSILON)).next_up();
        Self {
            best,
            enough: distance,
        }
    }

    fn between(mut self, a: &Shape, b: &Shape) -> f64 {
        if Predicate::Intersects.test(a, b) {
            return 0.0;
        }
        let (few, many) = if a.paths.len() <= b.paths.len() {
            (a, b)
        } else {
            (b, a)
        };
        let _ = match (a.as_point(), b.as_point()) {
            (_, Some(point)) => self.shape_to_point(a, point),
            (Some(point), _) => self.shape_to_point(b, point),
            _ => self.near_paths(few, &many.bbox, |search, a| {
                search.near_paths(many, a.bbox, |search, b| search.run_to_run(a, b))
            }),
        };
        self.best.sqrt()
    }

    #[inline]
    fn shape_to_point(&mut self, shape: &Shape, point: Coord) -> ControlFlow<()> {
        self.near_paths(shape, &Bbox::point(point.x, point.y), |search, run| {
            search.run_to_point(run, point)
        })
    }

    fn run_to_point(&mut self, run: Run<'_>, point: Coord) -> ControlFlow<()> {
        if !run.is_leaf() {
            return self.near_children(run, &Bbox::point(point.x, point.y), |search, child| {
                search.run_to_point(child, point)
            });
        }
        self.offer(distance_squared(run.coords, point))
    }

    fn run_to_run(&mut self, a: Run<'_>, b: Run<'_>) -> ControlFlow<()> {
        if a.opens_before(&b) {
            return self.near_children(a, b.bbox, |search, child| search.run_to_run(child, b));
        }
        if !b.is_leaf() {
            return self.near_children(b, a.bbox, |search, child| search.run_to_run(a, child));
        }
        // Segments that do not cross are nearest at an end of one of them.
        for (leaf, other) in [(a, b), (b, a)] {
            for &vertex in other.coords {
                if leaf.bbox.distance_squared(&Bbox::point(vertex.x, vertex.y)) < self.best {
                    self.offer(distance_squared(leaf.coords, vertex))?;
                }
            }
        }
        ControlFlow::Continue(())
    }

    #[inline]
    fn offer(&mut self, squared: f64) -> ControlFlow<()> {
        self.best = min(self.best, squared);
        stop_if(self.enough > 0.0 && self.best.sqrt() <= self.enough)
    }

    /// Visits the paths that could still be the nearest to `target`.
    #[inline]
    fn near_paths<'a>(
        &mut self,
        shape: &'a Shape,
        target: &Bbox,
        mut visit: impl FnMut(&mut Self, Run<'a>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        if let [path] = &shape.paths[..] {
            return visit(self, shape.run(path));
        }
        let Some(index) = &shape.path_index else {
            for path in &shape.paths {
                if path.bbox.distance_squared(target) < self.best {
                    visit(self, shape.run(path))?;
                }
            }
            return ControlFlow::Continue(());
        };
        for (distance, id) in index.nearest(target) {
            if distance > self.best.sqrt() {
                break;
            }
            visit(self, shape.run(&shape.paths[id as usize]))?;
        }
        ControlFlow::Continue(())
    }

    /// Visits the children that could still be the nearest to `target`, nearest first.
    #[inline]
    fn near_children<'a>(
        &mut self,
        run: Run<'a>,
        target: &Bbox,
        mut visit: impl FnMut(&mut Self, Run<'a>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let children = run.children();
        let mut distances = [f64::INFINITY; FANOUT];
        for (distance, bbox) in distances.iter_mut().zip(children.bboxes) {
            *distance = bbox.distance_squared(target);
        }
        loop {
            let nearest = (1..FANOUT).fold(0, |nearest, index| {
                if distances[index] < distances[nearest] {
                    index
                } else {
                    nearest
                }
            });
            if distances[nearest] >= self.best {
                return ControlFlow::Continue(());
            }
            distances[nearest] = f64::INFINITY;
            visit(self, children.get(nearest))?;
        }
    }
}
