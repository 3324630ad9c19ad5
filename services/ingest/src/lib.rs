//! The ingest service: the only writer of the warehouse.
//!
//! Every write takes a lease, writes new files under it and commits them at once. Readers see none
//! of it before that commit. No file is ever changed: one that loses rows is written again.

mod addresses;
mod admission;
mod alter;
mod client;
mod columns;
mod compaction;
mod failure;
mod file_options;
mod group;
mod in_place;
mod input;
mod lease;
mod load;
mod osm;
mod periods;
mod removal;
mod service;
mod settings;
mod shares;
mod snapshot;
mod spool;
mod summary;
mod target;
mod upload;
mod upsert;
mod vacuum;
mod write;

pub use client::{Server, load_paths};
pub use file_options::{read_options, with_max_errors};
pub use quadlake_formats::Access;
pub use service::{IngestConfig, IngestService};
pub use summary::new_file;
