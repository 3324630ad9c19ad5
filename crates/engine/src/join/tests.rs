//! Spatial joins over stored tables must give what a nested loop over the same rows gives.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch};
use arrow::datatypes::{Field, Schema};
use arrow::util::display::array_value_to_string;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::collect;
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::prelude::SessionContext;
use quadlake_geometry::Predicate;
use rand::prelude::*;

use super::JoinOptions;
use crate::scan::testing::{TestWarehouse, geometry_column};
use crate::session;

/// So little memory that both sides go to disk, in cells of a few rows.
const TINY: usize = 6_000;

/// The tables `a` and `b`, three times.
struct Arena {
    in_memory: SessionContext,
    in_cells: SessionContext,
    nested_loop: SessionContext,
}

/// Rows with an `id`, a `kind` of few values, a radius `r` and a geometry `g`. Half of them lie in
/// two dense clusters in opposite corners.
fn table(rng: &mut StdRng, rows: i64) -> RecordBatch {
    let geometries = (0..rows).map(|row| match row % 4 {
        0 => Some(quadlake_samples::point(rng, 2)),
        1 => Some(format!("POINT({} 16)", 16 - rng.random_range(0..3))),
        _ => quadlake_samples::geometry(rng, 16),
    });
    let (g, geometries) = geometry_column("g", geometries.collect::<Vec<_>>());
    let kinds = (0..rows).map(|_| Some(rng.random_range(0..4)).filter(|&kind| kind > 0));
    let kinds: Int64Array = kinds.collect();
    let radii = [None, Some(-1.0), Some(0.0), Some(0.5), Some(1.0), Some(3.0)];
    let radii: Float64Array = (0..rows).map(|_| *radii.choose(rng).unwrap()).collect();
    let ids = Int64Array::from_iter_values(0..rows);
    let columns: Vec<ArrayRef> = vec![Arc::new(ids), Arc::new(kinds), Arc::new(radii), geometries];
    let fields = (["id", "kind", "r"].iter().zip(&columns))
        .map(|(name, column)| Field::new(*name, column.data_type().clone(), true));
    let schema = Schema::new(fields.chain([g]).collect::<Vec<_>>());
    RecordBatch::try_new(Arc::new(schema), columns).unwrap()
}

fn ours(memory_bytes: usize) -> SessionContext {
    let mut builder = session::builder(session::runtime(Some(1 << 30)).unwrap());
    let config = (builder.config().take().unwrap())
        .with_target_partitions(3)
        .with_batch_size(32)
        .with_create_default_catalog_and_schema(true)
        .with_option_extension(JoinOptions { memory_bytes });
    SessionContext::new_with_state(builder.with_config(config).build())
}

impl Arena {
    async fn new(seed: u64) -> Self {
        let stock = quadlake_functions::register(SessionStateBuilder::new_with_default_features());
        let arena = Self {
            in_memory: ours(usize::MAX),
            in_cells: ours(TINY),
            nested_loop: SessionContext::new_with_state(stock.build()),
        };
        let (warehouse, mut rng) = (TestWarehouse::new().await, StdRng::seed_from_u64(seed));
        for (name, rows) in [("a", 90), ("b", 140)] {
            let rows = table(&mut rng, rows);
            let stored = warehouse.append(name, &rows, 12).await;
            for session in [&arena.in_memory, &arena.in_cells] {
                session.register_table(name, stored.clone()).unwrap();
            }
            arena.nested_loop.register_batch(name, rows).unwrap();
        }
        arena
    }

    /// Holds `sql` to the rows that a nested loop finds for `same`.
    async fn compare(&self, sql: &str, same: &str) {
        let (expected, _) = run(&self.nested_loop, same).await;
        assert!(!expected.is_empty(), "{same} has no rows to tell by");
        for session in [&self.in_memory, &self.in_cells] {
            let (found, plan) = run(session, sql).await;
            let loops = plan.contains("NestedLoop") || plan.contains("CrossJoin");
            assert!(plan.contains("SpatialJoinExec") && !loops, "{sql}\n{plan}");
            assert_eq!(found, expected, "{sql}\n{plan}");
        }
    }

