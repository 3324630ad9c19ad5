//! Rows to files under a lease, and those files into their table.

use std::time::Duration;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::SchemaRef;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use quadlake_layout::{KeySet, ProgressCallback, WriteOptions, write_table};
use quadlake_rpc::v1::{self, CommitMode, LoadSummary};

use crate::failure::{Failure, Result};
use crate::lease::Lease;
use crate::periods::Periods;
use crate::target::Target;
use crate::upsert::KeyCollector;
use crate::{IngestService, new_file};

/// How often a write starts again because another process changed its table first.
const MAX_ATTEMPTS: u32 = 20;

/// New rows that are in files, but not yet in their table.
pub(crate) struct Staged {
    pub files: Vec<v1::NewFile>,
    /// Those of an upsert.
    pub keys: Option<KeySet>,
}

impl Staged {
    pub fn rows(&self) -> u64 {
        rows_of(&self.files)
    }
}

pub(crate) fn rows_of(files: &[v1::NewFile]) -> u64 {
    let groups = files.iter().flat_map(|file| &file.row_groups);
    groups.map(|group| group.rows).sum()
}

/// About what a batch holds in memory.
pub(crate) fn batch_bytes(batch: &RecordBatch) -> usize {
    let size = |column: &dyn Array| {
        let sliced = column.to_data().get_slice_memory_size();
        sliced.unwrap_or_else(|_| column.get_array_memory_size())
    };
    // Even a batch with no rows has its place.
    256 + batch
        .columns()
        .iter()
        .map(|column| size(column))
        .sum::<usize>()
}

/// Waits before another attempt, or gives the failure back if that is no conflict or was the last.
pub(crate) async fn pause_after_conflict(failure: Failure, attempt: &mut u32) -> Result<()> {
    *attempt += 1;
    if *attempt == MAX_ATTEMPTS || !matches!(failure.0, quadlake_rpc::Error::Conflict(_)) {
        return Err(failure);
    }
    let pause = rand::random_range(0..=u64::from(*attempt) * 20);
    tokio::time::sleep(Duration::from_millis(pause)).await;
    Ok(())
}

/// The summary of a load that brought these files, once it has a table.
pub(crate) fn summary(files: &[v1::NewFile]) -> impl FnOnce(v1::Table) -> LoadSummary + use<> {
    let summary = LoadSummary {
        rows: rows_of(files),
        files: files.len() as u64,
        row_groups: files.iter().map(|file| file.row_groups.len() as u64).sum(),
        bytes: files.iter().map(|file| file.bytes).sum(),
        ..Default::default()
    };
    move |table| LoadSummary {
        snapshot: table.snapshot,
        table: Some(table),
        ..summary
    }
}

impl IngestService {
    /// Sorts rows into files, apart for each period if the table is partitioned.
    pub(crate) async fn write_files(
        &self,
        lease: &Lease,
        schema: &SchemaRef,
        periods: Option<Periods>,
        options: WriteOptions,
        batches: BoxStream<'_, Result<RecordBatch>>,
    ) -> Result<Vec<v1::NewFile>> {
        let Some(periods) = periods else {
            return self.write_run(lease, schema, options, batches).await;
        };
        let options = WriteOptions {
            progress: None,
            memory_limit: options.memory_limit / 4 * 3,
            ..options
        };
        let mut files = Vec::new();
        for period in periods.split(batches, options.memory_limit / 6).await? {
            files.extend(
                self.write_run(lease, schema, options.clone(), period)
                    .await?,
            );
        }
        Ok(files)
    }

    async fn write_run(
        &self,
        lease: &Lease,
        schema: &SchemaRef,
        options: WriteOptions,
        batches: BoxStream<'_, Result<RecordBatch>>,
    ) -> Result<Vec<v1::NewFile>> {
        let store = self.warehouse.store();
        let files = write_table(store, &lease.folder, schema.clone(), batches, options).await?;
        lease.add(&files);
        let describe = |file| v1::NewFile {
            run: lease.id,
            ..new_file(file, schema)
        };
        Ok(files.iter().map(describe).collect())
    }

    /// Writes batches that have the target's columns.
    pub(crate) async fn stage(
        &self,
        lease: &Lease,
        target: &Target,
        mut batches: BoxStream<'_, Result<RecordBatch>>,
        progress: Option<ProgressCallback>,
    ) -> Result<Staged> {
        let key = (target.settings.key.as_ref()).filter(|_| target.mode == CommitMode::Upsert);
        let mut keys = key.map(|key| KeyCollector::new(key, self.whole_limit()));
        let collect = |batch| {
            let collected = keys.as_mut().map_or(Ok(()), |keys| keys.add(&batch));
            std::future::ready(collected.map(|()| batch))
        };
        let batches = (&mut batches).and_then(collect).boxed();
        let options = WriteOptions {
            progress,
            ..self.write_options(target.sort_by.as_ref(), &target.settings, lease.id)
        };
        let periods = Periods::of(&target.schema, &target.settings)?;
        let files = self
            .write_files(lease, &target.schema, periods, options, batches)
            .await?;
        let keys = match keys {
            Some(keys) => Some(tokio::task::spawn_blocking(|| keys.finish()).await??),
            None => None,
        };
        Ok(Staged { files, keys })
    }

    /// Commits staged rows.
    pub(crate) async fn publish(
        &self,
        lease: &Lease,
        target: &Target,
        staged: Staged,
        receipts: Vec<v1::Receipt>,
    ) -> Result<LoadSummary> {
        let summary = summary(&staged.files);
        let write = target.table_write(staged.files, receipts)?;
        let (table, rows_removed) = match staged.keys {
            Some(keys) => self.upsert(lease, write, keys).await?,
            None => (lease.commit(write).await?, 0),
        };
        Ok(LoadSummary {
            rows_removed,
            ..summary(table)
        })
    }
}
