//! Areas from multipolygons and boundaries, and multilines from routes.

use foldhash::HashSet;

use super::output::{Outcome, Output};
use super::problem::Gap;
use super::ways::write_lines;
use super::{Built, Problem, Task};
use crate::area::write_area;
use crate::block::Block;
use crate::location::{Location, extent};
use crate::store::{FoundWays, NewPages, NodeStore, WayStore};
use crate::{Kind, Result};

/// The ways of about this many members are in memory at once, for each core.
const MEMBERS_AT_ONCE: usize = 2048;

const MAX_POINTS: usize = 20_000_000;

/// A block of boundaries can hold a continent's worth of points.
pub(super) fn split(block: &Block) -> Vec<Block> {
    let (mut parts, mut start, mut count) = (Vec::new(), 0, 0);
    let members = block.members();
    for row in 0..block.len() {
        count += members.count(row);
        if count >= MEMBERS_AT_ONCE || row + 1 == block.len() {
            parts.push(block.slice(start..row + 1));
            (start, count) = (row + 1, 0);
        }
    }
    parts
}

pub(super) fn build(
    task: &Task,
    nodes: &NodeStore,
    ways: &WayStore,
    block: &Block,
) -> Result<Built> {
    let (members, tags) = (block.members(), block.tags());
    let mut output = Output::new(task, block);
    let type_of = |row| {
        tags.get(row, "type")
            .filter(|own| matches!(*own, "multipolygon" | "boundary" | "route"))
    };
    let has_box = task.selection.has_box();
    let placed =
        (0..block.len()).filter(|&row| output.matches(row) && (has_box || type_of(row).is_some()));
    let found = ways.find(&Vec::from_iter(
        placed.flat_map(|row| members.ids(row, Kind::Way)),
    ))?;
    for row in 0..block.len() {
        let mut points = Vec::new();
        if has_box && type_of(row).is_none() && output.matches(row) {
            points = nodes.find(&Vec::from_iter(members.ids(row, Kind::Node)))?;
        }
        let own_ways = members.ids(row, Kind::Way).filter_map(|id| found.get(id));
        let whole = || {
            own_ways
                .map(extent)
                .fold(extent(&points), |all, own| all.union(&own))
        };
        if output.wants(row, whole)
            && let Some(relation_type) = type_of(row)
        {
            let own = Vec::from_iter(members.of(row, Kind::Way));
            output.add(row, |out| match relation_type {
                "route" => write_relation(&own, &found, false, out),
                _ if tags.of(row).len() == 1 => Err(Problem::Untagged),
                _ => write_relation(&own, &found, true, out),
            });
        }
    }
    output.finish(NewPages::default())
}

/// `members` are the ids and roles of its ways.
fn write_relation(
    members: &[(i64, &str)],
    found: &FoundWays,
    is_area: bool,
    out: &mut Vec<u8>,
) -> Outcome {
    let mut ways: Vec<_> = members
        .iter()
        .map(|own| found.get(own.0).unwrap_or_default())
        .collect();
    if ways.is_empty() {
        return Err(Problem::NoWays);
    }
    if ways.iter().map(|way| way.len()).sum::<usize>() > MAX_POINTS {
        return Err(Problem::TooLarge);
    }
    let is_whole = ways
        .iter()
        .map(|way| !way.is_empty() && way.iter().all(Location::is_known));
    let gap = Gap::find(Kind::Way, members.iter().map(|own| own.0).zip(is_whole));
    if !is_area {
        return write_lines(&ways, gap, true, out);
    }
    if let Some(gap) = gap {
        return Err(Problem::Missing(gap));
    }
    drop_copies(members, &mut ways);
    write_area(&ways, out).map(|()| None).map_err(Problem::Area)
}

/// A way that is listed twice, or a ring that was drawn twice in one role, would cancel itself.
fn drop_copies(members: &[(i64, &str)], ways: &mut Vec<&[Location]>) {
    let (mut ids, mut rings, mut members) =
        (HashSet::default(), HashSet::default(), members.iter());
    let is_alone = ways.len() == 1;
    ways.retain(|way| {
        let segments = || {
            let pairs = way
                .array_windows()
                .map(|&[a, b]| [a.min(b), a.max(b)].map(Location::to_bits));
            let mut segments = Vec::from_iter(pairs);
            segments.sort_unstable();
            segments
        };
        members.next().is_some_and(|&(id, role)| {
            ids.insert(id)
                && (is_alone
                    || way.first() != way.last()
                    || rings.insert((role == "inner", segments())))
        })
    });
}
