//! The errors that cross a service boundary, and their gRPC codes.

use tonic::{Code, Status};

/// gRPC sends a status in a header, and clients drop a response whose headers pass 8 KiB.
/// Percent-encoding can triple the length.
const MAX_STATUS_MESSAGE_BYTES: usize = 2400;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure as a client sees it: a kind, and a message written for the user.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The request or its data is wrong.
    #[error("{0}")]
    InvalidArgument(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    AlreadyExists(String),
    /// Another writer came first. Starting again may succeed.
    #[error("{0}")]
    Conflict(String),
    /// The request is sound, but does not fit the state of the system.
    #[error("{0}")]
    FailedPrecondition(String),
    #[error("{0}")]
    PermissionDenied(String),
    /// A stated limit was passed.
    #[error("{0}")]
    ResourceExhausted(String),
    #[error("{0}")]
    Unimplemented(String),
    #[error("{0}")]
    Cancelled(String),
    /// A service or store cannot be reached.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Internal(String),
}

impl Error {
    /// The error, if an object store is among its causes.
    pub fn from_store(error: &(dyn std::error::Error + 'static)) -> Option<Self> {
        use object_store::Error::{NotFound, Precondition};
        let mut causes = std::iter::successors(Some(error), |&cause| cause.source());
        let kind = match causes.find_map(|cause| cause.downcast_ref::<object_store::Error>())? {
            // Asking again would not help.
            NotFound { .. } | Precondition { .. } => Self::FailedPrecondition,
            _ => Self::Unavailable,
        };
        Some(kind(describe_error(error)))
    }

    pub fn code(&self) -> Code {
        match self {
            Self::InvalidArgument(_) => Code::InvalidArgument,
            Self::NotFound(_) => Code::NotFound,
            Self::AlreadyExists(_) => Code::AlreadyExists,
            Self::Conflict(_) => Code::Aborted,
            Self::FailedPrecondition(_) => Code::FailedPrecondition,
            Self::PermissionDenied(_) => Code::PermissionDenied,
            Self::ResourceExhausted(_) => Code::ResourceExhausted,
            Self::Unimplemented(_) => Code::Unimplemented,
            Self::Cancelled(_) => Code::Cancelled,
            Self::Unavailable(_) => Code::Unavailable,
            Self::Internal(_) => Code::Internal,
        }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let mut message = crate::redact(&error.to_string());
        if message.len() > MAX_STATUS_MESSAGE_BYTES {
            message.truncate(message.floor_char_boundary(MAX_STATUS_MESSAGE_BYTES));
            message.push_str("...");
        }
        Self::new(error.code(), message)
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        let mut message = status.message().to_owned();
        append_causes(&mut message, &status);
        match status.code() {
            Code::InvalidArgument => Self::InvalidArgument(message),
            Code::NotFound => Self::NotFound(message),
            Code::AlreadyExists => Self::AlreadyExists(message),
            Code::Aborted => Self::Conflict(message),
            Code::FailedPrecondition => Self::FailedPrecondition(message),
            Code::PermissionDenied | Code::Unauthenticated => Self::PermissionDenied(message),
            Code::ResourceExhausted | Code::OutOfRange => Self::ResourceExhausted(message),
            Code::Unimplemented if message.is_empty() => {
                let hint =
                    "clients use `serve all` or `serve query`, which needs --ingest to write";
                Self::Unimplemented(format!("the server does not offer this service: {hint}"))
            }
            Code::Unimplemented => Self::Unimplemented(message),
            Code::Cancelled | Code::DeadlineExceeded => Self::Cancelled(message),
            Code::Unavailable => Self::Unavailable(message),
            Code::Ok | Code::Unknown | Code::Internal | Code::DataLoss => Self::Internal(message),
        }
    }
}

/// An error's message, followed by those of its causes that it does not already quote.
pub fn describe_error(error: &dyn std::error::Error) -> String {
    let mut message = error.to_string();
    append_causes(&mut message, error);
    message
}

fn append_causes(message: &mut String, error: &dyn std::error::Error) {
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !message.contains(&cause) {
            message.push_str(": ");
            message.push_str(&cause);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_survives_a_status() {
        let kinds = [
            Error::InvalidArgument,
            Error::NotFound,
            Error::AlreadyExists,
            Error::Conflict,
            Error::FailedPrecondition,
            Error::PermissionDenied,
            Error::ResourceExhausted,
            Error::Unimplemented,
            Error::Cancelled,
            Error::Unavailable,
            Error::Internal,
        ];
        for kind in kinds {
            let error = kind("why".into());
            assert_eq!(Error::from(Status::from(error.clone())), error);
        }
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let status = Status::from(Error::Internal(format!("a{}", "é".repeat(10_000))));
        assert!(status.message().len() <= MAX_STATUS_MESSAGE_BYTES + 3);
        assert!(status.message().ends_with("é..."));
    }
}
