//! The rows of a write: a query's, in the types of the columns that they go into.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type, Schema, SchemaRef};
use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::sql::parser::Statement as Syntax;
use datafusion::sql::sqlparser::ast;
use futures::{StreamExt, TryStreamExt, stream};
use quadlake_geometry::field::{GeometryType, is_geometry};
use quadlake_rpc::v1::LoadOptions;

use super::Request;
use crate::{Engine, Query, Statement, client_schema, parameters_in_row};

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

    /// The query's rows for each row of parameters in turn, of which there is at least one.
    pub async fn rows(
        self: Arc<Self>,
        engine: Arc<Engine>,
        parameters: RecordBatch,
    ) -> Result<SendableRecordBatchStream> {
        let first = self.resolve(&engine, &parameters, 0).await?;
        let schema = self.schema(&first)?;
        let first = self.run(&engine, &first).await?;
        let columns = Arc::clone(&schema);
        let rest = parameters.slice(1, parameters.num_rows() - 1);
        // The engine would run a larger part on several cores, and mix up its order.
        let step = engine.state().config().batch_size();
        let parts = (0..rest.num_rows()).step_by(step);
        let parts = parts.map(move |at| rest.slice(at, step.min(rest.num_rows() - at)));
        let more = stream::iter(parts).then(move |part| {
            Arc::clone(&self).more_rows(Arc::clone(&engine), part, Arc::clone(&columns))
        });
        let rows = first.chain(more.try_flatten());
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, rows)))
    }

    /// Planning takes far longer than making a row, so one plan serves all parameters where it can.
    /// It cannot where a function needs a constant, such as a CRS.
    async fn more_rows(
        self: Arc<Self>,
        engine: Arc<Engine>,
        parameters: RecordBatch,
        schema: SchemaRef,
    ) -> Result<SendableRecordBatchStream> {
        if parameters.num_columns() > 0
            && let Some(statement) = self.query.over(&parameters)?
            && let Ok(query) = engine.resolve(&statement, &[]).await
            && have_same_types(&*self.schema(&query)?, &schema)
        {
            return self.run(&engine, &query).await;
        }
        let columns = Arc::clone(&schema);
        let rows = stream::iter(0..parameters.num_rows()).then(move |row| {
            let (load, engine) = (Arc::clone(&self), Arc::clone(&engine));
            let (parameters, schema) = (parameters.clone(), Arc::clone(&columns));
            async move {
                let query = load.resolve(&engine, &parameters, row).await?;
                load.check_like_first(&*load.schema(&query)?, &schema)?;
                load.run(&engine, &query).await
            }
        });
        let rows = RecordBatchStreamAdapter::new(schema, rows.try_flatten());
        Ok(Box::pin(rows))
    }

    /// The ingest service sees only the first row's columns, so it cannot check the others' CRSs.
    fn check_like_first(&self, later: &Schema, first: &Schema) -> Result<()> {
        let columns = self.columns.as_deref().unwrap_or(first.fields());
        let crs = |field: &Field| GeometryType::from_field(field).ok().flatten()?.crs;
        for ((later, first), column) in later.fields().iter().zip(first.fields()).zip(columns) {
            let fits = crs(later).is_none() || [crs(first), crs(column)].contains(&crs(later));
            if !fits || later.data_type() != first.data_type() {
                return plan_err!(
                    "column {:?}: the rows of parameters give it different types or CRSs",
                    column.name()
                );
            }
        }
        Ok(())
    }

    async fn resolve(
        &self,
        engine: &Engine,
        parameters: &RecordBatch,
        row: usize,
    ) -> Result<Query> {
        let values = parameters_in_row(parameters, row)?;
        engine.resolve(&self.query, &values).await
    }

    async fn run(&self, engine: &Engine, query: &Query) -> Result<SendableRecordBatchStream> {
        let schema = self.schema(query)?;
        let rows = execute_stream(engine.plan(query).await?, engine.task_context())?;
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

    fn schema(&self, query: &Query) -> Result<SchemaRef> {
        let query = client_schema(query.schema());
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

/// Geometry is compared by meaning, since a CRS has many spellings.
fn have_same_types(a: &Schema, b: &Schema) -> bool {
    std::iter::zip(a.fields(), b.fields()).all(|(a, b)| {
        a.data_type() == b.data_type() && GeometryType::from_field(a) == GeometryType::from_field(b)
    })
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
