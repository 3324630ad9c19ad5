//! The flags on reading that `ingest` and `convert` share.

use std::io::{Write, stderr};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use quadlake_formats::{OutputFile, Rejects};
use quadlake_rpc::v1;

use crate::output::count;

#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct InputFlags {
    /// Read this plain WKB or WKT column as geometry. Repeatable; the first is the main one
    #[arg(long, value_name = "COLUMN")]
    geometry: Vec<String>,

    /// The coordinate system of input that names none
    #[arg(long, value_name = "EPSG:N")]
    crs: Option<String>,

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

    /// The side of the tiles that a GeoTIFF is cut into [default: 256]
    #[arg(long, value_name = "PIXELS")]
    tile_size: Option<u32>,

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
    pub fn options(&self) -> v1::LoadOptions {
        let files = v1::FileOptions {
            layer: self.layer.clone(),
            lon: self.lon.clone(),
            lat: self.lat.clone(),
            to_crs: self.to_crs.clone(),
            charset: self.charset.clone(),
            delimiter: self.delimiter.clone(),
            tile_size: self.tile_size,
        };
        v1::LoadOptions {
            geometry_columns: self.geometry.clone(),
            crs: self.crs.clone(),
            files: Some(files),
            ..Default::default()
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
