//! From a load's options to those of the readers, and to the bounds of lossy columns.

use std::collections::HashMap;

use arrow::datatypes::Schema;
use quadlake_formats::{RASTER_COLUMN, ReadOptions, find_column};
use quadlake_geometry::crs::Crs;
use quadlake_layout::lossy;
use quadlake_rpc::v1::LoadOptions;
use quadlake_rpc::{Error, Result};

fn invalid(cause: impl ToString) -> Error {
    Error::InvalidArgument(cause.to_string())
}

/// How the input of a load is read.
pub fn read_options(options: &LoadOptions) -> Result<ReadOptions> {
    let files = options.files.clone().unwrap_or_default();
    let crs = |text: &Option<String>| text.as_deref().map(Crs::parse).transpose().map_err(invalid);
    Ok(ReadOptions {
        geometry_columns: options.geometry_columns.clone(),
        crs: crs(&options.crs)?,
        to_crs: crs(&files.to_crs)?,
        point_columns: match (files.lon, files.lat) {
            (None, None) => None,
            (Some(lon), Some(lat)) => Some([lon, lat]),
            _ => return Err(invalid("--lon and --lat go together")),
        },
        delimiter: match files.delimiter.as_deref().map(str::as_bytes) {
            None => None,
            Some(b"tab" | b"\\t") => Some(b'\t'),
            Some(&[byte]) if !b"\"\r\n".contains(&byte) => Some(byte),
            Some(_) => return Err(invalid("--delimiter takes one ASCII character, or `tab`")),
        },
        layer: files.layer,
        charset: files.charset,
        tile_size: files.tile_size.map(|side| side as usize),
        raster_tolerance: (options.max_errors.iter())
            .find_map(|(name, &bound)| name.eq_ignore_ascii_case(RASTER_COLUMN).then_some(bound)),
        ..ReadOptions::default()
    })
}

/// The schema with the bounds of its lossy columns recorded.
pub fn with_max_errors(schema: Schema, bounds: &HashMap<String, f64>) -> Result<Schema> {
    bounds.iter().try_fold(schema, |schema, (name, &bound)| {
        let name = find_column(&schema, name).map_err(invalid)?.name().clone();
        lossy::with_max_error(schema, &name, bound).map_err(invalid)
    })
}
