//! The catalog's row groups, loaded when a query first needs them.

use std::sync::Arc;

use datafusion::common::Result;
use object_store::path::Path;
use prost::Message;
use quadlake_layout::read::StoredFile;
use quadlake_rpc::v1::mapped_column::Source;
use quadlake_rpc::{CatalogClient, FILE_COLUMN, POSITION_COLUMN, v1};

use super::external;
use crate::prune::Stats;

/// A row group, where it lies and what it holds.
#[derive(Debug, Clone)]
pub(crate) struct StoredRowGroup {
    pub file: Arc<StoredFile>,
    pub index: usize,
    pub summary: v1::RowGroup,
    /// Absent if the file has just the table's columns.
    pub mapping: Option<Arc<v1::FileMapping>>,
}

impl StoredRowGroup {
    pub fn stats(&self) -> Stats<'_> {
        Stats::of_row_group(&self.summary)
    }

    fn memory_size(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.summary.columns[..]) + self.summary.encoded_len()
    }
}

pub(super) type FileRowGroups = Arc<[Arc<StoredRowGroup>]>;

/// The same row groups, with the columns that give each row's address.
pub(super) fn with_addresses(file: &v1::DataFile, groups: &FileRowGroups) -> FileRowGroups {
    let mut mapping = file.mapping.clone().unwrap_or_default();
    mapping.push(FILE_COLUMN, Source::Constant(file.id.to_string()));
    mapping.push(POSITION_COLUMN, Source::Position(true));
    let mapping = Arc::new(mapping);
    let addressed = |group: &Arc<StoredRowGroup>| StoredRowGroup {
        mapping: Some(Arc::clone(&mapping)),
        ..StoredRowGroup::clone(group)
    };
    groups.iter().map(addressed).map(Arc::new).collect()
}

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
            let mapping = files[i].mapping.clone().map(Arc::new);
            let group = |(index, summary)| {
                let file = Arc::clone(&file);
                Arc::new(StoredRowGroup {
                    file,
                    index,
                    summary,
                    mapping: mapping.clone(),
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
