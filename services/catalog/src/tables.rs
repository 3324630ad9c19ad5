//! Reading the states of tables.

use prost::Message;
use quadlake_rpc::v1;
use sqlx::any::AnyRow;
use sqlx::{AnyExecutor, Row};

use crate::{Catalog, Result};

const TABLES_PER_PAGE: usize = 256;

macro_rules! select_states {
    ($rest:literal) => {
        concat!(
            "SELECT t.id, t.name, s.snapshot, s.sort_by, s.base_snapshot, s.row_count, s.byte_count,
                    s.file_count, s.row_group_count, c.definition, c.last_column_id, n.committed_at_ms
             FROM tables t
             JOIN table_states s ON s.table_id = t.id
             JOIN schemas c ON c.id = s.schema_id
             JOIN snapshots n ON n.id = s.snapshot ",
            $rest
        )
    };
}

/// A table as of one snapshot, with what the catalog keeps about it for itself.
#[derive(Debug, Default)]
pub(crate) struct TableState {
    pub table: v1::Table,
    /// None of the table's files was added earlier.
    pub base_snapshot: u64,
    pub last_column_id: u32,
}

impl TableState {
    /// The last state of a table that is no later than `until_snapshot`.
    pub async fn load(
        database: impl AnyExecutor<'_>,
        name: &str,
        until_snapshot: Option<u64>,
    ) -> Result<Option<Self>> {
        sqlx::query(select_states!(
            "WHERE t.name = $1 AND s.snapshot <= $2 ORDER BY s.snapshot DESC LIMIT 1"
        ))
        .bind(name)
        .bind(until_snapshot.map_or(i64::MAX, to_sql))
        .fetch_optional(database)
        .await?
        .map(|row| Self::from_row(&row))
        .transpose()
    }

    fn from_row(row: &AnyRow) -> Result<Self> {
        let number = |column| row.try_get(column).map(i64::cast_unsigned);
        let definition: &[u8] = row.try_get("definition")?;
        Ok(Self {
            table: v1::Table {
                id: number("id")?,
                name: row.try_get("name")?,
                snapshot: number("snapshot")?,
                schema: Some(v1::TableSchema::decode(definition)?),
                sort_by: row.try_get("sort_by")?,
                rows: number("row_count")?,
                bytes: number("byte_count")?,
                files: number("file_count")?,
                row_groups: number("row_group_count")?,
                committed_at_ms: row.try_get("committed_at_ms")?,
            },
            base_snapshot: number("base_snapshot")?,
            last_column_id: number("last_column_id")? as u32,
        })
    }
}

impl Catalog {
    pub(crate) async fn tables_after(&self, name: &str) -> Result<v1::ListTablesResponse> {
        let rows = sqlx::query(select_states!(
            "WHERE t.name > $1 AND s.snapshot = t.snapshot ORDER BY t.name LIMIT $2"
        ))
        .bind(name)
        .bind(TABLES_PER_PAGE as i64)
        .fetch_all(&self.pool)
        .await?;
        let tables = rows.iter().map(|row| Ok(TableState::from_row(row)?.table));
        Ok(v1::ListTablesResponse {
            tables: tables.collect::<Result<_>>()?,
            more: rows.len() == TABLES_PER_PAGE,
        })
    }
}

/// SQL has no unsigned integers. No id or count comes near the limit.
pub(crate) fn to_sql(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}
