//! Decodes the rows that a client sends, in either of the protocol's two forms.

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamDecoder;
use arrow_flight::FlightData;
use arrow_flight::decode::{DecodedPayload, FlightDataDecoder};
use arrow_flight::error::FlightError;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use quadlake_rpc::Error;
use quadlake_rpc::v1::LoadRequest;
use quadlake_rpc::v1::load_request::Step;
use tonic::Streaming;

use crate::failure::{Failure, Result};
use crate::input::Batches;

type Steps = BoxStream<'static, quadlake_rpc::Result<Step>>;

/// The schema that the client declares, and its batches.
pub(crate) async fn decode(requests: Streaming<LoadRequest>) -> Result<(SchemaRef, Batches)> {
    let mut steps = stream::try_unfold(requests, next_step).boxed();
    let first = steps.try_next().await?.ok_or_else(no_schema)?;
    let is_ipc = matches!(first, Step::Ipc(_));
    let steps = stream::iter([Ok(first)]).chain(steps).boxed();
    match is_ipc {
        true => decode_ipc(steps).await,
        false => decode_messages(steps).await,
    }
}

/// The steps up to `end`.
pub(crate) async fn next_step(
    mut requests: Streaming<LoadRequest>,
) -> quadlake_rpc::Result<Option<(Step, Streaming<LoadRequest>)>> {
    match requests.message().await?.map(|request| request.step) {
        Some(Some(Step::End(_))) => Ok(None),
        Some(step) => Ok(Some((step.ok_or_else(misplaced)?, requests))),
        None => Err(Error::Cancelled(
            "the data stopped before its `end`; nothing was loaded".into(),
        )),
    }
}

async fn decode_messages(steps: Steps) -> Result<(SchemaRef, Batches)> {
    let data = steps.map(|step| match step? {
        Step::Data(data) => Ok(FlightData::new()
            .with_data_header(data.header)
            .with_data_body(data.body)),
        _ => Err(misplaced()),
    });
    let data = data.map_err(|error| FlightError::ExternalError(error.into()));
    let mut payloads = FlightDataDecoder::new(data)
        .map_ok(|message| message.payload)
        .map_err(Error::from);
    let Some(DecodedPayload::Schema(schema)) = payloads.try_next().await? else {
        return Err(no_schema());
    };
    let batches = payloads.map(|payload| match payload? {
        DecodedPayload::RecordBatch(batch) => Ok(batch),
        _ => Err(Failure::invalid("the data has a second schema")),
    });
    Ok((schema, batches.boxed()))
}

async fn decode_ipc(steps: Steps) -> Result<(SchemaRef, Batches)> {
    let mut ipc = Ipc {
        steps: steps.fuse().boxed(),
        decoder: StreamDecoder::new(),
        unread: Buffer::default(),
    };
    let first = ipc.next().await?;
    let schema = ipc.decoder.schema().ok_or_else(no_schema)?;
    let rest = stream::try_unfold(ipc, |mut ipc| async {
        Ok(ipc.next().await?.map(|batch| (batch, ipc)))
    });
    Ok((schema, stream::iter(first.map(Ok)).chain(rest).boxed()))
}

struct Ipc {
    steps: Steps,
    decoder: StreamDecoder,
    unread: Buffer,
}

impl Ipc {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let invalid = |error: ArrowError| Failure::invalid(format!("invalid Arrow data: {error}"));
        loop {
            if let Some(batch) = self.decoder.decode(&mut self.unread).map_err(invalid)? {
                return Ok(Some(batch));
            }
            match self.steps.try_next().await? {
                Some(Step::Ipc(bytes)) => self.unread = bytes.into(),
                Some(_) => return Err(misplaced().into()),
                None => return self.decoder.finish().map(|()| None).map_err(invalid),
            }
        }
    }
}

fn no_schema() -> Failure {
    Failure::invalid("the data must begin with an Arrow schema")
}

fn misplaced() -> Error {
    Error::InvalidArgument("only `data` or only `ipc`, and then `end`, may follow `start`".into())
}
