//! The raster tiles of a result: gathered, as a GeoTIFF, and in a table.

use std::io::{BufWriter, Write, stderr};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::array::{ArrayRef, RecordBatch, StringArray};
use quadlake_formats::OutputFile;
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::WkbArray;
use quadlake_raster::field::{is_raster, raster_crs};
use quadlake_raster::{Mosaic, Tile, write_geotiff};
use quadlake_rpc::Channel;

use super::{Progress, count, number};
use crate::flight_sql::Rows;

/// The tiles of a result's first raster column.
pub struct Tiles {
    pub column: String,
    pub crs: Option<Crs>,
    pub mosaic: Mosaic,
}

impl Tiles {
    pub async fn of(mut rows: Rows, progress: &Progress) -> Result<Self> {
        let schema = Arc::clone(&rows.schema);
        let found = schema
            .fields()
            .iter()
            .enumerate()
            .find(|(_, field)| is_raster(field));
        let (index, field) = found.context("the result has no raster column")?;
        let no_room = "cannot keep the tiles in the temporary directory (TMPDIR)";
        let mut mosaic = Mosaic::new().context(no_room)?;
        while let Some(batch) = rows.next().await? {
            for tile in WkbArray::new(batch.column(index))?.iter().flatten() {
                mosaic
                    .add(tile)
                    .with_context(|| format!("column {:?}", field.name()))?;
            }
            progress.update("Received", mosaic.headers().len() as u64, None);
        }
        Ok(Self {
            column: field.name().clone(),
            crs: raster_crs(field)?,
            mosaic,
        })
    }

    /// Such as "12 tiles".
    pub fn count(&self) -> String {
        count(self.mosaic.headers().len() as u64, "tile")
    }
}

pub fn is_geotiff(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    extension == "tif" || extension == "tiff"
}

pub async fn export_geotiff(service: &Channel, sql: &str, path: &Path) -> Result<()> {
    let failure = || format!("cannot write {}", path.display());
    let output = OutputFile::create(path).with_context(failure)?;
    let progress = Progress::start("Running");
    let tiles = Tiles::of(Rows::of(service, sql).await?, &progress).await?;
    let (what, mut out) = (tiles.count(), BufWriter::new(output.file.try_clone()?));
    let write = move || write_geotiff(&tiles.mosaic, tiles.crs.as_ref(), &mut out);
    let size = tokio::task::spawn_blocking(write)
        .await?
        .with_context(failure)?;
    output.commit().with_context(failure)?;
    drop(progress);
    let ([width, height], path) = (size.map(|side| number(side as u64)), path.display());
    Ok(writeln!(
        stderr(),
        "Wrote {what} to {path}, {width} by {height} pixels."
    )?)
}

/// A batch with a few words in place of each tile.
pub(super) fn described(batch: RecordBatch) -> Result<RecordBatch> {
    let fields = batch.schema_ref().fields();
    if !fields.iter().any(|field| is_raster(field)) {
        return Ok(batch);
    }
    let (mut fields, mut columns) = (fields.to_vec(), batch.columns().to_vec());
    for (field, column) in fields
        .iter_mut()
        .zip(&mut columns)
        .filter(|(field, _)| is_raster(field))
    {
        let describe = |tile| {
            Tile::parse(tile).map_or_else(|error| error.to_string(), |tile| tile.to_string())
        };
        let texts: StringArray = WkbArray::new(column)?
            .iter()
            .map(|tile| tile.map(describe))
            .collect();
        *column = Arc::new(texts) as ArrayRef;
        Arc::make_mut(field).set_data_type(column.data_type().clone());
    }
    Ok(RecordBatch::try_new(
        Arc::new(arrow::datatypes::Schema::new(fields)),
        columns,
    )?)
}
