//! Clients of S3, Google Cloud Storage and Azure Blob Storage.

use std::sync::Arc;
use std::time::{Duration, Instant};

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService,
    SpawnedReqwestConnector,
};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::path::Path;
use object_store::{BackoffConfig, ClientOptions, ObjectStore, RetryConfig};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tracing::Instrument;
use url::Url;

use crate::retry::{FIRST_DELAY, LONGEST_DELAY};
use crate::{Error, Outbound, Result, describe_error, telemetry};

/// Opens the store behind an `s3://`, `gs://` or `az://` URL, with the credentials in the usual
/// environment variables, and gives the URL's path within it.
pub fn open_url(url: &Url) -> Result<(Arc<dyn ObjectStore>, Path)> {
    let failed = |cause: &dyn std::fmt::Display| {
        Error::InvalidArgument(format!("cannot open {url}: {cause}"))
    };
    if url.password().is_some() || url.query().is_some() {
        return Err(failed(&"credentials and options belong in the environment"));
    }
    let retry = RetryConfig {
        backoff: BackoffConfig {
            init_backoff: FIRST_DELAY,
            max_backoff: LONGEST_DELAY,
            base: 3.0,
        },
        max_retries: u16::MAX.into(),
        retry_timeout: Outbound::get().retry_for,
    };
    macro_rules! build {
        ($builder:expr) => {{
            // On the runtime that serves the network: a busy query's threads would stall the pool.
            let connector = Counted(SpawnedReqwestConnector::new(Handle::current()));
            let builder = $builder.with_url(url.as_str()).with_retry(retry);
            let store = builder.with_http_connector(connector).build();
            Arc::new(store.map_err(|error| failed(&error))?)
        }};
    }
    let store: Arc<dyn ObjectStore> = match url.scheme() {
        "s3" => build!(allow_named_http(AmazonS3Builder::from_env())),
        "gs" => build!(GoogleCloudStorageBuilder::from_env()),
        "az" => build!(MicrosoftAzureBuilder::from_env()),
        "memory" => Arc::new(object_store::memory::InMemory::new()),
        _ => return Err(failed(&"use an s3://, gs:// or az:// URL")),
    };
    let path = Path::from_url_path(url.path()).map_err(|error| failed(&error))?;
    Ok((store, path))
}

/// An endpoint that is given as `http://` is meant so, as with AWS's own tools.
fn allow_named_http(builder: AmazonS3Builder) -> AmazonS3Builder {
    let endpoint = builder.get_config_value(&AmazonS3ConfigKey::S3Endpoint);
    match endpoint.or_else(|| builder.get_config_value(&AmazonS3ConfigKey::Endpoint)) {
        Some(endpoint) if endpoint.starts_with("http://") => builder.with_allow_http(true),
        _ => builder,
    }
}

/// Puts each request, retries included, in the metrics and the trace.
#[derive(Debug)]
struct Counted<T>(T);

impl HttpConnector for Counted<SpawnedReqwestConnector> {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Counted(self.0.connect(options)?)))
    }
}

#[tonic::async_trait]
impl HttpService for Counted<HttpClient> {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (method, began) = (request.method().clone(), Instant::now());
        let span = tracing::debug_span!(
            "object store",
            otel.kind = "client",
            http.request.method = method.as_str(),
            url.path = request.uri().path(),
        );
        let host = request.uri().authority().cloned();
        let response = self.0.execute(request).instrument(span).await;
        let status = response.as_ref().ok().map(|r| r.status().as_u16());
        telemetry::count_store_request(method.as_str(), status, began.elapsed().as_secs_f64());
        let cause = match &response {
            Err(error) => Some(describe_error(error)),
            Ok(_) => (status.filter(|&code| code == 429 || code >= 500))
                .map(|code| format!("the status is {code}")),
        };
        if let Some((host, cause)) = host.zip(cause)
            && is_time_to_warn()
        {
            tracing::warn!(%host, cause, "a request for the object store failed, and may be repeated");
        }
        response
    }
}

/// Repeats can go on for all of `--retry-for`, which must be neither silent nor a flood.
fn is_time_to_warn() -> bool {
    const PAUSE: Duration = Duration::from_secs(30);
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last = LAST.lock();
    let is_time = last.is_none_or(|last| last.elapsed() >= PAUSE);
    if is_time {
        *last = Some(Instant::now());
    }
    is_time
}
