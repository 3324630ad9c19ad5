//! The pairs of segments of two shapes that may meet.

use std::ops::ControlFlow;

use super::run::{Run, positions};
use super::{Path, Shape};
use crate::segment::Segment;
use crate::{Bbox, Coord};

/// A segment in its path.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge<'a> {
    vertices: &'a [Coord],
    index: usize,
}

impl Edge<'_> {
    #[inline]
    pub fn segment(&self) -> Segment {
        Segment {
            start: self.vertices[self.index],
            end: self.vertices[self.index + 1],
        }
    }

    /// The vertex before the segment's start.
    #[inline]
    pub fn previous(&self) -> Option<Coord> {
        self.index.checked_sub(1).map(|index| self.vertices[index])
    }
}

/// Visits the pairs of segments whose boxes meet each other and `window`, in those pairs of paths
/// that `wanted` accepts.
#[inline]
pub(crate) fn edge_pairs(
    a: &Shape,
    b: &Shape,
    window: &Bbox,
    wanted: impl Fn(&Path, &Path) -> bool,
    mut visit: impl FnMut(Edge<'_>, Edge<'_>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    a.paths_meeting(window, |a_path| {
        b.paths_meeting(&a_path.bbox.intersection(window), |b_path| {
            if !wanted(a_path, b_path) {
                return ControlFlow::Continue(());
            }
            let (a_vertices, b_vertices) = (a.vertices(a_path), b.vertices(b_path));
            descend(
                a.run(a_path),
                b.run(b_path),
                window,
                &mut |a_index, b_index| {
                    visit(
                        Edge {
                            vertices: a_vertices,
                            index: a_index,
                        },
                        Edge {
                            vertices: b_vertices,
                            index: b_index,
                        },
                    )
                },
            )
        })
    })
}

fn descend(
    a: Run<'_>,
    b: Run<'_>,
    window: &Bbox,
    visit: &mut impl FnMut(usize, usize) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let window = &window.clip(a.bbox).clip(b.bbox);
    let in_window = |bbox: &Bbox| bbox.meets(window);
    if a.opens_before(&b) {
        return a
            .children()
            .matching(in_window)
            .try_for_each(|child| descend(child, b, window, visit));
    }
    if !b.is_leaf() {
        return b
            .children()
            .matching(in_window)
            .try_for_each(|child| descend(a, child, window, visit));
    }
    for a_index in positions(a.segments().map(|segment| in_window(&segment.bbox()))) {
        let a_box = Segment {
            start: a.coords[a_index],
            end: a.coords[a_index + 1],
        }
        .bbox()
        .clip(window);
        for b_index in positions(b.segments().map(|segment| segment.bbox().meets(&a_box))) {
            visit(a.offset + a_index, b.offset + b_index)?;
        }
    }
    ControlFlow::Continue(())
}
