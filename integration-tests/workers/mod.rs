//! Queries across worker processes.

#[cfg(target_os = "linux")]
mod faults;
mod placement;
mod same_answers;

use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::error::FlightError;
use arrow_flight::sql::client::FlightSqlServiceClient;
use futures::TryStreamExt;
use quadlake_rpc::{Channel, Error, flight_client};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::harness::{Lake, Server, Target};

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// A query node that sends even the smallest scan to its workers.
struct Cluster {
    workers: Vec<Server>,
    node: Server,
}

impl Cluster {
    fn start(lake: &Lake, workers: usize) -> Self {
        let workers: Vec<Server> = (0..workers).map(|_| lake.serve(&["worker"])).collect();
        let urls: Vec<&str> = workers.iter().map(|worker| &worker.url[..]).collect();
        let node = query_node(lake, &urls.join(","));
        Self { workers, node }
    }
}

fn query_node(lake: &Lake, workers: &str) -> Server {
    // Compaction would merge the tiny row groups.
    let flags = ["--workers", workers, "--workers-from", "1B"];
    lake.serve(&[&flags[..], &["--no-compaction"]].concat())
}

/// Loads features, given as their properties and their geometry.
fn load(lake: &Lake, table: &str, rows: impl Iterator<Item = (Value, Value)>, flags: &[&str]) {
    let feature = |(properties, geometry)| json!({"type": "Feature", "properties": properties, "geometry": geometry});
    let features: Vec<Value> = rows.map(feature).collect();
    let file = json!({"type": "FeatureCollection", "features": features});
    lake.write("rows.geojson", file.to_string());
    let command = ["ingest", table, "rows.geojson", "--mode", "append"];
    lake.run(&[&command[..], flags].concat()).success();
}

fn point(x: f64, y: f64) -> Value {
    json!({"type": "Point", "coordinates": [x, y]})
}

/// A Flight SQL connection.
struct Client(FlightSqlServiceClient<Channel>);

impl Client {
    async fn of(server: &Server) -> Self {
        let flight = flight_client(server.channel().await);
        Self(FlightSqlServiceClient::new_from_inner(flight))
    }

    async fn stream(&mut self, sql: &str) -> Result<FlightRecordBatchStream, Error> {
        let info = self.0.execute(sql.into(), None).await.map_err(plain)?;
        let ticket = info.endpoint[0].ticket.clone().unwrap();
        self.0.do_get(ticket).await.map_err(plain)
    }

    /// Each row as text, in the order of their arrival.
    async fn try_rows(&mut self, sql: &str) -> Result<Vec<String>, Error> {
        let batches = self.stream(sql).await?.try_collect::<Vec<_>>().await;
        Ok(batches.map_err(plain)?.iter().flat_map(lines).collect())
    }

    async fn rows(&mut self, sql: &str) -> Vec<String> {
        let rows = timeout(PATIENCE, self.try_rows(sql)).await.expect(sql);
        rows.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// The physical plan, as `EXPLAIN` or `EXPLAIN ANALYZE` shows it.
    async fn plan(&mut self, explain: &str, sql: &str) -> String {
        self.rows(&format!("{explain} {sql}")).await.pop().unwrap()
    }
}

fn plain(error: FlightError) -> Error {
    match error {
        FlightError::Tonic(status) => Error::from(*status),
        other => panic!("{other}"),
    }
}

fn lines(batch: &RecordBatch) -> Vec<String> {
    let options = FormatOptions::default().with_null("NULL");
    let columns = batch.columns().iter();
    let columns = columns.map(|column| ArrayFormatter::try_new(column, &options).unwrap());
    let columns: Vec<_> = columns.collect();
    let line = |row| {
        let values = columns.iter().map(|column| column.value(row).to_string());
        values.collect::<Vec<_>>().join(",")
    };
    (0..batch.num_rows()).map(line).collect()
}
