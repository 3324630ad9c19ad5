//! The aggregates, through each way that DataFusion runs them.

use std::sync::Arc;

use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::SessionConfig;
use quadlake_geometry::field::GeometryType;

use super::{add_table, as_text, error_of, query, session, session_with};

#[tokio::test]
async fn a_collection_has_the_kind_of_its_members() {
    let session = session();
    let rows = [
        Some("POINT(1 1)"),
        Some("POINT EMPTY"),
        None,
        Some("LINESTRING EMPTY"),
        Some("MULTIPOINT((2 3))"),
        Some("POINT Z (1 2 3)"),
    ];
    add_table(&session, "t", &GeometryType::default(), &rows);
    for (ids, expected) in [
        ("0, 1, 2", "MULTIPOINT((1 1),EMPTY)|POINT(1 1)"),
        ("2", "NULL|NULL"),
        ("9", "NULL|NULL"),
        ("3", "MULTILINESTRING(EMPTY)|NULL"),
        ("5", "MULTIPOINT Z ((1 2 3))|POINT(1 2)"),
        (
            "0, 4",
            "GEOMETRYCOLLECTION(POINT(1 1),MULTIPOINT((2 3)))|POLYGON((1 1,1 3,2 3,2 1,1 1))",
        ),
    ] {
        let filter = format!("FILTER (WHERE id IN ({ids}))");
        for (argument, group) in [("g", ""), ("g", "GROUP BY id > 9"), ("g ORDER BY id", "")] {
            let sql = format!(
                "SELECT ST_Collect({argument}) {filter}, ST_Extent(g) {filter} FROM t {group}"
            );
            assert_eq!(query(&session, &sql).await, [expected], "{sql}");
        }
    }
    let error = error_of(&session, "SELECT ST_Collect(g) FROM t").await;
    assert!(error.contains("Z and M"), "{error}");
}

#[tokio::test]
async fn distinct_and_windows_work() {
    let session = session();
    let rows = [Some("POINT(1 1)"); 2];
    add_table(&session, "t", &GeometryType::default(), &rows);
    let sql = "SELECT ST_Collect(DISTINCT g), count(g) FROM t";
    assert_eq!(query(&session, sql).await, ["MULTIPOINT((1 1))|2"]);
    let sql = "SELECT ST_NPoints(ST_Collect_Agg(g) OVER (ORDER BY id)) FROM t";
    assert_eq!(query(&session, sql).await, ["1", "2"]);
}

fn total(plan: &Arc<dyn ExecutionPlan>, metric: &str) -> usize {
    let metrics = plan.metrics().unwrap_or_default();
    let own = metrics.iter().filter(|m| m.value().name() == metric);
    let children = plan.children().into_iter();
    own.map(|m| m.value().as_usize()).sum::<usize>()
        + children.map(|child| total(child, metric)).sum::<usize>()
}

#[tokio::test]
async fn groups_survive_spills_and_skipped_partial_aggregation() {
    let sql = "SELECT count(*), bool_and(ST_NPoints(c) = n AND ST_XMin(c) = low \
                   AND ST_XMax(e) = high AND abs(ST_X(ST_Centroid(c)) - mean) < 1e-6) \
               FROM (SELECT ST_Collect(ST_Point(x, 0)) FILTER (WHERE x % 7 > 0) AS c, \
                   ST_Extent(ST_Point(x, 0)) AS e, max(x) AS high, \
                   count(*) FILTER (WHERE x % 7 > 0) AS n, min(x) FILTER (WHERE x % 7 > 0) AS low, \
                   avg(x) FILTER (WHERE x % 7 > 0) AS mean \
               FROM range(40000) AS t(x) GROUP BY x * 7919 % 10007)";
    for (memory, probe_rows, metric) in [
        (1 << 20, usize::MAX, "spill_count"),
        (1 << 30, 1000, "skipped_aggregation_rows"),
    ] {
        let mut config = SessionConfig::new().with_batch_size(256);
        let execution = &mut config.options_mut().execution;
        execution.skip_partial_aggregation_probe_rows_threshold = probe_rows;
        let pool = Arc::new(FairSpillPool::new(memory));
        let runtime = RuntimeEnvBuilder::new().with_memory_pool(pool);
        let session = session_with(config, runtime.build_arc().unwrap());
        let frame = session.sql(sql).await.unwrap();
        let plan = frame.create_physical_plan().await.unwrap();
        let batches = collect(Arc::clone(&plan), session.task_ctx()).await;
        assert_eq!(as_text(&batches.unwrap()), ["10007|true"]);
        assert!(total(&plan, metric) > 0, "{metric}");
    }
}
