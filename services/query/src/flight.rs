//! The gRPC service: it answers plain Flight and metadata, and passes Flight SQL's statements on.

use std::pin::Pin;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use arrow_flight::flight_service_server::{FlightService, FlightServiceServer};
use arrow_flight::sql::{Any, Command};
use arrow_flight::{
    Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightEndpoint, FlightInfo,
    HandshakeRequest, HandshakeResponse, PollInfo, PutResult, SchemaResult, Ticket,
};
use bytes::Bytes;
use datafusion::catalog::TableProvider;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use prost::Message;
use quadlake_engine::client_schema;
use quadlake_rpc::{CatalogClient, Channel, Error, Result, Warehouse, presented_token, telemetry};
use tonic::{Request, Response, Status, Streaming};

use crate::admission::{Admission, Limits};
use crate::encode::{Messages, schema_bytes, schema_message};
use crate::error::{catch_panic, from_engine};
use crate::flight_sql::{ACTIONS, FlightSql, PREPARE};
use crate::handle::Handle;
use crate::metadata;
use crate::node::{Node, QueryConfig};
use crate::running::MessageStream;
use crate::window::{Window, find_table};
use crate::writes::Writer;

pub(crate) type Reply<T> = Result<Response<T>, Status>;
type ReplyStream<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;
pub(crate) type DataStream = ReplyStream<FlightData>;

/// The public Flight endpoint of a warehouse.
pub struct QueryService {
    sql: FlightSql,
}

impl QueryService {
    /// A service that reads `warehouse` itself, and hands writes to the service behind `ingest`.
    pub fn new(
        catalog: CatalogClient,
        warehouse: Warehouse,
        ingest: Channel,
        config: QueryConfig,
    ) -> Result<Self> {
        let node = Node::new(catalog, &warehouse, config)?;
        Ok(Self {
            sql: FlightSql {
                node,
                writer: Writer::new(ingest.clone()),
                ingest,
                admission: Admission::new(Limits::default()),
            },
        })
    }

    /// Holds clients to these limits, and reports the use of them in the metrics.
    pub fn with_limits(mut self, limits: Limits) -> Self {
        let pool = Arc::clone(self.sql.node.engine().task_context().memory_pool());
        telemetry::register_gauge(
            "quadlake_query_memory_bytes",
            "Memory that running queries have reserved",
            move || pool.reserved() as f64,
        );
        self.sql.admission = Admission::new(limits);
        self
    }

    /// The service, ready to be routed to.
    pub fn into_server(self) -> FlightServiceServer<Self> {
        let message_bytes = self.sql.admission.limits.message_bytes;
        FlightServiceServer::new(self).max_decoding_message_size(message_bytes)
    }

    /// The columns and the ticket for a path `[table]`, or for a JSON ticket as a command.
    async fn describe_plain(&self, descriptor: &FlightDescriptor) -> Result<(SchemaRef, Bytes)> {
        let node = &self.sql.node;
        if descriptor.cmd.is_empty() {
            let name = table_in_path(descriptor)?;
            let schema = find_table(node.tables(), name).await?.schema();
            return Ok((client_schema(&schema), Window::ticket_for(name).into()));
        }
        let plan = Window::parse(&descriptor.cmd)?.plan(node).await?;
        Ok((client_schema(&plan.schema()), descriptor.cmd.clone()))
    }

    async fn info(&self, request: Request<FlightDescriptor>) -> Reply<FlightInfo> {
        let Some(command) = sql_command(&request.get_ref().cmd) else {
            let (schema, ticket) = self.describe_plain(request.get_ref()).await?;
            return Ok(flight_info(request.into_inner(), &schema, ticket)?.into());
        };
        let Some(schema) = metadata::schema(command)? else {
            return self.sql.get_flight_info(request).await;
        };
        // A metadata command is its own ticket.
        let ticket = request.get_ref().cmd.clone();
        Ok(flight_info(request.into_inner(), &schema, ticket)?.into())
    }

    async fn rows(&self, request: Request<Ticket>) -> Reply<DataStream> {
        let (node, ticket) = (&self.sql.node, &request.get_ref().ticket);
        let Some(command) = sql_command(ticket) else {
            let plan = Window::parse(ticket)?.plan(node).await?;
            return Ok(data_stream(node.run(plan)));
        };
        let Some(batch) = metadata::rows(command, node.tables()).await? else {
            return self.sql.do_get(request).await;
        };
        let schema = batch.schema();
        let first = std::iter::once(Ok(schema_message(&schema)));
        let messages = first.chain(Messages::new(batch, schema));
        Ok(data_stream(stream::iter(messages).boxed()))
    }

    async fn schema(&self, descriptor: FlightDescriptor) -> Result<Bytes> {
        let handle = match sql_command(&descriptor.cmd) {
            None => return schema_bytes(&self.describe_plain(&descriptor).await?.0),
            Some(Command::CommandStatementQuery(command)) => Handle::new(command.query),
            Some(Command::CommandPreparedStatementQuery(command)) => {
                Handle::from_bytes(command.prepared_statement_handle)?
            }
            Some(_) => {
                let info = self.info(Request::new(descriptor)).await?;
                return Ok(info.into_inner().schema);
            }
        };
        schema_bytes(&self.sql.node.plan(&handle).await?.schema)
    }
}

