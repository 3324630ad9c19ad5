//! The DE-9IM relation of two shapes, from the topology at a few points.
//!
//! Overlaid, two shapes cut the plane into points, edges and faces. Each of those adjoins a point
//! where the shapes meet, or where a path starts or ends, so examining just these nodes fills the
//! matrix. No overlay is built and no coordinate is rounded.

mod crossing;
mod matrix;
mod node;

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use crossing::Crossing;
pub use matrix::Matrix;
pub(crate) use node::Node;

use crate::Location::{Exterior, Interior};
use crate::shape::{Edge, Path, Site, edge_pairs, stop_if};
use crate::wkb::Role;
use crate::{Bbox, Coord, Shape};

/// Vertices with more spokes are remembered, as each pair of spokes leads to them again.
const BUSY_DEGREE: usize = 8;

impl Shape {
    /// The whole DE-9IM matrix. A [`Predicate`](crate::Predicate) does less work.
    pub fn relate(&self, other: &Self) -> Matrix {
        Relation::new([self, other], Bbox::PLANE, |_: &Matrix| false).finish()
    }
}

/// Enough of the matrix to tell whether and in what dimension the interiors meet, whether the
/// shapes meet, and whether each has a point outside the other. Stops early once `decided`.
pub(crate) fn relate_until(a: &Shape, b: &Shape, decided: impl Fn(&Matrix) -> bool) -> Matrix {
    let mut relation = Relation::new([a, b], a.bbox().intersection(&b.bbox()), decided);
    // This is all that the parts outside the window could add.
    for (shape, locations) in [(a, [Interior, Exterior]), (b, [Exterior, Interior])] {
        if shape.bbox() != relation.window {
            relation.matrix.raise(locations, 0);
        }
    }
    relation.finish()
}

struct Relation<'a, F> {
    shapes: [&'a Shape; 2],
    window: Bbox,
    decided: F,
    matrix: Matrix,
    node: Node,
    busy_vertices: BTreeSet<[u64; 2]>,
}

impl<'a, F: Fn(&Matrix) -> bool> Relation<'a, F> {
    fn new(shapes: [&'a Shape; 2], window: Bbox, decided: F) -> Self {
        let mut matrix = Matrix::default();
        matrix.raise([Exterior, Exterior], 2);
        Self {
            shapes,
            window,
            decided,
            matrix,
            node: Node::default(),
            busy_vertices: BTreeSet::new(),
        }
    }

    fn finish(mut self) -> Matrix {
        let _ = self.visit_nodes();
        self.matrix
    }

    fn visit_nodes(&mut self) -> ControlFlow<()> {
        let ([a, b], window) = (self.shapes, self.window);
        for shape in [a, b] {
            shape.paths_meeting(&window, |path| {
                let vertices = shape.vertices(path);
                self.visit_vertex(vertices[0])?;
                match path.role {
                    Role::Line => self.visit_vertex(vertices[vertices.len() - 1]),
                    _ => ControlFlow::Continue(()),
                }
            })?;
        }
        let common = a.bbox().intersection(&b.bbox());
        // Nothing changes along two identical paths, unless another path meets them.
        let differ = |a_path: &Path, b_path: &Path| a.vertices(a_path) != b.vertices(b_path);
        edge_pairs(a, b, &common, differ, |a, b| self.visit_contacts(a, b))?;
        // The boundary of a union also turns where its own rings meet.
        for shape in [a, b].into_iter().filter(|shape| shape.is_union()) {
            let distinct_rings =
                |a: &Path, b: &Path| a.is_ring() && b.is_ring() && std::ptr::from_ref(a) < b;
            edge_pairs(shape, shape, &window, distinct_rings, |a, b| {
                self.visit_contacts(a, b)
            })?;
        }
        ControlFlow::Continue(())
    }

    /// Visits the nodes where two segments meet. Their ends are left to the segments that follow.
    #[inline]
    fn visit_contacts(&mut self, a_edge: Edge<'_>, b_edge: Edge<'_>) -> ControlFlow<()> {
        let (a, b) = (a_edge.segment(), b_edge.segment());
        if a.start == b.start {
            // Along a shared border, nothing changes between its first vertex and its last.
            let is_shared = match (a_edge.previous(), b_edge.previous()) {
                (Some(a_previous), Some(b_previous)) => {
                    let around = [a_previous, a.end];
                    !around.contains(&a.start)
                        && (around == [b_previous, b.end] || around == [b.end, b_previous])
                }
                _ => false,
            };
            if !is_shared {
                self.visit_vertex(a.start)?;
            }
            return ControlFlow::Continue(());
        }
        if b.passes_through(a.start) {
            self.visit_vertex(a.start)?;
        }
        if a.passes_through(b.start) {
            self.visit_vertex(b.start)?;
        }
        let share_an_end = a.start == b.end || a.end == b.start || a.end == b.end;
        if !share_an_end && a.crosses(&b) {
            self.visit(&Crossing::new(a, b))?;
        }
        ControlFlow::Continue(())
    }

    fn visit_vertex(&mut self, vertex: Coord) -> ControlFlow<()> {
        let key = [vertex.x.to_bits(), vertex.y.to_bits()];
        if self.window.contains_point(vertex) && !self.busy_vertices.contains(&key) {
            self.visit(&vertex)?;
            if self.node.degree() > BUSY_DEGREE {
                self.busy_vertices.insert(key);
            }
        }
        ControlFlow::Continue(())
    }

    fn visit(&mut self, site: &impl Site) -> ControlFlow<()> {
        self.node.relate(self.shapes, site, &mut self.matrix);
        stop_if((self.decided)(&self.matrix))
    }
}
