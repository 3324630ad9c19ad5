//! The JSON ticket: a table's rows in a box, with no SQL to plan.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::catalog::TableProvider;
use datafusion::physical_plan::ExecutionPlan;
use quadlake_engine::catalog::{Table, Tables};
use quadlake_geometry::Bbox;
use quadlake_rpc::{Error, Result};
use serde::Deserialize;

use crate::error::from_engine;
use crate::node::Node;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Window {
    table: String,
    /// Without it, the whole table.
    bbox: Option<[f64; 4]>,
    /// Without it, all columns.
    columns: Option<Vec<String>>,
}

impl Window {
    pub(crate) fn parse(json: &[u8]) -> Result<Self> {
        serde_json::from_slice(json).map_err(|error| {
            Error::InvalidArgument(format!(
                "the ticket is not of the form \
                 {{\"table\": \"t\", \"bbox\": [xmin, ymin, xmax, ymax], \"columns\": [\"c\"]}}: {error}"
            ))
        })
    }

    /// The ticket for all of a table.
    pub(crate) fn ticket_for(table: &str) -> String {
        serde_json::json!({ "table": table }).to_string()
    }

    pub(crate) async fn plan(&self, node: &Node) -> Result<Arc<dyn ExecutionPlan>> {
        let table = find_table(node.tables(), &self.table).await?;
        let state = node.engine().state();
        let Some([xmin, ymin, xmax, ymax]) = self.bbox else {
            let projection = self.projection(&table.schema())?;
            let scan = table.scan(state, projection.as_ref(), &[], None).await;
            return scan.map_err(from_engine);
        };
        let bbox = Bbox {
            xmin,
            ymin,
            xmax,
            ymax,
        };
        let partitions = state.config().target_partitions();
        let scan = table.window(bbox, self.columns.as_deref(), partitions);
        Ok(scan.await.map_err(from_engine)?)
    }

    fn projection(&self, schema: &Schema) -> Result<Option<Vec<usize>>> {
        let index = |name: &String| {
            schema.index_of(name).map_err(|_| {
                Error::InvalidArgument(format!("table {:?} has no column {name:?}", self.table))
            })
        };
        let columns = self.columns.as_ref();
        columns
            .map(|names| names.iter().map(index).collect())
            .transpose()
    }
}

pub(crate) async fn find_table(tables: &Tables, name: &str) -> Result<Arc<Table>> {
    let table = tables.table(name).await.map_err(from_engine)?;
    table.ok_or_else(|| quadlake_engine::unknown_table(name))
}
