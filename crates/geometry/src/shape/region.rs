//! The outline of a shape's polygons, as far as it matters within a window.

use std::ops::ControlFlow;

use super::Shape;
use super::run::Run;
use crate::{Bbox, Coord};

/// A shape whose rings know which way they wind.
#[derive(Debug)]
pub struct Region {
    shape: Shape,
    /// For each path: 1 if its polygon lies to its left, -1 if to its right, and 0 if it has none.
    senses: Vec<f64>,
}

impl Region {
    pub fn new(shape: Shape) -> Self {
        let senses = shape.paths.iter().map(|path| {
            let ring = shape.vertices(path);
            let cross = |[a, b]: &[Coord; 2]| (a.x - b.x) * (a.y + b.y - 2.0 * ring[0].y);
            let doubled_area: f64 = ring.array_windows().map(cross).sum();
            f64::from(path.cover()) * doubled_area.signum()
        });
        let senses = senses.collect();
        Self { shape, senses }
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Visits chains of vertices, each with its sense. They join into rings that wind around each
    /// point of `window` as the shape's do, but cut short where they are away from it.
    pub fn chains_near(&self, window: &Bbox, mut visit: impl FnMut(&[Coord], f64)) {
        let _ = self.shape.paths_meeting(window, |path| {
            if let Some(index) = self.shape.paths.element_offset(path)
                && path.is_ring()
            {
                let visit = &mut |chain: &[Coord]| visit(chain, self.senses[index]);
                visit_chains(self.shape.run(path), window, visit);
            }
            ControlFlow::Continue(())
        });
    }
}

fn visit_chains(run: Run<'_>, window: &Bbox, visit: &mut impl FnMut(&[Coord])) {
    if !run.bbox.meets(window) {
        // The chord stays in the run's box, and so passes the window on the same side.
        visit(&[run.coords[0], run.coords[run.coords.len() - 1]]);
    } else if run.is_leaf() || window.contains(run.bbox) {
        visit(run.coords);
    } else {
        for child in run.children().matching(|_| true) {
            visit_chains(child, window, visit);
        }
    }
}
