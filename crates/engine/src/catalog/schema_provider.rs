//! The tables as a SQL schema.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::common::Result;
use datafusion::logical_expr::TableType;
use parking_lot::Mutex;

use super::{Table, Tables};

#[derive(Debug)]
pub(super) struct TableSchemaProvider {
    tables: Arc<Tables>,
    /// In byte order.
    names: Vec<String>,
    pinned: Mutex<HashMap<String, Arc<Table>>>,
}

impl TableSchemaProvider {
    pub fn new(tables: Arc<Tables>, names: Vec<String>) -> Self {
        let pinned = Mutex::default();
        Self {
            tables,
            names,
            pinned,
        }
    }
}

#[async_trait]
impl SchemaProvider for TableSchemaProvider {
    fn table_names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn table_exist(&self, name: &str) -> bool {
        let found = self
            .names
            .binary_search_by(|known| known.as_str().cmp(name));
        found.is_ok()
    }

    async fn table_type(&self, name: &str) -> Result<Option<TableType>> {
        Ok(self.table_exist(name).then_some(TableType::Base))
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let Some(latest) = self.tables.table(name).await? else {
            return Ok(None);
        };
        let mut pinned = self.pinned.lock();
        let table = pinned.entry(name.to_owned()).or_insert(latest);
        Ok(Some(Arc::clone(table) as _))
    }
}
