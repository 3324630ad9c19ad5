//! Reading files: what a table gained and lost between two snapshots, and row groups by file.
//!
//! Every statement is bounded by a committed snapshot, whose content never changes, so the pages of
//! a listing agree with each other without a transaction.

use prost::Message;
use prost::bytes::Bytes;
use quadlake_rpc::{MAX_FILES_PER_ROW_GROUP_REQUEST, v1};

use crate::tables::{TableState, to_sql};
use crate::{Catalog, Error, Result};

const FILES_PER_PAGE: usize = 1024;

impl Catalog {
    pub(crate) async fn changes(
        &self,
        request: v1::GetChangesRequest,
    ) -> Result<v1::GetChangesResponse> {
        let since = request.since_snapshot;
        let missing = || Error::NoSuchTable(request.name.clone());
        // Nearly every call ends here.
        if self
            .last_snapshot_of(&request.name)
            .await?
            .ok_or_else(missing)?
            <= since
        {
            return Ok(Default::default());
        }
        let state = TableState::load(&self.pool, &request.name, request.until_snapshot)
            .await?
            .ok_or_else(missing)?;
        if state.table.snapshot <= since {
            return Ok(Default::default());
        }

        let mut response = v1::GetChangesResponse::default();
        let mut page = request.page.unwrap_or(page_after(since, since == 0));
        if !page.listing_added {
            self.list_removed(&state, since, page, &mut response)
                .await?;
            page = page_after(since, true);
        }
        if response.next_page.is_none() {
            if page.after_snapshot < state.base_snapshot {
                page = page_after(state.base_snapshot - 1, true);
            }
            self.list_added(&state, page, &mut response).await?;
        }
        response.table = Some(state.table);
        Ok(response)
    }

    async fn last_snapshot_of(&self, table: &str) -> Result<Option<u64>> {
        let snapshot = sqlx::query_scalar("SELECT snapshot FROM tables WHERE name = $1")
            .bind(table)
            .fetch_optional(&self.pool)
            .await?;
        Ok(snapshot.map(i64::cast_unsigned))
    }

    async fn list_removed(
        &self,
        state: &TableState,
        since: u64,
        page: v1::ChangesPage,
        response: &mut v1::GetChangesResponse,
    ) -> Result<()> {
        let rows: Vec<(i64, i64)> = sqlx::query_as(
            "SELECT removed_in, id FROM files
             WHERE table_id = $1 AND (removed_in, id) > ($2, $3) AND removed_in <= $4
               AND added_in <= $5
             ORDER BY removed_in, id LIMIT $6",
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
            "SELECT added_in, id, summary FROM files
             WHERE table_id = $1 AND (added_in, id) > ($2, $3) AND added_in <= $4
               AND (removed_in IS NULL OR removed_in > $4)
             ORDER BY added_in, id LIMIT $5",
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
        response.added_files = rows
            .into_iter()
            .map(|(_, _, summary)| v1::DataFile::decode(Bytes::from(summary)))
            .collect::<Result<_, _>>()?;
        Ok(())
    }

    pub(crate) async fn row_groups(&self, file_ids: &[u64]) -> Result<Vec<v1::FileRowGroups>> {
        if file_ids.len() > MAX_FILES_PER_ROW_GROUP_REQUEST {
            return Err(Error::InvalidRequest(format!(
                "ask for the row groups of at most {MAX_FILES_PER_ROW_GROUP_REQUEST} files at once"
            )));
        }
        let mut connection = self.pool.acquire().await?;
        let mut files = Vec::with_capacity(file_ids.len());
        for &id in file_ids {
            let encoded: Vec<u8> =
                sqlx::query_scalar("SELECT row_groups FROM row_groups WHERE file_id = $1")
                    .bind(to_sql(id))
                    .fetch_optional(&mut *connection)
                    .await?
                    .ok_or(Error::NoSuchFile(id))?;
            files.push(v1::FileRowGroups::decode(Bytes::from(encoded))?);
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
