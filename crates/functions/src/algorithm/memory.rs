//! How much memory one call of a function may take.
//!
//! Small arguments can ask for results of any size. No memory pool counts a function's, and an
//! allocation that fails ends the process, with everyone's queries.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::framework::Outcome;

/// An ordinary batch must fit, however low the limit is.
const LEAST: usize = 64 << 20;
/// What the offsets of an array can address.
const MAX_RESULTS: usize = i32::MAX as usize;

static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Sets the bytes that one call of a function may take, for the whole process.
pub fn limit_call_memory(bytes: usize) {
    LIMIT.store(bytes.max(LEAST), Relaxed);
}

/// The bytes that one call of a function may take.
#[inline]
pub fn call_memory() -> usize {
    LIMIT.load(Relaxed)
}

/// Refuses work that needs about this many bytes, if they are too many.
#[inline]
pub(crate) fn check_memory(bytes: usize) -> Outcome<()> {
    match bytes <= call_memory() {
        true => Ok(()),
        false => Err(too_much()),
    }
}

/// Like [`check_memory`], for the results of one batch of rows.
#[inline]
pub(crate) fn check_results(bytes: usize) -> Outcome<()> {
    check_memory(bytes)?;
    match bytes <= MAX_RESULTS {
        true => Ok(()),
        false => Err("the results for one batch of rows are larger than 2 GB".into()),
    }
}

#[cold]
fn too_much() -> Box<dyn std::error::Error + Send + Sync> {
    let megabytes = call_memory() / 1_000_000;
    format!("it needs more than {megabytes} MB at once; ask for less, or raise --memory-limit")
        .into()
}
