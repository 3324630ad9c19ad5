mod brute_force;
mod skipping;
mod snapshots;
mod types;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::{Field, Int64Type, Schema};
use datafusion::catalog::TableProvider;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::SessionContext;

use super::testing::{TestWarehouse, geometry_column};
use crate::session;

/// A session in which `table` is called `t`.
fn context(table: Arc<dyn TableProvider>) -> SessionContext {
    let mut builder = session::builder(session::runtime(Some(1 << 30)).unwrap());
    let config = builder.config().take().unwrap().with_target_partitions(3);
    let config = config.with_create_default_catalog_and_schema(true);
    let context = SessionContext::new_with_state(builder.with_config(config).build());
    context.register_table("t", table).unwrap();
    context
}

fn column(name: &str, array: impl arrow::array::Array + 'static) -> (Field, ArrayRef) {
    (
        Field::new(name, array.data_type().clone(), true),
        Arc::new(array),
    )
}

fn batch(columns: Vec<(Field, ArrayRef)>) -> RecordBatch {
    let (fields, arrays): (Vec<_>, _) = columns.into_iter().unzip();
    RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).unwrap()
}

/// Unit squares two apart, `side` by `side` from `(x, 0)` on, with ids that rise from `x * side / 2`.
fn squares(x: i64, side: i64) -> RecordBatch {
    let ids = x * side / 2..x * side / 2 + side * side;
    let square = |id| {
        let (x, y) = (id / side * 2, id % side * 2);
        let (east, north) = (x + 1, y + 1);
        Some(format!(
            "POLYGON(({x} {y},{east} {y},{east} {north},{x} {north},{x} {y}))"
        ))
    };
    batch(vec![
        column("id", Int64Array::from_iter_values(ids.clone())),
        geometry_column("g", ids.map(square)),
    ])
}

async fn plan(context: &SessionContext, sql: &str) -> Arc<dyn ExecutionPlan> {
    let frame = context
        .sql(sql)
        .await
        .unwrap_or_else(|e| panic!("{sql}: {e}"));
    let plan = frame.create_physical_plan().await;
    plan.unwrap_or_else(|e| panic!("{sql}: {e}"))
}

/// The values of a plan's first column, sorted.
async fn ids(plan: Arc<dyn ExecutionPlan>) -> Vec<i64> {
    let batches = collect(plan, Arc::new(TaskContext::default()))
        .await
        .unwrap();
    let values = |batch: &RecordBatch| {
        batch
            .column(0)
            .as_primitive::<Int64Type>()
            .values()
            .to_vec()
    };
    let mut ids: Vec<_> = batches.iter().flat_map(values).collect();
    ids.sort_unstable();
    ids
}
