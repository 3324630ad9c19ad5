//! Applies change files: which rows of the five tables go, and which take their place.

mod changes;
mod history;
mod ids;

use arrow::array::{AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Int64Type;
use changes::Changes;
use foldhash::HashSet;
pub use history::{Deletions, History};
pub use ids::Ids;

use crate::block::{Block, Members, Numbers, SHAPE};
use crate::features::{Task, build};
use crate::load::{send_built, send_entities};
use crate::read::{Repeats, Sorter, is_older};
use crate::{Error, Files, Kind, Result, Selection, Sink};

pub type Batches<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>;

/// The tables of entities as they are before the changes. Rows may come in any order.
pub trait Stored {
    /// The whole rows with these ids.
    fn rows(&self, kind: Kind, ids: &Ids) -> Batches<'_>;

    /// The first and the last column of all rows: the ids, and the nodes or members.
    fn references(&self, kind: Kind) -> Batches<'_>;
}

/// The rows that an update makes void, for each kind.
#[derive(Debug, Default)]
pub struct Replaced {
    /// The entities that are created, changed or deleted.
    pub entities: [Ids; 3],
    /// Those whose features and problems are built again: the same, and all that depend on them.
    pub features: [Ids; 3],
    /// What the tables are to remember from now on; `None` if there is nothing to commit.
    pub history: Option<History>,
}

/// Gives `sink` the new rows. A change that the tables have, or have a later version of, is none.
pub fn update(
    files: &Files,
    stored: &dyn Stored,
    mut history: History,
    selection: &Selection,
    memory: usize,
    sink: &mut dyn Sink,
) -> Result<Replaced> {
    let given = Changes::read(files, memory, sink)?;
    let digest = given.digest();
    let is_replay = history.digests.contains(&digest);
    let is_new = |kind, id, version| {
        // In a replay, a later file has deleted it.
        Ok(!is_replay && history.admits(kind, id, version, given.file_of(kind, id))?)
    };
    let [nodes, ways, relations] = given
        .blocks
        .each_ref()
        .map(|own| settle(own, stored, is_new));
    let ((nodes, moved_nodes), (ways, rerouted_ways)) = (nodes?, ways?);
    let changes = [nodes, ways, relations?.0];
    let entities = changes
        .each_ref()
        .map(|block| Ids::new(block.ids().to_vec()));
    let has_new_deletions = history.record(&given.blocks, digest, given.latest()) && !is_replay;
    let is_needed = has_new_deletions || entities.iter().any(|ids| ids.count() > 0);
    drop(given);
    let and_changed =
        |kind: Kind, ids: &[i64]| Ids::new([&entities[kind as usize].0, ids].concat());

    let moved_ways = dependants(stored, Kind::Way, &moved_nodes, memory)?;
    let moved_relations = dependants(
        stored,
        Kind::Relation,
        &[&moved_ways[..], &rerouted_ways].concat(),
        memory,
    )?;
    let features = [
        entities[0].clone(),
        and_changed(Kind::Way, &moved_ways),
        and_changed(Kind::Relation, &moved_relations),
    ];

    // The relations tell which other ways are needed, and the ways which nodes.
    let (mut sorter, mut needed) = (Sorter::new(Repeats::LatestWins, memory), Vec::new());
    for kind in Kind::ALL.into_iter().rev() {
        let (changed, mut wanted) = (&changes[kind as usize], std::mem::take(&mut needed));
        wanted.extend_from_slice(&features[kind as usize].0);
        wanted.retain(|&id| !entities[kind as usize].contains(id));
        let live = changed.filter(BooleanBuffer::collect_bool(changed.len(), |row| {
            !changed.is_deleted(row)
        }));
        for block in stored_blocks(stored, kind, &Ids::new(wanted)).chain([live]) {
            let block = block?;
            match kind {
                Kind::Relation => needed
                    .extend((0..block.len()).flat_map(|row| block.members().ids(row, Kind::Way))),
                Kind::Way => needed.extend_from_slice(block.node_ids().all()),
                Kind::Node => {}
            }
            check_fits(size_of_val(&needed[..]), memory)?;
            sink.progress(0)?;
            sorter.push(block)?;
        }
        send_entities(changed, sink)?;
    }
    let task = Task {
        selection: selection.clone(),
        only: Some(features.clone()),
        memory,
    };
    build(task, sorter.finish()?.blocks(), |built| {
        send_built(built, sink)
    })?;
    Ok(Replaced {
        entities,
        features,
        history: is_needed.then_some(history),
    })
}

fn check_fits(bytes: usize, memory: usize) -> Result<()> {
    if bytes <= memory / 4 {
        Ok(())
    } else {
        Err(Error::TooManyChanges)
    }
}

fn stored_blocks<'a>(
    stored: &'a dyn Stored,
    kind: Kind,
    ids: &Ids,
) -> impl Iterator<Item = Result<Block>> + use<'a> {
    stored
        .rows(kind, ids)
        .map(move |rows| Block::new(kind, rows?.columns().to_vec()))
}

