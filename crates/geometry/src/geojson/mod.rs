//! GeoJSON geometry objects, to and from WKB.

mod cursor;
mod encoder;
mod object;
mod write;

pub use cursor::{Cursor, Text};
pub use encoder::Encoder;
pub use object::Object;
pub use write::{NotFinite, write, write_short};

/// Why some text is not GeoJSON.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

type Result<T> = std::result::Result<T, Invalid>;
