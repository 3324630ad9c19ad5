//! `quadlake ingest`

use std::io::{Write, stderr, stdout};
use std::time::{Duration, Instant};

use anyhow::Result;
use arrow::datatypes::DataType;
use clap::{Args, ValueEnum};
use quadlake_geometry::field::is_geometry;
use quadlake_ingest::{Server, load_paths};
use quadlake_rpc::{IngestClient, v1, validate_table_name};

use super::file_flags::InputFlags;
use super::layout_flags::LayoutFlags;
use super::osm::{self, OsmFlags};
use crate::output::{Progress, count, size};
use crate::services::Connection;
use crate::settings::Settings;

#[derive(Args)]
pub struct Ingest {
    /// The table to load into
    table: String,

    /// Files of any supported format, folders, globs or object-store URLs
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,

    /// What to do if the table exists
    #[arg(long, value_enum, default_value_t = Mode::Create)]
    mode: Mode,

    /// The column that upserts match rows by and look-ups skip by, kept with the table
    #[arg(long, value_name = "COLUMN")]
    key: Option<String>,

    /// Keep each hour, day, month or year of a time column in files of its own [default period: day]
    #[arg(long, value_name = "COLUMN[:PERIOD]")]
    partition_by: Option<v1::Partitioning>,

    /// Do nothing if a load with this id has been committed to the table
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,

    /// Catalog GeoParquet where it lies, and copy nothing
    #[arg(long, conflicts_with = "partition_by")]
    in_place: bool,

    #[command(flatten)]
    input: InputFlags,

    #[command(flatten)]
    layout: LayoutFlags,

    #[command(flatten)]
    osm: OsmFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    /// Refuse
    Create,
    /// Add the rows to it
    Append,
    /// Add the rows, in place of those with the same --key
    Upsert,
    /// Put the new rows and columns in place of the old
    Replace,
}

impl Ingest {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        validate_table_name(&self.table)?;
        self.layout.check()?;
        let started = Instant::now();
        let connection = Connection::for_writing(settings).await?;
        let server = match connection {
            Connection::Remote(_) => Server::Remote,
            Connection::Embedded { .. } => Server::Embedded,
        };
        let client = IngestClient::new(connection.ingest());
        let rejects_file = self.input.rejects_file(&self.table)?;
        let rejects = rejects_file.as_ref().map(|file| file.rejects.clone());
        let progress = Progress::start("Reading");
        let on_progress = |update| show_progress(&progress, update);
        let summary = load_paths(
            &client,
            self.options(),
            &self.paths,
            server,
            rejects,
            on_progress,
        )
        .await?;
        drop(progress);
        rejects_file.map_or(Ok(()), |file| file.finish())?;
        if let Some(column) = possible_geometry(&summary) {
            writeln!(
                stderr(),
                "note: the table has no geometry. If {column:?} holds WKB, load it again with \
                 --mode replace --geometry {column:?}"
            )?;
        }
        Ok(writeln!(
            stdout(),
            "{}",
            report(&self.table, &summary, started.elapsed())
        )?)
    }

    fn options(&self) -> v1::LoadOptions {
        let mode = match self.mode {
            Mode::Create => v1::CommitMode::Create,
            Mode::Append => v1::CommitMode::Append,
            Mode::Upsert => v1::CommitMode::Upsert,
            Mode::Replace => v1::CommitMode::Replace,
        };
        v1::LoadOptions {
            table: self.table.clone(),
            mode: mode.into(),
            key: self.key.clone(),
            partitioning: self.partition_by.clone(),
            request_id: self.request_id.clone(),
            in_place: self.in_place,
            osm: self.osm.options(),
            ..self.layout.added_to(self.input.options())
        }
    }
}

/// A binary column of a table with no geometry: plain Parquet does not say that it holds WKB.
fn possible_geometry(summary: &v1::LoadSummary) -> Option<String> {
    let fields = summary.table.as_ref()?.arrow_schema().ok()?.fields;
    let binary = fields
        .iter()
        .find(|field| field.data_type() == &DataType::Binary)?;
    (!fields.iter().any(|field| is_geometry(field))).then(|| binary.name().clone())
}

pub fn show_progress(progress: &Progress, update: v1::LoadProgress) {
    match update.rows_written {
        0 => progress.update("Reading", update.rows_read, update.total_rows),
        written => progress.update(
            "Writing",
            written,
            update.total_rows.or(Some(update.rows_read)),
        ),
    }
}

pub fn report(table: &str, summary: &v1::LoadSummary, time: Duration) -> String {
    if summary.already_committed {
        let (rows, snapshot) = (count(summary.rows, "row"), summary.snapshot);
        return format!("This request loaded {rows} into {table} before, as snapshot {snapshot}.");
    }
    if let Some(entities) = &summary.osm {
        return osm::report(table, summary, entities, time);
    }
    let replaced = match summary.rows_removed {
        0 => String::new(),
        rows => format!(" They replace {}.", count(rows, "row")),
    };
    format!(
        "Loaded {} into {table} in {:.2} s: {} in {} and {}.{replaced}",
        count(summary.rows, "row"),
        time.as_secs_f64(),
        size(summary.bytes),
        count(summary.files, "file"),
        count(summary.row_groups, "row group"),
    )
}
