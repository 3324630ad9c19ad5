//! Tells a file's format from its first bytes.

use std::path::Path;

use crate::{Error, InputFile, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Parquet,
    GeoJson,
}

impl Format {
    pub fn of(file: &InputFile) -> Result<Self> {
        let start = file.read(0..1024)?;
        let cause = match (start.as_ref(), extension(file.name()).as_str()) {
            ([], _) => "the file is empty",
            ([b'P', b'A', b'R', b'1', ..], _) => return Ok(Self::Parquet),
            ([b'P', b'A', b'R', b'E', ..], _) => "encrypted Parquet is not supported",
            ([0x1f, 0x8b, ..] | [b'P', b'K', 3, 4, ..], _) => "it is compressed; unpack it first",
            ([0xff, 0xfe, ..] | [0xfe, 0xff, ..], "geojson" | "json") => {
                "it is UTF-16, and GeoJSON must be UTF-8"
            }
            (_, "geojson" | "json") => return Ok(Self::GeoJson),
            (start, _) if start.trim_ascii_start().starts_with(b"{") => return Ok(Self::GeoJson),
            (_, "parquet" | "geoparquet") => "it is not a Parquet file",
            _ => {
                "its format is not supported: Quadlake reads GeoParquet, Parquet and GeoJSON. \
                 GDAL converts most others: ogr2ogr -f Parquet OUT.parquet IN"
            }
        };
        Err(Error::invalid(cause))
    }
}

/// In lower case, and empty if there is none.
pub(super) fn extension(name: &str) -> String {
    let extension = Path::new(name).extension().unwrap_or_default();
    extension.to_string_lossy().to_lowercase()
}
