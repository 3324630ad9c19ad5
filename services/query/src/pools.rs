//! Threads for CPU-heavy work, apart from those that serve the network.

use std::num::NonZeroUsize;

use quadlake_rpc::{Error, Result, in_current_call};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::task::AbortOnDropHandle;

use crate::error::catch_panic;
use crate::weight::Weight;

/// Room for the deepest statement that the engine accepts. Only the pages in use take memory.
const STACK_BYTES: usize = 64 << 20;

/// A task runs until it yields, which a join's tasks do rarely, so no queue can put a window
/// ahead of them. The operating system can: each weight has threads of its own.
pub(crate) struct Pools {
    medium: Pool,
    heavy: Pool,
}

impl Pools {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            medium: Pool::new("query-medium", || {})?,
            heavy: Pool::new("query-heavy", lower_priority())?,
        })
    }

    /// Starts `work`, which stops when the handle is dropped.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        weight: Weight,
        work: impl Future<Output = T> + Send + 'static,
    ) -> AbortOnDropHandle<T> {
        let work = in_current_call(work);
        AbortOnDropHandle::new(match weight {
            Weight::Light => tokio::spawn(work),
            Weight::Medium => self.medium.handle.spawn(work),
            Weight::Heavy => self.heavy.handle.spawn(work),
        })
    }

    /// Does `work`: in place if it is light, as waking another thread would take longer.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        weight: Weight,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        if weight == Weight::Light {
            return work.await;
        }
        let outcome = self.spawn(weight, catch_panic(work)).await;
        outcome.map_err(|_| Error::Unavailable("the server is shutting down".into()))?
    }
}

struct Pool {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Pool {
    fn new(name: &str, on_thread_start: impl Fn() + Send + Sync + 'static) -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(std::thread::available_parallelism().map_or(1, NonZeroUsize::get))
            .thread_name(name)
            .thread_stack_size(STACK_BYTES)
            .on_thread_start(on_thread_start)
            .enable_all()
            .build()
            .map_err(|error| Error::Internal(format!("cannot start query threads: {error}")))?;
        Ok(Self {
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
        })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // A plain drop blocks, which tokio forbids in async code.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// Gives the thread that calls the result about a third of this thread's claim on a busy core.
fn lower_priority() -> impl Fn() + Send + Sync {
    #[cfg(target_os = "linux")]
    let niceness = rustix::process::getpriority_process(None).unwrap_or(0) + 5;
    move || {
        // Elsewhere the call would apply to the whole process.
        #[cfg(target_os = "linux")]
        if let Err(error) = rustix::process::setpriority_process(None, niceness) {
            tracing::warn!(%error, "large queries run at the same priority as small ones");
        }
    }
}
