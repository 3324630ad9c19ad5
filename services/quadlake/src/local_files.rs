//! Files as tables, for `FROM 'roads.gpkg'`. Only a query service in the user's own process has
//! these: a server never opens a path that SQL names.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{SchemaProvider, Session, TableProvider};
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{TryStreamExt, stream};
use quadlake_formats::{Dataset, ReadOptions, table_schema};
use quadlake_rpc::validate_table_name;

use crate::commands::open_files;

#[derive(Debug)]
pub struct LocalFiles;

#[async_trait]
impl SchemaProvider for LocalFiles {
    fn table_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// What could be the name of a table is never a path.
    fn table_exist(&self, name: &str) -> bool {
        name.contains(['.', '/', '*']) && validate_table_name(name).is_err()
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let (path, layer) = match name.rsplit_once('#') {
            Some((path, layer)) if !std::path::Path::new(name).exists() => {
                (path, Some(layer.into()))
            }
            _ => (name, None),
        };
        let options = ReadOptions {
            layer,
            ..ReadOptions::default()
        };
        let dataset = open_files(&[path.into()], &options)
            .await
            .map_err(as_users_error)?;
        let schema = Arc::new(table_schema(dataset.schema()));
        Ok(Some(Arc::new(FileTable { dataset, schema })))
    }
}

/// Some of the columns of a dataset.
struct FileTable {
    dataset: Dataset,
    schema: SchemaRef,
}

impl fmt::Debug for FileTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FileTable({} rows)", self.dataset.rows())
    }
}

#[async_trait]
impl TableProvider for FileTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = datafusion::common::project_schema(&self.schema, projection)?;
        let columns = Arc::new(Self {
            dataset: self.dataset.clone(),
            schema: schema.clone(),
        });
        Ok(Arc::new(StreamingTableExec::try_new(
            schema,
            vec![columns],
            None,
            [],
            false,
            limit,
        )?))
    }
}

impl PartitionStream for FileTable {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = stream::iter([self.dataset.clone().select(&self.schema)]).try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(
            self.schema.clone(),
            batches.map_err(as_users_error),
        ))
    }
}

fn as_users_error(error: quadlake_formats::Error) -> DataFusionError {
    DataFusionError::External(quadlake_rpc::Error::InvalidArgument(error.to_string()).into())
}
