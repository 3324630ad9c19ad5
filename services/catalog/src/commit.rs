//! The one transaction that changes tables.

use arrow_schema::Schema;
use prost::Message;
use quadlake_rpc::encode_schema;
use quadlake_rpc::v1::{self, CommitMode};

use crate::schemas::Columns;
use crate::tables::{TableState, to_sql};
use crate::transaction::Transaction;
use crate::write::Write;
use crate::{Catalog, Error, Result};

impl Catalog {
    pub(crate) async fn commit(
        &self,
        lease: u64,
        other_leases: &[u64],
        writes: &[Write],
    ) -> Result<v1::CommitResponse> {
        let mut transaction = self.begin().await?;
        let mut tables = Vec::with_capacity(writes.len());
        if let Some(snapshot) = transaction.snapshot_of(lease).await? {
            for Write { request, .. } in writes {
                let state = TableState::load(transaction.database(), &request.name, Some(snapshot));
                tables.push(state.await?.unwrap_or_default().table);
            }
            return Ok(v1::CommitResponse { snapshot, tables });
        }
        transaction.last_snapshot += 1;
        for &lease in [lease].iter().chain(other_leases) {
            transaction.spend(lease).await?;
        }
        for write in writes {
            tables.push(transaction.apply(write).await?);
        }
        let snapshot = transaction.last_snapshot;
        transaction.save_counters().await?;
        transaction.finish().await?;
        Ok(v1::CommitResponse { snapshot, tables })
    }
}

/// Refuses a write that does not fit what has become of its table.
fn check(write: &v1::TableWrite, state: Option<&TableState>) -> Result<()> {
    use CommitMode::*;
    let conflict = |change: &str| Err(Error::changed(&write.name, change));
    let Some(state) = state.filter(|state| state.exists()) else {
        return match write.mode() {
            Create | Replace | Restore | Rename => Ok(()),
            Append | Upsert if write.base_schema_id == 0 => Ok(()),
            Drop => Err(Error::NoSuchTable(write.name.clone())),
            _ => conflict("it was dropped or renamed"),
        };
    };
    match write.mode() {
        Create | Rename => Err(Error::TableExists(write.name.clone())),
        Upsert | Update | Delete | Alter if state.changed_in > write.base_snapshot => {
            conflict("another change came first")
        }
        Alter if state.table.schema_id() != write.base_schema_id => {
            conflict("it has other columns")
        }
        Compact if state.reset_in > write.base_snapshot => conflict("it was replaced"),
        _ => Ok(()),
    }
}

impl Transaction {
    async fn apply(&mut self, write: &Write) -> Result<v1::Table> {
        use CommitMode::*;
        let request = &write.request;
        for receipt in &request.receipts {
            self.add_receipt(&request.name, receipt).await?;
        }
        let state = TableState::load(self.database(), &request.name, None).await?;
        check(request, state.as_ref())?;
        let is_new = !state.as_ref().is_some_and(TableState::exists);
        let mut state = match state {
            Some(state) => state,
            None => self.add_name(&request.name).await?,
        };
        let mut written_with = 0;
        match request.mode() {
            Drop => self.clear(&mut state).await?,
            Restore => {
                // The snapshot that is being made is none to go back to.
                if request.base_snapshot == self.last_snapshot {
                    return Err(Error::NoSuchSnapshot(
                        request.name.clone(),
                        self.last_snapshot,
                    ));
                }
                let source = self.state_at(&request.name, request.base_snapshot).await?;
                self.copy(&source, &mut state).await?;
            }
            Rename => {
                let source = TableState::existing(self.database(), &request.renamed_from, None);
                let mut source = source.await?;
                self.copy(&source, &mut state).await?;
                self.clear(&mut source).await?;
                self.store(&mut source, Drop).await?;
            }
            Alter => self.alter(&mut state, write).await?,
            Delete | Compact => {}
            mode if is_new || mode == Replace => {
                written_with = self.reset(&mut state, write).await?
            }
            _ => written_with = self.extend(&mut state, write).await?,
        }
        for &id in &request.removed_file_ids {
            self.remove_file(&mut state.table, id).await?;
        }
        for file in &write.files {
            self.add_file(&mut state.table, file, written_with).await?;
        }
        self.store(&mut state, request.mode()).await?;
        Ok(state.table)
    }

    async fn add_name(&mut self, name: &str) -> Result<TableState> {
        let mut state = TableState::default();
        (state.table.id, state.table.name) = (self.next_id(), name.into());
        sqlx::query("INSERT INTO tables (id, name, snapshot) VALUES ($1, $2, 0)")
            .bind(to_sql(state.table.id))
            .bind(name)
            .execute(self.database())
            .await?;
        Ok(state)
    }

