//! Flight SQL's statements: queries, updates, bulk loads, and their cancellation.

use arrow::array::RecordBatch;
use arrow_flight::flight_service_server::FlightService;
use arrow_flight::sql::server::{DoPutError, FlightSqlService, PeekableFlightDataStream};
use arrow_flight::sql::{
    ActionCancelQueryRequest, ActionCancelQueryResult, ActionClosePreparedStatementRequest,
    ActionCreatePreparedStatementRequest, ActionCreatePreparedStatementResult, Any,
    CommandPreparedStatementQuery, CommandPreparedStatementUpdate, CommandStatementIngest,
    CommandStatementQuery, CommandStatementUpdate, DoPutPreparedStatementResult, ProstMessageExt,
    SqlInfo, TicketStatementQuery,
};
use arrow_flight::{
    Action, CancelFlightInfoRequest, CancelFlightInfoResult, CancelStatus, FlightDescriptor,
    FlightInfo, Ticket,
};
use futures::{StreamExt, stream};
use prost::Message;
use quadlake_engine::{Statement, Write, client_schema};
use quadlake_rpc::{Channel, Error, telemetry};
use tonic::{Request, Response, Status};

use crate::admission::Admission;
use crate::encode::schema_bytes;
use crate::error::from_engine;
use crate::flight::{DataStream, Reply, data_stream, flight_info};
use crate::handle::{Handle, no_parameters};
use crate::node::Node;
use crate::writes::Writer;
use crate::{put, trace};

pub(crate) const PREPARE: &str = "CreatePreparedStatement";
const CANCEL_FLIGHT_INFO: &str = "CancelFlightInfo";

/// The library's own list has transactions and Substrait too, which are not offered.
pub(crate) const ACTIONS: [(&str, &str); 4] = [
    (
        PREPARE,
        "Checks a statement, and gives a handle to run it by.",
    ),
    ("ClosePreparedStatement", "Frees what is kept for a handle."),
    (CANCEL_FLIGHT_INFO, "Stops the query behind a FlightInfo."),
    ("CancelQuery", "The older form of CancelFlightInfo."),
];

pub(crate) struct FlightSql {
    pub(crate) node: Node,
    pub(crate) ingest: Channel,
    pub(crate) writer: Writer,
    pub(crate) admission: Admission,
}

impl FlightSql {
    async fn update(&self, sql: &str, parameters: RecordBatch) -> Result<i64, Status> {
        let Some(write) = Write::parse(sql).map_err(from_engine)? else {
            Statement::parse(sql).map_err(from_engine)?;
            return Err(Status::invalid_argument(
                "this statement returns rows; run it as a query",
            ));
        };
        let rows = async { Ok(self.node.write(&self.writer, write, parameters).await? as i64) };
        self.admission.plan(rows).await
    }

    async fn issue(
        &self,
        mut handle: Handle,
        request: Request<FlightDescriptor>,
    ) -> Reply<FlightInfo> {
        // A write runs now, since its ticket may be redeemed twice or never.
        if let Some(write) = Write::parse(&handle.sql).map_err(from_engine)? {
            let values = handle.parameter_row().map_err(from_engine)?;
            let rows = self.node.write(&self.writer, write, values).await?;
            handle = Handle::new(format!("SELECT {rows} AS count"));
        }
        let (mut ticket, schema) = self.node.issue(handle).await?;
        ticket.traceparent = telemetry::current_trace();
        let ticket = TicketStatementQuery {
            statement_handle: ticket.to_bytes(),
        };
        let info = flight_info(
            request.into_inner(),
            &schema,
            ticket.as_any().encode_to_vec(),
        )?;
        Ok(Response::new(info))
    }

    fn cancel(&self, info: FlightInfo) -> Result<CancelStatus, Status> {
        let tickets = info.endpoint.into_iter().filter_map(|endpoint| {
            let any = Any::decode(endpoint.ticket?.ticket).ok()?;
            any.unpack::<TicketStatementQuery>().ok()?
        });
        let mut status = CancelStatus::NotCancellable;
        for ticket in tickets {
            if self
                .node
                .cancel(&Handle::from_bytes(ticket.statement_handle)?)
            {
                status = CancelStatus::Cancelled;
            }
        }
        Ok(status)
    }
}

#[tonic::async_trait]
impl FlightSqlService for FlightSql {
    type FlightService = Self;

    async fn get_flight_info_statement(
        &self,
        command: CommandStatementQuery,
        request: Request<FlightDescriptor>,
    ) -> Reply<FlightInfo> {
        self.issue(Handle::new(command.query), request).await
    }

    async fn get_flight_info_prepared_statement(
        &self,
        command: CommandPreparedStatementQuery,
        request: Request<FlightDescriptor>,
    ) -> Reply<FlightInfo> {
        self.issue(
            Handle::from_bytes(command.prepared_statement_handle)?,
            request,
        )
        .await
    }

