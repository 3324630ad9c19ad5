//! The catalog's client, which hides paging and statuses from its callers.

use std::time::Duration;

use crate::v1::{self, catalog_client};
use crate::{Channel, Error, MAX_MESSAGE_BYTES, Result};

/// The most files that one `GetRowGroups` call may name.
pub const MAX_FILES_PER_ROW_GROUP_REQUEST: usize = 256;

const PATHS_PER_REQUEST: usize = 1024;

/// How long after its last renewal a vacuum may end a lease.
pub const LEASE_TIME: Duration = Duration::from_secs(5 * 60);

/// No query runs longer, so history that is kept this long outlasts its readers.
pub const MIN_HISTORY: Duration = Duration::from_secs(24 * 60 * 60);

/// How long history is kept unless the user says otherwise, and receipts at the least.
pub const DEFAULT_HISTORY: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// The difference between a snapshot of a table and its latest one.
#[derive(Debug, Clone, PartialEq)]
pub struct TableChanges {
    /// The latest state. Its `snapshot` is the one to ask with next time.
    pub table: v1::Table,
    pub removed_file_ids: Vec<u64>,
    pub added_files: Vec<v1::DataFile>,
    /// The caller is to forget the files that it knew: all of the table's are listed as added.
    pub from_scratch: bool,
}

/// A client of the catalog service. Cheap to clone.
#[derive(Debug, Clone)]
pub struct CatalogClient(catalog_client::CatalogClient<Channel>);

impl CatalogClient {
    pub fn new(channel: Channel) -> Self {
        Self(
            catalog_client::CatalogClient::new(channel)
                .max_decoding_message_size(MAX_MESSAGE_BYTES),
        )
    }

    /// The id that a warehouse of this catalog holds.
    pub async fn id(&self) -> Result<String> {
        let response = self.0.clone().get_catalog(v1::GetCatalogRequest {}).await?;
        Ok(response.into_inner().id)
    }

    /// All tables, in the byte order of their names.
    pub async fn tables(&self) -> Result<Vec<v1::Table>> {
        self.list(false).await
    }

    /// The last state of every table that there has been.
    pub async fn tables_ever(&self) -> Result<Vec<v1::Table>> {
        self.list(true).await
    }

    async fn list(&self, include_dropped: bool) -> Result<Vec<v1::Table>> {
        let mut tables: Vec<v1::Table> = Vec::new();
        loop {
            let after_name = tables.last().map(|t| t.name.clone()).unwrap_or_default();
            let request = v1::ListTablesRequest {
                after_name,
                include_dropped,
            };
            let page = self.0.clone().list_tables(request).await?.into_inner();
            tables.extend(page.tables);
            if !page.more {
                return Ok(tables);
            }
        }
    }

