//! `quadlake convert`

use std::io::{Write, stderr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use arrow::datatypes::Schema;
use clap::Args;
use futures::TryStreamExt;
use quadlake_formats::{
    Access, Dataset, Export, FileFormat, ReadOptions, find_column, find_files, primary_geometry,
    table_schema,
};
use quadlake_geometry::field::is_geometry;
use quadlake_ingest::{read_options, with_max_errors};
use quadlake_layout::{GeoParquetVersion, SortBy, WriteOptions};
use quadlake_rpc::{open_url, v1};

use super::file_flags::{EncodingFlags, InputFlags};
use crate::output::{Progress, count, export_layout};
use crate::settings::Settings;

#[derive(Args)]
pub struct Convert {
    /// Files, folders, globs or object-store URLs
    #[arg(required = true, value_name = "IN")]
    inputs: Vec<String>,

    /// A .parquet, .gpkg, .fgb, .geojson, .geojsonl, .arrow, .csv or .tsv file
    #[arg(value_name = "OUT")]
    output: PathBuf,

    /// Read this plain WKB or WKT column as geometry. Repeatable; the first is the main one
    #[arg(long, value_name = "COLUMN")]
    geometry: Vec<String>,

    /// The coordinate system of input that names none
    #[arg(long, value_name = "EPSG:N")]
    crs: Option<String>,

    /// The column to sort GeoParquet by [default: the main geometry]
    #[arg(long, value_name = "COLUMN|none")]
    sort_by: Option<String>,

    /// The most rows in a row group
    #[arg(long, value_name = "ROWS", value_parser = clap::value_parser!(u32).range(1..))]
    row_group_size: Option<u32>,

    /// The version of GeoParquet to write [default: 1.1, or 2.0 if the geometry has M]
    #[arg(long, value_name = "VERSION", value_parser = ["2.0", "1.1"])]
    geoparquet: Option<String>,

    /// Write no bounding-box columns
    #[arg(long)]
    no_covering: bool,

    #[command(flatten)]
    input: InputFlags,

    #[command(flatten)]
    encoding: EncodingFlags,
}

impl Convert {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let format = FileFormat::from_path(&self.output)?;
        self.check_flags(format)?;
        self.refuse_last_of_a_glob()?;
        let rejects = self.input.rejects_file(&self.output.to_string_lossy())?;
        let options = ReadOptions {
            rejects: rejects.as_ref().map(|file| file.rejects.clone()),
            ..read_options(&v1::LoadOptions {
                geometry_columns: self.geometry.clone(),
                crs: self.crs.clone(),
                files: Some(self.input.options()),
                ..Default::default()
            })?
        };
        let progress = Progress::start("Reading");
        let dataset = open_files(&self.inputs, &options).await?;
        let main = self
            .geometry
            .first()
            .map(String::as_str)
            .or(primary_geometry(dataset.schema()));
        let schema = with_main_geometry_first(table_schema(dataset.schema()), main);
        let schema = Arc::new(with_max_errors(
            schema,
            &self.encoding.max_error.iter().cloned().collect(),
        )?);
        let export = Export {
            layout: self.layout(&schema, settings)?,
            path: self.output.clone(),
            format,
        };

        let (total, mut read) = (dataset.rows(), 0);
        let batches = dataset
            .read(&schema, "the first file")?
            .inspect_ok(|batch| {
                read += batch.num_rows() as u64;
                progress.update(
                    if read < total { "Reading" } else { "Writing" },
                    read,
                    Some(total),
                );
            });
        let rows = export.write(schema, batches).await?;
        drop(progress);
        rejects.map_or(Ok(()), |file| file.finish())?;
        Ok(writeln!(
            stderr(),
            "Wrote {} to {}.",
            count(rows, "row"),
            self.output.display()
        )?)
    }

    /// `convert *.csv`, with OUT forgotten, would write over the last input.
    fn refuse_last_of_a_glob(&self) -> Result<()> {
        let is_alike = |input: &String| {
            let input = Path::new(input);
            (input.parent(), input.extension()) == (self.output.parent(), self.output.extension())
        };
        if self.inputs.len() > 1 && self.inputs.iter().all(is_alike) && self.output.exists() {
            bail!(
                "{} exists and looks like one of the inputs; remove it if it is the output",
                self.output.display()
            );
        }
        Ok(())
    }

    fn check_flags(&self, format: FileFormat) -> Result<()> {
        let parquet_only = [
            (
                "--sort-by COLUMN",
                self.sort_by.as_ref().is_some_and(|by| by != "none"),
            ),
            ("--row-group-size", self.row_group_size.is_some()),
            ("--geoparquet", self.geoparquet.is_some()),
            ("--no-covering", self.no_covering),
            ("--encoding", self.encoding.encoding.is_some()),
            ("--codec", self.encoding.codec.is_some()),
            ("--max-error", !self.encoding.max_error.is_empty()),
        ];
        match parquet_only.iter().find(|(_, is_given)| *is_given) {
            Some((flag, _)) if format != FileFormat::GeoParquet => {
                bail!("{flag} is for GeoParquet")
            }
            _ => self.encoding.check(self.geoparquet.as_deref()),
        }
    }

    fn layout(&self, schema: &Schema, settings: &Settings) -> Result<WriteOptions> {
        let default = export_layout(settings.memory_limit);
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
            native: self.encoding.is_native(),
            codec: self.encoding.codec.unwrap_or(default.codec),
            ..default
        })
    }
}

/// Files as this process's user may read them.
pub async fn open_files(
    sources: &[String],
    options: &ReadOptions,
) -> quadlake_formats::Result<Dataset> {
    Dataset::open(
        find_files(sources, &Access::Anywhere, open_url).await?,
        options,
    )
    .await
}

/// Every writer takes the first geometry for the main one, so the two swap places.
fn with_main_geometry_first(schema: Schema, main: Option<&str>) -> Schema {
    let mut fields = schema.fields().to_vec();
    let main = main
        .and_then(|name| find_column(&schema, name).ok())
        .filter(|field| is_geometry(field));
    let main = main.and_then(|field| schema.index_of(field.name()).ok());
    if let Some((first, main)) = fields.iter().position(|field| is_geometry(field)).zip(main) {
        fields.swap(first, main);
    }
    Schema::new(fields)
}
