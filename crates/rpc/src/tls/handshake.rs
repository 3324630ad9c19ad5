//! Each new connection gets the certificates of that moment. Open ones are left as they are.

use std::future::ready;
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{Stream, StreamExt};
use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};
use tonic::transport::server::TcpIncoming;
use tower::{BoxError, Service};

use crate::follow::Followed;
use crate::{Error, Result};

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

/// The connections whose handshake succeeds. A slow one holds up no other.
pub(crate) fn accept(
    incoming: TcpIncoming,
    config: Followed<ServerConfig>,
) -> impl Stream<Item = io::Result<server::TlsStream<TcpStream>>> {
    let handshakes = incoming.map(move |socket| {
        let acceptor = TlsAcceptor::from(Arc::clone(&config.borrow()));
        tokio::spawn(async move { timeout(HANDSHAKE_TIME, acceptor.accept(socket?)).await? })
    });
    handshakes
        .buffer_unordered(usize::MAX)
        .filter_map(|joined| {
            let outcome: io::Result<_> = joined.unwrap_or_else(|panic| Err(panic.into()));
            let outcome = outcome.inspect_err(|error| tracing::debug!(%error, "no TLS handshake"));
            ready(outcome.ok().map(Ok))
        })
}

/// Connects to a server whose certificate is for one name.
pub(crate) struct Connector {
    tcp: HttpConnector,
    name: ServerName<'static>,
    config: Followed<ClientConfig>,
}

impl Connector {
    pub fn new(name: &str) -> Result<Self> {
        // A URL has an IPv6 address in brackets.
        let bare = name.trim_matches(['[', ']']).to_owned();
        let invalid = |_| Error::InvalidArgument(format!("no certificate can be for {name:?}"));
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        Ok(Self {
            tcp,
            name: ServerName::try_from(bare).map_err(invalid)?,
            config: super::client()?,
        })
    }
}

impl Service<Uri> for Connector {
    type Response = TokioIo<client::TlsStream<TcpStream>>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.tcp.poll_ready(context).map_err(BoxError::from)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let (socket, name) = (self.tcp.call(uri), self.name.clone());
        let connector = TlsConnector::from(Arc::clone(&self.config.borrow()));
        Box::pin(async move {
            let socket = socket.await?.into_inner();
            Ok(TokioIo::new(connector.connect(name, socket).await?))
        })
    }
}
