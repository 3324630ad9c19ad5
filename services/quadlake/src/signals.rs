//! Ctrl-C and SIGTERM.

use std::fmt;
use std::process::ExitCode;

use anyhow::Result;

/// The process was asked to stop, by the signal with this number.
#[derive(Debug)]
pub struct Interrupted(u8);

impl Interrupted {
    /// What a shell reports for a process that the signal killed.
    pub fn exit_code(&self) -> ExitCode {
        (128 + self.0).into()
    }
}

impl fmt::Display for Interrupted {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// Catches the signals from now on, and waits for the first.
#[cfg(unix)]
pub fn stop_request() -> Result<impl Future<Output = Interrupted>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => Interrupted(2),
            _ = terminate.recv() => Interrupted(15),
        }
    })
}

#[cfg(windows)]
pub fn stop_request() -> Result<impl Future<Output = Interrupted>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
        Interrupted(2)
    })
}

/// Drops `work` on a signal, so that it can remove its unfinished files.
pub async fn interruptible<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let stop = stop_request()?;
    tokio::select! {
        biased;
        interrupted = stop => Err(interrupted.into()),
        result = work => result,
    }
}