/// The changes that make a difference, and the ids of those that make one to a shape.
/// `is_new` is asked about each id and version that would add an entity to the tables.
fn settle(
    changes: &Block,
    stored: &dyn Stored,
    is_new: impl Fn(Kind, i64, i32) -> Result<bool>,
) -> Result<(Block, Vec<i64>)> {
    let ids = changes.ids();
    let [mut is_stored, mut differs, mut reshapes] = [(); 3].map(|()| vec![false; ids.len()]);
    for old in stored_blocks(stored, changes.kind, &Ids::new(ids.to_vec())) {
        let old = old?;
        for (old_row, id) in old.ids().iter().enumerate() {
            let Ok(row) = ids.binary_search(id) else {
                continue;
            };
            let keeps =
                |columns| !changes.is_deleted(row) && changes.agrees(row, &old, old_row, columns);
            let (version, old_version) = (changes.version(row), old.version(old_row));
            let is_same = version == old_version && keeps(0..SHAPE + 1);
            is_stored[row] = true;
            differs[row] = !is_same && !is_older(version, old_version);
            reshapes[row] = differs[row] && !keeps(SHAPE..SHAPE + 1);
        }
    }
    for row in (0..ids.len()).filter(|&row| !is_stored[row] && !changes.is_deleted(row)) {
        let version = changes.version(row);
        differs[row] = version.map_or(Ok(true), |own| is_new(changes.kind, ids[row], own))?;
        reshapes[row] = differs[row];
    }
    let reshaped = ids
        .iter()
        .zip(reshapes)
        .filter(|own| own.1)
        .map(|own| *own.0)
        .collect();
    Ok((changes.filter(differs.into())?, reshaped))
}

/// The stored ways that have one of these nodes, or the relations that have one of these ways.
fn dependants(stored: &dyn Stored, kind: Kind, parts: &[i64], memory: usize) -> Result<Vec<i64>> {
    let (parts, mut found) = (HashSet::from_iter(parts.iter().copied()), Vec::new());
    if parts.is_empty() {
        return Ok(found);
    }
    for rows in stored.references(kind) {
        let rows = rows?;
        let ids = rows
            .column(0)
            .as_primitive::<Int64Type>()
            .values()
            .iter()
            .enumerate();
        if kind == Kind::Way {
            let nodes = Numbers::new(rows.column(1));
            found.extend(
                ids.filter(|own| nodes.of(own.0).iter().any(|id| parts.contains(id)))
                    .map(|own| own.1),
            );
        } else {
            let members = Members::new(rows.column(1));
            found.extend(
                ids.filter(|own| members.ids(own.0, Kind::Way).any(|id| parts.contains(&id)))
                    .map(|own| own.1),
            );
        }
        check_fits(size_of_val(&found[..]), memory)?;
    }
    Ok(found)
}
