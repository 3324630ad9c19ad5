//! Lines as a network: cut where they meet, and joined where only two do.

use foldhash::{HashMap, HashSet};
use geo::{Line, LineString};
use quadlake_geometry::wkb::{Kind, Wkb};

use super::members::dimension;
use super::overlay::{Linework, Winding, bits};
use super::parts::Parts;
use crate::framework::Outcome;

/// The same for a segment and its reverse.
pub(super) fn key(line: &Line) -> [[u64; 2]; 2] {
    let (start, end) = (bits(line.start), bits(line.end));
    [start.min(end), start.max(end)]
}

/// Cuts `lines` where they meet one another or `blades`. Each piece is given once.
pub(super) fn cut<'a>(
    lines: impl Iterator<Item = &'a LineString>,
    blades: impl Iterator<Item = &'a LineString>,
) -> Outcome<Vec<LineString>> {
    const LINE: [i32; 2] = [1, 0];
    let mut linework = Linework::with_capacity(0);
    lines.for_each(|line| linework.add(&line.0, LINE));
    if linework.windings.is_empty() {
        return Ok(Vec::new());
    }
    blades.for_each(|blade| linework.add(&blade.0, [0; 2]));
    Ok(kept_pieces(
        &linework.noded()?,
        |winding| winding == LINE,
        |_, _| true,
    ))
}

/// Of the paths of noded linework whose windings are `wanted`, the stretches whose segments `keep`
/// accepts. Each is given once.
pub(super) fn kept_pieces(
    linework: &Linework,
    wanted: impl Fn(Winding) -> bool,
    keep: impl Fn(&Line, Winding) -> bool,
) -> Vec<LineString> {
    let (mut pieces, mut seen) = (Vec::new(), HashSet::default());
    let paths = linework.windings.iter().copied().enumerate();
    for (path, winding) in paths.filter(|(_, winding)| wanted(*winding)) {
        let path = linework.segments.path(path);
        if let [start, end] = *path
            && (start == end || !seen.insert(key(&Line::new(start, end))))
        {
            continue;
        }
        let mut first = 0;
        for last in 0..path.len() {
            if last + 1 == path.len() || !keep(&Line::new(path[last], path[last + 1]), winding) {
                pieces.extend((first < last).then(|| LineString(path[first..=last].to_vec())));
                first = last + 1;
            }
        }
    }
    pieces
}

/// Cuts lines wherever they meet, and drops the stretches that repeat.
pub(super) fn noded<'a>(lines: impl Iterator<Item = &'a LineString>) -> Outcome<Vec<LineString>> {
    cut(lines, std::iter::empty())
}

pub(crate) fn node(geometry: &Wkb<'_>, out: &mut Vec<u8>) -> Outcome<()> {
    if dimension(geometry) != 1 {
        return Err(format!("expected lines, not a {}", geometry.kind()).into());
    }
    let lines = noded(Parts::read(geometry)?.lines.iter())?;
    Parts {
        lines,
        ..Parts::default()
    }
    .write(Kind::LineString, &[*geometry], out)
}

/// Joins lines where exactly two end. If `directed`, one must start there and the other finish.
pub(super) fn merged(lines: &[&LineString], directed: bool) -> Vec<LineString> {
    if let [only] = lines {
        return vec![(*only).clone()];
    }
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
