//! Ending old states and lapsed leases, and keeping track of what that leaves to delete.

use std::sync::atomic::Ordering::Relaxed;

use prost::Message;
use quadlake_rpc::{DEFAULT_HISTORY, MIN_HISTORY, v1, validate_table_name};

use crate::tables::{TableState, sql_text, to_sql};
use crate::transaction::Transaction;
use crate::{Catalog, Error, Result};

const FILES_PER_PAGE: i64 = 1024;

/// It reads the week's commits of all tables, so a vacuum does it once and not for each table.
const END_COMMITS_EVERY_MS: i64 = 60 * 60 * 1000;

impl Catalog {
    pub(crate) async fn pin(&self, request: &v1::PinSnapshotRequest) -> Result<v1::Table> {
        let mut transaction = self.begin().await?;
        let table = transaction
            .state_at(&request.name, request.snapshot)
            .await?
            .table;
        sqlx::query(
            "UPDATE table_states SET pinned_until_ms = $1 WHERE table_id = $2 AND snapshot = $3",
        )
        .bind(transaction.now_ms + MIN_HISTORY.as_millis() as i64)
        .bind(to_sql(table.id))
        .bind(to_sql(table.snapshot))
        .execute(transaction.database())
        .await?;
        transaction.finish().await.map(|()| table)
    }

    pub(crate) async fn expire(&self, request: &v1::ExpireRequest) -> Result<v1::ExpireResponse> {
        validate_table_name(&request.table)?;
        let mut transaction = self.begin().await?;
        let mut response = v1::ExpireResponse::default();
        let cutoff = transaction.now_ms.saturating_sub(to_sql(request.keep_ms));
        if let Some(state) = TableState::load(transaction.database(), &request.table, None).await? {
            let table = to_sql(state.table.id);
            response.files = transaction.expired_files(table).await?;
            // This reads all of the table's history, which is too much for each page of files.
            if response.files.is_empty() {
                let oldest = transaction
                    .oldest_to_keep(table, cutoff, request.force)
                    .await?;
                response.expired_snapshots = transaction.end_states(table, oldest).await?;
                response.files = transaction.expired_files(table).await?;
            }
        }
        if response.files.is_empty() {
            transaction.end_receipts(&request.table, cutoff).await?;
        }
        let now = transaction.now_ms;
        if now - self.commits_ended_at_ms.load(Relaxed) >= END_COMMITS_EVERY_MS {
            transaction.end_commits().await?;
            self.commits_ended_at_ms.store(now, Relaxed);
        }
        for (id, held_until) in transaction.end_leases(&request.table).await? {
            match held_until {
                Some(_) => response.held_leases.push(id.cast_unsigned()),
                None => response.ended_leases.push(id.cast_unsigned()),
            }
        }
        transaction.finish().await.map(|()| response)
    }

    pub(crate) async fn forget(&self, request: &v1::ForgetRequest) -> Result<()> {
        let mut transaction = self.begin().await?;
        let files = request.file_ids.iter().flat_map(|&id| {
            [
                "DELETE FROM row_groups WHERE file_id =
                 (SELECT id FROM files WHERE id = $1 AND expired_from IS NOT NULL)",
                "DELETE FROM files WHERE id = $1 AND expired_from IS NOT NULL",
            ]
            .map(|statement| (statement, to_sql(id)))
        });
        let lease = "DELETE FROM leases WHERE id = $1 AND held_until_ms IS NULL";
        let leases = request.leases.iter().map(|id| (lease, id.cast_signed()));
        let deletions: Vec<_> = files.chain(leases).collect();
        for (statement, id) in deletions {
            (sqlx::query(statement).bind(id))
                .execute(transaction.database())
                .await?;
        }
        transaction.finish().await
    }

    pub(crate) async fn unknown_paths(&self, paths: &[String]) -> Result<Vec<String>> {
        let mut connection = self.pool.acquire().await?;
        let mut unknown = Vec::new();
        for path in paths {
            let known = sqlx::query(
                "SELECT id FROM files WHERE path = $1 AND substr(path, 1, 9) <> 'in.place/'",
            )
            .bind(sql_text(path))
            .fetch_optional(&mut *connection)
            .await?;
            unknown.extend(known.is_none().then(|| path.clone()));
        }
        Ok(unknown)
    }
}

impl Transaction {
    /// A table as of a snapshot that a user has named.
    pub async fn state_at(&mut self, name: &str, snapshot: u64) -> Result<TableState> {
        if snapshot > self.last_snapshot {
            return Err(Error::NoSuchSnapshot(name.into(), snapshot));
        }
        TableState::existing(self.database(), name, Some(snapshot)).await
    }

