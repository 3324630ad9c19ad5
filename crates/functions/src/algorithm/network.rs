//! Lines as a network: cut where they meet, and joined where only two do.

use foldhash::{HashMap, HashSet};
use geo::line_intersection::LineIntersection;
use geo::{Coord, Line, LineString};
use quadlake_geometry::wkb::{Kind, Position, Role, Wkb};

use super::members::dimension;
use super::noding::position_along;
use super::overlay::bits;
use super::parts::Parts;
use super::segments::{Segment, Segments};
use super::validity::meeting;
use crate::framework::Outcome;

/// The same for a segment and its reverse.
pub(super) fn key(line: &Line) -> [[u64; 2]; 2] {
    let (start, end) = (bits(line.start), bits(line.end));
    [start.min(end), start.max(end)]
}

/// Cuts `lines` where they meet one another or `blades`. Of the pieces that `keep` accepts, each is
/// given once.
pub(super) fn cut<'a>(
    lines: impl Iterator<Item = &'a LineString>,
    blades: impl Iterator<Item = &'a LineString>,
    mut keep: impl FnMut(&Line) -> bool,
) -> Vec<LineString> {
    let mut segments = Segments::default();
    let positions = |line: &'a LineString| line.coords().map(|&vertex| Position::from(vertex));
    lines.for_each(|line| segments.add(Role::Line, positions(line)));
    let line_count = segments.paths.len();
    if line_count == 0 {
        return Vec::new();
    }
    blades.for_each(|blade| segments.add(Role::Line, positions(blade)));
    segments.index();

    let mut cuts: Vec<(Segment, Coord)> = Vec::new();
    segments.pairs(|a, b| {
        match (a.path < line_count)
            .then(|| meeting(&segments, a, b))
            .flatten()
        {
            Some(LineIntersection::SinglePoint { intersection, .. }) => {
                cuts.extend([(a, intersection), (b, intersection)])
            }
            Some(LineIntersection::Collinear {
                intersection: Line { start, end },
            }) => cuts.extend([(a, start), (a, end), (b, start), (b, end)]),
            None => {}
        }
    });
    let nodes: HashSet<_> = cuts.iter().map(|(_, point)| bits(*point)).collect();
    let along =
        |&(segment, point): &(Segment, Coord)| position_along(segments.line(segment))(point);
    cuts.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| along(a).total_cmp(&along(b))));

    let (mut pieces, mut seen) = (Vec::<LineString>::new(), HashSet::default());
    let mut cuts = cuts.into_iter().peekable();
    for path in &segments.paths[..line_count] {
        let (mut start, mut goes_on) = (segments.vertices[path.vertices.start].xy(), false);
        for index in path.vertices.start + 1..path.vertices.end {
            let inner = std::iter::from_fn(|| cuts.next_if(|(segment, _)| segment.start < index));
            for end in inner
                .map(|(_, point)| point)
                .chain([segments.vertices[index].xy()])
            {
                if end == start {
                    continue;
                }
                let piece = Line::new(std::mem::replace(&mut start, end), end);
                let is_kept = seen.insert(key(&piece)) && keep(&piece);
                match pieces.last_mut() {
                    _ if !is_kept => {}
                    Some(last) if goes_on => last.0.push(end),
                    _ => pieces.push(piece.into()),
                }
                goes_on = is_kept && !nodes.contains(&bits(end));
            }
        }
    }
    pieces
}

/// Cuts lines wherever they meet, and drops the stretches that repeat.
pub(super) fn noded<'a>(lines: impl Iterator<Item = &'a LineString>) -> Vec<LineString> {
    cut(lines, std::iter::empty(), |_| true)
}

pub(crate) fn node(geometry: &Wkb<'_>, out: &mut Vec<u8>) -> Outcome<()> {
    if dimension(geometry) != 1 {
        return Err(format!("expected lines, not a {}", geometry.kind()).into());
    }
    let lines = noded(Parts::read(geometry)?.lines.iter());
    Parts {
        lines,
        ..Parts::default()
    }
    .write(Kind::LineString, &[*geometry], out)
}

/// Joins lines where exactly two end. If `directed`, one must start there and the other finish.
pub(super) fn merged(lines: &[&LineString], directed: bool) -> Vec<LineString> {
    // Line n starts at end 2n and finishes at end 2n + 1.
    let point = |end: usize| bits(lines[end / 2].0[(end % 2) * (lines[end / 2].0.len() - 1)]);
    let mut ends_at: HashMap<_, Vec<usize>> = HashMap::default();
    (0..2 * lines.len()).for_each(|end| ends_at.entry(point(end)).or_default().push(end));
    let partner = |end: usize| match ends_at[&point(end)][..] {
        [a, b] if !directed || a % 2 != b % 2 => Some(a + b - end),
        _ => None,
    };
    let (mut is_used, mut result) = (vec![false; lines.len()], Vec::new());
    let loose_ends = (0..2 * lines.len()).filter(|&end| partner(end).is_none());
    for first in loose_ends.chain((0..lines.len()).map(|line| 2 * line)) {
        let (mut vertices, mut next, mut forwards) = (Vec::new(), Some(first), 0);
        while let Some(end) = next.filter(|end| !std::mem::replace(&mut is_used[end / 2], true)) {
            vertices.pop();
            match end % 2 {
                0 => vertices.extend(lines[end / 2].coords().copied()),
                _ => vertices.extend(lines[end / 2].coords().rev().copied()),
            }
            forwards += if end % 2 == 0 { 1 } else { -1 };
            next = partner(end ^ 1);
        }
        // A merged line runs the way that most of its pieces do.
        if forwards < 0 {
            vertices.reverse();
        }
        result.extend((!vertices.is_empty()).then_some(LineString(vertices)));
    }
    result
}

pub(crate) fn merge(geometry: &Wkb<'_>, directed: bool, out: &mut Vec<u8>) -> Outcome<()> {
    let parts = Parts::read(geometry)?;
    let lines = merged(&parts.paths().collect::<Vec<_>>(), directed);
    let if_empty = if geometry.is_empty() {
        geometry.kind()
    } else {
        Kind::GeometryCollection
    };
    Parts {
        lines,
        ..Parts::default()
    }
    .write(if_empty, &[*geometry], out)
}