    /// Empties the table and gives it the write's columns and settings. Returns their schema's id.
    async fn reset(&mut self, state: &mut TableState, write: &Write) -> Result<u64> {
        let schema = state.table.schema.take();
        let old = Columns::of(schema.as_ref())?;
        let new = old.replaced_by(&write.fields, &mut self.last_column_id);
        self.clear(state).await?;
        state.table.schema = match new == old {
            true => schema,
            false => Some(self.add_schema(&new).await?),
        };
        state.table.sort_by = write.request.sort_by.clone();
        state.table.settings = write.request.settings.clone();
        Ok(state.table.schema_id())
    }

    /// Makes room in the table for the write's columns. Returns the id of the files' schema.
    async fn extend(&mut self, state: &mut TableState, write: &Write) -> Result<u64> {
        let (table, request) = (&mut state.table, &write.request);
        let old = Columns::of(table.schema.as_ref())?;
        let seen = match request.base_schema_id {
            0 => Columns::default(),
            id if id == table.schema_id() => old.clone(),
            id => Columns::load(self.database(), id).await?,
        };
        let mut new = old.clone();
        let written = (new.merge(&write.fields, &seen, &mut self.last_column_id))
            .map_err(|difference| Error::changed(&request.name, &difference))?;
        if new != old {
            table.schema = Some(self.add_schema(&new).await?);
        }
        if request.mode() == CommitMode::Upsert {
            let key = request.settings.as_ref().and_then(|own| own.key.clone());
            table.settings.get_or_insert_default().key = key;
        }
        let osm = request.settings.as_ref().and_then(|own| own.osm.clone());
        if request.mode() == CommitMode::Update && osm.is_some() {
            table.settings.get_or_insert_default().osm = osm;
        }
        Ok(match written == new {
            true => table.schema_id(),
            false => self.add_schema(&written).await?.id,
        })
    }

    async fn alter(&mut self, state: &mut TableState, write: &Write) -> Result<()> {
        let old = Columns::of(state.table.schema.as_ref())?;
        let ids = write.request.column_ids.iter().copied();
        let new = Columns(ids.zip(write.fields.iter().cloned()).collect());
        let type_of = |id| Some(old.0[old.position(id)?].1.data_type());
        let is_kept = (new.0.iter()).all(|(id, field)| type_of(*id) == Some(field.data_type()));
        if !is_kept || new.0.len() != write.fields.len() {
            let cause = "each altered column needs the id and the type of one of the table's";
            return Err(Error::InvalidRequest(cause.into()));
        }
        state.table.schema = Some(self.add_schema(&new).await?);
        state.table.sort_by = write.request.sort_by.clone();
        state.table.settings = write.request.settings.clone();
        Ok(())
    }

    async fn add_schema(&mut self, columns: &Columns) -> Result<v1::TableSchema> {
        let (column_ids, fields): (Vec<_>, Vec<_>) = columns.0.iter().cloned().unzip();
        let schema = v1::TableSchema {
            id: self.next_id(),
            arrow_ipc: encode_schema(&Schema::new(fields))?,
            column_ids,
        };
        sqlx::query("INSERT INTO schemas (id, definition) VALUES ($1, $2)")
            .bind(to_sql(schema.id))
            .bind(schema.encode_to_vec())
            .execute(self.database())
            .await?;
        Ok(schema)
    }

    async fn store(&mut self, state: &mut TableState, mode: CommitMode) -> Result<()> {
        let table = &mut state.table;
        table.set_mode(mode);
        (table.snapshot, table.committed_at_ms) = (self.last_snapshot, self.now_ms);
        if !matches!(mode, CommitMode::Append | CommitMode::Compact) {
            state.changed_in = table.snapshot;
        }
        let summary = v1::Table {
            schema: None,
            ..table.clone()
        };
        sqlx::query(
            "INSERT INTO table_states
                 (table_id, snapshot, schema_id, reset_in, changed_in, committed_at_ms, summary)
             VALUES ($1, $2, nullif($3, 0), $4, $5, $6, $7)",
        )
        .bind(to_sql(table.id))
        .bind(to_sql(table.snapshot))
        .bind(to_sql(table.schema_id()))
        .bind(to_sql(state.reset_in))
        .bind(to_sql(state.changed_in))
        .bind(table.committed_at_ms)
        .bind(summary.encode_to_vec())
        .execute(self.database())
        .await?;
        sqlx::query("UPDATE tables SET snapshot = $1 WHERE id = $2")
            .bind(to_sql(table.snapshot))
            .bind(to_sql(table.id))
            .execute(self.database())
            .await?;
        Ok(())
    }
}