    /// The state that was current at the cutoff, or an earlier one that is pinned.
    async fn oldest_to_keep(&mut self, table: i64, cutoff: i64, force: bool) -> Result<i64> {
        let (current, pinned): (Option<i64>, Option<i64>) = sqlx::query_as(
            "SELECT max(CASE WHEN committed_at_ms <= $2 THEN snapshot END),
                    min(CASE WHEN pinned_until_ms > $3 THEN snapshot END)
             FROM table_states WHERE table_id = $1",
        )
        .bind(table)
        .bind(cutoff)
        .bind(if force { i64::MAX } else { self.now_ms })
        .fetch_one(self.database())
        .await?;
        Ok(current.unwrap_or(0).min(pinned.unwrap_or(i64::MAX)))
    }

    /// Deletes the states before `oldest`, and counts them.
    async fn end_states(&mut self, table: i64, oldest: i64) -> Result<u64> {
        let mut deleted = 0;
        for statement in [
            // After a restore or a rename, a file is in more than one stretch of history.
            "UPDATE files SET expired_from = $1
             WHERE id IN (SELECT file_id FROM table_files WHERE table_id = $1 AND removed_in <= $2)
               AND NOT EXISTS (SELECT 1 FROM table_files kept WHERE kept.file_id = files.id
                   AND (kept.table_id <> $1 OR kept.removed_in IS NULL OR kept.removed_in > $2))",
            "DELETE FROM table_files WHERE table_id = $1 AND removed_in <= $2",
            "DELETE FROM table_states WHERE table_id = $1 AND snapshot < $2",
        ] {
            let query = sqlx::query(statement).bind(table).bind(oldest);
            deleted = query.execute(self.database()).await?.rows_affected();
        }
        Ok(deleted)
    }

    async fn expired_files(&mut self, table: i64) -> Result<Vec<v1::ExpiredFile>> {
        let summaries: Vec<Vec<u8>> =
            sqlx::query_scalar("SELECT summary FROM files WHERE expired_from = $1 LIMIT $2")
                .bind(table)
                .bind(FILES_PER_PAGE)
                .fetch_all(self.database())
                .await?;
        let expired = |summary: &Vec<u8>| {
            let v1::DataFile {
                id, path, bytes, ..
            } = v1::DataFile::decode(&summary[..])?;
            Ok(v1::ExpiredFile { id, path, bytes })
        };
        summaries.iter().map(expired).collect()
    }

    /// However short the history, a client may retry for a week.
    async fn end_receipts(&mut self, table: &str, cutoff: i64) -> Result<()> {
        sqlx::query("DELETE FROM receipts WHERE table_name = $1 AND committed_at_ms < $2")
            .bind(table)
            .bind(cutoff.min(self.week_ago()))
            .execute(self.database())
            .await?;
        Ok(())
    }

    async fn end_commits(&mut self) -> Result<()> {
        sqlx::query("DELETE FROM commits WHERE committed_at_ms < $1")
            .bind(self.week_ago())
            .execute(self.database())
            .await?;
        Ok(())
    }

    fn week_ago(&self) -> i64 {
        self.now_ms - DEFAULT_HISTORY.as_millis() as i64
    }

    /// Ends a table's leases that have lapsed, and gives all of them with their time.
    async fn end_leases(&mut self, table: &str) -> Result<Vec<(i64, Option<i64>)>> {
        Ok(sqlx::query_as(
            "UPDATE leases SET held_until_ms = CASE WHEN held_until_ms >= $2 THEN held_until_ms END
             WHERE table_name = $1 RETURNING id, held_until_ms",
        )
        .bind(table)
        .bind(self.now_ms)
        .fetch_all(self.database())
        .await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn old_commits_are_ended_once_in_a_vacuum_and_recent_ones_stay() {
        let folder = tempfile::tempdir().unwrap();
        let catalog = Catalog::open(&folder.path().join("c")).await.unwrap();
        let request = v1::ExpireRequest {
            table: "t".into(),
            ..Default::default()
        };
        let leases_after = async |lease: i64, committed_at_ms: i64| -> Vec<i64> {
            let insert = sqlx::query("INSERT INTO commits VALUES ($1, 1, $2)");
            let insert = insert.bind(lease).bind(committed_at_ms);
            insert.execute(&catalog.pool).await.unwrap();
            catalog.expire(&request).await.unwrap();
            let leases = sqlx::query_scalar("SELECT lease FROM commits ORDER BY 1");
            leases.fetch_all(&catalog.pool).await.unwrap()
        };

        assert_eq!(leases_after(1, 0).await, [0; 0]);
        assert_eq!(leases_after(2, 0).await, [2]);
        (catalog.commits_ended_at_ms).fetch_sub(END_COMMITS_EVERY_MS, Relaxed);
        assert_eq!(leases_after(3, i64::MAX).await, [3]);
    }
}
