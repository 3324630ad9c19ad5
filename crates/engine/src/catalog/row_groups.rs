//! The catalog's row groups, loaded when a query first needs them.

use std::sync::Arc;

use datafusion::common::Result;
use object_store::path::Path;
use prost::Message;
use quadlake_layout::read::StoredFile;
use quadlake_rpc::{CatalogClient, v1};

use super::external;
use crate::prune::Stats;

/// A row group, where it lies and what it holds.
#[derive(Debug)]
pub(crate) struct StoredRowGroup {
    pub file: Arc<StoredFile>,
    pub index: usize,
    pub summary: v1::RowGroup,
}

impl StoredRowGroup {
    pub fn stats(&self) -> Stats<'_> {
        Stats::of_row_group(&self.summary)
    }

    fn memory_size(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.summary.columns[..]) + self.summary.encoded_len()
    }
}

type FileRowGroups = Arc<[Arc<StoredRowGroup>]>;

/// Row groups by the ids of their file and of the table's schema, neither of which ever changes.
#[derive(Debug)]
pub(super) struct RowGroupCache {
    catalog: CatalogClient,
    files: moka::sync::Cache<(u64, u64), FileRowGroups>,
}

impl RowGroupCache {
    pub fn new(catalog: CatalogClient, bytes: usize) -> Self {
        let weight = |_: &(u64, u64), groups: &FileRowGroups| {
            let bytes: usize = groups.iter().map(|group| group.memory_size()).sum();
            u32::try_from(bytes).unwrap_or(u32::MAX)
        };
        let files = moka::sync::Cache::builder().max_capacity(bytes as u64);
        let files = files.weigher(weight).build();
        Self { catalog, files }
    }

    /// The row groups of each file, in order.
    pub async fn load(
        &self,
        files: &[&v1::DataFile],
        schema_id: u64,
    ) -> Result<Vec<FileRowGroups>> {
        let mut loaded: Vec<_> = files
            .iter()
            .map(|file| self.files.get(&(file.id, schema_id)))
            .collect();
        let missing: Vec<_> = (0..files.len()).filter(|&i| loaded[i].is_none()).collect();
        let ids: Vec<_> = missing.iter().map(|&i| files[i].id).collect();
        let answers = self
            .catalog
            .row_groups(&ids, schema_id)
            .await
            .map_err(external)?;
        for (i, summaries) in missing.into_iter().zip(answers) {
            let file = Arc::new(StoredFile {
                path: Path::parse(&files[i].path).map_err(external)?,
                bytes: files[i].bytes,
                footer_bytes: files[i].footer_length,
            });
            let group = |(index, summary)| {
                let file = Arc::clone(&file);
                Arc::new(StoredRowGroup {
                    file,
                    index,
                    summary,
                })
            };
            let groups: FileRowGroups = summaries.into_iter().enumerate().map(group).collect();
            self.files
                .insert((files[i].id, schema_id), Arc::clone(&groups));
            loaded[i] = Some(groups);
        }
        let loaded: Option<_> = loaded.into_iter().collect();
        loaded.ok_or_else(|| {
            datafusion::common::internal_datafusion_err!("the catalog left out a file's row groups")
        })
    }
}
