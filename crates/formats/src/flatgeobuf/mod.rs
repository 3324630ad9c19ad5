//! FlatGeobuf, version 3.

mod geometry;
mod index;
mod properties;
mod read;
mod spool;
mod write;

pub(crate) use read::open;
pub(crate) use write::FlatGeobufWriter;

const MAGIC: [u8; 8] = *b"fgb\x03fgb\0";
