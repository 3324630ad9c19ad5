//! What clients upload: rows for a table, which go on to the ingest service, and parameters.

use arrow::array::RecordBatch;
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::error::FlightError;
use arrow_flight::sql::server::PeekableFlightDataStream;
use arrow_flight::{FlightData, PutResult};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use quadlake_rpc::v1::{CommitMode, LoadOptions};
use quadlake_rpc::{Channel, Error, IngestClient, Result};
use tokio::sync::mpsc;

use crate::flight::table_in_path;

/// Appends the upload to the table in its descriptor, creating the table if need be.
pub(crate) async fn append(
    ingest: Channel,
    mut upload: PeekableFlightDataStream,
) -> Result<PutResult> {
    let first = upload.peek().await.and_then(|first| first.as_ref().ok());
    let descriptor = first.and_then(|first| first.flight_descriptor.clone());
    let options = LoadOptions {
        table: table_in_path(&descriptor.unwrap_or_default())?.to_owned(),
        mode: CommitMode::Append.into(),
        ..LoadOptions::default()
    };
    let (sender, receiver) = mpsc::channel(1);
    let ingest = IngestClient::new(ingest);
    let load = ingest.load_flight_data(options, relayed(receiver), |_| {});
    let (summary, ()) = tokio::try_join!(load, relay(upload, sender))?;
    Ok(PutResult {
        app_metadata: serde_json::json!({ "rows": summary.rows })
            .to_string()
            .into(),
    })
}

/// Sends the upload's messages, and then `None` if the client really finished it.
async fn relay(
    upload: PeekableFlightDataStream,
    sender: mpsc::Sender<Option<FlightData>>,
) -> Result<()> {
    let mut upload = std::pin::pin!(arrow_messages(upload));
    while let Some(message) = upload.try_next().await? {
        if sender.send(Some(message)).await.is_err() {
            // The load has failed, and says why.
            return Ok(());
        }
    }
    // tonic shows a call that the client cancelled as an upload that ended. The HTTP/2 server
    // knows better, and drops this call the moment that it yields.
    tokio::task::yield_now().await;
    let _ = sender.send(None).await;
    Ok(())
}

fn relayed(receiver: mpsc::Receiver<Option<FlightData>>) -> impl Stream<Item = Result<FlightData>> {
    stream::try_unfold(receiver, async |mut receiver| match receiver.recv().await {
        Some(message) => Ok(message.map(|message| (message, receiver))),
        None => Err(Error::Cancelled("the upload broke off".into())),
    })
}

/// Decodes an upload.
pub(crate) fn batches(
    upload: PeekableFlightDataStream,
) -> impl Stream<Item = Result<RecordBatch>> + Unpin {
    let messages = arrow_messages(upload).map_err(FlightError::from);
    FlightRecordBatchStream::new_from_flight_data(messages.boxed()).map_err(|error| match error {
        FlightError::Tonic(status) => Error::from(*status),
        error => Error::InvalidArgument(format!("the upload is not an Arrow stream: {error}")),
    })
}

/// Leaves out messages that hold only a descriptor or an application's metadata.
fn arrow_messages(
    upload: PeekableFlightDataStream,
) -> impl Stream<Item = Result<FlightData, tonic::Status>> {
    upload.try_filter(|message| std::future::ready(!message.data_header.is_empty()))
}
