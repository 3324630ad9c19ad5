//! The one transaction that changes the catalog.

use std::time::{SystemTime, UNIX_EPOCH};

use arrow_schema::Fields;
use prost::Message;
use quadlake_rpc::v1::{self, CommitMode};
use sqlx::AnyConnection;

use crate::tables::{TableState, to_sql};
use crate::write::{PreparedFile, Write};
use crate::{Catalog, Error, Result, check_format_version, schemas};

impl Catalog {
    pub(crate) async fn commit(&self, writes: Vec<Write>) -> Result<v1::CommitResponse> {
        let _turn = self.commit_queue.lock().await;
        let mut transaction = self.pool.begin().await?;
        let mut commit = Commit::start(&mut transaction).await?;
        let mut tables = Vec::with_capacity(writes.len());
        for write in writes {
            tables.push(commit.apply(write).await?);
        }
        let snapshot = commit.finish().await?;
        transaction.commit().await?;
        Ok(v1::CommitResponse { snapshot, tables })
    }
}

struct Commit<'a> {
    database: &'a mut AnyConnection,
    snapshot: u64,
    committed_at_ms: i64,
    last_id: u64,
}

impl<'a> Commit<'a> {
    async fn start(database: &'a mut AnyConnection) -> Result<Self> {
        // Writing first takes the lock, so all that is read afterwards is current.
        let (format_version, snapshot, last_id): (i64, i64, i64) = sqlx::query_as(
            "UPDATE catalog SET last_snapshot = last_snapshot + 1
             RETURNING format_version, last_snapshot, last_id",
        )
        .fetch_one(&mut *database)
        .await?;
        // A newer process may have upgraded the catalog since this one opened it.
        check_format_version(format_version)?;

        let since_1970 = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let committed_at_ms = since_1970.as_millis() as i64;
        sqlx::query("INSERT INTO snapshots (id, committed_at_ms) VALUES ($1, $2)")
            .bind(snapshot)
            .bind(committed_at_ms)
            .execute(&mut *database)
            .await?;
        Ok(Self {
            database,
            snapshot: snapshot.cast_unsigned(),
            committed_at_ms,
            last_id: last_id.cast_unsigned(),
        })
    }