    async fn check(&self, sql: &str) {
        self.compare(sql, sql).await;
    }
}

/// The sorted rows, and the plan with its metrics.
async fn run(session: &SessionContext, sql: &str) -> (Vec<Vec<String>>, String) {
    let planned = async { session.sql(sql).await?.create_physical_plan().await };
    let plan = planned.await.unwrap_or_else(|e| panic!("{sql}: {e}"));
    let batches = collect(Arc::clone(&plan), session.task_ctx()).await;
    let mut rows = Vec::new();
    for batch in batches.unwrap_or_else(|e| panic!("{sql}: {e}")) {
        rows.extend((0..batch.num_rows()).map(|row| {
            let text = |column: &ArrayRef| array_value_to_string(column, row).unwrap();
            batch.columns().iter().map(text).collect::<Vec<_>>()
        }));
    }
    rows.sort();
    let plan = DisplayableExecutionPlan::with_metrics(plan.as_ref());
    (rows, plan.indent(false).to_string())
}

#[tokio::test]
async fn every_predicate_in_either_order() {
    for seed in 0..2 {
        let arena = Arena::new(seed).await;
        for name in Predicate::ALL.map(Predicate::sql_name) {
            for arguments in ["a.g, b.g", "b.g, a.g"] {
                let sql = format!("SELECT a.id, b.id FROM a JOIN b ON {name}({arguments})");
                arena.check(&sql).await;
            }
        }
    }
}

#[tokio::test]
async fn every_kind_of_join() {
    let arena = Arena::new(2).await;
    for on in [
        "ST_Intersects(a.g, b.g)",
        "ST_Contains(b.g, a.g) AND a.id < b.id AND a.kind <> 2",
        "ST_DWithin(a.g, b.g, a.r) AND a.kind = b.kind",
    ] {
        for (first, second) in [("a", "b"), ("b", "a")] {
            for kind in ["LEFT", "RIGHT", "FULL"] {
                let sql = format!("SELECT a.id, b.id FROM {first} {kind} JOIN {second} ON {on}");
                arena.check(&sql).await;
            }
            for test in ["EXISTS", "NOT EXISTS", "kind = 1 OR EXISTS"] {
                let partners = format!("SELECT 1 FROM {second} WHERE {on}");
                let sql = format!("SELECT id FROM {first} WHERE {test} ({partners})");
                arena.check(&sql).await;
            }
        }
    }
}

#[tokio::test]
async fn distances_and_alternatives() {
    let arena = Arena::new(3).await;
    for on in [
        "ST_DWithin(a.g, b.g, 0)",
        "ST_DWithin(b.g, a.g, 1.5)",
        "ST_DWithin(a.g, b.g, b.r)",
        "ST_DWithin(a.g, b.g, a.r + b.r)",
        "ST_Distance(a.g, b.g) < 1",
        "a.r >= ST_Distance(a.g, b.g)",
        "ST_Touches(a.g, b.g) OR ST_Within(b.g, a.g)",
        "ST_Crosses(a.g, b.g) OR a.kind = 1 AND ST_DWithin(a.g, b.g, 2) OR ST_Distance(a.g, b.g) < 1",
    ] {
        let sql = format!("SELECT a.id, b.id FROM a, b WHERE {on}");
        arena.check(&sql).await;
    }
}

#[tokio::test]
async fn subqueries_expressions_and_chains() {
    let arena = Arena::new(4).await;
    for from in [
        "(SELECT * FROM a ORDER BY id LIMIT 40) a JOIN b ON ST_Intersects(a.g, b.g)",
        "a JOIN (SELECT * FROM b ORDER BY id LIMIT 120) b ON ST_Intersects(a.g, b.g)",
        "a JOIN b ON ST_Within(ST_Envelope(a.g), ST_Envelope(b.g))",
        "a, b WHERE ST_DWithin(a.g, b.g, (SELECT max(r) FROM a))",
        "a, a c, b WHERE ST_Touches(a.g, b.g) AND ST_Crosses(c.g, b.g)",
        "a JOIN b ON ST_Overlaps(a.g, b.g) LEFT JOIN a c ON ST_Covers(c.g, b.g)",
    ] {
        arena.check(&format!("SELECT a.id, b.id FROM {from}")).await;
    }
}

