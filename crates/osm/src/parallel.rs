//! Work on all cores whose results come back in order.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use crate::{Error, Result};

/// Allowed for each piece of work that runs ahead.
const BYTES_PER_TASK: usize = 64 << 20;

/// Maps items on the thread pool, a few ahead of the caller. The pool never waits for the caller,
/// so the writers that share it cannot be starved.
pub(crate) fn map_ahead<T: Send + 'static, U: Send + 'static>(
    items: impl Iterator<Item = Result<T>>,
    memory: usize,
    work: impl Fn(T) -> Result<U> + Send + Sync + 'static,
) -> impl Iterator<Item = Result<U>> {
    let ahead = (memory / BYTES_PER_TASK).clamp(2, 2 * rayon::current_num_threads());
    let (mut items, work, mut running) = (items.fuse(), Arc::new(work), VecDeque::new());
    std::iter::from_fn(move || {
        for item in items.by_ref().take(ahead - running.len()) {
            let (work, (sender, receiver)) = (Arc::clone(&work), sync_channel(1));
            running.push_back(receiver);
            rayon::spawn_fifo(move || {
                // A panic would otherwise end the process, which may be a server.
                let outcome = catch_unwind(AssertUnwindSafe(move || work(item?)));
                // Nobody listens once the load has failed.
                let _ = sender.send(outcome.unwrap_or(Err(Error::Panicked)));
            });
        }
        Some(running.pop_front()?.recv().unwrap_or(Err(Error::Panicked)))
    })
}

/// The items of each list, or the error in its place.
pub(crate) fn flatten<T>(
    lists: impl Iterator<Item = Result<Vec<T>>>,
) -> impl Iterator<Item = Result<T>> {
    lists.flat_map(|list| match list {
        Ok(items) => items.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    })
}
