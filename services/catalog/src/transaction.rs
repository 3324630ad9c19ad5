//! The start and the end of every transaction that writes.

use std::time::{SystemTime, UNIX_EPOCH};

use sqlx::{Any, AnyConnection};
use tokio::sync::OwnedMutexGuard;

use crate::tables::to_sql;
use crate::{Catalog, Result, check_format_version};

/// Holds the catalog's one lock. Dropping it undoes its changes.
pub(crate) struct Transaction {
    transaction: sqlx::Transaction<'static, Any>,
    _turn: OwnedMutexGuard<()>,
    pub now_ms: i64,
    pub last_snapshot: u64,
    last_id: u64,
    pub last_column_id: u32,
}

impl Catalog {
    pub(crate) async fn begin(&self) -> Result<Transaction> {
        let turn = self.write_queue.clone().lock_owned().await;
        let mut transaction = self.pool.begin().await?;
        // Writing first takes the lock, so all that is read afterwards is current.
        let (format_version, snapshot, id, column_id): (i64, i64, i64, i64) = sqlx::query_as(
            "UPDATE catalog SET last_id = last_id
             RETURNING format_version, last_snapshot, last_id, last_column_id",
        )
        .fetch_one(&mut *transaction)
        .await?;
        // A newer process may have upgraded the catalog since this one opened it.
        check_format_version(format_version)?;
        let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH);
        Ok(Transaction {
            transaction,
            _turn: turn,
            now_ms: since_1970.unwrap_or_default().as_millis() as i64,
            last_snapshot: snapshot.cast_unsigned(),
            last_id: id.cast_unsigned(),
            last_column_id: column_id as u32,
        })
    }
}

impl Transaction {
    pub fn database(&mut self) -> &mut AnyConnection {
        &mut self.transaction
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub async fn save_counters(&mut self) -> Result<()> {
        sqlx::query("UPDATE catalog SET last_snapshot = $1, last_id = $2, last_column_id = $3")
            .bind(to_sql(self.last_snapshot))
            .bind(to_sql(self.last_id))
            .bind(i64::from(self.last_column_id))
            .execute(self.database())
            .await?;
        Ok(())
    }

    pub async fn finish(self) -> Result<()> {
        Ok(self.transaction.commit().await?)
    }
}
