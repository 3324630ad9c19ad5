//! Geometries in the form that predicates and distances work on.

mod distance;
mod intersects;
mod locate;
mod pairs;
mod read;
mod region;
mod run;
pub mod unindexed;

use std::ops::{ControlFlow, Range};

pub use locate::{BoxLocation, Location};
pub(crate) use locate::{Site, cast_ray};
pub(crate) use pairs::{Edge, edge_pairs};
pub use region::Region;
use run::Run;
pub use run::positions;

use crate::wkb::Role;
use crate::{Bbox, Coord, RTree};

/// An owned two-dimensional geometry with an index of its segments. The default is empty.
///
/// The index costs little more than reading the vertices does, so every shape has one, and a shape
/// never changes as it is probed: threads share it freely.
///
/// Any geometry makes a shape. An open ring is closed, a vertex with a NaN is dropped, and a line
/// of no length is a point. The inside of a ring that crosses itself follows the even-odd rule,
/// and a collection is the union of its parts.
///
/// Answers are exact for ordinates that are 0 or between 1e-60 and 1e75 in magnitude. Larger ones
/// in lines and rings are clamped, so an infinite window still works.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    bbox: Bbox,
    coords: Vec<Coord>,
    /// The trees of all paths; see [`run`].
    boxes: Vec<Bbox>,
    paths: Vec<Path>,
    /// Present where there are too many paths to try in turn.
    path_index: Option<Box<RTree>>,
    vertex_count: usize,
    dimension: u8,
    is_rectangle: bool,
    is_union: bool,
}

/// A line, a closed ring, or a point as one segment of no length.
#[derive(Clone, Debug)]
pub(crate) struct Path {
    pub bbox: Bbox,
    pub role: Role,
    coords: Range<usize>,
    first_box: usize,
}

impl Path {
    /// What being inside this path adds to the number of polygons that cover a point.
    #[inline]
    pub fn cover(&self) -> i32 {
        match self.role {
            Role::Shell => 1,
            Role::Hole => -1,
            Role::Point | Role::Line => 0,
        }
    }

    #[inline]
    pub fn is_ring(&self) -> bool {
        self.cover() != 0
    }
}

impl Shape {
    #[inline]
    pub fn bbox(&self) -> Bbox {
        self.bbox
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// The highest dimension of a part that is not empty: 0 for points, 1 for lines, 2 for polygons.
    #[inline]
    pub fn dimension(&self) -> u8 {
        self.dimension
    }

    /// The coordinate of a shape that is one point.
    #[inline]
    pub fn as_point(&self) -> Option<Coord> {
        (self.dimension == 0 && self.paths.len() == 1).then(|| self.coords[0])
    }

    /// The number of vertices in the geometry that was read.
    #[inline]
    pub fn vertex_count(&self) -> usize {
        self.vertex_count
    }

    /// Bytes held, inline and on the heap.
    pub fn memory_size(&self) -> usize {
        size_of::<Self>()
            + self.coords.capacity() * size_of::<Coord>()
            + self.boxes.capacity() * size_of::<Bbox>()
            + self.paths.capacity() * size_of::<Path>()
            + self
                .path_index
                .as_ref()
                .map_or(0, |index| size_of::<RTree>() + index.memory_size())
    }

    /// Whether this is a collection of polygons that may overlap or share edges.
    #[inline]
    pub(crate) fn is_union(&self) -> bool {
        self.is_union
    }

    #[inline]
    pub(crate) fn vertices(&self, path: &Path) -> &[Coord] {
        &self.coords[path.coords.clone()]
    }

    /// Visits the paths whose boxes meet `window`.
    #[inline]
    pub(crate) fn paths_meeting<'a>(
        &'a self,
        window: &Bbox,
        mut visit: impl FnMut(&'a Path) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        match &self.path_index {
            Some(index) => index.try_search(window, |id| visit(&self.paths[id as usize])),
            None => self
                .paths
                .iter()
                .filter(|path| path.bbox.meets(window))
                .try_for_each(visit),
        }
    }

    #[inline]
    fn run<'a>(&'a self, path: &'a Path) -> Run<'a> {
        Run {
            bbox: &path.bbox,
            coords: self.vertices(path),
            offset: 0,
            boxes: &self.boxes[path.first_box..],
        }
    }
}

/// Breaks if `done`.
#[inline]
pub(crate) fn stop_if(done: bool) -> ControlFlow<()> {
    if done {
        ControlFlow::Break(())
    } else {
        ControlFlow::Continue(())
    }
}
