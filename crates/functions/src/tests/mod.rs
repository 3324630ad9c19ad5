//! Tests through SQL, on a plain DataFusion session.

mod aggregates;
mod hard_overlays;
mod kernels;
mod overlay;
mod parameters;
mod postgis;
mod rasters;
mod reference;
mod types;
mod valid_results;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewArray, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::Result;
use datafusion::common::config::Dialect;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::prelude::{SessionConfig, SessionContext};
use quadlake_geometry::field::{GeometryType, is_geometry};
use quadlake_geometry::wkb::Wkb;
use quadlake_geometry::wkt;

fn session() -> SessionContext {
    session_with(SessionConfig::new(), Arc::default())
}

fn session_with(mut config: SessionConfig, runtime: Arc<RuntimeEnv>) -> SessionContext {
    config.options_mut().sql_parser.dialect = Dialect::PostgreSQL;
    let builder = SessionStateBuilder::new_with_default_features()
        .with_config(config.with_target_partitions(2))
        .with_runtime_env(runtime);
    SessionContext::new_with_state(crate::register(builder).build())
}

fn wkb_of(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    wkt::parse(text, &mut bytes).unwrap();
    bytes
}

/// Adds a table of `id`, from 0, and `g`.
fn add_table(session: &SessionContext, name: &str, ty: &GeometryType, rows: &[Option<&str>]) {
    let schema = Schema::new(vec![
        Field::new("id", DataType::Int64, false),
        ty.to_field("g", DataType::BinaryView),
    ]);
    let geometries = rows.iter().map(|row| row.map(wkb_of));
    let columns: Vec<ArrayRef> = vec![
        Arc::new(Int64Array::from_iter_values(0..rows.len() as i64)),
        Arc::new(BinaryViewArray::from_iter(geometries)),
    ];
    let batch = RecordBatch::try_new(Arc::new(schema), columns).unwrap();
    session.register_batch(name, batch).unwrap();
}

async fn run(session: &SessionContext, sql: &str) -> Result<Vec<RecordBatch>> {
    session.sql(sql).await?.collect().await
}

/// Each row as text, with `|` between the values. Columns marked as geometry are WKT.
async fn query(session: &SessionContext, sql: &str) -> Vec<String> {
    let batches = run(session, sql).await;
    as_text(&batches.unwrap_or_else(|error| panic!("{sql}: {error}")))
}

async fn error_of(session: &SessionContext, sql: &str) -> String {
    run(session, sql).await.expect_err(sql).to_string()
}

fn as_text(batches: &[RecordBatch]) -> Vec<String> {
    let row_text = |batch: &RecordBatch, row| {
        let cells = batch.schema_ref().fields().iter().zip(batch.columns());
        let cells: Vec<_> = cells.map(|(f, column)| cell_text(f, column, row)).collect();
        cells.join("|")
    };
    (batches.iter())
        .flat_map(|batch| (0..batch.num_rows()).map(move |row| row_text(batch, row)))
        .collect()
}

fn cell_text(field: &Field, column: &ArrayRef, row: usize) -> String {
    if is_geometry(field) && column.is_valid(row) {
        let mut text = String::new();
        let geometry = Wkb::parse(column.as_binary_view().value(row)).unwrap();
        wkt::write(&geometry, &mut text);
        return text;
    }
    let options = FormatOptions::new().with_null("NULL");
    let formatter = ArrayFormatter::try_new(column, &options).unwrap();
    formatter.value(row).to_string()
}
