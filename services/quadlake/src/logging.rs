//! Where logs and traces go.

use std::io::{IsTerminal, Write};

use anyhow::Result;
use clap::ValueEnum;
use quadlake_rpc::redact;
use quadlake_rpc::telemetry::TraceExport;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    /// One object on each line
    Json,
}

/// A failure that is in the log already, where a line of plain text would not parse.
#[derive(Debug)]
pub struct Logged;

impl std::fmt::Display for Logged {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("see the log")
    }
}

impl std::error::Error for Logged {}

/// Logs warnings, for a command that a person is watching.
pub fn start_for_command() {
    start("error,quadlake=warn", LogFormat::Text, None);
}

/// Logs what an operator wants to know, panics included, and exports traces to `collector`.
pub fn start_for_server(
    role: &str,
    format: LogFormat,
    collector: Option<&str>,
) -> Result<Option<TraceExport>> {
    let export = collector.map(|url| TraceExport::start(url, format!("quadlake-{role}")));
    let export = export.transpose()?;
    if export.is_some() {
        quadlake_query::trace_engine_tasks();
    }
    start("error,quadlake=info", format, export.as_ref());
    std::panic::set_hook(Box::new(|panic| {
        let backtrace = std::backtrace::Backtrace::capture();
        tracing::error!(%panic, %backtrace, "a fault in Quadlake");
    }));
    Ok(export)
}

fn start(default_filter: &str, format: LogFormat, export: Option<&TraceExport>) {
    let filter = EnvFilter::try_from_env("QUADLAKE_LOG").unwrap_or_else(|_| default_filter.into());
    let lines = fmt::layer().with_writer(|| Redacted);
    let lines = match format {
        LogFormat::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
    };
    // Events are left out: only what goes to the log is redacted.
    let own_spans = filter_fn(|site| site.is_span() && site.target().starts_with("quadlake"))
        .with_max_level_hint(tracing::Level::DEBUG);
    let spans = export.map(|export| {
        let layer = tracing_opentelemetry::layer().with_tracer(export.tracer());
        layer.with_tracked_inactivity(false).with_filter(own_spans)
    });
    tracing_subscriber::registry()
        .with(lines.with_filter(filter))
        .with(spans)
        .init();
}

/// Standard error, without secrets. The formatter writes a whole event at a time.
struct Redacted;

impl Write for Redacted {
    fn write(&mut self, event: &[u8]) -> std::io::Result<usize> {
        let line = redact(&String::from_utf8_lossy(event));
        std::io::stderr().write_all(line.as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        std::io::stderr().flush()
    }
}
