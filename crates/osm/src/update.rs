//! Applies change files: which rows of the five tables go, and which take their place.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Int64Type;
use foldhash::HashSet;

use crate::block::{Block, Members, Numbers, SHAPE};
use crate::features::{Task, build};
use crate::load::{send_built, send_entities};
use crate::read::{Repeats, Sorter, is_older};
use crate::{Error, Files, Kind, Result, Selection, Sink};

pub type Batches<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>;

/// The tables of entities as they are before the changes. Rows may come in any order.
pub trait Stored {
    /// Whether an earlier update had this [digest](Replaced::digest).
    fn has_applied(&self, digest: u64) -> bool;

    /// The whole rows with these ids.
    fn rows(&self, kind: Kind, ids: &Ids) -> Batches<'_>;

    /// The first and the last column of all rows: the ids, and the nodes or members.
    fn references(&self, kind: Kind) -> Batches<'_>;
}

/// A set of ids. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Ids(Arc<Vec<i64>>);

impl Ids {
    fn new(mut ids: Vec<i64>) -> Self {
        ids.sort_unstable();
        ids.dedup();
        Self(Arc::new(ids))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn contains(&self, id: i64) -> bool {
        self.0.binary_search(&id).is_ok()
    }

    /// Those from `min` to `max`, rising.
    pub fn between(&self, min: i64, max: i64) -> &[i64] {
        let later = &self.0[self.0.partition_point(|&id| id < min)..];
        &later[..later.partition_point(|&id| id <= max)]
    }
}

/// The rows that an update makes void, for each kind.
#[derive(Debug, Default)]
pub struct Replaced {
    /// The entities that are created, changed or deleted.
    pub entities: [Ids; 3],
    /// Those whose features and problems are built again: the same, and all that depend on them.
    pub features: [Ids; 3],
    /// Stands for the ids and versions of the changes.
    pub digest: u64,
}

/// Gives `sink` the new rows. A change that the tables have, or have a later version of, is none.
pub fn update(
    files: &Files,
    stored: &dyn Stored,
    selection: &Selection,
    memory: usize,
    sink: &mut dyn Sink,
) -> Result<Replaced> {
    let changes = read_changes(files, memory, sink)?;
    let digest = digest(&changes);
    let [nodes, ways, relations] =
        changes.map(|own| settle(own, stored, stored.has_applied(digest)));
    let ((nodes, moved_nodes), (ways, rerouted_ways)) = (nodes?, ways?);
    let changes = [nodes, ways, relations?.0];
    let entities = changes
        .each_ref()
        .map(|block| Ids::new(block.ids().to_vec()));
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
        digest,
    })
}

/// FNV-1a. Tables store it, so it must stay the same.
fn digest(changes: &[Block; 3]) -> u64 {
    let words = changes.iter().flat_map(|block| {
        let change = |(row, &id)| {
            [
                block.kind as i64,
                id,
                block.version(row).unwrap_or(0).into(),
            ]
        };
        block.ids().iter().enumerate().flat_map(change)
    });
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    words
        .flat_map(i64::to_le_bytes)
        .fold(0xcbf2_9ce4_8422_2325, mix)
}

fn check_fits(bytes: usize, memory: usize) -> Result<()> {
    if bytes <= memory / 4 {
        Ok(())
    } else {
        Err(Error::TooManyChanges)
    }
}

/// The last change of each entity, by id.
fn read_changes(files: &Files, memory: usize, sink: &mut dyn Sink) -> Result<[Block; 3]> {
    let (mut blocks, mut bytes) = (<[Vec<Block>; 3]>::default(), 0);
    for block in files
        .in_order(memory, |count| sink.progress(count))?
        .blocks()?
    {
        let block = block?;
        bytes += block.bytes();
        check_fits(bytes, memory)?;
        blocks[block.kind as usize].push(block);
    }
    let [nodes, ways, relations] =
        Kind::ALL.map(|kind| Block::concat(kind, &blocks[kind as usize]));
    Ok([nodes?, ways?, relations?])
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
fn settle(changes: Block, stored: &dyn Stored, is_replay: bool) -> Result<(Block, Vec<i64>)> {
    let ids = changes.ids();
    // As they stand for an entity that the tables lack. In a replay, a later file has deleted it.
    let creates = |row| !changes.is_deleted(row) && (!is_replay || changes.version(row).is_none());
    let mut differs = Vec::from_iter((0..changes.len()).map(creates));
    let mut reshapes = differs.clone();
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
            differs[row] = !is_same && !is_older(version, old_version);
            reshapes[row] = differs[row] && !keeps(SHAPE..SHAPE + 1);
        }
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
