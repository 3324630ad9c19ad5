//! GeoPackage: layers of features in a SQLite database.

mod parts;
mod read;
mod rtree;
mod table;
mod write;

pub(crate) use read::open;
pub(crate) use write::GeoPackageWriter;

use crate::Error;

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Invalid(format!("GeoPackage: {error}"))
    }
}

/// A name as an identifier of SQL.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
