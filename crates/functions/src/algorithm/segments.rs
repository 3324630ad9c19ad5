//! An index of the segments of a geometry's points, lines and rings.

use std::ops::Range;

use geo::Line;
use quadlake_geometry::wkb::{Position, Role, Wkb};
use quadlake_geometry::{Bbox, Coord, RTree};

use super::measure::project;
use super::paths::between;

/// Segments that follow one another lie close together, so this many share a box.
const RUN: usize = 8;
/// Up to this many runs, trying each is faster than building a tree.
const FEW_RUNS: usize = 24;

/// Keeps its buffers from one geometry to the next. No path repeats a vertex at once, but a path
/// of one vertex has it twice, as a segment of no length.
#[derive(Default)]
pub(crate) struct Segments {
    pub vertices: Vec<Position>,
    pub paths: Vec<Path>,
    runs: Vec<Run>,
    boxes: Vec<Bbox>,
    tree: Option<RTree>,
}

pub(crate) struct Path {
    pub role: Role,
    pub vertices: Range<usize>,
}

struct Run {
    path: usize,
    starts: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Segment {
    pub path: usize,
    /// The index of its first vertex.
    pub start: usize,
}

impl Segments {
    pub fn of(geometry: &Wkb<'_>) -> Self {
        let mut segments = Self::default();
        segments.read(geometry);
        segments
    }

    pub fn read(&mut self, geometry: &Wkb<'_>) {
        self.vertices.clear();
        self.paths.clear();
        self.runs.clear();
        self.boxes.clear();
        geometry.for_each_sequence(|role, path| self.add(role, path.positions()));
        self.index();
    }

    /// [`index`](Self::index) must follow the last path.
    pub fn add(&mut self, role: Role, vertices: impl Iterator<Item = Position>) {
        let first = self.vertices.len();
        for vertex in vertices {
            if self.vertices[first..]
                .last()
                .is_none_or(|last| last.xy() != vertex.xy())
            {
                self.vertices.push(vertex);
            }
        }
        match self.vertices[first..] {
            [] => return,
            [only] => self.vertices.push(only),
            _ => {}
        }
        let last = self.vertices.len() - 1;
        for start in (first..last).step_by(RUN) {
            let end = last.min(start + RUN);
            self.boxes.push(Bbox::of(
                self.vertices[start..=end].iter().map(Position::xy),
            ));
            self.runs.push(Run {
                path: self.paths.len(),
                starts: start..end,
            });
        }
        self.paths.push(Path {
            role,
            vertices: first..last + 1,
        });
    }

    pub fn index(&mut self) {
        self.tree = (self.runs.len() > FEW_RUNS).then(|| RTree::new(&self.boxes));
    }

    pub fn path(&self, path: usize) -> &[Position] {
        &self.vertices[self.paths[path].vertices.clone()]
    }

    #[inline]
    pub fn line(&self, segment: Segment) -> Line {
        Line::new(
            self.vertices[segment.start].xy(),
            self.vertices[segment.start + 1].xy(),
        )
    }

    #[inline]
    fn bbox(&self, segment: Segment) -> Bbox {
        let Line { start, end } = self.line(segment);
        Bbox::of([start, end])
    }

    #[inline]
    fn segments_of(&self, run: usize) -> impl Iterator<Item = Segment> + use<> {
        let path = self.runs[run].path;
        self.runs[run]
            .starts
            .clone()
            .map(move |start| Segment { path, start })
    }

    #[inline]
    fn runs_meeting(&self, window: &Bbox, mut visit: impl FnMut(usize)) {
        match &self.tree {
            Some(tree) => tree.search(window, |run| visit(run as usize)),
            None => (0..self.runs.len())
                .filter(|&run| self.boxes[run].intersects(window))
                .for_each(visit),
        }
    }

    /// Visits the segments whose boxes meet `window`.
    pub fn meeting(&self, window: &Bbox, mut visit: impl FnMut(Segment)) {
        self.runs_meeting(window, |run| {
            self.segments_of(run)
                .filter(|&segment| self.bbox(segment).intersects(window))
                .for_each(&mut visit);
        });
    }

    /// Visits each two segments whose boxes meet, the earlier one first.
    pub fn pairs(&self, mut visit: impl FnMut(Segment, Segment)) {
        for (run, bbox) in self.boxes.iter().enumerate() {
            self.runs_meeting(bbox, |other| {
                if other < run {
                    return;
                }
                for a in self.segments_of(run) {
                    let window = self.bbox(a);
                    if window.intersects(&self.boxes[other]) {
                        let later = self.segments_of(other).filter(|b| b.start > a.start);
                        later
                            .filter(|&b| self.bbox(b).intersects(&window))
                            .for_each(|b| visit(a, b));
                    }
                }
            });
        }
    }

    /// The first of the nearest points to `point`, and its squared distance, if that is less than
    /// `bound`.
    pub fn nearest(&self, point: Coord, bound: f64) -> Option<(Position, f64)> {
        let target = Bbox::point(point.x, point.y);
        let (mut least, mut found) = (bound, None);
        let mut search = |run: usize| {
            if self.boxes[run].distance_squared(&target) > least {
                return false;
            }
            for segment in self.segments_of(run) {
                let line = self.line(segment);
                let (fraction, squared) = project(point, line.start, line.end);
                let is_earlier = || found.is_some_and(|(start, _)| segment.start < start);
                if squared < least || (squared == least && is_earlier()) {
                    (least, found) = (squared, Some((segment.start, fraction)));
                }
            }
            true
        };
        match &self.tree {
            Some(tree) if tree.bbox().distance_squared(&target) > bound => {}
            Some(tree) => {
                _ = tree
                    .nearest(&target)
                    .find(|&(_, run)| !search(run as usize))
            }
            None => (0..self.runs.len()).for_each(|run| _ = search(run)),
        }
        let (start, fraction) = found?;
        Some((
            between(self.vertices[start], self.vertices[start + 1], fraction),
            least,
        ))
    }
}
