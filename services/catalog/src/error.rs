//! What can go wrong in the catalog.

use std::time::Duration;

use quadlake_rpc::Error as RpcError;

use crate::FORMAT_VERSION;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open the catalog {place}: {cause}")]
    Open { place: String, cause: Box<Self> },
    #[error(
        "the catalog has format version {found}, and this Quadlake knows versions up to \
         {FORMAT_VERSION}; upgrade Quadlake"
    )]
    NewerFormat { found: i64 },
    #[error("it is another program's database")]
    ForeignDatabase,
    #[error("there is no table {0:?}")]
    NoSuchTable(String),
    #[error(
        "there is no snapshot {1} of table {0:?}: the table did not exist then, or that version \
         has expired; `quadlake history` lists those that are kept"
    )]
    NoSuchSnapshot(String, u64),
    #[error("there is no file with id {0}")]
    NoSuchFile(u64),
    #[error("the table {0:?} already exists")]
    TableExists(String),
    #[error("the file {0} has been committed before")]
    FileExists(String),
    #[error("a write with the request id {0:?} has been committed before")]
    RequestExists(String),
    #[error("the table {table:?} changed during this write ({change}); nothing was written")]
    Changed { table: String, change: String },
    #[error(
        "the write took so long between signs of life that it lost its lease; nothing was written"
    )]
    LeaseEnded,
    #[error("a vacuum ended the snapshot that was being listed")]
    ExpiredMeanwhile,
    #[error("the database gave no answer in {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("the database takes no connections, or is a standby")]
    Unreachable,
    #[error("{0}")]
    InvalidRequest(String),
    #[error("the catalog is damaged: {0}")]
    Damaged(#[from] prost::DecodeError),
    #[error(transparent)]
    Rpc(#[from] RpcError),
    #[error(transparent)]
    Database(sqlx::Error),
    #[error(transparent)]
    Migration(#[from] sqlx::migrate::MigrateError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    pub(crate) fn changed(table: &str, change: &str) -> Self {
        Self::Changed {
            table: table.into(),
            change: change.into(),
        }
    }

    /// Whether the same call may succeed a moment later.
    pub(crate) fn is_passing(&self) -> bool {
        // PostgreSQL's codes for a lost connection, a shutdown, a start, too many clients, a
        // serialization failure, a deadlock, and the time limits on an idle transaction and on the
        // wait for a lock. SQLite's codes are shorter.
        const CODES: [&str; 7] = ["08", "57P", "53300", "40001", "40P01", "25P03", "55P03"];
        match self {
            Self::Unreachable | Self::ExpiredMeanwhile | Self::TimedOut(_) => true,
            Self::Database(sqlx::Error::Io(_)) => true,
            Self::Database(sqlx::Error::Database(cause)) => (cause.code())
                .is_some_and(|code| code.len() == 5 && CODES.iter().any(|c| code.starts_with(c))),
            _ => false,
        }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        match error {
            // The pool tries a refused connection again until its time is up.
            sqlx::Error::PoolTimedOut => Self::Unreachable,
            error => Self::Database(error),
        }
    }
}

impl From<Error> for RpcError {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            _ if error.is_passing() => {
                Self::Unavailable(format!("the catalog is unavailable: {message}"))
            }
            Error::Open { .. }
            | Error::ForeignDatabase
            | Error::NewerFormat { .. }
            | Error::LeaseEnded => Self::FailedPrecondition(message),
            Error::NoSuchTable(_) | Error::NoSuchSnapshot(..) | Error::NoSuchFile(_) => {
                Self::NotFound(message)
            }
            Error::TableExists(_) | Error::FileExists(_) | Error::RequestExists(_) => {
                Self::AlreadyExists(message)
            }
            Error::Changed { .. } => Self::Conflict(message),
            Error::InvalidRequest(_) => Self::InvalidArgument(message),
            Error::Rpc(error) => error,
            Error::Damaged(_) => Self::Internal(message),
            _ => Self::Internal(format!("the catalog failed: {message}")),
        }
    }
}

impl From<Error> for tonic::Status {
    fn from(error: Error) -> Self {
        RpcError::from(error).into()
    }
}
