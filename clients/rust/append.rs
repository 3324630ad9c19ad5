//! Appends rows to a Quadlake table exactly once, over gRPC.
//!
//! `cargo run -p quadlake-ingest --example append -- grpc://127.0.0.1:50051 REQUEST_ID`

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use quadlake_rpc::v1::{CommitMode, LoadOptions, LoadSummary};
use quadlake_rpc::{Channel, Error, IngestClient};

/// Returns once the rows are durable and visible.
async fn append(
    client: &IngestClient,
    options: LoadOptions,
    rows: RecordBatch,
) -> Result<LoadSummary, Error> {
    let mut pause = Duration::from_millis(100);
    loop {
        let batches = futures::stream::iter([Ok(rows.clone())]);
        match (client.load_batches(options.clone(), rows.schema(), batches, |_| {})).await {
            // These say nothing about the rows, and the request id makes another try safe.
            Err(Error::Unavailable(_) | Error::Cancelled(_) | Error::Internal(_))
                if pause.as_secs() < 30 =>
            {
                tokio::time::sleep(pause).await;
            }
            outcome => return outcome,
        }
        pause *= 2;
    }
}

pub async fn add_places(
    address: &str,
    request_id: String,
) -> Result<LoadSummary, Box<dyn std::error::Error>> {
    let text = |values: [&str; 2]| Arc::new(StringArray::from_iter_values(values)) as ArrayRef;
    let rows = RecordBatch::try_from_iter([
        ("name", text(["Paris", "Lyon"])),
        ("geometry", text(["POINT(2.35 48.85)", "POINT(4.83 45.76)"])),
    ])?;
    let options = LoadOptions {
        table: "places".into(),
        mode: CommitMode::Append.into(),
        request_id: Some(request_id),
        geometry_columns: vec!["geometry".into()],
        crs: Some("EPSG:4326".into()),
        ..LoadOptions::default()
    };
    let client = IngestClient::new(Channel::connect_lazy(address)?);
    Ok(append(&client, options, rows).await?)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let (address, request_id) =
        (arguments.next().zip(arguments.next())).ok_or("give an address and a request id")?;
    let summary = add_places(&address, request_id).await?;
    println!("{} rows are in snapshot {}", summary.rows, summary.snapshot);
    Ok(())
}
