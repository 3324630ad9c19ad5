//! The limits on how many queries run at once, and for how long.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use quadlake_rpc::{MAX_MESSAGE_BYTES, telemetry};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use crate::error::catch_panic;
use crate::flight::{DataStream, Reply};

type Result<T> = std::result::Result<T, Status>;

/// What a node allows its clients. The default, for a process's own queries, allows everything.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// For planning a query, and again for running it, up to the last row that the client takes.
    pub time: Option<Duration>,
    /// Queries that are planned or run at once.
    pub queries: usize,
    pub message_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: None,
            queries: Semaphore::MAX_PERMITS,
            message_bytes: MAX_MESSAGE_BYTES,
        }
    }
}

pub(crate) struct Admission {
    pub(crate) limits: Limits,
    places: Arc<Semaphore>,
}

/// A result on its way to the client.
struct Delivery {
    /// Absent once the result has ended, or its time has.
    running: Option<(DataStream, OwnedSemaphorePermit)>,
    failure: Option<Status>,
    client: Waker,
}

impl Admission {
    pub(crate) fn new(limits: Limits) -> Self {
        let places = Arc::new(Semaphore::new(limits.queries));
        let free = Arc::clone(&places);
        telemetry::register_gauge(
            "quadlake_running_queries",
            "Queries that are being planned or run",
            move || (limits.queries - free.available_permits()) as f64,
        );
        Self { limits, places }
    }

    /// Runs a call that has one answer: a plan, or the count of a write.
    pub(crate) async fn plan<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let _place = self.enter()?;
        self.in_time(Instant::now(), call).await
    }

    /// Runs a call that streams rows. When its time is up the query is dropped, with all that it
    /// holds, even if the client has stopped reading.
    pub(crate) async fn stream(
        &self,
        call: impl Future<Output = Reply<DataStream>>,
    ) -> Reply<DataStream> {
        let (place, began) = (self.enter()?, Instant::now());
        let rows = self.in_time(began, call).await?.into_inner();
        let delivery = Arc::new(Mutex::new(Delivery {
            running: Some((rows, place)),
            failure: None,
            client: Waker::noop().clone(),
        }));
        let watchdog = self.limits.time.map(|limit| {
            let delivery = Arc::downgrade(&delivery);
            AbortOnDropHandle::new(tokio::spawn(async move {
                sleep_until(began + limit).await;
                if let Some(delivery) = delivery.upgrade() {
                    let mut delivery = delivery.lock();
                    delivery.failure = delivery.running.take().map(|_| too_long(limit));
                    delivery.client.wake_by_ref();
                }
            }))
        });
        let rows = stream::poll_fn(move |context| {
            let _stopped_with_the_stream = &watchdog;
            let mut delivery = delivery.lock();
            delivery.client.clone_from(context.waker());
            let Some((rows, _)) = &mut delivery.running else {
                return Poll::Ready(delivery.failure.take().map(Err));
            };
            let next = rows.poll_next_unpin(context);
            if matches!(next, Poll::Ready(None | Some(Err(_)))) {
                // The place is free by the time that the client can ask again.
                delivery.running = None;
            }
            next
        });
        Ok(tonic::Response::new(rows.boxed()))
    }

    fn enter(&self) -> Result<OwnedSemaphorePermit> {
        Arc::clone(&self.places).try_acquire_owned().map_err(|_| {
            Status::resource_exhausted(format!(
                "the server is running its limit of {} queries at once (--max-queries); try again",
                self.limits.queries
            ))
        })
    }

    async fn in_time<T>(&self, began: Instant, call: impl Future<Output = Result<T>>) -> Result<T> {
        let call = catch_panic(call);
        let Some(limit) = self.limits.time else {
            return call.await;
        };
        let outcome = timeout_at(began + limit, call).await;
        outcome.unwrap_or_else(|_| Err(too_long(limit)))
    }
}

fn too_long(limit: Duration) -> Status {
    Status::deadline_exceeded(format!(
        "the query passed the server's time limit of {limit:?} (--query-timeout)"
    ))
}
