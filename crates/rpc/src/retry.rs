//! Trying a catalog call again while the catalog or its database is away.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use http::request::Parts;
use http_body_util::{BodyExt, Full};
use tokio::time::{Instant, timeout_at};
use tonic::body::Body;
use tonic::{Code, Status};

use crate::{Channel, Error, Outbound, Result, telemetry};

pub(crate) const FIRST_DELAY: Duration = Duration::from_millis(50);
pub(crate) const LONGEST_DELAY: Duration = Duration::from_secs(1);

/// The catalog's methods are unary, and harmless to repeat: a commit that comes twice counts once.
const CATALOG: &str = "/quadlake.v1.Catalog/";

pub(crate) fn is_repeatable(path: &str) -> bool {
    path.starts_with(CATALOG)
}

/// A read is quick, so silence is a failure. A large commit may take any time.
fn is_read(path: &str) -> bool {
    let method = path.trim_start_matches(CATALOG);
    method.starts_with("Get") || method.starts_with("List")
}

/// Repeats a call that finds its service unavailable, with growing pauses, for a bounded time.
pub(crate) async fn send(
    channel: Channel,
    request: http::Request<Body>,
) -> Result<http::Response<Body>> {
    let (head, body) = request.into_parts();
    let message = body.collect().await?.to_bytes();
    let pauses = ExponentialBuilder::new()
        .with_min_delay(FIRST_DELAY)
        .with_max_delay(LONGEST_DELAY)
        .with_jitter()
        .with_jitter_seed(RandomState::new().hash_one(()))
        .without_max_times();
    let patience = Outbound::get().retry_for;
    let deadline = Instant::now() + patience;
    let mut last_failure = None;
    let attempts = (|| attempt(channel.clone(), head.clone(), message.clone()))
        .retry(pauses)
        .when(|error| matches!(error, Error::Unavailable(_)) && Instant::now() < deadline)
        .notify(|error, _| {
            telemetry::count_catalog_retry();
            if last_failure.replace(error.to_string()).is_none() {
                tracing::warn!(%error, "trying the catalog again, for up to {patience:?}");
            }
        });
    let outcome = match is_read(head.uri.path()) {
        true => timeout_at(deadline, attempts).await,
        false => Ok(attempts.await),
    };
    let cause = match outcome {
        Ok(Err(Error::Unavailable(cause))) => cause,
        Ok(answer) => return answer,
        Err(_) => last_failure.unwrap_or_else(|| "it did not answer".into()),
    };
    Err(Error::Unavailable(format!(
        "gave up on the catalog after {patience:?} (--retry-for): {cause}"
    )))
}

async fn attempt(channel: Channel, head: Parts, message: Bytes) -> Result<http::Response<Body>> {
    let request = http::Request::from_parts(head, Body::new(Full::new(message)));
    let (head, body) = channel.send(request).await?.into_parts();
    match Status::from_header_map(&head.headers) {
        Some(status) if status.code() == Code::Unavailable => Err(status.into()),
        Some(_) => Ok(http::Response::from_parts(head, body)),
        // The connection can also break within the answer.
        None => Ok(http::Response::from_parts(
            head,
            Body::new(body.collect().await?),
        )),
    }
}
