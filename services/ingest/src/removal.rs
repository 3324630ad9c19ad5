//! Takes rows out of a table, by writing their files again without them.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use futures::{StreamExt, stream};
use quadlake_layout::rewrite_file;
use quadlake_rpc::Error;
use quadlake_rpc::v1::{self, DataFile};

use crate::failure::{Failure, Result};
use crate::lease::Lease;
use crate::snapshot::{Snapshot, stored_file};
use crate::{IngestService, new_file};

/// Each keeps all cores busy while it encodes, but not while it reads, copies and syncs.
const FILES_AT_ONCE: usize = 3;

/// About what rewriting a file holds in memory: the old one, the new one, and decoded rows.
const BYTES_PER_FILE: usize = 96 << 20;

/// Rows of one file: a mask for each row group that has any.
pub(crate) type FileRows = BTreeMap<usize, BooleanBuffer>;

/// The rows to remove, by the id of their file.
pub(crate) type Removal = BTreeMap<u64, FileRows>;

fn count(rows: &FileRows) -> u64 {
    rows.values().map(|mask| mask.count_set_bits() as u64).sum()
}

impl IngestService {
    /// Commits a write together with the removal of rows of `snapshot`, and counts those. After a
    /// conflict the lease has no more files than before.
    pub(crate) async fn commit_without(
        &self,
        lease: &Lease,
        mut write: v1::TableWrite,
        snapshot: &Snapshot,
        removal: Removal,
    ) -> Result<(v1::Table, u64)> {
        let (rewritten, rows) = self
            .add_removal(lease, &mut write, snapshot, removal)
            .await?;
        let outcome = lease.commit(write).await;
        if let Err(Failure(Error::Conflict(_))) = outcome {
            lease.discard(&rewritten).await?;
        }
        Ok((outcome?, rows))
    }

    /// Has a write remove rows of `snapshot`. Gives the files that this takes, and counts the rows.
    pub(crate) async fn add_removal(
        &self,
        lease: &Lease,
        write: &mut v1::TableWrite,
        snapshot: &Snapshot,
        removal: Removal,
    ) -> Result<(Vec<v1::NewFile>, u64)> {
        let rows = removal.values().map(count).sum();
        write.removed_file_ids = removal.keys().copied().collect();
        let mut rewrites = Vec::new();
        for (id, rows) in removal {
            rewrites.push(self.rewrite(lease, snapshot, &snapshot.files[&id], rows));
        }
        let at_once = (self.memory_limit() / BYTES_PER_FILE).clamp(1, FILES_AT_ONCE);
        // All run to their end, so that the lease knows every file that was written.
        let outcomes: Vec<_> = stream::iter(rewrites).buffered(at_once).collect().await;
        let rewritten = outcomes.into_iter().collect::<Result<Vec<_>>>()?.concat();
        write.files.splice(0..0, rewritten.iter().cloned());
        Ok((rewritten, rows))
    }

    async fn rewrite(
        &self,
        lease: &Lease,
        snapshot: &Snapshot,
        file: &Arc<DataFile>,
        removed: FileRows,
    ) -> Result<Vec<v1::NewFile>> {
        if count(&removed) == file.rows {
            return Ok(Vec::new());
        }
        let kept: FileRows = removed
            .iter()
            .map(|(&group, mask)| (group, !mask))
            .collect();
        let copied = match file.mapping {
            None => self.copy_without(lease, snapshot, file, &kept).await?,
            Some(_) => None,
        };
        let mut files = match copied {
            Some(files) => files,
            None => {
                let (schema, periods) = (&snapshot.schema, snapshot.periods()?);
                let rows = self.read_rows(schema, std::slice::from_ref(file), &kept);
                let mut options = snapshot.write_options(self, lease.id);
                options.memory_limit /= FILES_AT_ONCE;
                self.write_files(lease, schema, periods, options, rows)
                    .await?
            }
        };
        for new in &mut files {
            (new.schema_id, new.run) = (snapshot.table.schema_id(), file.run);
        }
        Ok(files)
    }

    /// Decodes only the row groups that lose rows, if the file is as the table would write it.
    async fn copy_without(
        &self,
        lease: &Lease,
        snapshot: &Snapshot,
        file: &DataFile,
        kept: &FileRows,
    ) -> Result<Option<Vec<v1::NewFile>>> {
        let old_groups = self
            .catalog
            .row_groups(&[file.id], file.schema_id)
            .await?
            .concat();
        let (store, schema, source) =
            (self.warehouse.store(), &snapshot.schema, stored_file(file)?);
        let options = snapshot.write_options(self, lease.id);
        let written = rewrite_file(store, &lease.folder, schema, &source, kept.clone(), options);
        let Some(written) = written.await? else {
            return Ok(None);
        };
        lease.add(&written);
        let mut files: Vec<_> = written.iter().map(|file| new_file(file, schema)).collect();
        let groups = files.iter_mut().flat_map(|file| &mut file.row_groups);
        let old_groups = old_groups.into_iter().enumerate();
        let untouched = old_groups.filter(|(index, _)| !kept.contains_key(index));
        for (copy, (_, old)) in groups
            .filter(|group| group.columns.is_empty())
            .zip(untouched)
        {
            *copy = old;
        }
        Ok(Some(files))
    }
}
