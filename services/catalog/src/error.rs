//! What can go wrong in the catalog.

use std::path::PathBuf;

use quadlake_rpc::Error as RpcError;

use crate::FORMAT_VERSION;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open the catalog {}: {cause}", path.display())]
    Open { path: PathBuf, cause: Box<Self> },
    #[error(
        "the catalog has format version {found}, and this Quadlake knows versions up to \
         {FORMAT_VERSION}; upgrade Quadlake"
    )]
    NewerFormat { found: i64 },
    #[error("it is another program's database")]
    ForeignDatabase,
    #[error("there is no table {0:?}")]
    NoSuchTable(String),
    #[error("there is no file with id {0}")]
    NoSuchFile(u64),
    #[error("the table {0:?} already exists")]
    TableExists(String),
    #[error("the file {0} has been committed before")]
    FileExists(String),
    #[error(
        "the table {table:?} was given other columns while these rows were being written \
         ({difference}); nothing was added"
    )]
    SchemaChanged { table: String, difference: String },
    #[error("{0}")]
    InvalidRequest(String),
    #[error("the catalog is damaged: {0}")]
    Damaged(#[from] prost::DecodeError),
    #[error(transparent)]
    Rpc(#[from] RpcError),
    #[error(transparent)]
    Database(#[from] sqlx::Error),
    #[error(transparent)]
    Migration(#[from] sqlx::migrate::MigrateError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<Error> for RpcError {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Open { .. } | Error::ForeignDatabase | Error::NewerFormat { .. } => {
                Self::FailedPrecondition(message)
            }
            Error::NoSuchTable(_) | Error::NoSuchFile(_) => Self::NotFound(message),
            Error::TableExists(_) | Error::FileExists(_) => Self::AlreadyExists(message),
            Error::SchemaChanged { .. } => Self::Conflict(message),
            Error::InvalidRequest(_) => Self::InvalidArgument(message),
            Error::Rpc(error) => error,
            Error::Damaged(_) => Self::Internal(message),
            Error::Database(_) | Error::Migration(_) | Error::Io(_) => {
                Self::Internal(format!("the catalog failed: {message}"))
            }
        }
    }
}

impl From<Error> for tonic::Status {
    fn from(error: Error) -> Self {
        RpcError::from(error).into()
    }
}
