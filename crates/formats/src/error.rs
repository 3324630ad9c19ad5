//! Why a file cannot be read or a result written.

use std::fmt::Display;

use arrow::error::ArrowError;
use quadlake_geometry::geojson;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The data or the options are wrong.
    #[error("{0}")]
    Invalid(String),
    /// A source names no file.
    #[error("{0}")]
    NotFound(String),
    /// A source lies outside the places that [`Access`](crate::Access) allows.
    #[error("{0} is not under a location that this server may read (--allow-source)")]
    Forbidden(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    #[error(transparent)]
    Write(#[from] quadlake_layout::WriteError),
    /// Another error, with the file, row or column that it is about.
    #[error("{place}: {cause}")]
    At { place: String, cause: Box<Error> },
}

impl From<geojson::Invalid> for Error {
    fn from(geojson::Invalid(cause): geojson::Invalid) -> Self {
        Self::Invalid(cause)
    }
}

impl Error {
    pub(crate) fn invalid(cause: impl Display) -> Self {
        Self::Invalid(cause.to_string())
    }

    pub(crate) fn at(self, place: impl Display) -> Self {
        let (place, cause) = (place.to_string(), Box::new(self));
        Self::At { place, cause }
    }

    pub(crate) fn in_column(self, name: &str) -> Self {
        self.at(format_args!("column {name:?}"))
    }

    /// Takes an index from 0, and counts from 1 as people do.
    pub(crate) fn in_row(self, index: u64) -> Self {
        self.at(format_args!("row {}", index + 1))
    }

    /// The error without its places.
    pub fn root(&self) -> &Self {
        match self {
            Self::At { cause, .. } => cause.root(),
            root => root,
        }
    }
}
