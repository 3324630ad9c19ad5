//! Pruned scans against the same rows in an in-memory table, which prunes nothing.

use arrow::array::{
    BooleanArray, Decimal128Array, Float32Array, Float64Array, StringViewArray, UInt32Array,
};
use arrow::compute::concat_batches;
use arrow::util::pretty::pretty_format_batches;
use datafusion::datasource::MemTable;
use quadlake_geometry::{Bbox, Predicate, RTree};
use quadlake_layout::{SortBy, WriteOptions};
use quadlake_rpc::v1::CommitMode;
use rand::prelude::*;

use super::*;
use crate::catalog::Table;
use crate::scan::{BoxFilter, ScanExec};

const EXTENT: i32 = 20;
const ROWS: i64 = 120;

/// Attributes rise with the id, so that their ranges have something to say where ids are in order.
fn rows(rng: &mut StdRng, first: i64) -> RecordBatch {
    let ids = first..first + ROWS;
    let mut values = || -> Vec<Option<i64>> {
        let value = |id| (id / 16 % 7 != 3 && !rng.random_ratio(1, 25)).then_some(id / 12 - 15);
        ids.clone().map(value).collect()
    };
    let [f, r, s, d, u, b] = [(); 6].map(|()| values().into_iter());
    let mut float = |value: i64| match rng.random_range(0..60) {
        0 => f64::NAN,
        1 => -f64::NAN,
        _ if value == 0 => -0.0,
        _ => value as f64,
    };
    let f: Float64Array = f.map(|v| v.map(&mut float)).collect();
    let r: Float32Array = r.map(|v| v.map(|v| float(v) as f32 / 10.0)).collect();
    let d: Decimal128Array = d.map(|v| v.map(|v| i128::from(v) * 100)).collect();
    let shapes: Vec<_> = ids
        .clone()
        .map(|_| quadlake_samples::geometry(rng, EXTENT))
        .collect();
    let points: Vec<_> = ids
        .clone()
        .map(|_| Some(quadlake_samples::point(rng, EXTENT)))
        .collect();
    let mut geometries = vec![geometry_column("g", shapes), geometry_column("p", points)];
    let mut columns = vec![
        column("id", Int64Array::from_iter_values(ids)),
        column("f", f),
        column("r", r),
        column("s", s.map(|v| v.map(text)).collect::<StringViewArray>()),
        column("d", d.with_precision_and_scale(30, 2).unwrap()),
        column("u", u.map(|v| v.map(|v| v as u32)).collect::<UInt32Array>()),
        column(
            "b",
            b.map(|v| v.map(|v| v % 3 == 0)).collect::<BooleanArray>(),
        ),
    ];
    columns.append(&mut geometries);
    batch(columns)
}

/// Some are longer than statistics keep.
fn text(value: i64) -> String {
    let padding = if value > 5 {
        "é".repeat(70)
    } else {
        String::new()
    };
    format!("{padding}{}", value + 50)
}

/// A table of three commits, each in another order, and its twin in memory.
async fn tables(rng: &mut StdRng) -> (Arc<Table>, SessionContext) {
    let warehouse = TestWarehouse::new().await;
    let mut batches = Vec::new();
    for sort_by in ["g", "p", "id"] {
        let rows = rows(rng, batches.len() as i64 * ROWS);
        let options = WriteOptions {
            sort_by: SortBy::Column(sort_by.into()),
            row_group_rows: rng.random_range(12..50),
            page_rows: rng.random_range(1..7),
            covering: !rng.random_ratio(1, 6),
            ..WriteOptions::default()
        };
        warehouse
            .write("t", &rows, CommitMode::Append, options)
            .await;
        batches.push(rows);
    }
    let memory = MemTable::try_new(batches[0].schema(), vec![batches]).unwrap();
    let table = warehouse.tables.table("t").await.unwrap().unwrap();
    (table, context(Arc::new(memory)))
}

fn shape(rng: &mut StdRng) -> String {
    let (x, y, side) = (
        rng.random_range(-2..12),
        rng.random_range(-2..12),
        rng.random_range(5..25),
    );
    let (east, north) = (x + side, y + side);
    let text = match rng.random_range(0..8) {
        0 => {
            return format!(
                "(SELECT g FROM t WHERE id = {})",
                rng.random_range(0..3 * ROWS + 20)
            );
        }
        1..=2 => format!("POLYGON(({x} {y},{east} {y},{east} {north},{x} {north},{x} {y}))"),
        3 => format!("POLYGON(({x} {y},{east} {y},{x} {north},{x} {y}))"),
        _ => match quadlake_samples::geometry(rng, EXTENT) {
            Some(text) => text,
            None => return "ST_GeomFromText(NULL)".into(),
        },
    };
    format!("ST_GeomFromText('{text}')")
}

