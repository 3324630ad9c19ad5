//! Gives the errors of reading and writing their gRPC kinds.

use quadlake_formats as formats;
use quadlake_layout::WriteError;
use quadlake_layout::read::ReadError;
use quadlake_rpc::Error;

pub(crate) type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug, Clone)]
pub(crate) struct Failure(pub Error);

impl Failure {
    pub fn invalid(message: impl ToString) -> Self {
        Self(Error::InvalidArgument(message.to_string()))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<formats::Error> for Failure {
    fn from(error: formats::Error) -> Self {
        let kind = match error.root() {
            formats::Error::NotFound(_) => Error::NotFound,
            formats::Error::Forbidden(_) => Error::PermissionDenied,
            formats::Error::Io(_) => Error::FailedPrecondition,
            _ => Error::InvalidArgument,
        };
        Self(kind(error.to_string()))
    }
}

impl From<quadlake_osm::Error> for Failure {
    fn from(error: quadlake_osm::Error) -> Self {
        let kind = match error {
            quadlake_osm::Error::Invalid(_) => Error::InvalidArgument,
            quadlake_osm::Error::TooManyChanges => Error::ResourceExhausted,
            quadlake_osm::Error::Stopped => Error::Cancelled,
            _ => Error::Internal,
        };
        Self(kind(error.to_string()))
    }
}

impl From<WriteError> for Failure {
    fn from(error: WriteError) -> Self {
        let kind = match &error {
            _ if error.is_invalid_input() => Error::InvalidArgument,
            WriteError::Cancelled => Error::Cancelled,
            WriteError::Store(_) => Error::Unavailable,
            // The last parts of an upload fail in this guise.
            WriteError::Io(io) if io.get_ref().is_some_and(|e| e.is::<object_store::Error>()) => {
                Error::Unavailable
            }
            _ => Error::Internal,
        };
        Self(kind(error.to_string()))
    }
}

impl From<object_store::Error> for Failure {
    fn from(error: object_store::Error) -> Self {
        Self(Error::Unavailable(format!(
            "cannot use the warehouse: {error}"
        )))
    }
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Self {
        Self(Error::from_store(&error).unwrap_or_else(|| Error::Internal(error.to_string())))
    }
}

macro_rules! internal {
    ($($cause:ty),*) => {$(
        impl From<$cause> for Failure {
            fn from(error: $cause) -> Self {
                Self(Error::Internal(error.to_string()))
            }
        }
    )*};
}

internal!(
    arrow::error::ArrowError,
    object_store::path::Error,
    std::io::Error,
    tokio::task::JoinError
);
