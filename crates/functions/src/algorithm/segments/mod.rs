//! An index of the segments of a geometry's points, lines and rings.

mod nearest;

use std::ops::Range;

use geo::Line;
use quadlake_geometry::wkb::{Role, Wkb};
use quadlake_geometry::{Bbox, Coord, RTree, positions};

use super::measure::{cross, dot};

/// Segments that follow one another lie close together, so this many make a run, and this many runs
/// of one path a group.
const FANOUT: usize = 8;
/// Up to this many groups, trying each is faster than building a tree.
const FEW_GROUPS: usize = 32;

/// Keeps its buffers from one geometry to the next. No path repeats a vertex at once, but a path
/// of one vertex has it twice, as a segment of no length.
#[derive(Default)]
pub(crate) struct Segments {
    pub vertices: Vec<Coord>,
    pub paths: Vec<Path>,
    /// Of the segment that starts at each vertex.
    boxes: Vec<Bbox>,
    run_boxes: Vec<Bbox>,
    group_boxes: Vec<Bbox>,
    groups: Vec<Group>,
    tree: Option<RTree>,
}

pub(crate) struct Path {
    pub role: Role,
    pub vertices: Range<usize>,
    groups: Range<usize>,
}

/// A group, or one of its runs.
#[derive(Clone, Copy)]
struct Group {
    path: usize,
    first_run: usize,
    first_segment: usize,
    end_segment: usize,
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

    pub fn with_capacity(vertices: usize) -> Self {
        Self {
            vertices: Vec::with_capacity(vertices),
            boxes: Vec::with_capacity(vertices),
            run_boxes: Vec::with_capacity(vertices / FANOUT + FANOUT),
            ..Self::default()
        }
    }

    pub fn read(&mut self, geometry: &Wkb<'_>) {
        self.vertices.clear();
        self.paths.clear();
        self.boxes.clear();
        self.run_boxes.clear();
        self.group_boxes.clear();
        self.groups.clear();
        geometry.for_each_sequence(|role, path| {
            path.append_to(&mut self.vertices);
            self.end_path(role);
        });
        self.index();
    }

    /// Makes a path of the vertices that were pushed since the last one, if there are any.
    /// [`index`](Self::index) must follow the last path.
    pub fn end_path(&mut self, role: Role) {
        let first = self.boxes.len();
        let repeats = |any, [a, b]: &[Coord; 2]| any | ((a.x == b.x) & (a.y == b.y));
        if self.vertices[first..].array_windows().fold(false, repeats) {
            let mut path = self.vertices.split_off(first);
            path.dedup();
            self.vertices.append(&mut path);
        }
        match self.vertices[first..] {
            [] => return,
            [only] => self.vertices.push(only),
            _ => {}
        }
        let around = |[a, b]: &[Coord; 2]| Bbox::point(a.x, a.y).union(&Bbox::point(b.x, b.y));
        self.boxes
            .extend(self.vertices[first..].array_windows().map(around));
        let (mut first_segment, first_group) = (first, self.groups.len());
        for boxes in self.boxes[first..].chunks(FANOUT * FANOUT) {
            let (first_run, end_segment) = (self.run_boxes.len(), first_segment + boxes.len());
            self.run_boxes
                .extend(boxes.chunks(FANOUT).map(Bbox::around));
            self.group_boxes
                .push(Bbox::around(&self.run_boxes[first_run..]));
            self.groups.push(Group {
                path: self.paths.len(),
                first_run,
                first_segment,
                end_segment,
            });
            first_segment = end_segment;
        }
        self.boxes.push(Bbox::EMPTY);
        let vertices = first..self.vertices.len();
        let groups = first_group..self.groups.len();
        self.paths.push(Path {
            role,
            vertices,
            groups,
        });
    }

    pub fn index(&mut self) {
        self.tree = (self.groups.len() > FEW_GROUPS).then(|| RTree::new(&self.group_boxes));
    }

    #[inline]
    pub fn path(&self, path: usize) -> &[Coord] {
        &self.vertices[self.paths[path].vertices.clone()]
    }

    #[inline]
    pub fn line(&self, segment: Segment) -> Line {
        Line::new(
            self.vertices[segment.start],
            self.vertices[segment.start + 1],
        )
    }

    #[inline]
    pub fn bbox_of(&self, segment: Segment) -> &Bbox {
        &self.boxes[segment.start]
    }

    pub fn bbox_of_path(&self, path: usize) -> Bbox {
        Bbox::around(&self.group_boxes[self.paths[path].groups.clone()])
    }

    #[inline]
    fn groups_meeting(&self, window: &Bbox, mut visit: impl FnMut(usize)) {
        match &self.tree {
            Some(tree) => tree.search(window, |group| visit(group as usize)),
            None => hits(&self.group_boxes, window).for_each(visit),
        }
    }

