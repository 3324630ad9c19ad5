//! Why a raster cannot be read or written.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The data or the options are wrong.
    #[error("{0}")]
    Invalid(String),
    #[error("the value is not a raster tile, or is damaged")]
    Damaged,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    pub(crate) fn invalid(cause: impl Display) -> Self {
        Self::Invalid(cause.to_string())
    }
}

impl From<tiff_reader::TiffError> for Error {
    fn from(error: tiff_reader::TiffError) -> Self {
        match error {
            tiff_reader::TiffError::Io(error, _) => Self::Io(error),
            other => Self::Invalid(format!("the TIFF cannot be read: {other}")),
        }
    }
}

impl From<tiff_writer::Error> for Error {
    fn from(error: tiff_writer::Error) -> Self {
        Self::invalid(error)
    }
}
