//! Aggregations must give what DataFusion's own operators give.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::util::pretty::pretty_format_batches;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::SessionContext;

use crate::session;

fn ours(memory_limit: usize) -> SessionContext {
    let mut state = session::builder(session::runtime(Some(memory_limit)).unwrap()).build();
    state.config_mut().options_mut().execution.target_partitions = 3;
    SessionContext::new_with_state(state)
}

fn stock() -> SessionContext {
    let builder = SessionStateBuilder::new_with_default_features();
    SessionContext::new_with_state(quadlake_functions::register(builder).build())
}

async fn run(session: &SessionContext, sql: &str) -> (Vec<RecordBatch>, Arc<dyn ExecutionPlan>) {
    let frame = session.sql(sql).await.unwrap();
    let plan = frame.create_physical_plan().await.unwrap();
    let batches = collect(Arc::clone(&plan), session.task_ctx()).await;
    (batches.unwrap(), plan)
}

/// Checks the answer, and gives the plan with its metrics.
async fn compare(sql: &str, memory_limit: usize) -> String {
    let text = |batches: &[RecordBatch]| pretty_format_batches(batches).unwrap().to_string();
    let session = ours(memory_limit);
    let (found, plan) = run(&session, sql).await;
    assert_eq!(text(&found), text(&run(&stock(), sql).await.0), "{sql}");
    let plan = DisplayableExecutionPlan::with_metrics(plan.as_ref());
    plan.indent(false).to_string()
}

/// A digest of the groups of `rows` numbers `x`, by `key` and by a text. Both can be null.
fn digest(rows: usize, key: &str) -> String {
    format!(
        "SELECT count(*), sum(n * n), sum(n * a), sum(length(b) * low), sum(ST_XMax(c) * a) \
         FROM (SELECT nullif({key}, 7) AS a, \
             arrow_cast(CASE WHEN x / 8 % 3 > 0 THEN 'a rather long key' END, 'Utf8View') AS b, \
             count(*) AS n, min(x) FILTER (WHERE x % 3 = 0) AS low, \
             ST_Collect(ST_Point(x, 0)) AS c \
         FROM range({rows}) AS t(x) GROUP BY a, b)"
    )
}

#[tokio::test]
async fn keys_may_be_few_or_many_and_in_runs_or_not() {
    for (rows, key) in [(9000, "x % 100"), (40_000, "x / 4"), (60_000, "x % 9973")] {
        let plan = compare(&digest(rows, key), 1 << 30).await;
        assert!(plan.contains("BucketAggregateExec"), "{plan}");
    }
}

#[tokio::test]
async fn keys_that_seldom_return_pass_the_table_by() {
    for (rows, key) in [(240_000, "x % 200003"), (720_000, "x / 3 % 200003")] {
        let sql = format!(
            "SELECT count(*), sum(n * n), sum(total % 1000) FROM (SELECT count(*) AS n, \
             sum(x) FILTER (WHERE x % 2 = 0) AS total FROM range({rows}) AS t(x) GROUP BY {key})"
        );
        compare(&sql, 1 << 30).await;
    }
}

#[tokio::test]
async fn groups_with_only_nulls_stay_null() {
    // The nulls come last, after batches that have none.
    let sql = "SELECT count(total), count(mean), count(low) FROM ( \
        SELECT sum(v) AS total, avg(arrow_cast(v, 'Duration(Second)')) AS mean, min(v) AS low \
        FROM (SELECT x, x AS v FROM range(40000) t(x) \
            UNION ALL SELECT x, NULL FROM range(40000, 80000) t(x)) GROUP BY x)";
    compare(sql, 1 << 30).await;
}

#[tokio::test]
async fn keys_may_come_from_a_join() {
    let sql = "SELECT count(*), sum(n * length(name)) FROM (SELECT name, count(*) AS n \
        FROM (SELECT x, arrow_cast('a rather long name ' || (x % 90), 'Utf8View') AS name \
            FROM range(100) t(x)) names \
        JOIN range(200000) t(y) ON x = y % 100 GROUP BY name, y % 70001)";
    compare(sql, 1 << 30).await;
}

#[tokio::test]
async fn buckets_spill() {
    let plan = compare(&digest(60_000, "x % 9973"), 2 << 20).await;
    let line = plan.lines().find(|line| line.contains("BucketAggregate"));
    assert!(!line.unwrap().contains("spill_count=0"), "{plan}");
}

#[tokio::test]
async fn odd_keys_are_grouped_as_datafusion_groups_them() {
    for key in [
        "CASE x % 3 WHEN 0 THEN 0.0 WHEN 1 THEN -0.0 ELSE 'NaN'::double END * (1 - x / 20000 * 2)",
        "nullif(x % 3, 2) = 0",
        "(x / 10000)::text",
        "arrow_cast(x % 2, 'Decimal128(10, 2)'), NULL",
    ] {
        let sql = format!("SELECT count(*) FROM range(30000) AS t(x) GROUP BY {key} ORDER BY 1");
        compare(&sql, 1 << 30).await;
    }
}

#[tokio::test]
async fn operators_that_count_on_the_shuffle_keep_it() {
    let groups =
        "(SELECT x % 500 AS a, x % 7 AS b, count(*) AS n FROM range(20000) t(x) GROUP BY 1, 2)";
    for sql in [
        format!("SELECT sum(r) FROM (SELECT count(*) OVER (PARTITION BY a, b) AS r FROM {groups})"),
        format!(
            "SELECT count(*) FROM (SELECT a, b, sum(n) \
             FROM ({groups} UNION ALL {groups}) GROUP BY a, b)"
        ),
        format!("SELECT sum(l.n * r.n) FROM {groups} l FULL JOIN {groups} r USING (a, b)"),
        format!("SELECT a, b, sum(n) FROM {groups} WHERE a < 2 GROUP BY CUBE (a, b) ORDER BY 1, 2"),
    ] {
        compare(&sql, 1 << 30).await;
    }
}