#[tonic::async_trait]
impl FlightService for QueryService {
    type HandshakeStream = ReplyStream<HandshakeResponse>;
    type ListFlightsStream = ReplyStream<FlightInfo>;
    type DoGetStream = DataStream;
    type DoPutStream = ReplyStream<PutResult>;
    type DoExchangeStream = DataStream;
    type DoActionStream = ReplyStream<arrow_flight::Result>;
    type ListActionsStream = ReplyStream<ActionType>;

    async fn list_flights(&self, _: Request<Criteria>) -> Reply<Self::ListFlightsStream> {
        let tables = self.sql.node.tables().schemas().await;
        let flights = tables
            .map_err(from_engine)?
            .into_iter()
            .map(|(name, schema)| {
                let ticket = Window::ticket_for(&name);
                Ok(flight_info(
                    FlightDescriptor::new_path(vec![name]),
                    &schema,
                    ticket,
                )?)
            });
        Ok(Response::new(stream::iter(flights).boxed()))
    }

    async fn get_flight_info(&self, request: Request<FlightDescriptor>) -> Reply<FlightInfo> {
        self.sql.admission.plan(self.info(request)).await
    }

    async fn get_schema(&self, request: Request<FlightDescriptor>) -> Reply<SchemaResult> {
        let schema = async {
            let schema = self.schema(request.into_inner()).await?;
            Ok(Response::new(SchemaResult { schema }))
        };
        self.sql.admission.plan(schema).await
    }

    async fn do_get(&self, request: Request<Ticket>) -> Reply<DataStream> {
        self.sql.admission.stream(self.rows(request)).await
    }

    async fn do_put(&self, request: Request<Streaming<FlightData>>) -> Reply<Self::DoPutStream> {
        catch_panic(self.sql.do_put(request)).await
    }

    async fn do_action(&self, request: Request<Action>) -> Reply<Self::DoActionStream> {
        // Closing and cancelling must work on a full server.
        if request.get_ref().r#type == PREPARE {
            return self.sql.admission.plan(self.sql.do_action(request)).await;
        }
        catch_panic(self.sql.do_action(request)).await
    }

    async fn list_actions(&self, _: Request<Empty>) -> Reply<Self::ListActionsStream> {
        let actions = ACTIONS.map(|(name, description)| ActionType {
            r#type: name.into(),
            description: description.into(),
        });
        Ok(Response::new(stream::iter(actions).map(Ok).boxed()))
    }

    /// A login with a token as its password, which the listener has checked, gets that token back.
    async fn handshake(
        &self,
        request: Request<Streaming<HandshakeRequest>>,
    ) -> Reply<Self::HandshakeStream> {
        let mut response = Response::new(stream::iter([Ok(HandshakeResponse::default())]).boxed());
        if let Some(token) = presented_token(request.metadata().as_ref())
            && let Ok(bearer) = format!("Bearer {}", String::from_utf8_lossy(&token)).parse()
        {
            response.metadata_mut().insert("authorization", bearer);
        }
        Ok(response)
    }

    async fn poll_flight_info(&self, _: Request<FlightDescriptor>) -> Reply<PollInfo> {
        Err(Status::unimplemented(
            "PollFlightInfo is not offered; use GetFlightInfo",
        ))
    }

    async fn do_exchange(&self, _: Request<Streaming<FlightData>>) -> Reply<DataStream> {
        Err(Status::unimplemented("DoExchange is not offered"))
    }
}

fn sql_command(bytes: &Bytes) -> Option<Command> {
    let command = Command::try_from(Any::decode(bytes.clone()).ok()?).ok()?;
    (!matches!(command, Command::Unknown(_))).then_some(command)
}

pub(crate) fn table_in_path(descriptor: &FlightDescriptor) -> Result<&str> {
    match &descriptor.path[..] {
        [table] => Ok(table),
        path => Err(Error::InvalidArgument(format!(
            "the descriptor must be the path [table], not {path:?}"
        ))),
    }
}

/// A flight with one endpoint, which has no location: the client comes back to this server.
pub(crate) fn flight_info(
    descriptor: FlightDescriptor,
    schema: &Schema,
    ticket: impl Into<Bytes>,
) -> Result<FlightInfo> {
    let info = FlightInfo {
        schema: schema_bytes(schema)?,
        ..FlightInfo::new()
    };
    let endpoint = FlightEndpoint::new().with_ticket(Ticket::new(ticket));
    Ok(info.with_descriptor(descriptor).with_endpoint(endpoint))
}

pub(crate) fn data_stream(messages: MessageStream) -> Response<DataStream> {
    Response::new(messages.map_err(Status::from).boxed())
}
