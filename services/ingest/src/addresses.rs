//! Updates and deletes, whose rows name the rows to remove by file and position.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanBufferBuilder, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, UInt64Type};
use futures::{StreamExt, TryStreamExt, stream};
use quadlake_rpc::v1::{CommitMode, LoadOptions, LoadSummary};
use quadlake_rpc::{Error, FILE_COLUMN, POSITION_COLUMN};

use crate::IngestService;
use crate::columns::{Columns, complete};
use crate::failure::{Failure, Result};
use crate::input::Batches;
use crate::load::{Client, receipt};
use crate::removal::Removal;
use crate::snapshot::Snapshot;
use crate::target::Target;
use crate::write::summary;

/// An update brings whole rows besides the addresses. Neither mode changes the table's columns.
pub(crate) fn columns(input: &Schema, table: Schema, mode: CommitMode) -> Result<Columns> {
    let address =
        [FILE_COLUMN, POSITION_COLUMN].map(|name| Field::new(name, DataType::UInt64, true));
    let mut read = address.map(Arc::new).to_vec();
    if mode == CommitMode::Update {
        read.extend(table.fields().iter().cloned());
    }
    let read = Schema::new(read);
    let names = |schema: &Schema| Vec::from_iter(schema.fields().iter().map(|f| f.name().clone()));
    if names(&read) != names(input) {
        return Err(Failure(Error::Conflict(format!(
            "the rows need the columns {:?}; the table may have been given others meanwhile",
            names(&read)
        ))));
    }
    Ok(Columns {
        read: Arc::new(read),
        table: Arc::new(table),
    })
}

/// The rows that have been named so far: for each file, a mask for each of its row groups.
struct Named<'a> {
    service: &'a IngestService,
    snapshot: &'a Snapshot,
    mode: CommitMode,
    files: BTreeMap<u64, Vec<BooleanBufferBuilder>>,
}

impl Named<'_> {
    async fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let column = |index| batch.column(index).as_primitive::<UInt64Type>();
        let no_row = || Failure::invalid("an address names no row of the table");
        for (file, position) in column(0).iter().zip(column(1)) {
            let (file, position) = file.zip(position).ok_or_else(no_row)?;
            if !self.files.contains_key(&file) {
                let masks = self.empty_masks(file).await?;
                self.files.insert(file, masks);
            }
            let (group, row) = ((position >> 32) as usize, position as u32 as usize);
            let mask = self
                .files
                .get_mut(&file)
                .and_then(|masks| masks.get_mut(group));
            let mask = mask.filter(|mask| row < mask.len()).ok_or_else(no_row)?;
            if mask.get_bit(row) && self.mode == CommitMode::Update {
                return Err(Failure::invalid(
                    "the UPDATE gives one row more than one new value: its FROM matches it twice",
                ));
            }
            mask.set_bit(row, true);
        }
        Ok(())
    }

    async fn empty_masks(&self, file: u64) -> Result<Vec<BooleanBufferBuilder>> {
        let table = &self.snapshot.table;
        if !self.snapshot.files.contains_key(&file) {
            return Err(Failure(Error::Conflict(format!(
                "the table {:?} changed during this write (the same files were rewritten); nothing \
                 was written",
                table.name
            ))));
        }
        let groups = self
            .service
            .catalog
            .row_groups(&[file], table.schema_id())
            .await?;
        let unset = |rows| {
            let mut mask = BooleanBufferBuilder::new(rows);
            mask.append_n(rows, false);
            mask
        };
        Ok(groups
            .concat()
            .iter()
            .map(|group| unset(group.rows as usize))
            .collect())
    }

    fn into_removal(self) -> Removal {
        let rows = |masks: Vec<BooleanBufferBuilder>| {
            let masks = masks.into_iter().map(|mut mask| mask.finish()).enumerate();
            masks.filter(|(_, mask)| mask.has_true()).collect()
        };
        (self.files.into_iter().map(|(id, masks)| (id, rows(masks)))).collect()
    }
}

impl IngestService {
    pub(crate) async fn change_rows(
        &self,
        options: &LoadOptions,
        target: &Target,
        batches: Batches,
        client: &Client,
    ) -> Result<LoadSummary> {
        let slot = self.slot(&target.name);
        let _editing = slot.editing.lock().await;
        let snapshot = self.latest(&target.name).await?;
        let mut named = Named {
            service: self,
            snapshot: &snapshot,
            mode: target.mode,
            files: BTreeMap::new(),
        };
        let lease = self.lease(&target.name).await?;
        let outcome = async {
            let state = (batches, &mut named);
            let new_rows = stream::try_unfold(state, |(mut batches, named)| async move {
                while let Some(batch) = batches.try_next().await? {
                    named.add(&batch).await?;
                    if target.mode == CommitMode::Update {
                        return Ok(Some((complete(&batch, &target.schema)?, (batches, named))));
                    }
                }
                Ok(None)
            });
            let staged =
                (client.waits_for(self.stage(&lease, target, new_rows.boxed(), None))).await?;
            let receipts = Vec::from_iter(receipt(options.request_id.as_ref(), staged.rows()));
            let (summary, removal) = (summary(&staged.files), named.into_removal());
            if removal.is_empty() {
                return Ok(summary(snapshot.table.clone()));
            }
            let mut write = target.table_write(staged.files, receipts)?;
            write.base_snapshot = options.base_snapshot;
            let (table, rows_removed) = self
                .commit_without(&lease, write, &snapshot, removal)
                .await?;
            Ok(LoadSummary {
                rows_removed,
                ..summary(table)
            })
        };
        let outcome = outcome.await;
        lease.end(outcome).await
    }
}
