//! `quadlake serve`: which services each role puts on its port.

use std::time::Duration;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use clap::{ArgMatches, Args, ValueEnum};
use quadlake_catalog::Catalog;
use quadlake_ingest::{Access, IngestService};
use quadlake_query::{ClusterConfig, QueryConfig, WorkerAddress, WorkerService};
use quadlake_rpc::v1::catalog_server::CatalogServer;
use quadlake_rpc::v1::ingest_server::IngestServer;
use quadlake_rpc::{Channel, Forward, Listener, Warehouse};
use tonic::server::NamedService;
use tonic::service::Routes;

use crate::operation::Operation;
use crate::security::ServerFlags;
use crate::services::Storage;
use crate::settings::{Settings, parse_size, refuse_flags};

type CatalogForward = Forward<CatalogServer<Catalog>>;
type IngestForward = Forward<IngestServer<IngestService>>;

/// A worker's clients are services, which answer promptly unless they are gone.
const WORKER_PING_TIME: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Serve {
    /// Which services to run
    #[arg(value_enum, default_value_t = Role::All)]
    role: Role,

    /// Port 0 picks a free port. Any address but a loopback one needs tokens and TLS
    #[arg(
        long,
        env = "QUADLAKE_LISTEN",
        value_name = "HOST:PORT",
        default_value = "127.0.0.1:50051"
    )]
    listen: String,

    /// The ingest service that `serve query` hands writes to. Without one, it only reads
    #[arg(long, env = "QUADLAKE_INGEST", value_name = "URL")]
    ingest: Option<String>,

    /// Let clients have the server load paths or URLs under this prefix. Repeatable
    #[arg(
        long,
        env = "QUADLAKE_ALLOW_SOURCE",
        value_name = "PREFIX",
        value_delimiter = ','
    )]
    allow_source: Vec<String>,

    /// Do not compact tables in the background
    #[arg(long, env = "QUADLAKE_NO_COMPACTION", value_parser = BoolishValueParser::new())]
    no_compaction: bool,

    /// Run large queries on these workers: each is grpc://HOST:PORT, or dns://NAME:PORT for all
    /// addresses of a name
    #[arg(
        long,
        env = "QUADLAKE_WORKERS",
        value_name = "URL,...",
        value_delimiter = ','
    )]
    workers: Vec<WorkerAddress>,

    /// Keep a query from the workers unless it scans this much [default: 32MB]
    #[arg(long, env = "QUADLAKE_WORKERS_FROM", value_name = "SIZE", value_parser = parse_size)]
    workers_from: Option<usize>,

    #[command(flatten)]
    security: ServerFlags,

    #[command(flatten)]
    operation: Operation,
}

#[derive(Clone, Copy, ValueEnum)]
enum Role {
    /// Queries and loads, on one port
    All,
    /// The catalog, for the other roles to use
    Catalog,
    /// Loads
    Ingest,
    /// Flight and Flight SQL
    Query,
    /// The scans and joins that query nodes hand out
    Worker,
}

impl Role {
    fn services(self) -> Vec<&'static str> {
        const FLIGHT: &str = "arrow.flight.protocol.FlightService";
        match self {
            Self::All | Self::Query => vec![FLIGHT, IngestForward::NAME, CatalogForward::NAME],
            Self::Catalog => vec![CatalogForward::NAME],
            Self::Ingest => vec![IngestForward::NAME],
            Self::Worker => vec![WorkerService::NAME],
        }
    }
}

impl Serve {
    pub fn check_flags(&self, matches: &ArgMatches) -> Result<(), clap::Error> {
        let unused: &[&str] = match self.role {
            Role::All => &["ingest"],
            Role::Catalog => &["ingest", "allow_source", "memory_limit", "max_message_size"],
            Role::Ingest => &["ingest"],
            Role::Query => &["allow_source"],
            Role::Worker => &["ingest", "allow_source", "catalog", "max_message_size"],
        };
        if !matches!(self.role, Role::All | Role::Query) {
            let for_queries = ["workers", "workers_from", "query_timeout", "max_queries"];
            refuse_flags(matches, &for_queries, "in this role")?;
        }
        if !matches!(self.role, Role::All | Role::Ingest) {
            refuse_flags(matches, &["max_loads"], "in this role")?;
        }
        refuse_flags(matches, &["server"], "on a server; its address is --listen")?;
        refuse_flags(matches, unused, "in this role")
    }

    pub async fn run(self, settings: &Settings) -> Result<()> {
        let role = self.role.to_possible_value().unwrap_or_default();
        let start = async {
            let protection = self.security.protection(&settings.client);
            let mut listener = Listener::bind_protected(&self.listen, protection).await?;
            if let Role::Worker = self.role {
                listener = listener.pinging_after(WORKER_PING_TIME);
            }
            let routes = self.routes(settings).await?;
            Ok((listener.offering(self.role.services()), routes))
        };
        self.operation.run(role.get_name(), start).await
    }

    async fn routes(&self, settings: &Settings) -> Result<Routes> {
        if let Role::Worker = self.role {
            let warehouse = Warehouse::open(&settings.warehouse)?;
            return Ok(Routes::new(WorkerService::new(
                &warehouse,
                settings.memory_limit,
            )?));
        }
        let mut storage = Storage::create(settings).await?;
        storage.limits = self.operation.limits();
        let service = storage.ingest(
            Access::Under(self.allow_source.clone()),
            settings.memory_limit,
        );
        let service = service.sharing_memory(self.operation.max_loads.into());
        let ingest = || storage.ingest_routes(service.clone());
        if matches!(self.role, Role::All | Role::Ingest) && !self.no_compaction {
            tokio::spawn(service.clone().compact_in_background());
        }
        match self.role {
            Role::All => self.public_routes(&storage, Channel::in_process(ingest()), settings),
            Role::Catalog => Ok(Routes::new(CatalogForward::to(storage.catalog))),
            Role::Ingest => Ok(ingest()),
            Role::Worker => unreachable!("a worker opens no catalog"),
            Role::Query => {
                let ingest = match &self.ingest {
                    Some(address) => Channel::connect_lazy(address)?,
                    None => Channel::in_process(Routes::default()),
                };
                self.public_routes(&storage, ingest, settings)
            }
        }
    }

    /// What clients may reach. Commits and workers' plans name files, so neither is here.
    fn public_routes(
        &self,
        storage: &Storage,
        ingest: Channel,
        settings: &Settings,
    ) -> Result<Routes> {
        let config = QueryConfig {
            files: None,
            memory_limit: settings.memory_limit,
            cluster: ClusterConfig {
                workers: self.workers.clone(),
                least_bytes: self.workers_from,
            },
        };
        // `layout` asks for row groups, which the gate allows only to an admin of all tables.
        let catalog_reads = &[
            "ListTables",
            "GetTable",
            "GetChanges",
            "GetHistory",
            "GetRowGroups",
        ];
        Ok(storage
            .query_service(ingest.clone(), config)?
            .add_service(IngestForward::to(ingest))
            .add_service(CatalogForward::to(storage.catalog.clone()).only(catalog_reads)))
    }
}
