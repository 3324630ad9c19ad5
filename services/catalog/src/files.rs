//! The steps of a commit that give a table files and take them away.

use prost::Message;
use quadlake_rpc::v1;

use crate::schemas::Columns;
use crate::tables::{TableState, to_sql};
use crate::transaction::Transaction;
use crate::write::PreparedFile;
use crate::{Error, Result};

impl Transaction {
    /// Leaves the table nothing but its name.
    pub async fn clear(&mut self, state: &mut TableState) -> Result<()> {
        sqlx::query(
            "UPDATE table_files SET removed_in = $1 WHERE table_id = $2 AND removed_in IS NULL",
        )
        .bind(to_sql(self.last_snapshot))
        .bind(to_sql(state.table.id))
        .execute(self.database())
        .await?;
        state.reset_in = self.last_snapshot;
        state.table = v1::Table {
            id: state.table.id,
            name: std::mem::take(&mut state.table.name),
            ..Default::default()
        };
        Ok(())
    }

    /// Makes a table the same as an earlier state of some table. They share their files.
    pub async fn copy(&mut self, source: &TableState, state: &mut TableState) -> Result<()> {
        self.clear(state).await?;
        sqlx::query(
            "INSERT INTO table_files (table_id, added_in, file_id)
             SELECT $1, $2, file_id FROM table_files
             WHERE table_id = $3 AND added_in <= $4 AND (removed_in IS NULL OR removed_in > $4)",
        )
        .bind(to_sql(state.table.id))
        .bind(to_sql(self.last_snapshot))
        .bind(to_sql(source.table.id))
        .bind(to_sql(source.table.snapshot))
        .execute(self.database())
        .await?;
        state.table = v1::Table {
            id: state.table.id,
            name: std::mem::take(&mut state.table.name),
            ..source.table.clone()
        };
        Ok(())
    }

    pub async fn remove_file(&mut self, table: &mut v1::Table, id: u64) -> Result<()> {
        let removed = sqlx::query(
            "UPDATE table_files SET removed_in = $1
             WHERE table_id = $2 AND removed_in IS NULL AND file_id = $3",
        )
        .bind(to_sql(self.last_snapshot))
        .bind(to_sql(table.id))
        .bind(to_sql(id))
        .execute(self.database())
        .await?;
        if removed.rows_affected() == 0 {
            return Err(Error::changed(&table.name, "the same files were rewritten"));
        }
        let summary: Vec<u8> = sqlx::query_scalar("SELECT summary FROM files WHERE id = $1")
            .bind(to_sql(id))
            .fetch_one(self.database())
            .await?;
        let file = v1::DataFile::decode(&summary[..])?;
        table.rows = table.rows.saturating_sub(file.rows);
        table.bytes = table.bytes.saturating_sub(file.bytes);
        table.files -= 1;
        table.row_groups -= u64::from(file.row_groups);
        Ok(())
    }

    /// `written_with` is the schema of a file that names none.
    pub async fn add_file(
        &mut self,
        table: &mut v1::Table,
        file: &PreparedFile,
        written_with: u64,
    ) -> Result<()> {
        let mut summary = file.summary.clone();
        summary.id = self.next_id();
        if summary.schema_id == 0 {
            summary.schema_id = written_with;
        } else if summary.schema_id != table.schema_id() {
            Columns::load(self.database(), summary.schema_id).await?;
        }
        sqlx::query("INSERT INTO files (id, path, summary) VALUES ($1, $2, $3)")
            .bind(to_sql(summary.id))
            .bind(&summary.path)
            .bind(summary.encode_to_vec())
            .execute(self.database())
            .await
            .map_err(|error| match error.as_database_error() {
                Some(cause) if cause.is_unique_violation() => {
                    Error::FileExists(summary.path.clone())
                }
                _ => error.into(),
            })?;
        sqlx::query("INSERT INTO table_files (table_id, added_in, file_id) VALUES ($1, $2, $3)")
            .bind(to_sql(table.id))
            .bind(to_sql(self.last_snapshot))
            .bind(to_sql(summary.id))
            .execute(self.database())
            .await?;
        sqlx::query("INSERT INTO row_groups (file_id, schema_id, row_groups) VALUES ($1, $2, $3)")
            .bind(to_sql(summary.id))
            .bind(to_sql(summary.schema_id))
            .bind(file.row_groups.clone())
            .execute(self.database())
            .await?;

        table.rows = table.rows.saturating_add(summary.rows);
        table.bytes = table.bytes.saturating_add(summary.bytes);
        table.files += 1;
        table.row_groups += u64::from(summary.row_groups);
        Ok(())
    }
}
