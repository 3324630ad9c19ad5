//! `quadlake convert`

use std::io::{Write, stderr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use arrow::datatypes::Schema;
use clap::Args;
use futures::TryStreamExt;
use quadlake_formats::{
    Access, Dataset, Export, FileFormat, ReadOptions, Room, feature_id, find_column, find_files,
    primary_geometry, table_schema,
};
use quadlake_geometry::field::is_geometry;
use quadlake_ingest::{read_options, with_max_errors};
use quadlake_rpc::open_url;
use quadlake_rpc::v1::LoadOptions;

use super::file_flags::InputFlags;
use super::layout_flags::LayoutFlags;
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

    #[command(flatten)]
    input: InputFlags,

    #[command(flatten)]
    layout: LayoutFlags,
}

impl Convert {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let format = FileFormat::from_path(&self.output)?;
        self.layout.check_for(format)?;
        self.refuse_last_of_a_glob()?;
        let rejects = self.input.rejects_file(&self.output.to_string_lossy())?;
        let options = ReadOptions {
            rejects: rejects.as_ref().map(|file| file.rejects.clone()),
            room: match format {
                FileFormat::GeoParquet if self.layout.sorts() => {
                    Room::before_sort(export_layout(settings.memory_limit).memory_limit)
                }
                _ => Room::default(),
            },
            ..read_options(&LoadOptions {
                max_errors: self.layout.max_errors(),
                ..self.input.options()
            })?
        };
        let progress = Progress::start("Reading");
        let dataset = open_files(&self.inputs, &options).await?;
        let main = options
            .geometry_columns
            .first()
            .map(String::as_str)
            .or(primary_geometry(dataset.schema()));
        let schema = with_main_geometry_first(table_schema(dataset.schema()), main);
        let schema = Arc::new(with_max_errors(schema, &self.layout.max_errors())?);
        let mut layout = self.layout.for_file(&schema, settings.memory_limit)?;
        if format == FileFormat::GeoPackage {
            layout.key = feature_id(dataset.schema()).map(String::from);
        }
        let export = Export {
            layout,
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
