//! A query node's view of the catalog.
//!
//! Every look-up asks the catalog what has changed, so it always sees the latest commit. The
//! answer is an immutable [`Table`], which is how a query keeps to one snapshot.

mod file_index;
mod lookup;
mod mapped;
mod row_groups;
mod table;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Result};
use object_store::ObjectStore;
use parking_lot::Mutex;
use quadlake_layout::read::Reader;
use quadlake_rpc::{Caller, CatalogClient, Error, Right, TableChanges};

use crate::client_schema;
use file_index::FileTracker;
pub(crate) use mapped::MappedReader;
use row_groups::RowGroupCache;
pub(crate) use row_groups::StoredRowGroup;
pub use table::Table;

/// The catalog's row groups get one part in this many of the cache, and the reader the rest.
const ROW_GROUP_SHARE: usize = 16;

/// The tables of a warehouse. A node needs one.
#[derive(Debug)]
pub struct Tables {
    catalog: CatalogClient,
    reader: Arc<Reader>,
    row_groups: Arc<RowGroupCache>,
    known: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Known>>>>,
}

/// The last snapshot of a table that this node has seen.
#[derive(Debug, Default)]
struct Known {
    table: Option<Arc<Table>>,
    files: FileTracker,
}

impl Tables {
    /// `cache_bytes` bounds what is kept of row-group statistics, footers and decoded pages.
    pub fn new(
        catalog: CatalogClient,
        store: Arc<dyn ObjectStore>,
        cache_bytes: usize,
    ) -> Arc<Self> {
        let row_group_bytes = cache_bytes / ROW_GROUP_SHARE;
        Arc::new(Self {
            reader: Arc::new(Reader::new(store, cache_bytes - row_group_bytes)),
            row_groups: Arc::new(RowGroupCache::new(catalog.clone(), row_group_bytes)),
            catalog,
            known: Mutex::default(),
        })
    }

    /// What this node's scans read through.
    pub fn reader(&self) -> &Arc<Reader> {
        &self.reader
    }

    /// The names of all tables, in byte order.
    pub async fn names(&self) -> Result<Vec<String>> {
        let tables = self.catalog.tables().await.map_err(external)?;
        Ok(tables.into_iter().map(|table| table.name).collect())
    }

    /// The names of all tables, in byte order, with their columns as a client gets them. No
    /// table's files are listed for this.
    pub async fn schemas(&self) -> Result<Vec<(String, SchemaRef)>> {
        let tables = self.catalog.tables().await.map_err(external)?;
        let described = tables.into_iter().map(|table| {
            let schema = table::scan_schema(&table)?;
            Ok((table.name, client_schema(&schema)))
        });
        described.collect()
    }

    /// The latest snapshot of the table of exactly this name. It is the same `Arc` for as long as
    /// the table does not change. A table that the caller may not read is as good as absent.
    pub async fn table(&self, name: &str) -> Result<Option<Arc<Table>>> {
        if !Caller::current().may(Right::Read, name) {
            return Ok(None);
        }
        let slot = Arc::clone(self.known.lock().entry(name.to_owned()).or_default());
        let table = self.latest(name, &slot).await;
        if !matches!(table, Ok(Some(_))) && slot.lock().await.table.is_none() {
            self.known.lock().remove(name);
        }
        table
    }

    /// A table as it was at a snapshot. It stays readable for longer than a query may run.
    pub async fn table_at(&self, name: &str, snapshot: u64) -> Result<Option<Arc<Table>>> {
        if !Caller::current().may(Right::Read, name) {
            return Ok(None);
        }
        let (changes, mut known) = (
            self.catalog.snapshot(name, snapshot).await,
            Known::default(),
        );
        self.apply(&mut known, changes.map_err(external)?)?;
        Ok(known.table)
    }

    async fn latest(
        &self,
        name: &str,
        slot: &tokio::sync::Mutex<Known>,
    ) -> Result<Option<Arc<Table>>> {
        // The usual answer is "nothing", so queries ask side by side, without the lock.
        let seen = slot.lock().await.table.clone();
        let mut early = None;
        if let Some(seen) = seen {
            match self.catalog.changes(name, seen.snapshot()).await {
                Ok(None) => return Ok(Some(seen)),
                answer => early = Some((seen.snapshot(), answer)),
            }
        }
        let mut known = slot.lock().await;
        let since = known.table.as_ref().map_or(0, |table| table.snapshot());
        let answer = match early {
            Some((asked, answer)) if asked == since => answer,
            _ => self.catalog.changes(name, since).await,
        };
        match answer {
            Ok(None) => {}
            Ok(Some(changes)) => self.apply(&mut known, changes)?,
            Err(Error::NotFound(_)) => *known = Known::default(),
            Err(error) => return Err(external(error)),
        }
        Ok(known.table.clone())
    }

    fn apply(&self, known: &mut Known, changes: TableChanges) -> Result<()> {
        let schema = table::scan_schema(&changes.table)?;
        if changes.from_scratch {
            known.files = FileTracker::default();
        }
        let files = known.files.apply(
            changes.table.snapshot,
            &changes.removed_file_ids,
            changes.added_files,
        );
        known.table = Some(Arc::new(Table::new(
            changes.table,
            schema,
            files,
            Arc::clone(&self.row_groups),
            Arc::clone(&self.reader),
        )));
        Ok(())
    }
}

/// Keeps an error whole, so that the service can find its gRPC code.
pub(crate) fn external(error: impl std::error::Error + Send + Sync + 'static) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}
