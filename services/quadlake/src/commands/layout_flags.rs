//! The flags on how GeoParquet is laid out, which `ingest` and `convert` share.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use arrow::datatypes::Schema;
use clap::Args;
use quadlake_formats::{FileFormat, find_column};
use quadlake_layout::{Codec, GeoParquetVersion, SortBy, WriteOptions};
use quadlake_rpc::v1;
use quadlake_rpc::v1::load_options::Sort;

use crate::output::export_layout;

#[derive(Args)]
#[command(next_help_heading = "Layout")]
pub struct LayoutFlags {
    /// The column to sort by [default: the main geometry]
    #[arg(long, value_name = "COLUMN|none")]
    sort_by: Option<String>,

    /// The most rows in a row group
    #[arg(long, value_name = "ROWS", value_parser = clap::value_parser!(u32).range(1..))]
    row_group_size: Option<u32>,

    /// The version of GeoParquet [default: 2.0 for a table or for geometry with M, else 1.1]
    #[arg(long, value_name = "VERSION", value_parser = ["2.0", "1.1"])]
    geoparquet: Option<String>,

    /// Write no bounding-box columns: smaller files, slower windows
    #[arg(long)]
    no_covering: bool,

    /// How geometry is stored: as WKB, or as columns of x and y [default: wkb]
    #[arg(long, value_parser = ["wkb", "native"])]
    encoding: Option<String>,

    /// zstd, snappy, lz4, gzip, brotli or none [default: zstd:2]
    #[arg(long, value_name = "CODEC[:LEVEL]")]
    codec: Option<Codec>,

    /// Lose precision: round a float or geometry column to within a bound. Repeatable
    #[arg(long, value_name = "COLUMN=BOUND", value_parser = parse_bound)]
    max_error: Vec<(String, f64)>,
}

impl LayoutFlags {
    pub fn check(&self) -> Result<()> {
        if self.is_native() && self.geoparquet.as_deref() == Some("2.0") {
            bail!("--encoding native is part of GeoParquet 1.1, not of 2.0");
        }
        Ok(())
    }

    /// Also refuses what the format has no use for.
    pub fn check_for(&self, format: FileFormat) -> Result<()> {
        let sorts = self.sort_by.as_ref().is_some_and(|by| by != "none");
        let parquet_only = [
            ("--sort-by COLUMN", sorts),
            ("--row-group-size", self.row_group_size.is_some()),
            ("--geoparquet", self.geoparquet.is_some()),
            ("--no-covering", self.no_covering),
            ("--encoding", self.encoding.is_some()),
            ("--codec", self.codec.is_some()),
            ("--max-error", !self.max_error.is_empty()),
        ];
        match parquet_only.iter().find(|(_, is_given)| *is_given) {
            Some((flag, _)) if format != FileFormat::GeoParquet => {
                bail!("{flag} is for GeoParquet")
            }
            _ => self.check(),
        }
    }

    pub fn added_to(&self, options: v1::LoadOptions) -> v1::LoadOptions {
        v1::LoadOptions {
            sort: self.sort_by.as_deref().map(Sort::from),
            row_group_rows: self.row_group_size.map(u64::from),
            no_covering: self.no_covering,
            geoparquet_1_1: self.geoparquet.as_deref() == Some("1.1"),
            encoding: self.encoding.clone(),
            codec: self.codec.map(|codec| codec.to_string()),
            max_errors: self.max_errors(),
            ..options
        }
    }

    pub fn for_file(&self, schema: &Schema, memory_limit: Option<usize>) -> Result<WriteOptions> {
        let default = export_layout(memory_limit);
        Ok(WriteOptions {
            sort_by: match self.sort_by.as_deref() {
                None => SortBy::FirstGeometry,
                Some("none") => SortBy::None,
                Some(column) => SortBy::Column(find_column(schema, column)?.name().clone()),
            },
            version: match self.geoparquet.as_deref() {
                None => default.version,
                Some("1.1") => GeoParquetVersion::V1_1,
                Some(_) => GeoParquetVersion::V2_0,
            },
            row_group_rows: self
                .row_group_size
                .map_or(default.row_group_rows, |rows| rows as usize),
            covering: !self.no_covering,
            native: self.is_native(),
            codec: self.codec.unwrap_or(default.codec),
            ..default
        })
    }

    pub fn max_errors(&self) -> HashMap<String, f64> {
        self.max_error.iter().cloned().collect()
    }

    pub fn sorts(&self) -> bool {
        self.sort_by.as_deref() != Some("none")
    }

    fn is_native(&self) -> bool {
        self.encoding.as_deref() == Some("native")
    }
}

fn parse_bound(text: &str) -> Result<(String, f64)> {
    let both = text
        .rsplit_once('=')
        .and_then(|(column, bound)| Some((column.into(), bound.parse().ok()?)));
    both.context("give a column and a number, as in height=0.01")
}
