//! Riding out a database that restarts or fails over.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};

use crate::{Error, Result};

/// How long a call may take in all, tries and pauses together.
pub(crate) const READ_TIME: Duration = Duration::from_secs(15);
/// A write may queue behind others, and bring 100,000 files.
pub(crate) const WRITE_TIME: Duration = Duration::from_secs(120);

/// How long a database that fails is tried again.
const PATIENCE: Duration = Duration::from_secs(10);

/// Runs `attempt`, which must be safe to repeat, until it gets through to the database.
pub(crate) async fn retrying<T, F: Future<Output = Result<T>>>(
    limit: Duration,
    attempt: impl FnMut() -> F,
) -> Result<T> {
    let started = tokio::time::Instant::now();
    // Quick at first: after a restart, each pooled connection fails once.
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(2))
        .with_max_delay(Duration::from_millis(500))
        .with_jitter()
        .without_max_times();
    let attempts =
        (attempt.retry(pauses)).when(|error| error.is_passing() && started.elapsed() < PATIENCE);
    let outcome = tokio::time::timeout(limit, attempts).await;
    outcome.unwrap_or(Err(Error::TimedOut(limit)))
}
