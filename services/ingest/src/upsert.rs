//! Puts new rows in the place of those with the same keys.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::FieldRef;
use futures::TryStreamExt;
use quadlake_layout::KeySet;
use quadlake_rpc::v1::{self, DataFile};
use quadlake_rpc::{Error, decode_schema};

use crate::IngestService;
use crate::failure::{Failure, Result};
use crate::lease::Lease;
use crate::removal::{FileRows, Removal};
use crate::snapshot::{Snapshot, in_parallel, stored_file};
use crate::summary::range;
use crate::write::pause_after_conflict;

/// What a key takes in a [`KeySet`], besides its own bytes.
const KEY_OVERHEAD_BYTES: usize = 16;

/// Gathers the keys of an upsert as its rows go by.
pub(crate) struct KeyCollector {
    column: String,
    arrays: Vec<ArrayRef>,
    rows: usize,
    room: usize,
}

impl KeyCollector {
    pub fn new(column: &str, memory_limit: usize) -> Self {
        Self {
            column: column.into(),
            arrays: Vec::new(),
            rows: 0,
            room: memory_limit,
        }
    }

    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let keys = batch.column(batch.schema_ref().index_of(&self.column)?);
        if let Some(row) = (0..keys.len()).find(|&row| keys.is_null(row)) {
            let (column, row) = (&self.column, self.rows + row + 1);
            return Err(Failure::invalid(format!(
                "column {column:?}: row {row}: the key of an upsert cannot be null"
            )));
        }
        // A copy, since the column may share its buffer with the whole batch.
        let keys = take(
            keys,
            &UInt32Array::from_iter_values(0..keys.len() as u32),
            None,
        )?;
        let bytes = keys.get_buffer_memory_size() + keys.len() * KEY_OVERHEAD_BYTES;
        self.room = self.room.checked_sub(bytes).ok_or_else(|| {
            let cause = "the keys of this upsert pass --memory-limit; send it in parts";
            Error::ResourceExhausted(cause.into())
        })?;
        self.rows += keys.len();
        self.arrays.push(keys);
        Ok(())
    }

    pub fn finish(self) -> Result<KeySet> {
        let keys = KeySet::new(&self.arrays)?;
        match keys.repeated() {
            None => Ok(keys),
            Some(key) => Err(Failure::invalid(format!(
                "column {:?}: the key {key} is in more than one row of this upsert",
                self.column
            ))),
        }
    }
}

/// What an upsert looks for.
struct Search {
    keys: Arc<KeySet>,
    position: usize,
    field: FieldRef,
    schema_id: u64,
}

impl Search {
    fn may_be_among(&self, rows: u64, columns: &[v1::ColumnStats]) -> bool {
        let stats = &columns[self.position];
        stats.null_count != Some(rows)
            && range(stats).is_none_or(|(min, max)| self.keys.meets(min, max))
    }
}

impl IngestService {
    /// Commits a write of rows with these keys, and counts the rows that they replace.
    pub(crate) async fn upsert(
        &self,
        lease: &Lease,
        write: v1::TableWrite,
        keys: KeySet,
    ) -> Result<(v1::Table, u64)> {
        let (keys, slot) = (Arc::new(keys), self.slot(&write.name));
        let _editing = slot.editing.lock().await;
        let mut attempt = 0;
        loop {
            let outcome = match self.latest(&write.name).await {
                Err(Failure(Error::NotFound(_))) => {
                    (lease.commit(write.clone()).await).map(|t| (t, 0))
                }
                snapshot => {
                    let snapshot = snapshot?;
                    let removal = self.find(&snapshot, &write, &keys).await?;
                    let write = v1::TableWrite {
                        base_snapshot: snapshot.table.snapshot,
                        ..write.clone()
                    };
                    self.commit_without(lease, write, &snapshot, removal).await
                }
            };
            match outcome {
                Err(failure) => pause_after_conflict(failure, &mut attempt).await?,
                committed => return committed,
            }
        }
    }

    async fn find(
        &self,
        snapshot: &Snapshot,
        write: &v1::TableWrite,
        keys: &Arc<KeySet>,
    ) -> Result<Removal> {
        let name = write.settings.as_ref().map_or("", |own| own.key());
        let Some((position, field)) = Self::key_column(snapshot, write, name)? else {
            return Ok(Removal::new());
        };
        let search = Arc::new(Search {
            keys: Arc::clone(keys),
            position,
            field,
            schema_id: snapshot.table.schema_id(),
        });
        let files = snapshot.files.values();
        let files: Vec<_> = (files.filter(|f| search.may_be_among(f.rows, &f.columns))).collect();
        let ids: Vec<_> = files.iter().map(|file| file.id).collect();
        let groups = self.catalog.row_groups(&ids, search.schema_id).await?;
        let mut work = Vec::new();
        for (file, groups) in files.into_iter().zip(groups) {
            work.push(
                self.clone()
                    .find_in_file(file.clone(), groups, search.clone()),
            );
        }
        let found: Vec<_> = in_parallel(work).try_collect().await?;
        Ok(ids
            .into_iter()
            .zip(found)
            .filter(|(_, rows)| !rows.is_empty())
            .collect())
    }

    /// The key in the table as it is now, unless the upsert itself brings that column.
    fn key_column(
        snapshot: &Snapshot,
        write: &v1::TableWrite,
        name: &str,
    ) -> Result<Option<(usize, FieldRef)>> {
        let found = snapshot.schema.fields().find(name);
        let written = decode_schema(&write.arrow_ipc_schema)?;
        let is_integer = written.field_with_name(name)?.data_type().is_integer();
        let is_sound = match found {
            Some((_, field)) => {
                field.data_type().is_null() || field.data_type().is_integer() == is_integer
            }
            None => snapshot.table.schema_id() == write.base_schema_id,
        };
        if !is_sound {
            return Err(Failure(Error::Conflict(format!(
                "table {:?} was given other columns during this upsert, and {name:?} no longer \
                 fits them; nothing was written",
                write.name
            ))));
        }
        Ok(found.map(|(position, field)| (position, field.clone())))
    }

    async fn find_in_file(
        self,
        file: Arc<DataFile>,
        groups: Vec<v1::RowGroup>,
        search: Arc<Search>,
    ) -> Result<FileRows> {
        let may_have =
            |&index: &usize| search.may_be_among(groups[index].rows, &groups[index].columns);
        let mut candidates: Vec<_> = (0..groups.len()).filter(may_have).collect();
        let mapping = file.mapping.clone().unwrap_or_default();
        if let Some(column) = mapping.stored(&search.field) {
            let stored = stored_file(&file)?;
            candidates = (self
                .reader
                .groups_with_keys(&stored, &column, &search.keys, candidates))
            .await?;
        }
        let mut found = FileRows::new();
        for group in candidates {
            let column = self
                .read_columns(&file, group, &[&search.field], None)
                .await?;
            let mask = search.keys.matches(&column[0])?;
            if mask.has_true() {
                found.insert(group, mask);
            }
        }
        Ok(found)
    }
}
