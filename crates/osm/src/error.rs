//! Why a load stops. What is wrong with one entity does not stop it, and is no error.

use std::fmt::Display;

use arrow::error::ArrowError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or an option is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The load must start again, with [`Files::sorting`](crate::Files::sorting).
    #[error("the entities are not in order")]
    Unsorted,
    #[error("the changes touch more than fits in --memory-limit; raise it, or apply them in parts")]
    TooManyChanges,
    #[error("cannot use the temporary directory (TMPDIR): {0}")]
    Scratch(std::io::Error),
    /// The caller's side has failed or given up, and knows why.
    #[error("the load was stopped")]
    Stopped,
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    #[error("a thread of the load failed")]
    Panicked,
}

impl Error {
    pub(crate) fn invalid(cause: impl Display) -> Self {
        Self::Invalid(cause.to_string())
    }

    /// Says where in the input the fault is.
    pub(crate) fn at(self, place: impl Display) -> Self {
        match self {
            Self::Invalid(cause) => Self::Invalid(format!("{place}: {cause}")),
            other => other,
        }
    }
}
