//! Stored tables for tests: a real catalog and real files, all in memory.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, RecordBatch};
use arrow::datatypes::{DataType, Field};
use object_store::ObjectStore;
use object_store::memory::InMemory;
use quadlake_catalog::Catalog;
use quadlake_geometry::field::GeometryType;
use quadlake_geometry::wkt;
use quadlake_ingest::new_file;
use quadlake_layout::{WriteError, WriteOptions, write_table};
use quadlake_rpc::v1::{self, CommitMode};
use quadlake_rpc::{CatalogClient, encode_schema, table_prefix};

use crate::catalog::{Table, Tables};

pub(crate) struct TestWarehouse {
    pub catalog: CatalogClient,
    pub store: Arc<dyn ObjectStore>,
    pub tables: Arc<Tables>,
}

impl TestWarehouse {
    pub async fn new() -> Self {
        let catalog = Catalog::in_memory().await.unwrap().client();
        let store: Arc<dyn ObjectStore> = Arc::new(InMemory::new());
        let tables = Tables::new(catalog.clone(), Arc::clone(&store), 64 << 20);
        Self {
            catalog,
            store,
            tables,
        }
    }

    /// Adds rows to a table, which is made if need be, in row groups of four pages.
    pub async fn append(&self, name: &str, rows: &RecordBatch, group_rows: usize) -> Arc<Table> {
        let options = WriteOptions {
            row_group_rows: group_rows,
            page_rows: group_rows.div_ceil(4),
            ..WriteOptions::default()
        };
        self.write(name, rows, CommitMode::Append, options).await
    }

    /// Commits rows, and gives the table's new snapshot.
    pub async fn write(
        &self,
        name: &str,
        rows: &RecordBatch,
        mode: CommitMode,
        options: WriteOptions,
    ) -> Arc<Table> {
        let batches = futures::stream::iter([Ok::<_, WriteError>(rows.clone())]);
        let (store, prefix) = (Arc::clone(&self.store), table_prefix(name).unwrap());
        let files = write_table(store, &prefix, rows.schema(), batches, options).await;
        let write = v1::TableWrite {
            name: name.into(),
            mode: mode.into(),
            arrow_ipc_schema: encode_schema(&rows.schema()).unwrap(),
            sort_by: None,
            files: files
                .unwrap()
                .iter()
                .map(|file| new_file(file, &rows.schema()))
                .collect(),
            ..Default::default()
        };
        self.catalog.commit(vec![write]).await.unwrap();
        self.tables.table(name).await.unwrap().unwrap()
    }
}

/// A geometry column with an unknown CRS.
pub(crate) fn geometry_column(
    name: &str,
    texts: impl IntoIterator<Item = Option<String>>,
) -> (Field, ArrayRef) {
    let wkb = |text: String| {
        let mut wkb = Vec::new();
        wkt::parse(&text, &mut wkb).unwrap();
        wkb
    };
    let array: BinaryViewArray = texts.into_iter().map(|text| text.map(wkb)).collect();
    let field = GeometryType::default().to_field(name, DataType::BinaryView);
    (field, Arc::new(array))
}
