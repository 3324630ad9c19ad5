//! Errors on their way from a worker to the client.
//!
//! datafusion-distributed keeps only the text of an error that is not DataFusion's own, so a task
//! writes the error's kind into that text.

use datafusion::common::DataFusionError;
use quadlake_rpc::Error;
use tonic::{Code, Status};

use crate::catalog::external;

const MARK: &str = "worker status ";

pub(super) fn for_sending(error: Error) -> DataFusionError {
    let status = Status::from(error);
    let text = format!("{MARK}{}: {}", status.code() as i32, status.message());
    DataFusionError::External(text.into())
}

/// Undoes [`for_sending`], and leaves other errors as they are.
pub(super) fn received(error: DataFusionError) -> DataFusionError {
    let sent = |text: String| {
        let text = text.trim_start_matches("External error: ");
        let (code, message) = text.strip_prefix(MARK)?.split_once(": ")?;
        Some(Status::new(Code::from_i32(code.parse().ok()?), message))
    };
    match sent(error.find_root().to_string()) {
        Some(status) => external(Error::from(status)),
        None => error,
    }
}

/// Why a call failed, if it was not the task behind it that did.
pub(super) fn transport(error: &DataFusionError) -> Option<String> {
    Some(Error::from(cause::<Status>(error)?.clone()).to_string())
}

pub(super) fn is_unavailable(error: &DataFusionError) -> bool {
    matches!(cause(error), Some(Error::Unavailable(_)))
}

fn cause<E: std::error::Error + 'static>(error: &DataFusionError) -> Option<&E> {
    match error.find_root() {
        DataFusionError::External(cause) => cause.downcast_ref(),
        _ => None,
    }
}
