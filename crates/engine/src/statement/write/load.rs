//! The rows of a write: a query's, in the types of the columns that they go into.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type, Schema, SchemaRef};
use datafusion::common::metadata::ScalarAndMetadata;
use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::sql::parser::Statement as Syntax;
use datafusion::sql::sqlparser::ast;
use futures::StreamExt;
use quadlake_geometry::field::is_geometry;
use quadlake_rpc::v1::LoadOptions;

use super::Request;
use crate::{Engine, Statement, client_schema};

/// A load whose rows come from a query.
pub struct Load {
    pub options: LoadOptions,
    query: Statement,
    /// What the query's columns go into, in their order. Absent for a new table.
    columns: Option<Vec<FieldRef>>,
}

impl Load {
    pub(super) fn request(
        options: LoadOptions,
        query: Box<ast::Query>,
        columns: Option<Vec<FieldRef>>,
        is_large: bool,
    ) -> Result<Request> {
        let syntax = Syntax::Statement(Box::new(ast::Statement::Query(query)));
        let query = Statement::check(syntax, is_large)?;
        Ok(Request::Load(Box::new(Self {
            options,
            query,
            columns,
        })))
    }

    /// Runs the query with these parameters.
    pub async fn rows(
        &self,
        engine: &Engine,
        values: &[ScalarAndMetadata],
    ) -> Result<SendableRecordBatchStream> {
        let query = engine.resolve(&self.query, values).await?;
        let schema = self.schema(client_schema(query.schema()))?;
        let rows = execute_stream(engine.plan(&query).await?, engine.task_context())?;
        let target = Arc::clone(&schema);
        let rows = rows.map(move |batch| {
            let batch = batch?;
            let columns = batch.columns().iter().zip(target.fields());
            let columns = columns.map(|(column, field)| assign(column, field));
            Ok(RecordBatch::try_new(
                Arc::clone(&target),
                columns.collect::<Result<_>>()?,
            )?)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, rows)))
    }

    fn schema(&self, query: SchemaRef) -> Result<SchemaRef> {
        let columns = self.columns.as_deref().unwrap_or(query.fields());
        let (given, wanted) = (query.fields().len(), columns.len());
        if given != wanted {
            return plan_err!("the INSERT has {given} values for each row, but {wanted} columns");
        }
        // Geometry and rasters stay as they are: the ingest service checks their CRS, and reads WKT.
        let field = |(given, wanted): (&FieldRef, &FieldRef)| {
            let is_open = is_geometry(given)
                || is_geometry(wanted)
                || quadlake_functions::is_raster(given)
                || wanted.data_type().is_null();
            let typed = Field::clone(if is_open { given } else { wanted });
            typed.with_name(wanted.name()).with_nullable(true)
        };
        let fields: Vec<_> = query.fields().iter().zip(columns).map(field).collect();
        Ok(Arc::new(Schema::new(fields)))
    }
}

/// Casts values for a column. It is an error if one does not fit, or would lose its fraction.
fn assign(values: &ArrayRef, column: &Field) -> Result<ArrayRef> {
    let refuse =
        |cause: &dyn std::fmt::Display| plan_datafusion_err!("column {:?}: {cause}", column.name());
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let cast =
        |values, to: &DataType| cast_with_options(values, to, &strict).map_err(|e| refuse(&e));
    let (from, to) = (values.data_type(), column.data_type());
    let assigned = cast(values, to)?;
    if to.is_integer() && (from.is_floating() || from.is_decimal()) {
        let back = cast_with_options(&assigned, &DataType::Float64, &strict)?;
        let (back, own) = (
            back.as_primitive::<Float64Type>(),
            cast(values, &DataType::Float64)?,
        );
        if !back.iter().eq(own.as_primitive::<Float64Type>()) {
            return Err(refuse(
                &"it holds integers, and a value has a fraction; round it",
            ));
        }
    }
    Ok(assigned)
}
