//! Tells a file's format from its first bytes and its name, and unpacks it if need be.

use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use super::unpack;
use crate::charset::Charset;
use crate::{Error, InputFile, ReadOptions, Result};

/// As in a gzipped zip archive. An archive can also hold itself.
const MAX_PACKINGS: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Parquet,
    GeoJson,
    /// One feature a line.
    GeoJsonLines,
    Csv,
    FlatGeobuf,
    GeoPackage,
    Shapefile,
    Dbase,
    Arrow,
    GeoTiff,
}

impl Format {
    pub(super) fn of_extension(extension: &str) -> Option<Self> {
        Some(match extension {
            "parquet" | "geoparquet" | "parq" | "pq" | "gpq" => Self::Parquet,
            "geojson" | "json" => Self::GeoJson,
            "geojsonl" | "geojsons" | "geojsonseq" | "ndjson" | "jsonl" => Self::GeoJsonLines,
            "csv" | "tsv" | "psv" | "txt" => Self::Csv,
            "fgb" => Self::FlatGeobuf,
            "gpkg" => Self::GeoPackage,
            "shp" => Self::Shapefile,
            "dbf" => Self::Dbase,
            "arrow" | "arrows" | "feather" | "ipc" => Self::Arrow,
            "tif" | "tiff" | "geotiff" => Self::GeoTiff,
            _ => return None,
        })
    }

    /// The format, and the file as its reader takes it: unpacked, and in UTF-8 if it is text.
    pub fn prepare(mut file: InputFile, options: &ReadOptions) -> Result<(Self, InputFile)> {
        let mut start = file.read(0..1024)?;
        let mut is_layer_chosen = false;
        for _ in 0..MAX_PACKINGS {
            file = match start.as_ref() {
                [0x1f, 0x8b, ..] => unpack::gunzip(&file)?,
                [b'P', b'K', 3, 4, ..] if extension(file.name()) != "xlsx" => {
                    is_layer_chosen = true;
                    unpack::unzip(&file, options.layer.as_deref())?
                }
                _ => break,
            };
            start = file.read(0..1024)?;
        }
        let format = Self::of(&start, &extension(file.name()))?;
        let is_text = matches!(format, Self::Csv | Self::GeoJson | Self::GeoJsonLines);
        let unused = match format {
            Self::GeoPackage => None,
            _ => options.layer.as_ref().filter(|_| !is_layer_chosen),
        };
        if unused.is_some() {
            return Err(Error::invalid(
                "--layer is for GeoPackages and zip archives",
            ));
        }
        if !is_text {
            return Ok((format, file));
        }
        let charset = match (Encoding::for_bom(&start), &options.charset) {
            (Some((marked, _)), _) => marked,
            (None, Some(name)) => Charset::named(name)?.encoding()?,
            (None, None) => UTF_8,
        };
        match charset == UTF_8 {
            true => Ok((format, file)),
            false => Ok((format, unpack::to_utf8(&file, charset)?)),
        }
    }

    fn of(start: &[u8], extension: &str) -> Result<Self> {
        let cause = match (start, Self::of_extension(extension)) {
            ([], Some(Self::GeoJsonLines)) => return Ok(Self::GeoJsonLines),
            ([], _) => "the file is empty",
            (_, Some(text @ Self::Csv)) if !start.contains(&0) && extension != "txt" => {
                return Ok(text);
            }
            ([b'P', b'A', b'R', b'1', ..], _) => return Ok(Self::Parquet),
            ([b'P', b'A', b'R', b'E', ..], _) => "encrypted Parquet is not supported",
            ([b'f', b'g', b'b', _, b'f', b'g', b'b', ..], _) => return Ok(Self::FlatGeobuf),
            ([0, 0, 0x27, 0x0a, ..], _) if extension == "shx" => {
                "name the .shp file, not its index"
            }
            ([0, 0, 0x27, 0x0a, ..], _) => return Ok(Self::Shapefile),
            ([0xff, 0xff, 0xff, 0xff, ..], _) => return Ok(Self::Arrow),
            ([b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..], _) => {
                return Ok(Self::GeoTiff);
            }
            ([0x1e, ..], _) => return Ok(Self::GeoJsonLines),
            _ if start.starts_with(b"ARROW1") => return Ok(Self::Arrow),
            _ if start.starts_with(b"SQLite format 3\0") => return Ok(Self::GeoPackage),
            (_, Some(format @ (Self::GeoJson | Self::GeoJsonLines | Self::Dbase))) => {
                return Ok(format);
            }
            _ if start.trim_ascii_start().starts_with(b"{") => return Ok(Self::GeoJson),
            _ if [&b"OSMHeader"[..], b"<osm"]
                .iter()
                .any(|mark| memchr::memmem::find(start, mark).is_some()) =>
            {
                "it is OpenStreetMap data, which only `quadlake ingest` reads, from files whose \
                 names end in .osm.pbf, .osm or .osc"
            }
            ([b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, ..], _) => "save the spreadsheet as CSV",
            (_, Some(Self::Csv)) => return Ok(Self::Csv),
            (_, Some(Self::Parquet)) => "it is not a Parquet file",
            (_, Some(Self::FlatGeobuf)) => "it is not a FlatGeobuf file",
            (_, Some(Self::GeoPackage)) => "it is not a GeoPackage",
            (_, Some(Self::Shapefile)) => "it is not a Shapefile",
            (_, Some(Self::GeoTiff)) => "it is not a TIFF file",
            (_, Some(Self::Arrow)) => "it is not an Arrow IPC file or stream",
            (_, None) => {
                "its format is not supported: Quadlake reads GeoParquet, GeoJSON, FlatGeobuf, \
                 GeoPackage, Shapefile, Arrow, GeoTIFF and .csv or .tsv files. GDAL converts most \
                 others: ogr2ogr -f Parquet OUT.parquet IN"
            }
        };
        Err(Error::invalid(cause))
    }
}

/// In lower case, the one before a `.gz`, and empty if there is none.
pub(crate) fn extension(name: &str) -> String {
    let name = name.to_lowercase();
    let name = Path::new(name.strip_suffix(".gz").unwrap_or(&name));
    name.extension().unwrap_or_default().display().to_string()
}

/// Whether a path or URL ends as those of OpenStreetMap files do.
pub fn is_osm_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let unpacked = [".gz", ".bz2"]
        .iter()
        .find_map(|end| name.strip_suffix(end));
    let ends = [".pbf", ".osm", ".osc", ".osh", ".osm.xml", ".osc.xml"];
    ends.iter()
        .any(|end| unpacked.unwrap_or(&name).ends_with(end))
}
