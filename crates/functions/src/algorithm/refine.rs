//! Adding vertices.

use quadlake_geometry::wkb::{Position, Role, Wkb};

use super::paths::{Editor, between, check_size, is_ring};
use crate::framework::Outcome;

/// Cuts each segment into the number of equal pieces that `pieces` gives, at the points that `at`
/// gives for a fraction of it.
pub(crate) fn segmentize(
    geometry: &Wkb<'_>,
    editor: &mut Editor,
    pieces: impl Fn(Position, Position) -> f64,
    at: impl Fn(Position, Position, f64) -> Position,
    out: &mut Vec<u8>,
) -> Outcome<()> {
    let mut total = 0.0;
    editor.edit(geometry, out, &mut |_, path| {
        if path.len() > 2 {
            path.dedup_by_key(|vertex| (vertex.xy(), vertex.z.to_bits(), vertex.m.to_bits()));
            path.resize(path.len().max(2), path[0]);
        }
        let count = path.len();
        path.push(path[0]);
        for index in 1..count {
            let (start, end) = (path[index - 1], path[index]);
            let pieces = pieces(start, end).max(1.0);
            total += pieces - 1.0;
            check_size(total, "new vertices")?;
            path.extend((1..pieces as usize).map(|piece| at(start, end, piece as f64 / pieces)));
            path.push(end);
        }
        path.drain(..count);
        Ok(())
    })
}

/// One round of Chaikin's corner cutting. A line keeps its ends, and a ring its start if asked.
pub(crate) fn cut_corners(role: Role, path: &mut Vec<Position>, keep_start: bool) {
    let count = path.len();
    if count < 3 {
        return;
    }
    let keeps_ends = keep_start || !is_ring(role);
    for index in 1..count {
        let (start, end) = (path[index - 1], path[index]);
        path.push(between(
            start,
            end,
            if keeps_ends && index == 1 { 0.0 } else { 0.25 },
        ));
        path.push(between(
            start,
            end,
            if keeps_ends && index + 1 == count {
                1.0
            } else {
                0.75
            },
        ));
    }
    if !keeps_ends {
        path.push(path[count]);
    }
    path.drain(..count);
}
