//! Raster tiles, statistics of their pixels by zone, and GeoTIFF.
//!
//! [`GeoTiff`] cuts a file into tiles. A tile is one binary value, which [`Raster::encode`] writes
//! and [`Tile`] reads in place; docs/format.md describes it. [`BandReader`] answers questions about
//! its pixels, and a [`Mosaic`] puts tiles together again.

#[macro_use]
mod sample;

mod band_reader;
mod cache;
mod clip;
mod codec;
mod coverage;
mod error;
pub mod field;
mod geotiff;
mod grid;
mod ground;
mod histogram;
mod mosaic;
mod span;
mod statistics;
mod tile;

pub use band_reader::BandReader;
pub use cache::limit_tile_cache;
pub use coverage::{Coverage, Rule};
pub use error::{Error, Result};
pub use geotiff::{Cutting, GeoTiff, Storage, write_geotiff};
pub use grid::Grid;
pub use ground::Ground;
pub use histogram::{Bin, Histogram};
pub use mosaic::Mosaic;
pub use sample::{Pixels, SampleType};
pub use statistics::Statistics;
pub use tile::{Colours, Header, Meaning, PaletteEntry, Raster, Tile};

// Samples are copied between memory and tiles as they are.
const _: () = assert!(cfg!(target_endian = "little"));
