//! The features that entities make, and the problems of those that make none.

mod output;
mod problem;
mod relations;
mod ways;

use std::sync::Arc;

pub(crate) use output::Built;
use output::Output;
use problem::Problem;
use quadlake_geometry::wkb::point_bytes;

use crate::block::Block;
use crate::location::{Location, extent};
use crate::parallel::{flatten, map_ahead};
use crate::read::Blocks;
use crate::store::{NodeStore, Pages, WayStore};
use crate::{Ids, Kind, Result, Selection};

/// What is to be built.
pub(crate) struct Task {
    pub selection: Selection,
    /// For each kind, the entities to build if not all. The others only lend their locations.
    pub only: Option<[Ids; 3]>,
    pub memory: usize,
}

/// Builds from blocks that are in order, and gives `emit` what comes of each, in the same order.
pub(crate) fn build(
    task: Task,
    blocks: Blocks,
    mut emit: impl FnMut(Built) -> Result<()>,
) -> Result<()> {
    let (memory, task, mut blocks) = (task.memory, Arc::new(task), blocks.peekable());
    let mut keep = |built: Result<Built>, pages: &mut Pages| {
        let mut built = built?;
        pages.append(std::mem::take(&mut built.pages))?;
        emit(built)
    };
    let is =
        |kind| move |block: &Result<Block>| block.as_ref().map_or(true, |own| own.kind == kind);

    let mut pages = Pages::new(memory / 6);
    let (own, nodes) = (
        task.clone(),
        std::iter::from_fn(|| blocks.next_if(is(Kind::Node))),
    );
    map_ahead(nodes, memory, move |block| build_nodes(&own, &block))
        .try_for_each(|built| keep(built, &mut pages))?;
    let nodes = Arc::new(NodeStore(pages));

    let mut pages = Pages::new((memory / 5).saturating_sub(nodes.0.memory_size()));
    let (own, ways) = (
        (task.clone(), nodes.clone()),
        std::iter::from_fn(|| blocks.next_if(is(Kind::Way))),
    );
    map_ahead(ways, memory, move |block| {
        ways::build(&own.0, &own.1, &block)
    })
    .try_for_each(|built| keep(built, &mut pages))?;
    let ways = WayStore(pages);

    let relations = flatten(blocks.map(|block| Ok(relations::split_by_members(&block?))));
    let own = task.clone();
    let parts = flatten(map_ahead(relations, memory, move |block| {
        relations::find_ways(&own, &ways, &block)
    }));
    map_ahead(parts, memory, move |part| {
        relations::build(&task, &nodes, &part)
    })
    .try_for_each(|built| emit(built?))
}

fn build_nodes(task: &Task, block: &Block) -> Result<Built> {
    let (mut points, tags) = (block.points(), block.tags());
    let mut output = Output::new(task, block);
    for row in output.deleted_rows() {
        points[row] = Location::UNKNOWN;
    }
    for (row, &point) in points.iter().enumerate() {
        if !output.wants(row, || extent(&[point])) {
            continue;
        }
        if !point.is_known() {
            output.problem(row, Problem::NoLocation);
        } else if tags.of(row).len() > 0 {
            output.add(row, |out| {
                out.extend_from_slice(&point_bytes(point.degrees()));
                Ok(None)
            });
        }
    }
    output.finish(NodeStore::pages(block.ids(), &points))
}