fn leaf(rng: &mut StdRng) -> String {
    let op = *["=", "<>", "<", "<=", ">", ">="].choose(rng).unwrap();
    let not = *["", "NOT"].choose(rng).unwrap();
    let any = *["f", "s", "d", "b", "g"].choose(rng).unwrap();
    let v = rng.random_range(-16..16);
    let mut pair = [["g", "p"].choose(rng).unwrap().to_string(), shape(rng)];
    pair.shuffle(rng);
    let [a, b] = pair;
    match rng.random_range(0..24) {
        0 => format!("id {op} {}", (v + 15) * 12),
        1 => format!("{v} {op} f"),
        2 => format!(
            "f {op} {}",
            ["0.0", "'NaN'::double", "NULL"].choose(rng).unwrap()
        ),
        3 => format!("r {op} {}", v as f64 / 10.0),
        4 => format!("s {op} '{}'", text(v)),
        5 => format!("d {op} {v}"),
        6 => format!("u {op} {}", v as u32),
        7 => "b".into(),
        8 => format!("{any} IS {not} NULL"),
        9 => format!(
            "f {not} IN ({v}, 2, 3, -7, {})",
            ["9", "NULL"].choose(rng).unwrap()
        ),
        10 => format!("s {not} IN ('{}', '45', '46', '47')", text(v)),
        11 => format!("id % 7 {op} 3"),
        12 => format!("d {op} (SELECT max(d) FROM t WHERE id < {})", (v + 15) * 12),
        13 => "ST_Intersects(g, p)".into(),
        14..=16 => format!(
            "ST_DWithin({a}, {b}, {})",
            f64::from(rng.random_range(0..20)) / 2.0
        ),
        17..=18 => format!("ST_Intersects({a}, {b})"),
        _ => format!(
            "{}({a}, {b})",
            Predicate::ALL.choose(rng).unwrap().sql_name()
        ),
    }
}

fn filter(rng: &mut StdRng, depth: u32) -> String {
    match rng.random_range(0..6) {
        _ if depth == 0 => leaf(rng),
        0 => leaf(rng),
        1 => format!("NOT ({})", filter(rng, depth - 1)),
        2..=3 => format!(
            "({}) AND ({})",
            filter(rng, depth - 1),
            filter(rng, depth - 1)
        ),
        _ => format!(
            "({}) OR ({})",
            filter(rng, depth - 1),
            filter(rng, depth - 1)
        ),
    }
}

async fn answer(context: &SessionContext, sql: &str) -> RecordBatch {
    let plan = plan(context, sql).await;
    let batches = collect(Arc::clone(&plan), context.task_ctx()).await;
    concat_batches(
        &plan.schema(),
        &batches.unwrap_or_else(|e| panic!("{sql}: {e}")),
    )
    .unwrap()
}

async fn assert_same(stored: &SessionContext, memory: &SessionContext, sql: &str) {
    let (found, expected) = (answer(stored, sql).await, answer(memory, sql).await);
    let show =
        |batch: &RecordBatch| pretty_format_batches(&[batch.project(&[0]).unwrap()]).unwrap();
    assert!(
        found.columns() == expected.columns(),
        "{sql}\n{}\n{}",
        show(&found),
        show(&expected)
    );
}

#[tokio::test]
async fn filters_keep_the_same_rows() {
    for seed in 0..3 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (table, memory) = tables(rng).await;
        let stored = context(table);
        for round in 0..50 {
            let filter = filter(rng, round % 4);
            let sql = match rng.random_range(0..5) {
                0 => format!("SELECT count(*) FROM t WHERE {filter}"),
                1 => format!("SELECT * FROM t WHERE {filter} ORDER BY id"),
                _ => format!("SELECT id FROM t WHERE {filter} ORDER BY id"),
            };
            assert_same(&stored, &memory, &sql).await;
        }
    }
}

