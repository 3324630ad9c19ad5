//! What clients upload: rows for a table, which go on to the ingest service, and parameters.

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::Schema;
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::error::FlightError;
use arrow_flight::sql::server::PeekableFlightDataStream;
use arrow_flight::sql::{CommandStatementIngest, TableExistsOption, TableNotExistOption};
use arrow_flight::{FlightData, PutResult};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use quadlake_engine::catalog::Tables;
use quadlake_engine::session::{CATALOG, SCHEMA};
use quadlake_engine::unknown_table;
use quadlake_rpc::v1::{CommitMode, LoadOptions, LoadSummary};
use quadlake_rpc::{Channel, Error, IngestClient, Result};
use tokio::sync::mpsc;
use tonic::Request;

use crate::error::from_engine;
use crate::flight::table_in_path;

/// The options of a load that headers may set, each after `quadlake-`.
const HEADERS: [&str; 8] = [
    "mode",
    "key",
    "request-id",
    "geometry",
    "crs",
    "sort-by",
    "partition-by",
    "row-group-size",
];

/// How much a client may upload as the parameters of one statement.
const MAX_PARAMETER_BYTES: usize = 256 << 20;

/// Loads the upload into the table in its descriptor. Unless a header says otherwise, it is an append.
pub(crate) async fn append(
    ingest: Channel,
    mut request: Request<PeekableFlightDataStream>,
) -> Result<PutResult> {
    let first = request
        .get_mut()
        .peek()
        .await
        .and_then(|first| first.as_ref().ok());
    let descriptor = first.and_then(|first| first.flight_descriptor.clone());
    let options = LoadOptions {
        table: table_in_path(&descriptor.unwrap_or_default())?.to_owned(),
        mode: CommitMode::Append.into(),
        ..LoadOptions::default()
    };
    let summary = load(ingest, options, request).await?;
    let answer = serde_json::json!({
        "rows": summary.rows,
        "snapshot": summary.snapshot,
        "already_committed": summary.already_committed,
    });
    Ok(PutResult {
        app_metadata: answer.to_string().into(),
    })
}

/// Flight SQL's bulk load, which is behind ADBC's `adbc_ingest`. Counts the rows.
pub(crate) async fn ingest(
    ingest: Channel,
    tables: &Tables,
    command: CommandStatementIngest,
    request: Request<PeekableFlightDataStream>,
) -> Result<u64> {
    let is_own =
        |given: &Option<String>, own| given.as_deref().is_none_or(|g| g.is_empty() || g == own);
    if command.temporary || !is_own(&command.catalog, CATALOG) || !is_own(&command.schema, SCHEMA) {
        return Err(Error::InvalidArgument(format!(
            "all tables are in {CATALOG}.{SCHEMA}, and none is temporary"
        )));
    }
    let definition = command.table_definition_options.unwrap_or_default();
    let mut options = LoadOptions {
        table: command.table,
        ..LoadOptions::default()
    };
    options.set_mode(match definition.if_exists() {
        TableExistsOption::Append => CommitMode::Append,
        TableExistsOption::Replace => CommitMode::Replace,
        TableExistsOption::Fail | TableExistsOption::Unspecified => CommitMode::Create,
    });
    if definition.if_not_exist() == TableNotExistOption::Fail {
        let table = tables.table(&options.table).await.map_err(from_engine)?;
        table.ok_or_else(|| unknown_table(&options.table))?;
    }
    for (name, value) in &command.options {
        options.set(name, value)?;
    }
    Ok(load(ingest, options, request).await?.rows)
}

async fn load(
    ingest: Channel,
    mut options: LoadOptions,
    request: Request<PeekableFlightDataStream>,
) -> Result<LoadSummary> {
    for name in HEADERS {
        for value in request.metadata().get_all(format!("quadlake-{name}")) {
            options.set(name, &String::from_utf8_lossy(value.as_encoded_bytes()))?;
        }
    }
    let (sender, receiver) = mpsc::channel(1);
    let ingest = IngestClient::new(ingest);
    let load = ingest.load_flight_data(options, relayed(receiver), |_| {});
    Ok(tokio::try_join!(load, relay(request.into_inner(), sender))?.0)
}

/// All rows of an upload of parameters, if the client really finished it.
pub(crate) async fn parameters(upload: PeekableFlightDataStream) -> Result<RecordBatch> {
    let (mut batches, mut all, mut bytes) = (batches(upload), Vec::new(), 0);
    while let Some(batch) = batches.try_next().await? {
        // Nulls take no bytes here, yet each is work.
        let values = batch.num_rows().saturating_mul(batch.num_columns().max(1));
        let sizes = batch
            .columns()
            .iter()
            .flat_map(|c| c.to_data().get_slice_memory_size());
        bytes = values
            .saturating_mul(64)
            .saturating_add(bytes + sizes.sum::<usize>());
        if bytes > MAX_PARAMETER_BYTES {
            let cause = "there are too many parameters; send the rows as a load";
            return Err(Error::ResourceExhausted(cause.into()));
        }
        if (all.first()).is_some_and(|first: &RecordBatch| first.schema() != batch.schema()) {
            let cause = "the parameters' columns change within their upload";
            return Err(Error::InvalidArgument(cause.into()));
        }
        all.push(batch);
    }
    // As in `relay`.
    tokio::task::yield_now().await;
    let schema = (all.first()).map_or_else(|| Schema::empty().into(), RecordBatch::schema);
    concat_batches(&schema, &all).map_err(|error| Error::InvalidArgument(error.to_string()))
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
fn batches(upload: PeekableFlightDataStream) -> impl Stream<Item = Result<RecordBatch>> + Unpin {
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