    async fn do_get_statement(
        &self,
        ticket: TicketStatementQuery,
        _: Request<Ticket>,
    ) -> Reply<DataStream> {
        let ticket = Handle::from_bytes(ticket.statement_handle)?;
        let rows = trace::execute(ticket.traceparent.as_deref(), self.node.redeem(&ticket));
        Ok(data_stream(rows.await?))
    }

    async fn do_action_create_prepared_statement(
        &self,
        request: ActionCreatePreparedStatementRequest,
        _: Request<Action>,
    ) -> Result<ActionCreatePreparedStatementResult, Status> {
        let handle = Handle::new(request.query);
        let description = self.node.prepare(&handle).await?;
        let result = description
            .result
            .map(|schema| schema_bytes(&client_schema(&schema)));
        Ok(ActionCreatePreparedStatementResult {
            prepared_statement_handle: handle.to_bytes(),
            dataset_schema: result.transpose()?.unwrap_or_default(),
            parameter_schema: schema_bytes(&client_schema(&description.parameters))?,
        })
    }

    async fn do_put_prepared_statement_query(
        &self,
        command: CommandPreparedStatementQuery,
        request: Request<PeekableFlightDataStream>,
    ) -> Result<DoPutPreparedStatementResult, Status> {
        let rows = put::parameters(request.into_inner()).await?;
        if rows.num_rows() > 1 {
            return Err(Status::invalid_argument(
                "a query takes one row of parameters",
            ));
        }
        let row = Some(rows).filter(|rows| rows.num_rows() == 1);
        let handle = Handle::from_bytes(command.prepared_statement_handle)?;
        Ok(DoPutPreparedStatementResult {
            prepared_statement_handle: Some(handle.with_parameters(row.as_ref())?.to_bytes()),
        })
    }

    async fn do_action_close_prepared_statement(
        &self,
        request: ActionClosePreparedStatementRequest,
        _: Request<Action>,
    ) -> Result<(), Status> {
        self.node
            .close(&Handle::from_bytes(request.prepared_statement_handle)?);
        Ok(())
    }

    async fn do_put_statement_update(
        &self,
        command: CommandStatementUpdate,
        _: Request<PeekableFlightDataStream>,
    ) -> Result<i64, Status> {
        self.update(&command.query, no_parameters()).await
    }

    async fn do_put_prepared_statement_update(
        &self,
        command: CommandPreparedStatementUpdate,
        request: Request<PeekableFlightDataStream>,
    ) -> Result<i64, Status> {
        let handle = Handle::from_bytes(command.prepared_statement_handle)?;
        let mut parameters = put::parameters(request.into_inner()).await?;
        let write = Write::parse(&handle.sql).map_err(from_engine)?;
        if parameters.num_rows() == 0 && write.is_none_or(|write| write.parameter_count() == 0) {
            parameters = no_parameters();
        }
        self.update(&handle.sql, parameters).await
    }

    async fn do_put_statement_ingest(
        &self,
        command: CommandStatementIngest,
        request: Request<PeekableFlightDataStream>,
    ) -> Result<i64, Status> {
        Ok(put::ingest(self.ingest.clone(), self.node.tables(), command, request).await? as i64)
    }

    /// A path in place of a command arrives here.
    async fn do_put_fallback(
        &self,
        request: Request<PeekableFlightDataStream>,
        _: Any,
    ) -> Reply<<Self as FlightService>::DoPutStream> {
        let result = put::append(self.ingest.clone(), request).await?;
        Ok(Response::new(stream::iter([Ok(result)]).boxed()))
    }

    async fn do_put_error_callback(
        &self,
        _: Request<PeekableFlightDataStream>,
        error: DoPutError,
    ) -> Reply<<Self as FlightService>::DoPutStream> {
        Err(Status::invalid_argument(error.to_string()))
    }

    async fn do_action_fallback(
        &self,
        request: Request<Action>,
    ) -> Reply<<Self as FlightService>::DoActionStream> {
        let Action {
            r#type: action,
            body,
        } = request.into_inner();
        if action != CANCEL_FLIGHT_INFO {
            return Err(
                Error::Unimplemented(format!("there is no action named {action:?}")).into(),
            );
        }
        let request = CancelFlightInfoRequest::decode(body).map_err(malformed)?;
        let status = self.cancel(request.info.unwrap_or_default())?;
        let result = arrow_flight::Result::new(CancelFlightInfoResult::new(status).encode_to_vec());
        Ok(Response::new(stream::iter([Ok(result)]).boxed()))
    }

    /// The older form of `CancelFlightInfo`, whose result has the same numbers.
    async fn do_action_cancel_query(
        &self,
        request: ActionCancelQueryRequest,
        _: Request<Action>,
    ) -> Result<ActionCancelQueryResult, Status> {
        let status = self.cancel(FlightInfo::decode(request.info).map_err(malformed)?)?;
        Ok(ActionCancelQueryResult {
            result: status.into(),
        })
    }

    async fn register_sql_info(&self, _: i32, _: &SqlInfo) {}
}

fn malformed(error: prost::DecodeError) -> Status {
    Status::invalid_argument(format!("the action's body is malformed: {error}"))
}
