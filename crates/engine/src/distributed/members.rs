//! Which workers there are, as they come and go.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use datafusion_distributed::GetWorkerInfoRequest;
use futures::future::join_all;
use parking_lot::Mutex;
use quadlake_rpc::{Error, Result, describe_error};
use tokio::net::lookup_host;
use tokio::time::timeout;
use url::Url;

use super::link::Channels;

const REFRESH_EVERY: Duration = Duration::from_secs(2);
const ANSWER_WITHIN: Duration = Duration::from_secs(3);

/// Plans keep their form only within one version.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// One worker, as `grpc[+tls]://HOST:PORT`, or one at each address of a name, as
/// `dns[+tls]://NAME:PORT`.
#[derive(Debug, Clone)]
pub struct WorkerAddress {
    is_lookup: bool,
    scheme: &'static str,
    host: String,
    port: u16,
}

impl FromStr for WorkerAddress {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid =
            || Error::InvalidArgument("use grpc[+tls]://HOST:PORT or dns[+tls]://NAME:PORT".into());
        let url = Url::parse(text).map_err(|_| invalid())?;
        let (is_lookup, scheme) = match url.scheme() {
            "grpc" => (false, "grpc"),
            "grpc+tls" => (false, "grpc+tls"),
            "dns" => (true, "grpc"),
            "dns+tls" => (true, "grpc+tls"),
            _ => return Err(invalid()),
        };
        let (Some(host), Some(port), "" | "/") = (url.host_str(), url.port(), url.path()) else {
            return Err(invalid());
        };
        Ok(Self {
            is_lookup,
            scheme,
            host: host.into(),
            port,
        })
    }
}

impl WorkerAddress {
    fn url(&self) -> Result<Url> {
        parse_url(&format!("{}://{}:{}", self.scheme, self.host, self.port))
    }

    /// A URL's fragment is the name for which the worker's certificate must be.
    async fn resolve(&self) -> Result<Vec<Url>> {
        if !self.is_lookup {
            return Ok(vec![self.url()?]);
        }
        let Self { scheme, host, .. } = self;
        let failed = |why: String| Error::Unavailable(format!("cannot look up {host}: {why}"));
        let found = timeout(ANSWER_WITHIN, lookup_host(format!("{host}:{}", self.port))).await;
        let found = found.map_err(|error| failed(error.to_string()))?;
        let url = |address| {
            let mut url = parse_url(&format!("{scheme}://{address}"))?;
            url.set_fragment(scheme.ends_with("tls").then_some(host));
            Ok(url)
        };
        let found = found.map_err(|error| failed(error.to_string()))?;
        found.map(url).collect()
    }
}

fn parse_url(text: &str) -> Result<Url> {
    Url::parse(text).map_err(|error| Error::InvalidArgument(format!("{text}: {error}")))
}

/// A worker that has answered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Member {
    pub url: Url,
    pub cores: usize,
}

/// What a worker says of itself.
pub(super) fn introduction() -> String {
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    format!("{VERSION} {cores}")
}

#[derive(Debug)]
pub(super) struct Members {
    addresses: Vec<WorkerAddress>,
    pub channels: Arc<Channels>,
    /// In the order of their URLs, which all query nodes share.
    live: Mutex<Arc<[Member]>>,
    /// What was wrong last time, so that each fault is logged once.
    faults: Mutex<BTreeSet<String>>,
}

impl Members {
    /// Keeps the list fresh until it is dropped.
    pub fn watch(addresses: Vec<WorkerAddress>) -> Result<Arc<Self>> {
        let channels = Channels::new();
        // An address that the credentials do not allow is a reason not to start.
        for address in &addresses {
            channels.client(&address.url()?)?;
        }
        let members = Arc::new(Self {
            addresses,
            channels,
            live: Mutex::default(),
            faults: Mutex::default(),
        });
        let watched = Arc::downgrade(&members);
        tokio::spawn(async move {
            while let Some(members) = watched.upgrade() {
                members.refresh().await;
                drop(members);
                tokio::time::sleep(REFRESH_EVERY).await;
            }
        });
        Ok(members)
    }

    /// The workers that answered when they were last asked.
    pub fn last_seen(&self) -> Arc<[Member]> {
        Arc::clone(&self.live.lock())
    }

    /// Like [`Self::last_seen`], but asks again rather than give none.
    pub async fn live(&self) -> Arc<[Member]> {
        match self.last_seen() {
            none if none.is_empty() => self.refresh().await,
            live => live,
        }
    }

    /// Looks the names up, and asks every worker whether it is there.
    pub async fn refresh(&self) -> Arc<[Member]> {
        let (mut urls, mut faults) = (BTreeSet::new(), BTreeSet::new());
        for found in join_all(self.addresses.iter().map(WorkerAddress::resolve)).await {
            match found {
                Ok(found) => urls.extend(found),
                Err(error) => {
                    // The workers may well outlive their name server.
                    urls.extend(self.last_seen().iter().map(|member| member.url.clone()));
                    faults.insert(error.to_string());
                }
            }
        }
        let mut live = Vec::new();
        let answers = join_all(urls.iter().map(|url| self.cores_of(url))).await;
        for (url, answer) in urls.into_iter().zip(answers) {
            match answer {
                Ok(cores) => live.push(Member { url, cores }),
                Err(why) => drop(faults.insert(format!("the worker {url} is left out: {why}"))),
            }
        }
        let known = std::mem::replace(&mut *self.faults.lock(), faults.clone());
        for fault in faults.difference(&known) {
            tracing::warn!("{fault}");
        }
        let live: Arc<[Member]> = live.into();
        if std::mem::replace(&mut *self.live.lock(), Arc::clone(&live)) != live {
            tracing::info!(workers = live.len(), "the workers have changed");
        }
        live
    }

    async fn cores_of(&self, url: &Url) -> Result<usize, String> {
        let mut client = self.channels.client(url).map_err(|e| e.to_string())?;
        let info = match timeout(
            ANSWER_WITHIN,
            client.get_worker_info(GetWorkerInfoRequest {}),
        )
        .await
        {
            Ok(Ok(info)) => info,
            Ok(Err(error)) => {
                return Err(
                    super::fault::transport(&error).unwrap_or_else(|| describe_error(&error))
                );
            }
            Err(_) => return Err(format!("it has not answered in {ANSWER_WITHIN:?}")),
        };
        let (version, cores) = info.version.split_once(' ').unwrap_or((&info.version, ""));
        let cores = cores.parse().ok().filter(|_| version == VERSION);
        cores.ok_or_else(|| format!("it is of version {version}, and this node of {VERSION}"))
    }
}