    #[inline]
    fn boxes_of_runs(&self, group: Group) -> &[Bbox] {
        let count = (group.end_segment - group.first_segment).div_ceil(FANOUT);
        &self.run_boxes[group.first_run..][..count]
    }

    /// Visits the segments whose boxes meet `window`.
    #[inline]
    pub fn meeting(&self, window: &Bbox, mut visit: impl FnMut(Segment)) {
        self.groups_meeting(window, |group| {
            self.meeting_in_group(group, window, &mut visit)
        });
    }

    /// Like [`Self::meeting`], for the segments of one path.
    pub fn meeting_in_path(&self, path: usize, window: &Bbox, mut visit: impl FnMut(Segment)) {
        for group in self.paths[path].groups.clone() {
            if self.group_boxes[group].meets(window) {
                self.meeting_in_group(group, window, &mut visit);
            }
        }
    }

    #[inline]
    fn meeting_in_group(&self, group: usize, window: &Bbox, visit: &mut impl FnMut(Segment)) {
        let group = self.groups[group];
        for run in hits(self.boxes_of_runs(group), window).map(|run| group.run(run)) {
            hits(&self.boxes[run.segments()], window).for_each(|at| visit(run.segment(at)));
        }
    }

    /// Visits each two segments whose boxes meet, the earlier one first. Two that follow one
    /// another count only if they [may fold back](Self::may_fold).
    pub fn pairs(&self, mut visit: impl FnMut(Segment, Segment)) {
        for (path, Path { vertices, .. }) in self.paths.iter().enumerate() {
            for start in (vertices.start..vertices.end - 2).filter(|&start| self.may_fold(start)) {
                let [first, second] = [start, start + 1].map(|start| Segment { path, start });
                visit(first, second);
            }
        }
        for (index, &group) in self.groups.iter().enumerate() {
            self.groups_meeting(&self.group_boxes[index], |other| {
                if other < index {
                    return;
                }
                let (window, other) = (&self.group_boxes[other], self.groups[other]);
                for run in hits(self.boxes_of_runs(group), window).map(|run| group.run(run)) {
                    let skipped = run.first_run.saturating_sub(other.first_run);
                    let later = &self.boxes_of_runs(other)[skipped..];
                    for second in hits(later, &self.run_boxes[run.first_run]) {
                        self.pairs_of_runs(run, other.run(skipped + second), &mut visit);
                    }
                }
            });
        }
    }

    #[inline]
    fn pairs_of_runs(&self, first: Group, second: Group, visit: &mut impl FnMut(Segment, Segment)) {
        let window = &self.run_boxes[second.first_run];
        if let Ok(boxes) = <&[Bbox; FANOUT]>::try_from(&self.boxes[first.segments()])
            && first.first_run == second.first_run
        {
            // A whole run seldom meets itself, which is found out with one branch.
            let later = |a: usize| {
                boxes[a + 2..]
                    .iter()
                    .fold(false, |any, b| any | boxes[a].meets(b))
            };
            if !(0..FANOUT - 2).fold(false, |any, a| any | later(a)) {
                return;
            }
        }
        for a in hits(&self.boxes[first.segments()], window).map(|at| first.segment(at)) {
            // Between two paths lies a vertex that starts no segment.
            let from = (a.start + 2).clamp(second.first_segment, second.end_segment);
            for at in hits(&self.boxes[from..second.end_segment], &self.boxes[a.start]) {
                visit(a, second.segment(from - second.first_segment + at));
            }
        }
    }

    /// False if the segment at `start` and the next are sure to share just one point.
    #[inline]
    pub fn may_fold(&self, start: usize) -> bool {
        let [a, b, c] = [0, 1, 2].map(|step| self.vertices[start + step]);
        let turns_aside = cross(b - a, c - b).abs() > -1e-9 * dot(b - a, c - b);
        !turns_aside
    }
}

impl Group {
    #[inline]
    fn run(self, index: usize) -> Self {
        let first_segment = self.first_segment + index * FANOUT;
        Self {
            path: self.path,
            first_run: self.first_run + index,
            first_segment,
            end_segment: self.end_segment.min(first_segment + FANOUT),
        }
    }

    #[inline]
    fn segments(self) -> Range<usize> {
        self.first_segment..self.end_segment
    }

    #[inline]
    fn segment(self, index: usize) -> Segment {
        Segment {
            path: self.path,
            start: self.first_segment + index,
        }
    }
}

/// The positions of those among at most 32 boxes that meet `window`.
#[inline]
fn hits(boxes: &[Bbox], window: &Bbox) -> impl Iterator<Item = usize> + use<> {
    positions(boxes.iter().map(|bbox| bbox.meets(window)))
}
