//! Dropping vertices.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use geo::LineString;
use geo::coordinate_position::{CoordPos, coord_pos_relative_to_ring};
use quadlake_geometry::Bbox;
use quadlake_geometry::wkb::{Position, Role, Wkb};

use super::measure::{cross, dot, project, segment_length};
use super::paths::{Editor, least_vertices};
use super::segments::Segments;
use crate::framework::Outcome;

/// Douglas and Peucker's method, with buffers that serve one path after another.
#[derive(Default)]
pub(crate) struct Thinner {
    is_kept: Vec<bool>,
    sections: Vec<(usize, usize)>,
}

impl Thinner {
    /// Drops the vertices within `tolerance` of what is left, but leaves at least `least`, and
    /// straightens only the sections, given by their ends, that `may_straighten` allows.
    pub fn thin(
        &mut self,
        path: &mut Vec<Position>,
        tolerance: f64,
        least: usize,
        mut may_straighten: impl FnMut(usize, usize) -> bool,
    ) {
        if path.len() <= 2.max(least) {
            return;
        }
        self.is_kept.clear();
        self.is_kept.resize(path.len(), false);
        self.is_kept[0] = true;
        self.is_kept[path.len() - 1] = true;
        self.sections.push((0, path.len() - 1));
        let mut kept = 2;
        while let Some((first, last)) = self.sections.pop() {
            let (start, end) = (path[first].xy(), path[last].xy());
            let mut farthest = (-1.0, first);
            for (index, vertex) in (first + 1..).zip(&path[first + 1..last]) {
                let (_, squared) = project(vertex.xy(), start, end);
                if squared > farthest.0 {
                    farthest = (squared, index);
                }
            }
            let (squared, split) = farthest;
            if split > first
                && (squared > tolerance * tolerance || kept < least || !may_straighten(first, last))
            {
                self.is_kept[split] = true;
                kept += 1;
                self.sections.extend([(split, last), (first, split)]);
            }
        }
        let mut is_kept = self.is_kept.iter();
        path.retain(|_| is_kept.next() == Some(&true));
    }

    /// Straightens a section only if no other vertex lies between it and its chord. Then nothing
    /// that was apart comes to cross, and nothing changes sides.
    pub fn preserving_topology(
        &mut self,
        geometry: &Wkb<'_>,
        tolerance: f64,
        segments: &mut Segments,
        out: &mut Vec<u8>,
    ) -> Outcome<()> {
        segments.read(geometry);
        let mut paths = segments.paths.iter();
        Editor::default().rewrite(geometry, out, |role, path| {
            let Some(own) = paths
                .next()
                .map(|path| path.vertices.clone())
                .filter(|_| role != Role::Point)
            else {
                return;
            };
            path.dedup_by_key(|vertex| vertex.xy());
            path.resize(own.len(), path[0]);
            let is_closed = path[0].xy() == path[path.len() - 1].xy();
            self.thin(
                path,
                tolerance,
                if is_closed { 4 } else { 2 },
                |first, last| is_clear(segments, own.start + first, own.start + last, tolerance),
            );
        })
    }
}

fn is_clear(segments: &Segments, first: usize, last: usize, tolerance: f64) -> bool {
    let section = || segments.vertices[first..=last].iter().copied();
    let (start, end) = (segments.vertices[first], segments.vertices[last]);
    let (mut region, mut clear) = (None, true);
    segments.meeting(&Bbox::of(section()), |segment| {
        for index in [segment.start, segment.start + 1] {
            let vertex = segments.vertices[index];
            let is_other = !(first..=last).contains(&index) && vertex != start && vertex != end;
            if clear && is_other && project(vertex, start, end).1 <= tolerance * tolerance {
                let region =
                    region.get_or_insert_with(|| section().chain([start]).collect::<LineString>());
                clear = coord_pos_relative_to_ring(vertex, region) == CoordPos::Outside;
            }
        }
    });
    clear
}

