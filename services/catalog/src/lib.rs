//! The catalog service: the record of a warehouse's tables, snapshots, files and row groups.
//!
//! `proto/quadlake/v1/catalog.proto` is the contract. Statements go through sqlx's `Any` driver and
//! keep to the SQL that SQLite and PostgreSQL share; only `sqlite.rs` and its migrations know which
//! database it is.

mod changes;
mod commit;
mod error;
mod file_summary;
mod schemas;
mod service;
mod sqlite;
mod tables;
mod write;

use std::sync::Arc;

use quadlake_rpc::v1::catalog_server::CatalogServer;
use quadlake_rpc::{CatalogClient, Channel, MAX_MESSAGE_BYTES};
use sqlx::AnyPool;
use tokio::sync::Mutex;
use tonic::service::Routes;

pub use error::Error;
use error::Result;

/// The version of the catalog's tables that this code reads and writes: its last migration.
pub const FORMAT_VERSION: u32 = 1;

/// An open catalog. Cheap to clone. Any number of processes may have the same one open.
#[derive(Debug, Clone)]
pub struct Catalog {
    id: String,
    pool: AnyPool,
    /// Queues this process's commits, which would otherwise poll for the database's lock.
    commit_queue: Arc<Mutex<()>>,
}

impl Catalog {
    fn new(id: String, pool: AnyPool) -> Self {
        Self {
            id,
            pool,
            commit_queue: Arc::default(),
        }
    }

    /// The gRPC service.
    pub fn into_server(self) -> CatalogServer<Self> {
        CatalogServer::new(self).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    /// A client that calls this catalog within the process.
    pub fn client(&self) -> CatalogClient {
        CatalogClient::new(Channel::in_process(Routes::new(self.clone().into_server())))
    }
}

fn check_format_version(found: i64) -> Result<()> {
    if found > i64::from(FORMAT_VERSION) {
        return Err(Error::NewerFormat { found });
    }
    Ok(())
}
