//! The flags on reading and on encoding that `ingest` and `convert` share.

use std::io::{Write, stderr};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use quadlake_formats::{OutputFile, Rejects};
use quadlake_layout::Codec;
use quadlake_rpc::v1;

use crate::output::count;

#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct InputFlags {
    /// The layer of a GeoPackage or zip archive that has several
    #[arg(long, value_name = "NAME")]
    layer: Option<String>,

    /// Make points from this column of longitudes or eastings
    #[arg(long, value_name = "COLUMN", requires = "lat")]
    lon: Option<String>,

    /// Make points from this column of latitudes or northings
    #[arg(long, value_name = "COLUMN", requires = "lon")]
    lat: Option<String>,

    /// Transform all geometry into this coordinate system
    #[arg(long, value_name = "EPSG:N")]
    to_crs: Option<String>,

    /// The character set of text and DBF files, such as windows-1252
    #[arg(long, value_name = "NAME")]
    charset: Option<String>,

    /// What separates the fields of a CSV file [default: found in the file]
    #[arg(long, value_name = "CHARACTER|tab")]
    delimiter: Option<String>,

    /// What to do with a row that cannot be read
    #[arg(long, value_enum, default_value_t = OnError::Fail)]
    on_error: OnError,

    /// Where skipped rows go, with their reasons [default: TABLE or OUT, and .rejects.jsonl]
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum OnError {
    /// Stop, and write nothing
    Fail,
    /// Write it to the file of --rejects, and go on
    Skip,
}

impl InputFlags {
    pub fn options(&self) -> v1::FileOptions {
        v1::FileOptions {
            layer: self.layer.clone(),
            lon: self.lon.clone(),
            lat: self.lat.clone(),
            to_crs: self.to_crs.clone(),
            charset: self.charset.clone(),
            delimiter: self.delimiter.clone(),
        }
    }

    /// `None` unless bad rows are skipped. `destination` is where the good ones go.
    pub fn rejects_file(&self, destination: &str) -> Result<Option<RejectsFile>> {
        let path = match (self.on_error, &self.rejects) {
            (OnError::Fail, None) => return Ok(None),
            (OnError::Fail, Some(_)) => bail!("--rejects needs --on-error skip"),
            (OnError::Skip, Some(path)) => path.clone(),
            (OnError::Skip, None) => format!("{destination}.rejects.jsonl").into(),
        };
        let output = OutputFile::create(&path)
            .with_context(|| format!("cannot write {}", path.display()))?;
        let rejects = Rejects::new(output.file.try_clone()?);
        Ok(Some(RejectsFile {
            rejects,
            output,
            path,
        }))
    }
}

pub struct RejectsFile {
    pub rejects: Rejects,
    output: OutputFile,
    path: PathBuf,
}

impl RejectsFile {
    /// Keeps the file if it has rows, or if that of an earlier run would be taken for it.
    pub fn finish(self) -> Result<()> {
        let (rows, path) = (self.rejects.count(), self.path.display());
        if rows > 0 || self.path.exists() {
            self.output
                .commit()
                .with_context(|| format!("cannot write {path}"))?;
        }
        if rows > 0 {
            writeln!(
                stderr(),
                "Skipped {}, listed in {path}.",
                count(rows, "row")
            )?;
        }
        Ok(())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Encoding")]
pub struct EncodingFlags {
    /// How geometry is stored: as WKB, or as columns of x and y [default: wkb]
    #[arg(long, value_parser = ["wkb", "native"])]
    pub encoding: Option<String>,

    /// zstd, snappy, lz4, gzip, brotli or none [default: zstd:2]
    #[arg(long, value_name = "CODEC[:LEVEL]")]
    pub codec: Option<Codec>,

    /// Lose precision: round a float or geometry column to within a bound. Repeatable
    #[arg(long, value_name = "COLUMN=BOUND", value_parser = parse_bound)]
    pub max_error: Vec<(String, f64)>,
}

impl EncodingFlags {
    pub fn is_native(&self) -> bool {
        self.encoding.as_deref() == Some("native")
    }

    /// `geoparquet` is the version that was asked for.
    pub fn check(&self, geoparquet: Option<&str>) -> Result<()> {
        if self.is_native() && geoparquet == Some("2.0") {
            bail!("--encoding native is part of GeoParquet 1.1, not of 2.0");
        }
        Ok(())
    }
}

fn parse_bound(text: &str) -> Result<(String, f64)> {
    let both = text
        .rsplit_once('=')
        .and_then(|(column, bound)| Some((column.into(), bound.parse().ok()?)));
    both.context("give a column and a number, as in height=0.01")
}
