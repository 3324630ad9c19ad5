//! Users' files to Arrow batches, and query results back to files.
//!
//! [`find_files`] turns paths, folders, globs and URLs into files. [`Dataset`] reads those as one
//! stream of batches with validated geometry, and [`Conformer`] does the same for batches that
//! come from elsewhere. [`ResultWriter`] writes batches as text, and [`Export`] as a file of any
//! format.

mod builder;
mod charset;
mod conform;
mod csv;
mod curves;
mod dataset;
mod error;
mod flatgeobuf;
mod geo_metadata;
mod geojson;
mod geometries;
mod geopackage;
mod geotiff;
mod guess;
mod input;
mod ipc;
mod layers;
mod options;
mod output;
mod parquet;
mod points;
mod rejects;
mod schema;
mod shapefile;
mod source;
mod survey;
mod time;
mod types;

pub use conform::Conformer;
pub use dataset::Dataset;
pub use error::{Error, Result};
pub use geotiff::RASTER_COLUMN;
pub use input::{Access, InputFile, find_files, is_osm_name};
pub use options::{ReadOptions, Room};
pub use output::{Export, FileFormat, OutputFile, OutputFormat, ResultWriter, as_text};
pub use rejects::Rejects;
pub use schema::{feature_id, find_column, primary_geometry, resolve_schema, table_schema};
