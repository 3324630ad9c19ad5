//! The catalog's client, which hides paging and statuses from its callers.

use crate::v1::{self, catalog_client};
use crate::{Channel, Error, MAX_MESSAGE_BYTES, Result};

/// The most files that one `GetRowGroups` call may name.
pub const MAX_FILES_PER_ROW_GROUP_REQUEST: usize = 256;

/// The difference between a snapshot of a table and its latest one.
#[derive(Debug, Clone, PartialEq)]
pub struct TableChanges {
    /// The latest state. Its `snapshot` is the one to ask with next time.
    pub table: v1::Table,
    pub removed_file_ids: Vec<u64>,
    /// By rising id.
    pub added_files: Vec<v1::DataFile>,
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
        let mut tables: Vec<v1::Table> = Vec::new();
        loop {
            let after_name = tables.last().map(|t| t.name.clone()).unwrap_or_default();
            let request = v1::ListTablesRequest { after_name };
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
        let first = page(None, None).await?;
        let Some(table) = first.table else {
            return Ok(None);
        };
        let mut changes = TableChanges {
            table,
            removed_file_ids: first.removed_file_ids,
            added_files: first.added_files,
        };
        let mut next_page = first.next_page;
        while next_page.is_some() {
            let next = page(Some(changes.table.snapshot), next_page).await?;
            changes.removed_file_ids.extend(next.removed_file_ids);
            changes.added_files.extend(next.added_files);
            next_page = next.next_page;
        }
        Ok(Some(changes))
    }

    /// The row groups of each of these files, in the same order. Files that a later snapshot has
    /// removed are still answered for.
    pub async fn row_groups(&self, file_ids: &[u64]) -> Result<Vec<Vec<v1::RowGroup>>> {
        let mut files = Vec::with_capacity(file_ids.len());
        for chunk in file_ids.chunks(MAX_FILES_PER_ROW_GROUP_REQUEST) {
            let request = v1::GetRowGroupsRequest {
                file_ids: chunk.to_vec(),
            };
            let response = self.0.clone().get_row_groups(request).await?.into_inner();
            files.extend(response.files.into_iter().map(|file| file.row_groups));
        }
        Ok(files)
    }

    /// Applies all of the writes, or none.
    pub async fn commit(&self, writes: Vec<v1::TableWrite>) -> Result<v1::CommitResponse> {
        let response = self.0.clone().commit(v1::CommitRequest { writes }).await?;
        Ok(response.into_inner())
    }
}
