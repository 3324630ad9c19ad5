//! A whole file into the five tables.

use arrow::array::RecordBatch;

use crate::block::Block;
use crate::features::{Built, Task, build};
use crate::read::Ordered;
use crate::store::IdSet;
use crate::{Files, Kind, Result, Selection, Table};

/// Takes what a load makes. An error from it ends the load.
pub trait Sink {
    /// So many more entities have been read. It is also called with none, as a chance to stop.
    fn progress(&mut self, entities: usize) -> Result<()>;

    /// Rows for a table, at least one. Entities come by rising id.
    fn rows(&mut self, table: Table, rows: RecordBatch) -> Result<()>;
}

#[derive(Debug, Default)]
pub struct Loaded {
    /// Ways carried the locations of nodes that the files left out.
    pub lacks_nodes: bool,
}

/// Holds about a quarter of `memory`, and leaves the rest to whoever sorts and writes the rows.
/// After [`Unsorted`](crate::Error::Unsorted), what the sink has taken is void.
pub fn load(
    files: &Files,
    selection: &Selection,
    memory: usize,
    sink: &mut dyn Sink,
) -> Result<Loaded> {
    let entities = files.in_order(memory, |_, block| sink.progress(block.len()))?;
    let is_counted = matches!(entities, Ordered::Sorted(_));
    let mut kept =
        (selection.limits_entities()).then(|| Kind::ALL.map(|_| IdSet::new(memory / 32)));
    let (mut loaded, selection) = (Loaded::default(), selection.clone());
    build(
        Task {
            selection,
            only: None,
            memory,
        },
        entities.blocks()?,
        |built| {
            loaded.lacks_nodes |= built.lacks_nodes;
            sink.progress(if is_counted { 0 } else { built.block.len() })?;
            match &mut kept {
                Some(kept) => note_selected(&built, kept)?,
                None => send_entities(&built.block, sink)?,
            }
            send_built(built, sink)
        },
    )?;
    if let Some(kept) = kept {
        send_kept(&entities, kept, sink)?;
    }
    Ok(loaded)
}

fn send(table: Table, rows: RecordBatch, sink: &mut dyn Sink) -> Result<()> {
    match rows.num_rows() {
        0 => sink.progress(0),
        _ => sink.rows(table, rows),
    }
}

pub(crate) fn send_entities(block: &Block, sink: &mut dyn Sink) -> Result<()> {
    send(block.kind.table(), block.table_rows()?, sink)
}

pub(crate) fn send_built(built: Built, sink: &mut dyn Sink) -> Result<()> {
    send(Table::Features, built.features, sink)?;
    send(Table::Problems, built.problems, sink)
}

/// Keeps the selected entities, and the nodes and ways of the relations among them.
fn note_selected(
    Built {
        block, selected, ..
    }: &Built,
    kept: &mut [IdSet; 3],
) -> Result<()> {
    let ids = block.ids();
    kept[block.kind as usize].extend(selected.set_indices().map(|row| ids[row]))?;
    if block.kind == Kind::Relation {
        let members = block.members();
        for kind in [Kind::Node, Kind::Way] {
            kept[kind as usize].extend(
                selected
                    .set_indices()
                    .flat_map(|row| members.ids(row, kind)),
            )?;
        }
    }
    Ok(())
}

/// Takes two more passes, since only the ways that are kept tell which nodes are.
fn send_kept(entities: &Ordered, mut kept: [IdSet; 3], sink: &mut dyn Sink) -> Result<()> {
    for wants_nodes in [false, true] {
        for block in entities.blocks()? {
            let block = block?;
            match (block.kind == Kind::Node, wants_nodes) {
                (true, false) => sink.progress(0)?,
                (false, true) => break,
                _ => {
                    let block = block.filter(kept[block.kind as usize].contains(block.ids())?)?;
                    if block.kind == Kind::Way {
                        kept[Kind::Node as usize].extend(block.node_ids().all().iter().copied())?;
                    }
                    send_entities(&block, sink)?;
                }
            }
        }
    }
    Ok(())
}
