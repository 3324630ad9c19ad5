//! Tokens and certificates that change while the process runs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::Result;

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// The last value that could be made.
pub(crate) type Followed<T> = watch::Receiver<Arc<T>>;

/// Makes a value from `files` now, and again whenever one of them changes. `what` names it in the log.
pub(crate) fn follow<T: Send + Sync + 'static>(
    what: &'static str,
    files: Vec<PathBuf>,
    make: impl Fn() -> Result<T> + Send + 'static,
) -> Result<Followed<T>> {
    let mut seen = contents(&files);
    let (latest, followed) = watch::channel(Arc::new(make()?));
    if files.is_empty() {
        return Ok(followed);
    }
    std::thread::spawn(move || {
        while !latest.is_closed() {
            std::thread::sleep(LOOK_EVERY);
            let now = contents(&files);
            if now == seen {
                continue;
            }
            seen = now;
            match make() {
                Ok(value) => {
                    latest.send_replace(Arc::new(value));
                    tracing::info!("the {what} have changed");
                }
                Err(error) => tracing::error!(%error, "the {what} stay as they were"),
            }
        }
    });
    Ok(followed)
}

/// A pipe, such as a shell's `<(...)`, can be read only once, which is left to the maker.
fn contents(files: &[PathBuf]) -> Vec<Option<Vec<u8>>> {
    let read = |path: &PathBuf| path.is_file().then(|| std::fs::read(path).ok())?;
    files.iter().map(read).collect()
}
