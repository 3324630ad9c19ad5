//! `quadlake history`, `restore`, `files`, `compact` and `vacuum`

use std::io::{Write, stderr, stdout};

use anyhow::{Context, Result, bail};
use arrow::temporal_conversions::timestamp_ms_to_datetime;
use clap::Subcommand;
use quadlake_rpc::v1::alter_request::Change;
use quadlake_rpc::{IngestClient, v1};

use crate::output::{Progress, count, number, printable, size, table};
use crate::services::Connection;
use crate::settings::Settings;

#[derive(Subcommand)]
pub enum Upkeep {
    /// List the kept versions of a table, even a dropped one
    History {
        /// The table's name
        table: String,
    },
    /// Make a table, even a dropped one, what it was at an earlier snapshot
    Restore {
        /// The table's name
        table: String,
        /// As `quadlake history` lists it
        snapshot: u64,
    },
    /// List the files of a table, for other programs to read
    Files {
        /// The table's name
        table: String,
        /// As `quadlake history` lists it [default: the latest]
        #[arg(long, value_name = "N")]
        snapshot: Option<u64>,
    },
    /// Sort a table's small and overlapping files together
    Compact {
        /// The table's name
        table: String,
        /// Rewrite every file, however little that gains
        #[arg(long)]
        full: bool,
    },
    /// Delete the files of expired versions and of writes that failed
    Vacuum {
        /// The table's name [default: all tables]
        table: Option<String>,
        /// How long a version is kept after the next one came, such as 30d or 36h [default: 7d]
        #[arg(long, value_name = "TIME", value_parser = parse_milliseconds)]
        keep: Option<u64>,
        /// Allow less than a day, even though running queries may then fail
        #[arg(long)]
        force: bool,
    },
}

impl Upkeep {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let connection = Connection::for_reading(settings).await?;
        if let Some(reason) = connection.missing_warehouse() {
            bail!(reason);
        }
        let ingest = IngestClient::new(connection.ingest());
        let report = match self {
            Self::History { table } => history(connection.catalog().history(&table).await?),
            Self::Files { table, snapshot } => {
                return files(&ingest.files(&table, snapshot).await?);
            }
            Self::Restore { table, snapshot } => {
                let restored = ingest.alter(&table, Change::Restore(snapshot)).await?;
                let rows = count(restored.rows, "row");
                format!("Restored {table} to snapshot {snapshot}, with {rows}.")
            }
            Self::Compact { table, full } => {
                let _progress = Progress::start("Compacting");
                compacted(&table, ingest.compact(&table, full).await?)
            }
            Self::Vacuum { table, keep, force } => {
                let request = v1::VacuumRequest {
                    table,
                    keep_ms: keep,
                    force,
                };
                vacuumed(&ingest.vacuum(request).await?)?
            }
        };
        Ok(writeln!(stdout(), "{report}")?)
    }
}

fn history(states: Vec<v1::Table>) -> String {
    let mut list = table([
        ("snapshot", true),
        ("committed (UTC)", false),
        ("change", false),
        ("rows", true),
        ("size", true),
        ("files", true),
    ]);
    for state in states.iter().rev() {
        let time = timestamp_ms_to_datetime(state.committed_at_ms).unwrap_or_default();
        list.add_row([
            state.snapshot.to_string(),
            time.format("%F %T").to_string(),
            format!("{:?}", state.mode()).to_lowercase(),
            number(state.rows),
            size(state.bytes),
            number(state.files),
        ]);
    }
    list.to_string()
}

fn files(files: &v1::ListFilesResponse) -> Result<()> {
    if files.with_other_columns > 0 {
        writeln!(
            stderr(),
            "note: the table's columns have changed since {} of these files were written; \
             `quadlake compact --full` rewrites them",
            number(files.with_other_columns)
        )?;
    }
    let mut out = std::io::BufWriter::new(stdout().lock());
    (files.locations.iter()).try_for_each(|location| writeln!(out, "{location}"))?;
    Ok(out.flush()?)
}

fn compacted(table: &str, report: v1::CompactResponse) -> String {
    match report.files_read {
        0 => format!("No files of {table} are worth compacting."),
        read => format!(
            "Compacted {} of {table} into {} of {}.",
            count(read, "file"),
            count(report.files_written, "file"),
            size(report.bytes_written)
        ),
    }
}

fn vacuumed(report: &v1::VacuumResponse) -> Result<String> {
    if report.unknown_count > 0 {
        writeln!(
            stderr(),
            "warning: left {} that the catalog does not know. If it was restored from a backup, \
             they may hold newer rows:",
            count(report.unknown_count, "file")
        )?;
        (report.unknown_paths.iter())
            .try_for_each(|path| writeln!(stderr(), "  {}", printable(path)))?;
    }
    Ok(format!(
        "Expired {} and deleted {} of {}.",
        count(report.expired_snapshots, "snapshot"),
        count(report.files_deleted, "file"),
        size(report.bytes_deleted)
    ))
}

fn parse_milliseconds(text: &str) -> Result<u64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit: Option<u64> = match &text[digits.len()..] {
        "" if digits == "0" => Some(0),
        "s" => Some(1000),
        "m" => Some(60 * 1000),
        "h" => Some(60 * 60 * 1000),
        "d" => Some(24 * 60 * 60 * 1000),
        _ => None,
    };
    let milliseconds = unit.and_then(|unit| unit.checked_mul(digits.parse().ok()?));
    milliseconds.context("give a whole number with s, m, h or d, such as 7d")
}