    /// The table of exactly this name, if there is one.
    pub async fn table(&self, name: &str) -> Result<Option<v1::Table>> {
        let request = v1::GetTableRequest { name: name.into() };
        match self.0.clone().get_table(request).await.map_err(Error::from) {
            Ok(response) => Ok(Some(response.into_inner())),
            Err(Error::NotFound(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// What has changed in a table since a snapshot, or `None` if nothing has. Since snapshot 0,
    /// every file is new. [`Error::NotFound`] if no table has exactly this name.
    pub async fn changes(&self, name: &str, since_snapshot: u64) -> Result<Option<TableChanges>> {
        self.changes_between(name, since_snapshot, None).await
    }

    /// A table and all its files as of a snapshot, which is kept from expiring for a day.
    pub async fn snapshot(&self, name: &str, snapshot: u64) -> Result<TableChanges> {
        let name = name.to_owned();
        let request = v1::PinSnapshotRequest { name, snapshot };
        let table = self.0.clone().pin_snapshot(request).await?.into_inner();
        let files = self.changes_between(&table.name, 0, Some(table.snapshot));
        (files.await?).ok_or_else(|| Error::Internal("the catalog listed no files".into()))
    }

    async fn changes_between(
        &self,
        name: &str,
        since_snapshot: u64,
        until_snapshot: Option<u64>,
    ) -> Result<Option<TableChanges>> {
        let page = |until_snapshot, page| async move {
            let request = v1::GetChangesRequest {
                name: name.into(),
                since_snapshot,
                until_snapshot,
                page,
            };
            self.0
                .clone()
                .get_changes(request)
                .await
                .map(tonic::Response::into_inner)
        };
        let first = page(until_snapshot, None).await?;
        let Some(table) = first.table else {
            return Ok(None);
        };
        let mut changes = TableChanges {
            table,
            removed_file_ids: first.removed_file_ids,
            added_files: first.added_files,
            from_scratch: first.from_scratch,
        };
        let mut next_page = first.next_page;
        while next_page.is_some() {
            let next = page(Some(changes.table.snapshot), next_page).await?;
            if next.from_scratch != changes.from_scratch {
                return Box::pin(self.changes_between(name, since_snapshot, until_snapshot)).await;
            }
            changes.removed_file_ids.extend(next.removed_file_ids);
            changes.added_files.extend(next.added_files);
            next_page = next.next_page;
        }
        Ok(Some(changes))
    }

    /// The row groups of each of these files, in the same order, with statistics for the columns of
    /// a schema. Files that a later snapshot has removed are still answered for.
    pub async fn row_groups(
        &self,
        file_ids: &[u64],
        schema_id: u64,
    ) -> Result<Vec<Vec<v1::RowGroup>>> {
        let mut files = Vec::with_capacity(file_ids.len());
        for chunk in file_ids.chunks(MAX_FILES_PER_ROW_GROUP_REQUEST) {
            let request = v1::GetRowGroupsRequest {
                file_ids: chunk.to_vec(),
                schema_id,
            };
            let response = self.0.clone().get_row_groups(request).await?.into_inner();
            files.extend(response.files.into_iter().map(|file| file.row_groups));
        }
        Ok(files)
    }

    /// The kept states of a table, dropped or not, newest first and without their schemas.
    pub async fn history(&self, name: &str) -> Result<Vec<v1::Table>> {
        let mut states: Vec<v1::Table> = Vec::new();
        loop {
            let request = v1::GetHistoryRequest {
                name: name.into(),
                before_snapshot: states.last().map(|state| state.snapshot),
            };
            let page = self.0.clone().get_history(request).await?.into_inner();
            if page.states.is_empty() {
                return Ok(states);
            }
            states.extend(page.states);
        }
    }

    /// The record of the write with this request id, if it has been committed.
    pub async fn receipt(&self, table: &str, request_id: &str) -> Result<Option<v1::Receipt>> {
        let request = v1::GetReceiptRequest {
            table: table.into(),
            request_id: request_id.into(),
        };
        let response = self.0.clone().get_receipt(request).await?;
        Ok(response.into_inner().receipt)
    }

    /// Starts a lease for writing in a table's folder, and gives its id.
    pub async fn take_lease(&self, table: &str) -> Result<u64> {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        // Each half has a few fixed bits, in other places than the other.
        let id = high ^ low;
        self.hold_lease(id, table, false).await.map(|()| id)
    }

    /// Keeps a lease for another [`LEASE_TIME`].
    pub async fn renew_lease(&self, id: u64) -> Result<()> {
        self.hold_lease(id, "", true).await
    }

    async fn hold_lease(&self, id: u64, table: &str, renew: bool) -> Result<()> {
        let table = table.into();
        let request = v1::HoldLeaseRequest { id, table, renew };
        self.0.clone().hold_lease(request).await?;
        Ok(())
    }

    /// Ends a lease, and says whether it had made its commit.
    pub async fn release_lease(&self, id: u64) -> Result<bool> {
        let request = v1::ReleaseLeaseRequest { id };
        let response = self.0.clone().release_lease(request).await?;
        Ok(response.into_inner().committed)
    }

    /// Applies all of the writes, or none. A lease commits once, however often this is called.
    pub async fn commit_leased(
        &self,
        lease: u64,
        writes: Vec<v1::TableWrite>,
    ) -> Result<v1::CommitResponse> {
        self.commit_all_leased(lease, Vec::new(), writes).await
    }

    /// Like [`Self::commit_leased`], where each table's files have a lease of their own.
    pub async fn commit_all_leased(
        &self,
        lease: u64,
        other_leases: Vec<u64>,
        writes: Vec<v1::TableWrite>,
    ) -> Result<v1::CommitResponse> {
        let request = v1::CommitRequest {
            writes,
            lease,
            other_leases,
        };
        Ok(self.0.clone().commit(request).await?.into_inner())
    }

    /// Commits under a lease of its own, for writes that bring no files that need protecting.
    pub async fn commit(&self, writes: Vec<v1::TableWrite>) -> Result<v1::CommitResponse> {
        let table = writes.first().map_or("", |write| &write.name);
        let lease = self.take_lease(table).await?;
        self.commit_leased(lease, writes).await
    }

    /// Ends a table's old states and lapsed leases.
    pub async fn expire(&self, request: v1::ExpireRequest) -> Result<v1::ExpireResponse> {
        Ok(self.0.clone().expire(request).await?.into_inner())
    }

    /// Drops the records of expired files and ended leases.
    pub async fn forget(&self, file_ids: Vec<u64>, leases: Vec<u64>) -> Result<()> {
        let request = v1::ForgetRequest { file_ids, leases };
        self.0.clone().forget(request).await?;
        Ok(())
    }

    /// Those of the paths that the catalog has no record of.
    pub async fn unknown_paths(&self, paths: &[String]) -> Result<Vec<String>> {
        let mut unknown = Vec::new();
        for chunk in paths.chunks(PATHS_PER_REQUEST) {
            let paths = chunk.to_vec();
            let response = self
                .0
                .clone()
                .find_unknown_paths(v1::Paths { paths })
                .await?;
            unknown.extend(response.into_inner().paths);
        }
        Ok(unknown)
    }
}
