//! Lines and areas from ways.

use quadlake_geometry::wkb::{self, Dimensions, Writer};

use super::output::{Outcome, Output};
use super::problem::Gap;
use super::{Built, Problem, Task};
use crate::area::{is_area, write_area};
use crate::block::Block;
use crate::location::{Location, extent};
use crate::store::{NodeStore, WayStore};
use crate::{Kind, Result};

pub(super) fn build(task: &Task, nodes: &NodeStore, block: &Block) -> Result<Built> {
    let (node_ids, carried, tags) = (block.node_ids(), block.way_locations(), block.tags());
    let mut output = Output::new(task, block);
    let mut locations = nodes.find(node_ids.all())?;
    output.reserve(locations.len() * 16 + block.len() * 13);
    let (mut ways, mut rest) = (Vec::with_capacity(block.len()), &mut locations[..]);
    let mut lacks_nodes = false;
    for row in 0..block.len() {
        let ids = node_ids.of(row);
        let way = rest.split_off_mut(..ids.len()).unwrap_or_default();
        for (location, &bits) in way
            .iter_mut()
            .zip(carried.of(row))
            .filter(|own| !own.0.is_known())
        {
            *location = Location::from_bits(bits);
            lacks_nodes |= location.is_known();
        }
        let way = &*way;
        ways.push(way);
        if output.wants(row, || extent(way)) && tags.of(row).len() > 0 {
            output.add(row, |out| {
                write_way(ids, way, || is_area(tags.of(row)), out)
            });
        }
    }
    for row in output.deleted_rows() {
        ways[row] = &[];
    }
    let built = output.finish(WayStore::pages(block.ids(), ways.iter().copied()))?;
    Ok(Built {
        lacks_nodes,
        ..built
    })
}

fn write_way(
    ids: &[i64],
    way: &[Location],
    is_area: impl FnOnce() -> bool,
    out: &mut Vec<u8>,
) -> Outcome {
    let gap = Gap::find(
        Kind::Node,
        ids.iter().copied().zip(way.iter().map(Location::is_known)),
    );
    let is_closed = ids.len() > 2
        && (ids.first() == ids.last() || (way[0].is_known() && way.first() == way.last()));
    if !is_closed || !is_area() {
        return write_lines(&[way], gap, false, out);
    }
    match gap {
        Some(gap) => Err(Problem::Missing(gap)),
        None => write_area(&[way], out)
            .map(|()| None)
            .map_err(Problem::Area),
    }
}

/// A line for each stretch of known locations. A gap is never bridged.
pub(super) fn write_lines(
    ways: &[&[Location]],
    gap: Option<Gap>,
    is_always_multi: bool,
    out: &mut Vec<u8>,
) -> Outcome {
    let stretches = ways
        .iter()
        .flat_map(|way| way.split(|location| !location.is_known()));
    let lines = stretches.filter(|line| line.iter().any(|location| *location != line[0]));
    let mut writer = Writer::new(out, Dimensions::Xy);
    match lines.clone().count() {
        0 => return Err(gap.map_or(Problem::TooShort, Problem::Missing)),
        1 if !is_always_multi => {}
        count => writer.collection(wkb::Kind::MultiLineString, count),
    }
    for line in lines {
        writer.line_string(
            line.chunk_by(|a, b| a == b)
                .map(|repeats| repeats[0].degrees()),
        );
    }
    Ok(gap.map(Problem::CutOff))
}
