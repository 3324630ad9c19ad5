//! The life of a server in any role: its limits, its telemetry, and its drain.

use std::io::{Write, stdout};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use quadlake_query::Limits;
use quadlake_rpc::{Listener, MAX_MESSAGE_BYTES, describe_error};
use tokio::sync::Notify;
use tonic::service::Routes;

use crate::logging::{self, LogFormat, Logged};
use crate::settings::{parse_duration, parse_size};
use crate::signals::stop_request;

#[derive(Args)]
#[command(next_help_heading = "Limits and telemetry")]
pub struct Operation {
    /// End a query that takes longer, counting the time that its client takes to read
    #[arg(long, env = "QUADLAKE_QUERY_TIMEOUT", value_name = "TIME", default_value = "1h", value_parser = parse_duration)]
    query_timeout: Duration,

    /// Refuse a query while so many are running
    #[arg(long, env = "QUADLAKE_MAX_QUERIES", value_name = "N", default_value_t = 128, value_parser = clap::value_parser!(u16).range(1..))]
    max_queries: u16,

    /// Run so many large loads at once, which share --memory-limit. Another waits for up to 30 seconds
    #[arg(long, env = "QUADLAKE_MAX_LOADS", value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    pub max_loads: u16,

    /// Refuse a larger message from a client
    #[arg(long, env = "QUADLAKE_MAX_MESSAGE_SIZE", value_name = "SIZE", default_value = "1GiB", value_parser = parse_message_size)]
    max_message_size: usize,

    /// How long running calls may go on after SIGTERM or Ctrl-C
    #[arg(long, env = "QUADLAKE_DRAIN_TIME", value_name = "TIME", default_value = "25s", value_parser = parse_duration)]
    drain_time: Duration,

    /// How to write the log
    #[arg(long, env = "QUADLAKE_LOG_FORMAT", value_name = "FORMAT", value_enum, default_value_t = LogFormat::Text)]
    log_format: LogFormat,

    /// Send traces to this OpenTelemetry collector, over OTLP/gRPC
    #[arg(long, env = "OTEL_EXPORTER_OTLP_ENDPOINT", value_name = "URL")]
    otlp_endpoint: Option<String>,
}

impl Operation {
    pub fn limits(&self) -> Limits {
        Limits {
            time: Some(self.query_timeout),
            queries: self.max_queries.into(),
            message_bytes: self.max_message_size,
        }
    }

    /// Serves what `start` opens until a signal comes.
    pub async fn run(
        &self,
        role: &str,
        start: impl Future<Output = Result<(Listener, Routes)>>,
    ) -> Result<()> {
        let collector = self.otlp_endpoint.as_deref();
        let traces = logging::start_for_server(role, self.log_format, collector)?;
        let outcome = self.serve(role, start).await;
        if let Some(traces) = traces {
            tokio::task::spawn_blocking(|| traces.finish()).await?;
        }
        outcome.map_err(|error| match self.log_format {
            LogFormat::Text => error,
            LogFormat::Json => {
                tracing::error!(error = describe_error(error.as_ref()), "cannot serve");
                Logged.into()
            }
        })
    }

    async fn serve(
        &self,
        role: &str,
        start: impl Future<Output = Result<(Listener, Routes)>>,
    ) -> Result<()> {
        // As the first process of a container, it would ignore a signal that it does not catch.
        let mut stop = std::pin::pin!(stop_request()?);
        let (listener, routes) = tokio::select! {
            started = start => started?,
            _ = &mut stop => return Ok(()),
        };
        let (address, version) = (listener.url(), env!("CARGO_PKG_VERSION"));
        match self.log_format {
            LogFormat::Text => writeln!(stdout(), "Quadlake is listening on {address}")?,
            LogFormat::Json => writeln!(
                stdout(),
                r#"{{"message":"listening","role":"{role}","version":"{version}","address":"{address}"}}"#
            )?,
        }

        let draining = Notify::new();
        let patience = async {
            stop.await;
            let second_signal = stop_request()?;
            tracing::info!("draining: no new calls are taken");
            draining.notify_one();
            let _ = tokio::time::timeout(self.drain_time, second_signal).await;
            tracing::warn!("cutting off the connections that are still open");
            Ok(())
        };
        tokio::select! {
            result = listener.serve(routes, draining.notified()) => Ok(result?),
            result = patience => result,
        }
    }
}

fn parse_message_size(text: &str) -> Result<usize> {
    let size = parse_size(text)?;
    anyhow::ensure!(size <= MAX_MESSAGE_BYTES, "the most is 1GiB");
    Ok(size)
}
