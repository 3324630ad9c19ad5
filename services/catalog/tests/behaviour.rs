//! The behavioural suite on SQLite.

mod suite;

use quadlake_catalog::Catalog;
use quadlake_rpc::{CatalogClient, Channel, Listener};
use tempfile::TempDir;
use tonic::service::Routes;

/// A new, empty catalog. Each client has its own connections to the database, as a process would.
struct Backend {
    folder: TempDir,
    over_network: bool,
}

impl Backend {
    async fn new(over_network: bool) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            folder,
            over_network,
        }
    }

    async fn client(&self) -> CatalogClient {
        let catalog = Catalog::open(&self.folder.path().join("catalog.sqlite"))
            .await
            .unwrap();
        if !self.over_network {
            return catalog.client();
        }
        let listener = Listener::bind("127.0.0.1:0").await.unwrap();
        let url = listener.url();
        tokio::spawn(listener.serve(Routes::new(catalog.into_server()), std::future::pending()));
        CatalogClient::new(Channel::connect(&url).await.unwrap())
    }
}

run_suite!(sqlite_in_process: crate::Backend::new(false));
run_suite!(sqlite_over_grpc: crate::Backend::new(true));
