//! Well-known text, read into and written from WKB.

mod parse;
mod write;

pub use parse::{WktError, parse};
pub use write::{write, write_number, write_pair};
