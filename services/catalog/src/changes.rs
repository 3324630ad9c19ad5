//! Reading files: what a table gained and lost between two snapshots, and row groups by file.
//!
//! Every statement is bounded by a committed snapshot, whose content never changes, so the pages of
//! a listing agree with each other without a transaction, as long as no vacuum ends that snapshot.

use prost::Message;
use prost::bytes::Bytes;
use quadlake_rpc::{MAX_FILES_PER_ROW_GROUP_REQUEST, v1};

use crate::schemas::Projection;
use crate::tables::{TableState, sql_text, to_sql};
use crate::{Catalog, Error, Result};

const FILES_PER_PAGE: usize = 1024;

impl Catalog {
    pub(crate) async fn changes(
        &self,
        request: &v1::GetChangesRequest,
    ) -> Result<v1::GetChangesResponse> {
        let (name, known) = (&request.name, request.since_snapshot);
        // Nearly every call ends here.
        if self.last_snapshot_of(name).await? == Some(known) {
            return Ok(Default::default());
        }
        let state = TableState::existing(&self.pool, name, request.until_snapshot).await?;
        if state.table.snapshot == known {
            return Ok(Default::default());
        }
        let table = to_sql(state.table.id);
        let from_scratch = known != 0
            && (known > state.table.snapshot
                || self.schema_at(table, known).await? != Some(state.table.schema_id()));
        let since = if from_scratch { 0 } else { known };

        let mut response = v1::GetChangesResponse {
            from_scratch,
            ..Default::default()
        };
        let mut page = request.page.unwrap_or(page_after(since, since == 0));
        if !page.listing_added {
            self.list_removed(&state, since, page, &mut response)
                .await?;
            page = page_after(since, true);
        }
        if response.next_page.is_none() {
            if page.after_snapshot < state.reset_in {
                page = page_after(state.reset_in - 1, true);
            }
            self.list_added(&state, page, &mut response).await?;
        }
        let oldest_needed = if since == 0 {
            state.table.snapshot
        } else {
            since
        };
        if self.schema_at(table, oldest_needed).await?.is_none() {
            return Err(Error::ExpiredMeanwhile);
        }
        response.table = Some(state.table);
        Ok(response)
    }

    async fn last_snapshot_of(&self, table: &str) -> Result<Option<u64>> {
        let snapshot = sqlx::query_scalar("SELECT snapshot FROM tables WHERE name = $1")
            .bind(sql_text(table))
            .fetch_optional(&self.pool)
            .await?;
        Ok(snapshot.map(i64::cast_unsigned))
    }

    /// The id of a table's schema at a snapshot, unless that has expired or had no such table.
    async fn schema_at(&self, table: i64, snapshot: u64) -> Result<Option<u64>> {
        let schema_id: Option<Option<i64>> = sqlx::query_scalar(
            "SELECT schema_id FROM table_states WHERE table_id = $1 AND snapshot <= $2
             ORDER BY snapshot DESC LIMIT 1",
        )
        .bind(table)
        .bind(to_sql(snapshot))
        .fetch_optional(&self.pool)
        .await?;
        Ok(schema_id.flatten().map(i64::cast_unsigned))
    }

    async fn list_removed(
        &self,
        state: &TableState,
        since: u64,
        page: v1::ChangesPage,
        response: &mut v1::GetChangesResponse,
    ) -> Result<()> {
        let rows: Vec<(i64, i64)> = sqlx::query_as(
            "SELECT removed_in, file_id FROM table_files
             WHERE table_id = $1 AND (removed_in, file_id) > ($2, $3) AND removed_in <= $4
               AND added_in <= $5
             ORDER BY removed_in, file_id LIMIT $6",
        )
        .bind(to_sql(state.table.id))
        .bind(to_sql(page.after_snapshot))
        .bind(to_sql(page.after_file_id))
        .bind(to_sql(state.table.snapshot))
        .bind(to_sql(since))
        .bind(FILES_PER_PAGE as i64)
        .fetch_all(&self.pool)
        .await?;
        response.next_page = rows
            .get(FILES_PER_PAGE - 1)
            .map(|&(snapshot, id)| v1::ChangesPage {
                listing_added: false,
                after_snapshot: snapshot.cast_unsigned(),
                after_file_id: id.cast_unsigned(),
            });
        response.removed_file_ids = rows.iter().map(|(_, id)| id.cast_unsigned()).collect();
        Ok(())
    }

    async fn list_added(
        &self,
        state: &TableState,
        page: v1::ChangesPage,
        response: &mut v1::GetChangesResponse,
    ) -> Result<()> {
        let rows: Vec<(i64, i64, Vec<u8>)> = sqlx::query_as(
            "SELECT added_in, id, summary FROM table_files JOIN files ON id = file_id
             WHERE table_id = $1 AND (added_in, file_id) > ($2, $3) AND added_in <= $4
               AND (removed_in IS NULL OR removed_in > $4)
             ORDER BY added_in, file_id LIMIT $5",
        )
        .bind(to_sql(state.table.id))
        .bind(to_sql(page.after_snapshot))
        .bind(to_sql(page.after_file_id))
        .bind(to_sql(state.table.snapshot))
        .bind(FILES_PER_PAGE as i64)
        .fetch_all(&self.pool)
        .await?;
        response.next_page =
            rows.get(FILES_PER_PAGE - 1)
                .map(|(snapshot, id, _)| v1::ChangesPage {
                    listing_added: true,
                    after_snapshot: snapshot.cast_unsigned(),
                    after_file_id: id.cast_unsigned(),
                });
        let mut projection = Projection::onto(state.table.schema_id());
        let mut connection = self.pool.acquire().await?;
        for (_, _, summary) in rows {
            let mut file = v1::DataFile::decode(Bytes::from(summary))?;
            projection.file(&mut connection, &mut file).await?;
            response.added_files.push(file);
        }
        Ok(())
    }

    pub(crate) async fn row_groups(
        &self,
        request: &v1::GetRowGroupsRequest,
    ) -> Result<Vec<v1::FileRowGroups>> {
        let file_ids = &request.file_ids;
        if file_ids.len() > MAX_FILES_PER_ROW_GROUP_REQUEST {
            return Err(Error::InvalidRequest(format!(
                "ask for the row groups of at most {MAX_FILES_PER_ROW_GROUP_REQUEST} files at once"
            )));
        }
        let mut connection = self.pool.acquire().await?;
        let mut files = Vec::with_capacity(file_ids.len());
        let mut projection = Projection::onto(request.schema_id);
        for &id in file_ids {
            let (written_with, encoded): (i64, Vec<u8>) =
                sqlx::query_as("SELECT schema_id, row_groups FROM row_groups WHERE file_id = $1")
                    .bind(to_sql(id))
                    .fetch_optional(&mut *connection)
                    .await?
                    .ok_or(Error::NoSuchFile(id))?;
            let mut file = v1::FileRowGroups::decode(Bytes::from(encoded))?;
            let (written_with, groups) = (written_with.cast_unsigned(), &mut file.row_groups);
            projection
                .row_groups(&mut connection, written_with, groups)
                .await?;
            files.push(file);
        }
        Ok(files)
    }
}

/// The first page of the files that snapshots later than this one removed or added.
fn page_after(snapshot: u64, listing_added: bool) -> v1::ChangesPage {
    v1::ChangesPage {
        listing_added,
        after_snapshot: snapshot,
        after_file_id: u64::MAX,
    }
}
