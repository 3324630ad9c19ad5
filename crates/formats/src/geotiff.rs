//! GeoTIFF: a row for each tile, with its footprint and the name of its file.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema};
use bytes::Bytes;
use quadlake_geometry::field::GeometryType;
use quadlake_raster::field::{raster_crs, raster_field};
use quadlake_raster::{Cutting, GeoTiff, Storage, Tile};

use crate::rejects::Fault;
use crate::source::{Batches, GEOMETRY_COLUMN, PartDecoder, Source, Wanted};
use crate::{Error, InputFile, ReadOptions, Result, resolve_schema};

/// The name of the column of a GeoTIFF's tiles.
pub const RASTER_COLUMN: &str = "rast";

pub(crate) fn open(file: InputFile, options: &ReadOptions) -> Result<Source> {
    let cutting = Cutting {
        crs: options.crs.clone(),
        tile_size: options.tile_size,
        tolerance: options.raster_tolerance,
    };
    let tiff = Arc::new(GeoTiff::open(Arc::new(file.clone()), &cutting)?);
    let crs = tiff.crs().cloned();
    let declared = Schema::new(vec![
        GeometryType::planar(crs.clone()).to_field(GEOMETRY_COLUMN, DataType::Binary),
        raster_field(RASTER_COLUMN, crs, DataType::Binary),
        Field::new("source", DataType::Utf8, true),
    ]);
    let schema = Arc::new(resolve_schema(&declared, options)?);
    Ok(Source {
        file,
        schema,
        rows: tiff.tile_count(),
        parts: tiff.parts(),
        decoder: Box::new(tiff),
    })
}

impl PartDecoder for Arc<GeoTiff> {
    fn decode(&self, source: &Source, part: usize, _: Wanted) -> Result<(u64, Batches)> {
        let (schema, file) = (source.schema.clone(), source.file.clone());
        let batches = Arc::clone(self).cut(part).map(move |tiles| {
            let tiles = tiles?;
            let mut footprints = vec![Vec::new(); tiles.len()];
            for (tile, footprint) in tiles.iter().zip(&mut footprints) {
                Tile::parse(tile)?.header.write_footprint(footprint);
            }
            let columns: [ArrayRef; 3] = [
                Arc::new(BinaryArray::from_iter_values(footprints)),
                Arc::new(BinaryArray::from_iter_values(&tiles)),
                Arc::new(StringArray::from(vec![file.name(); tiles.len()])),
            ];
            Ok(RecordBatch::try_new(schema.clone(), columns.into())?.into())
        });
        Ok((0, Box::new(batches)))
    }
}

impl Storage for InputFile {
    fn name(&self) -> &str {
        self.name()
    }

    fn size(&self) -> u64 {
        self.len()
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        self.read(range)
    }

    fn neighbour(&self, name: &str) -> io::Result<Option<Arc<dyn Storage>>> {
        // A server that may not look cannot tell what the pixels mean.
        let found = self.neighbour(name).map_err(io::Error::other)?;
        Ok(found.map(|file| Arc::new(file) as _))
    }
}

impl From<quadlake_raster::Error> for Error {
    fn from(error: quadlake_raster::Error) -> Self {
        match error {
            quadlake_raster::Error::Io(error) => error.downcast().unwrap_or_else(Self::Io),
            other => Self::invalid(other),
        }
    }
}

/// A raster column with `--crs` applied.
pub(crate) fn resolve_field(field: &Field, options: &ReadOptions) -> Result<Field> {
    let own = raster_crs(field).map_err(Error::invalid)?;
    let crs = own.or(options.crs.clone());
    if options.to_crs.is_some() && options.to_crs != crs {
        return Err(Error::invalid(
            "--to-crs does not resample pixels; transform the zones in the query, or use gdalwarp",
        ));
    }
    Ok(raster_field(field.name(), crs, DataType::Binary))
}

/// Notes the rows of a raster column that hold no tile.
pub(crate) fn check_tiles(column: &ArrayRef, name: &str, faults: &mut Vec<Fault>) {
    for (row, tile) in column
        .as_binary_opt::<i32>()
        .into_iter()
        .flatten()
        .enumerate()
    {
        if let Some(Err(cause)) = tile.map(Tile::check) {
            faults.push(Fault::new(row, Some(name), cause.into()));
        }
    }
}

/// Tiles go only into a column of their own CRS, which they cannot take from another file.
pub(crate) fn check_field(own: &Field, target: &Field, whose: &str) -> Result<()> {
    let [own, target] = [own, target].map(|field| raster_crs(field).map_err(Error::invalid));
    match (own?, target?) {
        (own, target) if own == target => Ok(()),
        (own, target) => {
            let [own, target] =
                [own, target].map(|crs| crs.map_or("unknown".into(), |crs| crs.to_string()));
            Err(Error::Invalid(format!(
                "its CRS is {own}, but {target} in {whose}"
            )))
        }
    }
}
