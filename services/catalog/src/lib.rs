//! The catalog service: the record of a warehouse's tables, snapshots, files and row groups.
//!
//! `proto/quadlake/v1/catalog.proto` is the contract. Statements go through sqlx's `Any` driver and
//! keep to the SQL that SQLite and PostgreSQL share; only `sqlite.rs`, `postgres.rs` and their
//! migrations know which database it is.

mod changes;
mod commit;
mod error;
mod expiry;
mod file_summary;
mod files;
mod leases;
mod postgres;
mod retry;
mod schemas;
mod service;
mod sqlite;
mod tables;
mod transaction;
mod write;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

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
#[derive(Clone)]
pub struct Catalog {
    id: String,
    pool: AnyPool,
    /// Queues this process's writes, which would otherwise poll for the database's lock.
    write_queue: Arc<Mutex<()>>,
    /// When this process last deleted the records of old commits.
    commits_ended_at_ms: Arc<AtomicI64>,
}

impl Catalog {
    fn new(id: String, pool: AnyPool) -> Self {
        Self {
            id,
            pool,
            write_queue: Arc::default(),
            commits_ended_at_ms: Arc::default(),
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

/// The pool would print its URL, password and all.
impl fmt::Debug for Catalog {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Catalog({})", self.id)
    }
}

async fn identity(pool: &AnyPool) -> Result<(String, i64)> {
    Ok(sqlx::query_as("SELECT id, format_version FROM catalog")
        .fetch_one(pool)
        .await?)
}

/// The catalog's id, unless it has yet to be created or upgraded.
async fn current_id(pool: &AnyPool) -> Result<Option<String>> {
    match identity(pool).await {
        Ok((id, version)) if version >= i64::from(FORMAT_VERSION) => {
            check_format_version(version).map(|()| Some(id))
        }
        Err(error) if error.is_passing() => Err(error),
        // A fault other than a missing table comes up again in the migration.
        _ => Ok(None),
    }
}

fn check_format_version(found: i64) -> Result<()> {
    if found > i64::from(FORMAT_VERSION) {
        return Err(Error::NewerFormat { found });
    }
    Ok(())
}