#[tokio::test]
async fn dynamic_filters_and_statistics_change_no_answer() {
    let (table, memory) = tables(&mut StdRng::seed_from_u64(10)).await;
    let stored = context(table);
    for key in ["id", "f", "r", "s", "d", "u"] {
        for sql in [
            format!("SELECT id FROM t ORDER BY {key}, id LIMIT 7"),
            format!("SELECT id FROM t ORDER BY {key} DESC, id LIMIT 7"),
            format!("SELECT id FROM t ORDER BY {key} DESC NULLS LAST, id LIMIT 7"),
            format!("SELECT count(*), count({key}) FROM t"),
            format!("SELECT b.id FROM t a JOIN t b USING ({key}) WHERE a.id % 97 = 5 ORDER BY 1"),
        ] {
            assert_same(&stored, &memory, &sql).await;
        }
    }
    for sql in [
        "SELECT min(d), max(id) FROM t WHERE id % 2 = 0",
        "SELECT count(*) FROM (SELECT * FROM t LIMIT 70 OFFSET 60)",
        "WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL SELECT id FROM r JOIN t ON id = n + 50) \
         SELECT n FROM r ORDER BY n",
    ] {
        assert_same(&stored, &memory, sql).await;
    }
}

fn meets(
    column: &str,
    Bbox {
        xmin,
        ymin,
        xmax,
        ymax,
    }: Bbox,
) -> String {
    let text = match (xmin == xmax, ymin == ymax) {
        (true, true) => format!("POINT({xmin} {ymin})"),
        (false, false) => format!(
            "POLYGON(({xmin} {ymin},{xmax} {ymin},{xmax} {ymax},{xmin} {ymax},{xmin} {ymin}))"
        ),
        _ => format!("LINESTRING({xmin} {ymin},{xmax} {ymax})"),
    };
    format!("ST_Intersects({column}, ST_GeomFromText('{text}'))")
}

fn window(rng: &mut StdRng, most: i32) -> Bbox {
    let [x, y] = [(); 2].map(|()| f64::from(rng.random_range(-1..EXTENT)));
    let [width, height] = [(); 2].map(|()| f64::from(rng.random_range(0..most)));
    Bbox::new(x, y, x + width, y + height)
}

#[tokio::test]
async fn windows_give_the_rows_that_intersect() {
    let rng = &mut StdRng::seed_from_u64(20);
    let (table, memory) = tables(rng).await;
    for round in 0..40 {
        let bbox = window(rng, 1 + round / 2);
        let sql = format!("SELECT id FROM t WHERE {}", meets("g", bbox));
        let scan = table.window(bbox, Some(&["id".into()]), 2).await.unwrap();
        assert_eq!(
            ids(scan).await,
            ids(plan(&memory, &sql).await).await,
            "{sql}"
        );
    }
}

#[tokio::test]
async fn a_box_filter_keeps_every_row_that_meets_a_box() {
    let rng = &mut StdRng::seed_from_u64(30);
    let (table, memory) = tables(rng).await;
    let scan = plan(&context(table), "SELECT id, g, p FROM t").await;
    let scan = scan.downcast_ref::<ScanExec>().unwrap();
    for (position, name) in [(1, "g"), (2, "p")].repeat(8) {
        let boxes = [window(rng, 3), window(rng, 3)];
        let filter = Arc::new(BoxFilter::default());
        let filtered = Arc::new(scan.with_box_filter(position, Arc::clone(&filter)));
        assert_eq!(ids(Arc::clone(&filtered) as _).await.len() as i64, 3 * ROWS);
        filter.set(RTree::new(&boxes));
        let kept = ids(filtered).await;
        let [first, second] = boxes.map(|bbox| meets(name, bbox));
        let needed = ids(plan(
            &memory,
            &format!("SELECT id FROM t WHERE {first} OR {second}"),
        )
        .await);
        assert!(needed.await.iter().all(|id| kept.contains(id)), "{boxes:?}");
        assert!((kept.len() as i64) < 3 * ROWS);
    }
}

#[tokio::test]
async fn outlandish_coordinates_hide_no_neighbour() {
    let texts = [
        "POINT(1 1)",
        "POINT(1e300 1e300)",
        "LINESTRING(-1e300 2,1e300 2)",
        "POINT(1e-300 0)",
        "POINT(-1e40 3)",
        "POINT(3 3)",
    ];
    let rows = batch(vec![
        column("id", Int64Array::from_iter_values(0..6)),
        geometry_column("g", texts.map(|text| Some(text.into()))),
    ]);
    let memory = MemTable::try_new(rows.schema(), vec![vec![rows.clone()]]).unwrap();
    let memory = context(Arc::new(memory));
    let stored = context(TestWarehouse::new().await.append("t", &rows, 8).await);
    for shape in texts.iter().chain(&["POLYGON((0 0,5 0,0 5,0 0))"]) {
        for filter in [
            format!("ST_DWithin(g, '{shape}', 1.5)"),
            format!("ST_Intersects(g, '{shape}')"),
        ] {
            let sql = format!("SELECT id FROM t WHERE {filter} ORDER BY id");
            assert_same(&stored, &memory, &sql).await;
        }
    }
}
