//! What makes a write count once: the lease of its writer, and the receipts of its clients.

use quadlake_rpc::{LEASE_TIME, v1, validate_table_name};

use crate::tables::{sql_text, to_sql};
use crate::transaction::Transaction;
use crate::{Catalog, Error, Result};

impl Catalog {
    pub(crate) async fn hold_lease(&self, request: &v1::HoldLeaseRequest) -> Result<()> {
        let mut transaction = self.begin().await?;
        let until = transaction.now_ms + LEASE_TIME.as_millis() as i64;
        if request.renew {
            let renewed = sqlx::query(
                "UPDATE leases SET held_until_ms = $1 WHERE id = $2 AND held_until_ms IS NOT NULL",
            )
            .bind(until)
            .bind(request.id.cast_signed())
            .execute(transaction.database())
            .await?;
            if renewed.rows_affected() == 0 {
                return Err(Error::LeaseEnded);
            }
        } else {
            validate_table_name(&request.table)?;
            sqlx::query("INSERT INTO leases VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
                .bind(request.id.cast_signed())
                .bind(&request.table)
                .bind(until)
                .execute(transaction.database())
                .await?;
        }
        transaction.finish().await
    }

    /// Whether the lease had made its commit.
    pub(crate) async fn release_lease(&self, id: u64) -> Result<bool> {
        let mut transaction = self.begin().await?;
        sqlx::query("UPDATE leases SET held_until_ms = NULL WHERE id = $1")
            .bind(id.cast_signed())
            .execute(transaction.database())
            .await?;
        let committed = transaction.snapshot_of(id).await?.is_some();
        transaction.finish().await.map(|()| committed)
    }

    pub(crate) async fn receipt(
        &self,
        request: &v1::GetReceiptRequest,
    ) -> Result<Option<v1::Receipt>> {
        let row: Option<(i64, i64)> = sqlx::query_as(
            "SELECT snapshot, row_count FROM receipts WHERE table_name = $1 AND request_id = $2",
        )
        .bind(sql_text(&request.table))
        .bind(sql_text(&request.request_id))
        .fetch_optional(&self.pool)
        .await?;
        Ok(row.map(|(snapshot, rows)| v1::Receipt {
            request_id: request.request_id.clone(),
            rows: rows.cast_unsigned(),
            snapshot: snapshot.cast_unsigned(),
        }))
    }
}

impl Transaction {
    /// The snapshot that a lease has made, if it has.
    pub async fn snapshot_of(&mut self, lease: u64) -> Result<Option<u64>> {
        let snapshot = sqlx::query_scalar("SELECT snapshot FROM commits WHERE lease = $1")
            .bind(lease.cast_signed())
            .fetch_optional(self.database())
            .await?;
        Ok(snapshot.map(i64::cast_unsigned))
    }

    /// Trades a lease that is held for the snapshot that is being made.
    pub async fn spend(&mut self, lease: u64) -> Result<()> {
        let spent = sqlx::query("DELETE FROM leases WHERE id = $1 AND held_until_ms IS NOT NULL")
            .bind(lease.cast_signed())
            .execute(self.database())
            .await?;
        if spent.rows_affected() == 0 {
            return Err(Error::LeaseEnded);
        }
        sqlx::query("INSERT INTO commits VALUES ($1, $2, $3)")
            .bind(lease.cast_signed())
            .bind(to_sql(self.last_snapshot))
            .bind(self.now_ms)
            .execute(self.database())
            .await?;
        Ok(())
    }

    pub async fn add_receipt(&mut self, table: &str, receipt: &v1::Receipt) -> Result<()> {
        let added =
            sqlx::query("INSERT INTO receipts VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING")
                .bind(table)
                .bind(&receipt.request_id)
                .bind(to_sql(self.last_snapshot))
                .bind(to_sql(receipt.rows))
                .bind(self.now_ms)
                .execute(self.database())
                .await?;
        match added.rows_affected() {
            0 => Err(Error::RequestExists(receipt.request_id.clone())),
            _ => Ok(()),
        }
    }
}
