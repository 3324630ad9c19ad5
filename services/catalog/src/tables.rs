//! Reading the states of tables.

use prost::Message;
use quadlake_rpc::v1::{self, CommitMode};
use sqlx::any::AnyRow;
use sqlx::{AnyExecutor, Row};

use crate::{Catalog, Error, Result};

const TABLES_PER_PAGE: usize = 256;
const STATES_PER_PAGE: i64 = 4096;

macro_rules! select_states {
    ($rest:literal) => {
        concat!(
            "SELECT s.summary, s.reset_in, s.changed_in, c.definition FROM tables t
             JOIN table_states s ON s.table_id = t.id
             LEFT JOIN schemas c ON c.id = s.schema_id ",
            $rest
        )
    };
}

/// A table as of one snapshot, with what the catalog keeps about it for itself.
#[derive(Debug, Default, Clone)]
pub(crate) struct TableState {
    pub table: v1::Table,
    /// None of the table's files was added earlier.
    pub reset_in: u64,
    /// The last snapshot that was neither an append nor a compaction.
    pub changed_in: u64,
}

impl TableState {
    /// The last kept state of a table that is no later than `until_snapshot`. It may be a drop.
    pub async fn load(
        database: impl AnyExecutor<'_>,
        name: &str,
        until_snapshot: Option<u64>,
    ) -> Result<Option<Self>> {
        sqlx::query(select_states!(
            "WHERE t.name = $1 AND s.table_id = (SELECT id FROM tables WHERE name = $1)
               AND s.snapshot <= $2 ORDER BY s.snapshot DESC LIMIT 1"
        ))
        .bind(sql_text(name))
        .bind(until_snapshot.map_or(i64::MAX, to_sql))
        .fetch_optional(database)
        .await?
        .map(|row| Self::from_row(&row))
        .transpose()
    }

    /// Like [`Self::load`], for a table that must exist at that time.
    pub async fn existing(
        database: impl AnyExecutor<'_>,
        name: &str,
        until_snapshot: Option<u64>,
    ) -> Result<Self> {
        let state = Self::load(database, name, until_snapshot).await?;
        (state.filter(Self::exists)).ok_or_else(|| match until_snapshot {
            None => Error::NoSuchTable(name.into()),
            Some(snapshot) => Error::NoSuchSnapshot(name.into(), snapshot),
        })
    }

    pub fn exists(&self) -> bool {
        self.table.mode() != CommitMode::Drop
    }

    fn from_row(row: &AnyRow) -> Result<Self> {
        let number = |column| row.try_get(column).map(i64::cast_unsigned);
        let definition: Option<&[u8]> = row.try_get("definition")?;
        Ok(Self {
            table: v1::Table {
                schema: definition.map(v1::TableSchema::decode).transpose()?,
                ..v1::Table::decode(row.try_get::<&[u8], _>("summary")?)?
            },
            reset_in: number("reset_in")?,
            changed_in: number("changed_in")?,
        })
    }
}

impl Catalog {
    pub(crate) async fn table(&self, name: &str) -> Result<v1::Table> {
        Ok(TableState::existing(&self.pool, name, None).await?.table)
    }

    pub(crate) async fn tables(
        &self,
        request: &v1::ListTablesRequest,
    ) -> Result<v1::ListTablesResponse> {
        let rows = sqlx::query(select_states!(
            "WHERE t.name > $1 AND s.snapshot = t.snapshot AND (s.schema_id IS NOT NULL OR $2 = 1)
             ORDER BY t.name LIMIT $3"
        ))
        .bind(sql_text(&request.after_name))
        .bind(i64::from(request.include_dropped))
        .bind(TABLES_PER_PAGE as i64)
        .fetch_all(&self.pool)
        .await?;
        let tables = rows.iter().map(|row| Ok(TableState::from_row(row)?.table));
        Ok(v1::ListTablesResponse {
            tables: tables.collect::<Result<_>>()?,
            more: rows.len() == TABLES_PER_PAGE,
        })
    }

    pub(crate) async fn history(
        &self,
        request: &v1::GetHistoryRequest,
    ) -> Result<v1::GetHistoryResponse> {
        let rows: Vec<Vec<u8>> = sqlx::query_scalar(
            "SELECT summary FROM table_states
             WHERE table_id = (SELECT id FROM tables WHERE name = $1) AND snapshot < $2
             ORDER BY snapshot DESC LIMIT $3",
        )
        .bind(sql_text(&request.name))
        .bind(request.before_snapshot.map_or(i64::MAX, to_sql))
        .bind(STATES_PER_PAGE)
        .fetch_all(&self.pool)
        .await?;
        if rows.is_empty() && request.before_snapshot.is_none() {
            return Err(Error::NoSuchTable(request.name.clone()));
        }
        let states = rows.iter().map(|summary| v1::Table::decode(&summary[..]));
        let states = states.collect::<Result<_, _>>()?;
        Ok(v1::GetHistoryResponse { states })
    }
}

/// SQL has no unsigned integers. No id or count comes near the limit.
pub(crate) fn to_sql(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

/// A name to look for. PostgreSQL refuses NUL, and no stored name has any control character.
pub(crate) fn sql_text(name: &str) -> String {
    name.replace('\0', "\u{1}")
}
