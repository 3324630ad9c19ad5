//! Processes that die, and clients that hang up, in the middle of a join.

use std::time::Duration;

use futures::TryStreamExt;
use quadlake_rpc::Error;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{Client, Cluster, PATIENCE, load, plain, point};
use crate::harness::{Lake, Server};

const ROWS: u32 = 2000;
const PAIRS: &str = "points a JOIN points b ON ST_DWithin(a.geometry, b.geometry, 1)";
const TRIPLES: &str = "JOIN points c ON ST_DWithin(b.geometry, c.geometry, 1)";

/// Every point is near every other.
fn crowded_lake() -> Lake {
    let lake = Lake::new();
    let row = |id| {
        let (x, y) = (f64::from(id % 50), f64::from(id / 50));
        (json!({"id": id}), point(x / 100.0, y / 100.0))
    };
    load(
        &lake,
        "points",
        (0..ROWS).map(row),
        &["--row-group-size", "20"],
    );
    lake
}

/// The processor time that a process has had, in hundredths of a second.
fn ticks(server: &Server) -> u64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", server.process_id())).unwrap();
    let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
    fields
        .skip(11)
        .take(2)
        .map(|n| n.parse::<u64>().unwrap())
        .sum()
}

/// Waits until a process has worked for longer than it takes to set a task up.
async fn at_work(server: &Server) {
    let before = ticks(server);
    while ticks(server) < before + 10 {
        sleep(Duration::from_millis(5)).await;
    }
}

async fn at_rest(server: &Server) {
    loop {
        let before = ticks(server);
        sleep(Duration::from_millis(500)).await;
        if ticks(server) == before {
            return;
        }
    }
}

#[tokio::test]
async fn a_query_that_has_sent_no_row_starts_again_without_a_killed_worker() {
    let lake = crowded_lake();
    let Cluster { mut workers, node } = Cluster::start(&lake, 4);
    let mut client = Client::of(&node).await;
    let mut run_and_kill = async |sql: String| {
        let victim = workers.remove(0);
        let kill = async move { at_work(&victim).await };
        let both = async { tokio::join!(client.rows(&sql), kill).0 };
        timeout(PATIENCE, both).await.unwrap()
    };

    let plan = run_and_kill(format!("EXPLAIN ANALYZE SELECT sum(a.id) FROM {PAIRS}")).await;
    assert!(plan[0].contains("workers=3, attempts=2"), "{plan:?}");

    // The other workers wait for its rows too.
    let counts = format!("SELECT count(*) AS n FROM {PAIRS} GROUP BY a.id");
    let rows = run_and_kill(format!("SELECT count(*), min(n), max(n) FROM ({counts})")).await;
    assert_eq!(rows, [format!("{ROWS},{ROWS},{ROWS}")]);
}

#[tokio::test]
async fn a_query_that_has_sent_rows_fails_when_a_worker_is_killed() {
    let lake = crowded_lake();
    let Cluster { mut workers, node } = Cluster::start(&lake, 2);
    let mut client = Client::of(&node).await;
    let sql = format!("SELECT a.id, c.id FROM {PAIRS} {TRIPLES}");
    let mut rows = client.stream(&sql).await.unwrap();
    assert!(rows.try_next().await.unwrap().is_some());

    let url = workers.pop().unwrap().url.clone();
    let rest = rows.try_for_each(async |_| Ok(()));
    let error = plain(timeout(PATIENCE, rest).await.unwrap().unwrap_err());
    assert!(
        matches!(&error, Error::Unavailable(why) if why.contains(&url)),
        "{error}"
    );

    timeout(PATIENCE, at_rest(&workers[0])).await.unwrap();
    assert_eq!(client.rows("SELECT sum(id) FROM points").await, ["1999000"]);
}

#[tokio::test]
async fn workers_stop_when_the_client_hangs_up_or_the_query_node_dies() {
    let lake = crowded_lake();
    let Cluster { workers, node } = Cluster::start(&lake, 2);
    let mut client = Client::of(&node).await;
    let endless = format!("SELECT a.id, sum(c.id) FROM {PAIRS} {TRIPLES} GROUP BY a.id");
    let test = async {
        for node_to_kill in [None, Some(node)] {
            let mut rows = client.stream(&endless).await.unwrap();
            tokio::select! {
                first = rows.try_next() => panic!("{first:?}"),
                _ = async { tokio::join!(at_work(&workers[0]), at_work(&workers[1])) } => {}
            }
            match node_to_kill {
                None => drop(rows),
                Some(node) => drop(node),
            }
            tokio::join!(at_rest(&workers[0]), at_rest(&workers[1]));
        }
    };
    timeout(PATIENCE, test).await.unwrap();
}
