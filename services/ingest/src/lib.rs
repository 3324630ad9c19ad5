//! The ingest service: the only writer of the warehouse.
//!
//! A load opens its input, settles the table's columns and sort key, writes sorted files and commits
//! them. Readers see none of it before that commit.

mod client;
mod commit;
mod failure;
mod file_options;
mod input;
mod load;
mod service;
mod target;

pub use client::{Server, load_paths};
pub use commit::new_file;
pub use file_options::{read_options, with_max_errors};
pub use quadlake_formats::Access;
pub use service::{IngestConfig, IngestService};