/// Which of several equally near rows is taken is the join's choice, so distances are compared.
#[tokio::test]
async fn nearest_neighbours() {
    let arena = Arena::new(5).await;
    for (probe, searched, k) in [("a", "b", 1), ("b", "a", 4), ("a", "b", 500)] {
        let columns = format!("{probe}.id, ST_Distance(a.g, b.g) AS d");
        let knn = format!("ST_KNN({probe}.g, {searched}.g, {k})");
        let ranked = format!(
            "SELECT id, d FROM (SELECT *, row_number() OVER (PARTITION BY id ORDER BY d) AS n \
             FROM (SELECT {columns} FROM a, b) WHERE d IS NOT NULL) WHERE n <= {k}"
        );
        let inner = format!("SELECT {columns} FROM a JOIN b ON {knn}");
        arena.compare(&inner, &ranked).await;
        let outer = format!("SELECT {columns} FROM {probe} LEFT JOIN {searched} ON {knn}");
        let kept = format!("SELECT p.id, d FROM {probe} p LEFT JOIN ({ranked}) n ON p.id = n.id");
        arena.compare(&outer, &kept).await;

        let pairs = format!("SELECT a.id, b.id FROM a JOIN b ON {knn}");
        let (whole, cut) = (&arena.in_memory, &arena.in_cells);
        assert_eq!(run(whole, &pairs).await.0, run(cut, &pairs).await.0);
    }
}

/// The shapes are stretched until they cross the antimeridian and reach the poles.
#[tokio::test]
async fn nearest_neighbours_in_metres() {
    let arena = Arena::new(8).await;
    for (stretch, k) in [
        ("1, 1), 0, 45", 3),
        ("19, 5), 10, 10", 1),
        ("9, 11), -250, -88", 6),
    ] {
        let moved = |table| {
            format!(
                "(SELECT id, ST_Translate(ST_Scale(g, {stretch}) AS g FROM {table} \
                 WHERE coalesce(ST_YMin(g) >= 0 AND ST_YMax(g) <= 16, true)) {table}"
            )
        };
        let (a, b) = (moved("a"), moved("b"));
        let columns = "a.id, round(ST_DistanceSpheroid(a.g, b.g), 3) AS d";
        let ranked = format!(
            "SELECT id, d FROM (SELECT *, row_number() OVER (PARTITION BY id ORDER BY d) AS n \
             FROM (SELECT {columns} FROM {a}, {b}) WHERE d IS NOT NULL) WHERE n <= {k}"
        );
        let join = format!("SELECT {columns} FROM {a} JOIN {b} ON ST_KNN(a.g, b.g, {k}, true)");
        arena.compare(&join, &ranked).await;
    }
}

#[tokio::test]
async fn each_side_of_a_search_is_read_once() {
    let arena = Arena::new(9).await;
    let sample = "SELECT id, ST_Point(random(), random()) AS g FROM";
    for on in ["ST_KNN(a.g, b.g, 3)", "ST_KNN(a.g, b.g, 3, true)"] {
        let sql = format!("SELECT count(*) FROM ({sample} a) a JOIN ({sample} b) b ON {on}");
        arena.compare(&sql, "SELECT 3 * count(*) FROM a").await;
    }
}

#[tokio::test]
async fn little_memory_forces_cells() {
    let arena = Arena::new(6).await;
    let sql = "SELECT count(*) FROM a JOIN b ON ST_Intersects(a.g, b.g)";
    for (session, spills) in [(&arena.in_memory, false), (&arena.in_cells, true)] {
        let (_, plan) = run(session, sql).await;
        assert_eq!(plan.contains("spilled_rows"), spills, "{plan}");
    }
}

#[tokio::test]
async fn an_equality_of_identifiers_keeps_its_hash_join() {
    let arena = Arena::new(7).await;
    let sql = "SELECT a.id FROM a JOIN b ON a.id = b.id AND ST_Intersects(a.g, b.g)";
    let (found, plan) = run(&arena.in_memory, sql).await;
    assert!(plan.contains("HashJoinExec"), "{plan}");
    assert_eq!(found, run(&arena.nested_loop, sql).await.0);
}