    async fn finish(self) -> Result<u64> {
        sqlx::query("UPDATE catalog SET last_id = $1")
            .bind(to_sql(self.last_id))
            .execute(self.database)
            .await?;
        Ok(self.snapshot)
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    async fn apply(&mut self, write: Write) -> Result<v1::Table> {
        let existing = TableState::load(&mut *self.database, &write.name, None).await?;
        let mut state = match (existing, write.mode) {
            (None, _) => self.create(&write).await?,
            (Some(state), CommitMode::Replace) => self.replace(state, &write).await?,
            (Some(state), CommitMode::Append) => {
                match schemas::difference(&state.table.arrow_schema()?.fields, &write.fields) {
                    None => state,
                    Some(difference) => {
                        return Err(Error::SchemaChanged {
                            table: write.name,
                            difference,
                        });
                    }
                }
            }
            (Some(_), _) => return Err(Error::TableExists(write.name)),
        };
        for file in write.files {
            self.add_file(&mut state.table, file).await?;
        }
        state.table.snapshot = self.snapshot;
        state.table.committed_at_ms = self.committed_at_ms;
        self.store(&state).await?;
        Ok(state.table)
    }

    async fn create(&mut self, write: &Write) -> Result<TableState> {
        let mut state = self.empty_state(write);
        state.table.id = self.next_id();
        sqlx::query("INSERT INTO tables (id, name, snapshot) VALUES ($1, $2, $3)")
            .bind(to_sql(state.table.id))
            .bind(&write.name)
            .bind(to_sql(self.snapshot))
            .execute(&mut *self.database)
            .await?;
        self.change_schema(&mut state, &Fields::empty(), write)
            .await?;
        Ok(state)
    }

    async fn replace(&mut self, old: TableState, write: &Write) -> Result<TableState> {
        sqlx::query("UPDATE files SET removed_in = $1 WHERE table_id = $2 AND removed_in IS NULL")
            .bind(to_sql(self.snapshot))
            .bind(to_sql(old.table.id))
            .execute(&mut *self.database)
            .await?;
        let old_fields = old.table.arrow_schema()?.fields;
        let mut state = self.empty_state(write);
        state.table.id = old.table.id;
        state.table.schema = old.table.schema;
        state.last_column_id = old.last_column_id;
        if old_fields != write.fields {
            self.change_schema(&mut state, &old_fields, write).await?;
        }
        Ok(state)
    }

    fn empty_state(&self, write: &Write) -> TableState {
        TableState {
            table: v1::Table {
                name: write.name.clone(),
                sort_by: write.sort_by.clone(),
                ..Default::default()
            },
            base_snapshot: self.snapshot,
            last_column_id: 0,
        }
    }

    async fn change_schema(
        &mut self,
        state: &mut TableState,
        old: &Fields,
        write: &Write,
    ) -> Result<()> {
        let old_ids = state.table.schema.take().unwrap_or_default().column_ids;
        let schema = v1::TableSchema {
            id: self.next_id(),
            arrow_ipc: write.arrow_ipc.clone(),
            column_ids: schemas::column_ids(
                old,
                &old_ids,
                &write.fields,
                &mut state.last_column_id,
            ),
        };
        sqlx::query(
            "INSERT INTO schemas (id, table_id, definition, last_column_id) VALUES ($1, $2, $3, $4)",
        )
        .bind(to_sql(schema.id))
        .bind(to_sql(state.table.id))
        .bind(schema.encode_to_vec())
        .bind(i64::from(state.last_column_id))
        .execute(&mut *self.database)
        .await?;
        state.table.schema = Some(schema);
        Ok(())
    }

    async fn add_file(&mut self, table: &mut v1::Table, file: PreparedFile) -> Result<()> {
        let summary = v1::DataFile {
            id: self.next_id(),
            schema_id: schema_id(table),
            ..file.summary
        };
        sqlx::query(
            "INSERT INTO files (id, table_id, path, added_in, summary) VALUES ($1, $2, $3, $4, $5)",
        )
        .bind(to_sql(summary.id))
        .bind(to_sql(table.id))
        .bind(&summary.path)
        .bind(to_sql(self.snapshot))
        .bind(summary.encode_to_vec())
        .execute(&mut *self.database)
        .await
        .map_err(|error| match error.as_database_error() {
            Some(cause) if cause.is_unique_violation() => Error::FileExists(summary.path.clone()),
            _ => error.into(),
        })?;
        sqlx::query("INSERT INTO row_groups (file_id, row_groups) VALUES ($1, $2)")
            .bind(to_sql(summary.id))
            .bind(file.row_groups)
            .execute(&mut *self.database)
            .await?;

        table.rows = table.rows.saturating_add(summary.rows);
        table.bytes = table.bytes.saturating_add(summary.bytes);
        table.files += 1;
        table.row_groups += u64::from(summary.row_groups);
        Ok(())
    }

    async fn store(&mut self, state: &TableState) -> Result<()> {
        let table = &state.table;
        sqlx::query(
            "INSERT INTO table_states (table_id, snapshot, schema_id, sort_by, base_snapshot,
                                       row_count, byte_count, file_count, row_group_count)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        )
        .bind(to_sql(table.id))
        .bind(to_sql(table.snapshot))
        .bind(to_sql(schema_id(table)))
        .bind(table.sort_by.clone())
        .bind(to_sql(state.base_snapshot))
        .bind(to_sql(table.rows))
        .bind(to_sql(table.bytes))
        .bind(to_sql(table.files))
        .bind(to_sql(table.row_groups))
        .execute(&mut *self.database)
        .await?;
        sqlx::query("UPDATE tables SET snapshot = $1 WHERE id = $2")
            .bind(to_sql(table.snapshot))
            .bind(to_sql(table.id))
            .execute(&mut *self.database)
            .await?;
        Ok(())
    }
}

fn schema_id(table: &v1::Table) -> u64 {
    table.schema.as_ref().map_or(0, |schema| schema.id)
}
