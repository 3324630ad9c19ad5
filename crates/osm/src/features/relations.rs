//! Areas from multipolygons and boundaries, and multilines from routes.

use std::sync::Arc;

use foldhash::HashSet;

use super::output::{Outcome, Output};
use super::problem::Gap;
use super::ways::write_lines;
use super::{Built, Problem, Task};
use crate::area::write_area;
use crate::block::{Block, Tags};
use crate::location::{Location, extent};
use crate::store::{FoundWays, NewPages, NodeStore, WayStore};
use crate::{Kind, Result};

/// The ways of about this many members are in memory at once, for each core.
const MEMBERS_AT_ONCE: usize = 2048;

const MAX_POINTS: usize = 20_000_000;

/// Any number of relations can share a long way, so what is built at once has a limit of its own.
const POINTS_AT_ONCE: usize = 1 << 18;

/// Some relations, and at least the ways that they need.
pub(super) struct Part(Block, Arc<FoundWays>);

/// Cuts a block after each row that brings a part's weight to the limit.
fn split(block: &Block, limit: usize, weight: impl Fn(usize) -> usize) -> Vec<Block> {
    let (mut parts, mut start, mut total) = (Vec::new(), 0, 0);
    for row in 0..block.len() {
        total += weight(row);
        if total >= limit || row + 1 == block.len() {
            parts.push(block.slice(start..row + 1));
            (start, total) = (row + 1, 0);
        }
    }
    parts
}

/// A block of boundaries can hold a continent's worth of points.
pub(super) fn split_by_members(block: &Block) -> Vec<Block> {
    let members = block.members();
    split(block, MEMBERS_AT_ONCE, |row| members.count(row))
}

/// The relation's type, if that makes a feature.
fn feature_type(tags: Tags<'_>, row: usize) -> Option<&str> {
    tags.get(row, "type")
        .filter(|own| matches!(*own, "multipolygon" | "boundary" | "route"))
}

pub(super) fn find_ways(task: &Task, ways: &WayStore, block: &Block) -> Result<Vec<Part>> {
    let (members, tags, output) = (block.members(), block.tags(), Output::new(task, block));
    let needs_ways = |&row: &usize| {
        output.matches(row) && (task.selection.has_box() || feature_type(tags, row).is_some())
    };
    let ids = (0..block.len())
        .filter(needs_ways)
        .flat_map(|row| members.ids(row, Kind::Way));
    let found = Arc::new(ways.find(&Vec::from_iter(ids))?);
    let points = |row| {
        members
            .ids(row, Kind::Way)
            .filter_map(|id| found.get(id))
            .map(<[_]>::len)
            .sum()
    };
    let parts = split(block, POINTS_AT_ONCE, points).into_iter();
    Ok(parts.map(|block| Part(block, Arc::clone(&found))).collect())
}

pub(super) fn build(task: &Task, nodes: &NodeStore, Part(block, found): &Part) -> Result<Built> {
    let (members, tags, has_box) = (block.members(), block.tags(), task.selection.has_box());
    let type_of = |row| feature_type(tags, row);
    let mut output = Output::new(task, block);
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
            let nested = members.ids(row, Kind::Relation).next();
            if let (Some(id), "route", false) = (nested, relation_type, own.is_empty()) {
                output.problem(row, Problem::Nested(id));
            }
            output.add(row, |out| match relation_type {
                "route" => write_relation(&own, found, false, out),
                _ if tags.of(row).len() == 1 => Err(Problem::Untagged),
                _ => write_relation(&own, found, true, out),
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
