//! `quadlake sql`

use std::io::{BufWriter, IsTerminal, Write, stderr, stdin, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::{Args, ValueEnum};
use quadlake_formats::{FileFormat, OutputFile, OutputFormat, ResultWriter};
use quadlake_query::creates_table;
use quadlake_rpc::Channel;

use crate::flight_sql::Rows;
use crate::output::{Progress, ResultTable, count, export_geotiff, export_result, is_geotiff};
use crate::services::Connection;
use crate::settings::Settings;
use crate::signals::interruptible;
use crate::statements::{self, Statement};
use crate::{picture, prompt};

#[derive(Args)]
pub struct Sql {
    /// One or more statements, with semicolons between them [default: a prompt, or standard input]
    // SQL may begin with a `--` comment.
    #[arg(allow_hyphen_values = true)]
    query: Option<String>,

    /// How to write the result [default: table, or what the extension of --output says]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,

    /// Write the result to this .parquet, .gpkg, .fgb, .geojson, .geojsonl, .arrow, .csv, .json or .tif file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// With --output to a .png or .svg, which draws a map: the column to colour it by
    #[arg(long, value_name = "COLUMN", requires = "output")]
    color: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
    Geojson,
}

impl Sql {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let picture = self
            .output
            .as_deref()
            .filter(|path| picture::is_picture(path) && self.format.is_none());
        if self.color.is_some() && picture.is_none() {
            bail!("--color is for pictures: --output must end in .png or .svg");
        }
        let is_raster = self.format.is_none() && self.output.as_deref().is_some_and(is_geotiff);
        let format = if picture.is_some() || is_raster {
            None
        } else {
            self.file_format()?
        };
        if self.query.is_none() && self.output.is_none() && stdin().is_terminal() {
            return prompt::converse(settings, async |service, sql| {
                print(service, sql, self.text_format()).await
            })
            .await;
        }
        let script = self.query.clone().map_or_else(read_standard_input, Ok)?;
        let statements = statements::split(&script)?;
        if statements.is_empty() {
            bail!("there is no statement to run");
        }
        if self.output.is_some() && statements.len() > 1 {
            bail!(
                "--output takes the result of one statement, not of {}",
                statements.len()
            );
        }

        let connection = match statements
            .iter()
            .any(|statement| creates_table(statement.sql))
        {
            true => Connection::for_writing(settings).await?,
            false => Connection::for_reading(settings).await?,
        };
        let service = connection.query()?;
        for &Statement { sql, line } in &statements {
            let mut result = match &self.output {
                Some(path) if picture.is_some() => {
                    picture::draw_result(&service, sql, self.color.as_deref(), path).await
                }
                Some(path) if is_raster => interruptible(export_geotiff(&service, sql, path)).await,
                Some(path) => interruptible(save(&service, sql, format, path, settings)).await,
                None => print(&service, sql, self.text_format()).await,
            };
            if statements.len() > 1 || line > 1 {
                result = result.with_context(|| format!("in the statement on line {line}"));
            }
            result.map_err(|error| explain_missing_table(error, &connection))?;
        }
        Ok(())
    }

    /// `None` stands for a table to read.
    fn text_format(&self) -> Option<OutputFormat> {
        match self.format? {
            Format::Table => None,
            Format::Csv => Some(OutputFormat::Csv),
            Format::Json => Some(OutputFormat::Json),
            Format::Geojson => Some(OutputFormat::GeoJson),
        }
    }

    fn file_format(&self) -> Result<Option<FileFormat>> {
        Ok(match (self.format, &self.output) {
            (None, Some(path)) => Some(FileFormat::from_path(path)?),
            _ => self.text_format().map(FileFormat::Text),
        })
    }
}

fn read_standard_input() -> Result<String> {
    if stdin().is_terminal() {
        writeln!(
            stderr(),
            "Type SQL, then press Ctrl-D on a new line to run it."
        )?;
    }
    std::io::read_to_string(stdin()).context("cannot read SQL from standard input")
}

fn explain_missing_table(error: anyhow::Error, connection: &Connection) -> anyhow::Error {
    match (error.downcast_ref(), connection.missing_warehouse()) {
        (Some(quadlake_rpc::Error::NotFound(_)), Some(reason)) => {
            anyhow!("{error:#}\nnote: {reason}")
        }
        _ => error,
    }
}

pub async fn print(service: &Channel, sql: &str, format: Option<OutputFormat>) -> Result<()> {
    let on_terminal = stdout().is_terminal();
    write_result(service, sql, format, stdout(), on_terminal)
        .await
        .map(drop)
}

async fn save(
    service: &Channel,
    sql: &str,
    format: Option<FileFormat>,
    path: &Path,
    settings: &Settings,
) -> Result<()> {
    let rows = match format {
        Some(format) => export_result(service, sql, (format, path), settings.memory_limit).await?,
        None => {
            let failure = || format!("cannot write {}", path.display());
            let output = OutputFile::create(path).with_context(failure)?;
            let rows = write_result(service, sql, None, &output.file, false).await?;
            output.commit().with_context(failure)?;
            rows
        }
    };
    Ok(writeln!(
        stderr(),
        "Wrote {} to {}.",
        count(rows, "row"),
        path.display()
    )?)
}

/// Gives the number of rows.
async fn write_result(
    service: &Channel,
    sql: &str,
    format: Option<OutputFormat>,
    out: impl Write,
    on_terminal: bool,
) -> Result<u64> {
    let out = BufWriter::new(out);
    let mut progress = Some(Progress::start("Running"));
    let mut rows = Rows::of(service, sql).await?;
    // Nothing is written for a statement that fails before its first row.
    let mut batch = rows.next().await?;
    let mut writer = match format {
        Some(format) => Writer::Data(ResultWriter::new(format, out, &rows.schema)?),
        None => Writer::Table(ResultTable::new(out, &rows.schema, on_terminal).into()),
    };
    if on_terminal && format.is_some() {
        // The bar would be drawn among the rows.
        progress = None;
    }

    let mut written = 0;
    while let Some(current) = batch {
        match &mut writer {
            Writer::Data(writer) => writer.write(&current)?,
            Writer::Table(table) => table.write(&current)?,
        }
        written += current.num_rows() as u64;
        if let Some(progress) = &progress {
            progress.update("Received", written, None);
        }
        batch = rows.next().await?;
    }
    drop(progress);
    match writer {
        Writer::Data(writer) => drop(writer.finish()?),
        Writer::Table(table) => table.finish()?,
    }
    Ok(written)
}

enum Writer<W: Write> {
    Data(ResultWriter<W>),
    Table(Box<ResultTable<W>>),
}
