//! Users' files to Arrow batches, and query results back to files.
//!
//! [`find_files`] turns paths, folders, globs and URLs into files. [`Dataset`] reads those as one
//! stream of batches with validated geometry, and [`Conformer`] does the same for batches that
//! come from elsewhere. [`ResultWriter`] writes batches as text.

mod conform;
mod dataset;
mod error;
mod geo_metadata;
mod geojson;
mod input;
mod output;
mod parquet;
mod schema;
mod types;

pub use conform::Conformer;
pub use dataset::Dataset;
pub use error::{Error, Result};
pub use input::{Access, InputFile, find_files};
pub use output::{OutputFormat, ResultWriter, as_text};
pub use schema::{ReadOptions, find_column, primary_geometry, resolve_schema, table_schema};
