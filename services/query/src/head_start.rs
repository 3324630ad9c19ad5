//! Runs a light query while its ticket travels to the client and back.

use std::sync::Arc;

use futures::{FutureExt, StreamExt, stream};
use quadlake_rpc::{Error, in_current_call};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;

use crate::running::MessageStream;

/// A ticket may never be redeemed, so only this many queries get a start, each of this many bytes.
const QUERIES: usize = 16;
const BYTES: usize = 256 << 10;

pub(crate) struct HeadStarts(Arc<Semaphore>);

/// The right to start one query.
pub(crate) struct Place(OwnedSemaphorePermit);

impl HeadStarts {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Semaphore::new(QUERIES)))
    }

    pub(crate) fn place(&self) -> Option<Place> {
        Arc::clone(&self.0).try_acquire_owned().ok().map(Place)
    }
}

impl Place {
    /// The same messages, of which the first are made now.
    pub(crate) fn start(self, mut rest: MessageStream) -> MessageStream {
        let task = AbortOnDropHandle::new(tokio::spawn(in_current_call(async move {
            let (mut first, mut bytes) = (Vec::new(), 0);
            while bytes < BYTES {
                let Some(message) = rest.next().await else {
                    return stream::iter(first).boxed();
                };
                bytes += (message.as_ref()).map_or(BYTES, |message| message.data_body.len());
                first.push(message);
            }
            stream::iter(first).chain(rest).boxed()
        })));
        let messages = task.map(move |started| {
            drop(self.0);
            let stopped = Error::Unavailable("the server is shutting down".into());
            started.unwrap_or_else(|_| stream::iter([Err(stopped)]).boxed())
        });
        messages.flatten_stream().boxed()
    }
}
