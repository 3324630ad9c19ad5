//! Which workers a query finds, and what each of them gets to do.

use serde_json::json;

use super::{Client, Cluster, load, point, query_node};
use crate::harness::{Lake, Target};

const SUM: &str = "SELECT sum(id) FROM points";

/// Nine points in ten lie in one of two small clusters, in opposite corners.
fn skewed_lake() -> Lake {
    let lake = Lake::new();
    let row = |id: u32| {
        let (x, y) = (f64::from(id * 37 % 101), f64::from(id * 59 % 103));
        let geometry = match id % 10 {
            0 => point(x - 50.0, y - 50.0),
            1..7 => point(x / 100.0 - 50.0, y / 100.0 - 50.0),
            _ => point(x / 100.0 + 50.0, y / 100.0 + 50.0),
        };
        (json!({"id": id}), geometry)
    };
    load(
        &lake,
        "points",
        (0..4000).map(row),
        &["--row-group-size", "25"],
    );
    lake
}

/// A figure from each worker's line of `EXPLAIN ANALYZE`.
fn figures(plan: &str, name: &str) -> Vec<u64> {
    let lines = plan.lines().filter(|line| line.starts_with("  Worker "));
    let figure = |line: &str| {
        let (_, rest) = line.split_once(&format!(" {name}=")).unwrap();
        rest.split(',').next().unwrap().parse().unwrap()
    };
    lines.map(figure).collect()
}

#[tokio::test]
async fn a_join_of_skewed_tables_is_even_and_shuffles_nothing() {
    let lake = skewed_lake();
    let cluster = Cluster::start(&lake, 4);
    let mut client = Client::of(&cluster.node).await;

    for join in ["JOIN", "LEFT JOIN"] {
        let on = "ST_DWithin(a.geometry, b.geometry, 0.01)";
        let sql = format!("SELECT count(*) FROM points a {join} points b ON {on}");
        let plan = client.plan("EXPLAIN ANALYZE", &sql).await;
        assert_eq!(figures(&plan, "shuffled_bytes"), [0; 4], "{plan}");
        let rows = figures(&plan, "scanned_rows");
        let (most, all) = (*rows.iter().max().unwrap(), rows.iter().sum::<u64>());
        assert!(
            (8000..11_000).contains(&all) && most * 4 <= all * 3 / 2,
            "{plan}"
        );
    }
    let sql = "SELECT id % 100, count(*) FROM points GROUP BY 1";
    let plan = client.plan("EXPLAIN ANALYZE", sql).await;
    assert_eq!(figures(&plan, "scanned_rows").iter().sum::<u64>(), 4000);
    assert_eq!(figures(&plan, "returned_rows").iter().sum::<u64>(), 100);
    assert!(!figures(&plan, "shuffled_bytes").contains(&0), "{plan}");
}

#[tokio::test]
async fn a_small_query_stays_on_the_query_node() {
    let lake = skewed_lake();
    let worker = lake.serve(&["worker"]);
    let flags = [
        "--workers",
        &worker.url,
        "--workers-from",
        "30kB",
        "--no-compaction",
    ];
    let node = lake.serve(&flags);
    let mut client = Client::of(&node).await;

    assert!(client.plan("EXPLAIN", SUM).await.contains("workers=1"));
    let window = format!("{SUM} WHERE ST_Intersects(geometry, ST_MakeEnvelope(0, 0, 9, 9))");
    assert!(!client.plan("EXPLAIN", &window).await.contains("workers="));
}

#[tokio::test]
async fn a_worker_is_found_by_name_and_may_go_and_come() {
    let lake = skewed_lake();
    let worker = lake.serve(&["worker"]);
    let address = worker.url.trim_start_matches("grpc://").to_owned();
    let node = query_node(
        &lake,
        &worker.url.replace("grpc://127.0.0.1", "dns://localhost"),
    );
    let mut client = Client::of(&node).await;
    let plan = client.plan("EXPLAIN ANALYZE", SUM).await;
    assert_eq!(figures(&plan, "scanned_rows"), [4000], "{plan}");

    drop(worker);
    assert_eq!(client.rows(SUM).await, ["7998000"]);
    let plan = client.plan("EXPLAIN ANALYZE", SUM).await;
    assert!(!plan.contains("Worker "), "{plan}");

    let _worker = lake.serve_at(&address, &["worker"]);
    let plan = client.plan("EXPLAIN ANALYZE", SUM).await;
    assert_eq!(figures(&plan, "scanned_rows"), [4000], "{plan}");
}

#[test]
fn wrong_settings_are_refused() {
    let lake = Lake::new();
    lake.run(&["serve", "--workers", "localhost:1"])
        .fails_with(&["dns[+tls]://NAME:PORT"]);
    lake.run(&["serve", "worker", "--workers", "grpc://127.0.0.1:1"])
        .fails_with(&["--workers has no effect"]);
    lake.run(&["serve", "worker", "--listen", "127.0.0.1:0"])
        .fails_with(&["quadlake-data"]);
}

#[tokio::test]
async fn a_worker_on_another_warehouse_fails_the_query() {
    let (lake, other) = (skewed_lake(), Lake::new());
    std::fs::create_dir(other.warehouse()).unwrap();
    let worker = other.serve(&["worker"]);
    let node = query_node(&lake, &worker.url);
    node.run(&["sql", SUM])
        .fails_with(&[".parquet", "not found"]);
}

#[test]
fn a_layout_marks_what_workers_read() {
    let lake = skewed_lake();
    let cluster = Cluster::start(&lake, 2);
    let sql = format!("{SUM} WHERE ST_Intersects(geometry, ST_MakeEnvelope(0, 0, 60, 60))");
    let explained = cluster
        .node
        .run(&["sql", &format!("EXPLAIN ANALYZE {sql}")]);
    assert!(explained.success().contains("Stage "));

    let targets: [&dyn Target; 2] = [&lake, &cluster.node];
    let [alone, shared] = targets.map(|target| {
        let output = lake.path("layout.svg");
        let arguments = [
            "layout",
            "points",
            &sql,
            "--output",
            output.to_str().unwrap(),
        ];
        target.run(&arguments).success();
        std::fs::read_to_string(output).unwrap()
    });
    assert!(!alone.contains(">0 row groups read"));
    assert!(alone == shared);
}
