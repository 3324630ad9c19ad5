//! `quadlake encodings`

mod chart;
mod sample;

use std::io::{Write, stderr, stdout};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use quadlake_formats::OutputFile;
use quadlake_layout::study::{self, Trial};

use crate::output::{Progress, count, printable, table};
use crate::picture;
use crate::settings::Settings;

#[derive(Args)]
pub struct Encodings {
    /// A file, folder or URL, or else a table
    #[arg(value_name = "FILE|TABLE")]
    source: String,

    /// Study only this float or geometry column. Repeatable
    #[arg(long, value_name = "COLUMN")]
    column: Vec<String>,

    /// The errors that the lossy ways may make [default: three, by each column's range]
    #[arg(long, value_name = "BOUND", value_delimiter = ',')]
    tolerance: Vec<f64>,

    /// How many of each column's first values to try
    #[arg(long, value_name = "COUNT", default_value_t = 131_072, value_parser = clap::value_parser!(u32).range(1..=1 << 26))]
    values: u32,

    /// How to write the report [default: table, or what the extension of --output says]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,

    /// Write the report to this .csv file, or as a chart to this .png or .svg file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Csv,
    Svg,
}

/// What was found for one column of floats.
struct Findings {
    column: String,
    values: u64,
    /// In bits a value.
    entropy: f64,
    width: usize,
    trials: Vec<Trial>,
}

impl Findings {
    fn title(&self) -> String {
        let Self {
            column,
            values,
            entropy,
            width,
            ..
        } = self;
        let (column, values) = (printable(column), count(*values, "value"));
        format!("{column}: {values}, entropy {entropy:.2} of {width} bits")
    }
}

impl Encodings {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let format = match (self.format, &self.output) {
            (None, Some(path)) if picture::is_picture(path) => Format::Svg,
            (None, Some(path)) => {
                let extension = path.extension().unwrap_or_default().to_string_lossy();
                Format::from_str(&extension, true)
                    .ok()
                    .context("the report can be written to .csv, .png and .svg files")?
            }
            (format, _) => format.unwrap_or(Format::Table),
        };
        ensure!(
            self.tolerance
                .iter()
                .all(|own| own.is_normal() && *own > 0.0),
            "a tolerance must be a positive number"
        );
        let progress = Progress::start("Measuring");
        let columns =
            sample::float_columns(settings, &self.source, &self.column, self.values as usize)
                .await?;
        if columns.is_empty() {
            bail!("{} has no floats or geometries to study", self.source);
        }
        let mut all = Vec::new();
        for (column, values) in columns {
            let tolerances = match self.tolerance.is_empty() {
                true => study::default_tolerances(&values)?,
                false => self.tolerance.clone(),
            };
            let (entropy, own) = (study::entropy(&values)?, values.clone());
            all.push(Findings {
                column,
                values: values.len() as u64,
                entropy,
                width: 8 * values.data_type().primitive_width().unwrap_or_default(),
                trials: tokio::task::spawn_blocking(move || study::trials(&own, &tolerances))
                    .await??,
            });
        }
        drop(progress);

        let report = match format {
            Format::Table => all.iter().map(as_table).collect::<Vec<_>>().join("\n"),
            Format::Csv => as_csv(&all)?,
            Format::Svg => chart::draw(&all),
        };
        let Some(path) = &self.output else {
            return Ok(stdout().write_all(report.as_bytes())?);
        };
        if let Format::Svg = format {
            return picture::save(report, path, &count(all.len() as u64, "column"));
        }
        let save = || {
            let mut output = OutputFile::create(path)?;
            output.file.write_all(report.as_bytes())?;
            output.commit()
        };
        save().with_context(|| format!("cannot write {}", path.display()))?;
        let columns = count(all.len() as u64, "column");
        Ok(writeln!(
            stderr(),
            "Wrote the report on {columns} to {}.",
            path.display()
        )?)
    }
}

const TITLES: [&str; 7] = [
    "encoding",
    "codec",
    "tolerance",
    "ratio",
    "write MB/s",
    "read MB/s",
    "largest error",
];

fn cells(trial: &Trial) -> [String; 7] {
    [
        trial.encoding.into(),
        trial.codec.clone(),
        trial
            .tolerance
            .map(|own| format!("{own:e}"))
            .unwrap_or_default(),
        format!("{:.3}", trial.ratio),
        format!("{:.0}", trial.write_speed / 1e6),
        format!("{:.0}", trial.read_speed / 1e6),
        if trial.largest_error == 0.0 {
            "0".into()
        } else {
            format!("{:.2e}", trial.largest_error)
        },
    ]
}

fn as_table(findings: &Findings) -> String {
    let mut rows = table(
        TITLES
            .into_iter()
            .zip(0..)
            .map(|(title, index)| (title, index > 1)),
    );
    rows.add_rows(findings.trials.iter().map(cells));
    format!("{}\n{rows}\n", findings.title())
}

fn as_csv(all: &[Findings]) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let titles = ["column", "values", "entropy"].into_iter().chain(TITLES);
    writer.write_record(titles.map(|title| title.to_lowercase().replace([' ', '/'], "_")))?;
    for findings in all {
        let own = [
            findings.column.clone(),
            findings.values.to_string(),
            format!("{:.3}", findings.entropy),
        ];
        for trial in &findings.trials {
            writer.write_record(own.iter().chain(&cells(trial)))?;
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}
