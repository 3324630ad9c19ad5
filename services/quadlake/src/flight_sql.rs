//! Running a statement through Flight SQL, as any other client would.

use anyhow::{Context, Result};
use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow_flight::FlightDescriptor;
use arrow_flight::decode::{DecodedPayload, FlightDataDecoder};
use arrow_flight::error::FlightError;
use arrow_flight::sql::{CommandStatementQuery, ProstMessageExt};
use futures::TryStreamExt;
use prost::Message;
use quadlake_rpc::{Channel, Error, flight_client};

/// The result of a statement, as it streams in.
pub struct Rows {
    pub schema: SchemaRef,
    messages: FlightDataDecoder,
}

impl Rows {
    pub async fn of(query_service: &Channel, sql: &str) -> Result<Self> {
        let mut client = flight_client(query_service.clone());
        let command = CommandStatementQuery {
            query: sql.into(),
            transaction_id: None,
        };
        let descriptor = FlightDescriptor::new_cmd(command.as_any().encode_to_vec());
        let info = client
            .get_flight_info(descriptor)
            .await
            .map_err(Error::from)?;
        let endpoint = info.into_inner().endpoint.into_iter().next();
        let ticket = endpoint
            .and_then(|e| e.ticket)
            .context("the server gave no ticket")?;

        let stream = client
            .do_get(ticket)
            .await
            .map_err(Error::from)?
            .into_inner();
        let mut messages = FlightDataDecoder::new(stream.map_err(FlightError::from));
        messages.try_next().await.map_err(plain)?;
        let schema = messages
            .schema()
            .context("the server sent no schema")?
            .clone();
        Ok(Self { schema, messages })
    }

    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        while let Some(message) = self.messages.try_next().await.map_err(plain)? {
            if let DecodedPayload::RecordBatch(batch) = message.payload {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }
}

/// The server's own words, without the status around them.
fn plain(error: FlightError) -> anyhow::Error {
    match error {
        FlightError::Tonic(status) => Error::from(*status).into(),
        other => other.into(),
    }
}
