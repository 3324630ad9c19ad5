//! The engine's errors and panics, as messages for a user.

use std::any::Any;
use std::error::Error as StdError;
use std::panic::AssertUnwindSafe;

use arrow::error::ArrowError;
use datafusion::common::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;
use futures::FutureExt;
use quadlake_rpc::{Error, describe_error};
use tonic::Status;

/// Finds the cause under the engine's layers of context, and its kind.
pub(crate) fn from_engine(error: impl Into<DataFusionError>) -> Error {
    let error = error.into();
    let root = error.find_root();
    match root {
        DataFusionError::SQL(cause, _) => Error::InvalidArgument(match cause.as_ref() {
            ParserError::ParserError(why) | ParserError::TokenizerError(why) => {
                format!("syntax error: {why}")
            }
            other => other.to_string(),
        }),
        DataFusionError::Plan(why)
        | DataFusionError::Execution(why)
        | DataFusionError::Configuration(why) => Error::InvalidArgument(without_prefixes(why)),
        DataFusionError::SchemaError(cause, _) => {
            // One line advises a setting that clients do not have.
            let message = cause.to_string();
            let lines = message
                .lines()
                .filter(|line| !line.contains("enable_ident_normalization"));
            Error::InvalidArgument(lines.collect::<Vec<_>>().join("\n"))
        }
        DataFusionError::NotImplemented(what) => {
            Error::Unimplemented(format!("not supported: {what}"))
        }
        DataFusionError::ResourcesExhausted(why) => Error::ResourceExhausted(format!(
            "the query needs more than the server's limits allow (see --memory-limit): {why}"
        )),
        DataFusionError::ArrowError(cause, _) => match cause.as_ref() {
            ArrowError::ExternalError(cause) => from_cause(cause.as_ref()),
            ArrowError::IoError(..) | ArrowError::ParquetError(_) => from_cause(cause.as_ref()),
            ArrowError::InvalidArgumentError(why)
            | ArrowError::CastError(why)
            | ArrowError::ParseError(why)
            | ArrowError::ComputeError(why) => Error::InvalidArgument(why.clone()),
            other => Error::InvalidArgument(other.to_string()),
        },
        DataFusionError::External(cause) => from_cause(cause.as_ref()),
        DataFusionError::Internal(why) => Error::Internal(why.clone()),
        _ => match root.source() {
            Some(cause) => from_cause(cause),
            None => Error::Internal(root.message().into_owned()),
        },
    }
}

/// Classifies an error that the engine only carried.
fn from_cause(error: &(dyn StdError + 'static)) -> Error {
    let causes = || std::iter::successors(Some(error), |&cause| cause.source());
    for cause in causes() {
        if let Some(known) = cause.downcast_ref::<Error>() {
            return known.clone();
        }
        if let Some(status) = cause.downcast_ref::<Status>() {
            return status.clone().into();
        }
    }
    if let Some(error) = Error::from_store(error) {
        return error;
    }
    if causes().any(|cause| {
        cause.is::<std::io::Error>()
            || cause.is::<parquet::errors::ParquetError>()
            || cause.is::<tokio::task::JoinError>()
    }) {
        return Error::Internal(describe_error(error));
    }
    // What is left comes from functions, about their arguments.
    Error::InvalidArgument(describe_error(error))
}

/// DataFusion sometimes quotes one error in another.
fn without_prefixes(message: &str) -> String {
    [
        "Error during planning: ",
        "Execution error: ",
        "Internal error: ",
    ]
    .iter()
    .fold(message.to_owned(), |message, prefix| {
        message.replace(prefix, "")
    })
}

pub(crate) fn from_panic(payload: Box<dyn Any + Send>) -> Error {
    let message = (payload.downcast_ref::<String>().map(String::as_str))
        .or_else(|| payload.downcast_ref::<&str>().copied())
        .unwrap_or("no message");
    Error::Internal(format!("the query met a fault in the server: {message}"))
}

/// Makes a panic in `work` its error.
pub(crate) async fn catch_panic<T, E: From<Error>>(
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    outcome.unwrap_or_else(|payload| Err(from_panic(payload).into()))
}