/// Visvalingam and Whyatt's method: drops, smallest first, the vertices whose triangle with their
/// neighbours is smaller than `area`. A shell keeps four, and a hole may vanish.
pub(crate) fn by_area(role: Role, path: &mut Vec<Position>, area: f64) {
    let least = if role == Role::Shell { 4 } else { 2 };
    let count = path.len();
    let mut neighbours: Vec<_> = (0..count)
        .map(|index| [index.wrapping_sub(1), index + 1])
        .collect();
    // Numbers that are not negative order as their bits do.
    let triangle = |index: usize, [before, after]: [usize; 2]| {
        let corner = path[index].xy();
        (cross(path[before].xy() - corner, path[after].xy() - corner).abs() / 2.0).to_bits()
    };
    let is_inner = |index: &usize| (1..count - 1).contains(index);
    let size = |index: usize| {
        if is_inner(&index) {
            triangle(index, neighbours[index])
        } else {
            u64::MAX
        }
    };
    let mut sizes: Vec<Option<u64>> = (0..count).map(size).map(Some).collect();
    let mut queue: BinaryHeap<_> = sizes
        .iter()
        .flatten()
        .copied()
        .zip(0..count)
        .map(Reverse)
        .collect();
    let mut left = count;
    while let Some(Reverse((size, index))) = queue.pop()
        && f64::from_bits(size) < area
        && left > least
    {
        if sizes[index] != Some(size) {
            continue;
        }
        let [before, after] = neighbours[index];
        (sizes[index], neighbours[before][1], neighbours[after][0]) = (None, after, before);
        left -= 1;
        for index in [before, after].into_iter().filter(is_inner) {
            let size = triangle(index, neighbours[index]);
            sizes[index] = Some(size);
            queue.push(Reverse((size, index)));
        }
    }
    let mut sizes = sizes.into_iter();
    path.retain(|_| sizes.next().flatten().is_some() && (role != Role::Hole || left >= 4));
}

/// Drops each vertex within `tolerance` of the one before it, while enough are left.
pub(crate) fn drop_repeats(role: Role, path: &mut Vec<Position>, tolerance: f64) {
    let (count, least) = (path.len(), least_vertices(role));
    let is_near = |a: Position, b: Position| match tolerance > 0.0 {
        true => dot(a.xy() - b.xy(), a.xy() - b.xy()) <= tolerance * tolerance,
        false => a.xy() == b.xy() && [a.z, a.m].map(f64::to_bits) == [b.z, b.m].map(f64::to_bits),
    };
    let mut kept = 1;
    for index in 1..count {
        let (vertex, is_last) = (path[index], index + 1 == count);
        if count + kept > least + index && is_near(path[kept - 1], vertex) {
            match is_last && tolerance > 0.0 {
                // The end stays, in the place of the vertex before it.
                true if kept > 1 => kept -= 1,
                true => {}
                false => continue,
            }
        }
        path[kept] = vertex;
        kept += 1;
    }
    path.truncate(kept);
}

/// Empties a line or ring that has too few vertices to be one.
pub(crate) fn drop_if_collapsed(role: Role, path: &mut Vec<Position>) {
    let is_dot = role == Role::Line && matches!(path[..], [a, b] if a.xy() == b.xy());
    if is_dot || path.len() < least_vertices(role) {
        path.clear();
    }
}

/// Drops each point of a multipoint that is within `tolerance` of one that is kept before it.
pub(crate) fn drop_repeated_points(
    points: &Wkb<'_>,
    tolerance: f64,
    out: &mut Vec<u8>,
) -> Outcome<()> {
    let segments = Segments::of(points);
    let (mut is_dropped, mut next) = (vec![false; segments.paths.len()], 0);
    Editor::default().rewrite(points, out, |_, path| {
        let point = path[0].xy();
        match is_dropped[next] {
            true => path.clear(),
            false => segments.meeting(&Bbox::point(point.x, point.y).grow(tolerance), |other| {
                is_dropped[other.path] |=
                    segment_length(point, segments.line(other).start) <= tolerance;
            }),
        }
        next += 1;
    })
}
