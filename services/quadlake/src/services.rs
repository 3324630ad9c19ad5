//! Wiring: opens a warehouse with its catalog, and builds the services that run on them.

use anyhow::{Context, Result, bail};
use quadlake_catalog::Catalog;
use quadlake_ingest::{Access, IngestConfig, IngestService};
use quadlake_query::{Limits, QueryConfig, QueryService};
use quadlake_rpc::{CatalogClient, Channel, Location, Warehouse};
use tonic::service::Routes;

use crate::settings::{CatalogLocation, Settings};

/// A warehouse, and the catalog that it belongs to.
pub struct Storage {
    pub warehouse: Warehouse,
    pub catalog: Channel,
    /// What the services built here allow their clients.
    pub limits: Limits,
}

impl Storage {
    /// Opens both, and creates what is missing.
    pub async fn create(settings: &Settings) -> Result<Self> {
        let catalog = settings.catalog()?;
        let warehouse = create_warehouse(&settings.warehouse)?;
        check_catalog_file(&warehouse, &catalog).await?;
        let storage = Self {
            warehouse,
            catalog: open_catalog(&catalog).await?,
            limits: Limits::default(),
        };
        let catalog_id = storage.check_pairing().await?;
        storage.warehouse.claim(&catalog_id).await?;
        Ok(storage)
    }

    /// Opens both if they exist, and creates nothing.
    async fn open(settings: &Settings) -> Result<Option<Self>> {
        let catalog = settings.catalog()?;
        let warehouse = match Warehouse::open(&settings.warehouse) {
            Err(quadlake_rpc::Error::NotFound(_)) => return Ok(None),
            warehouse => warehouse?,
        };
        if !check_catalog_file(&warehouse, &catalog).await? {
            return Ok(None);
        }
        let storage = Self {
            warehouse,
            catalog: open_catalog(&catalog).await?,
            limits: Limits::default(),
        };
        storage.check_pairing().await?;
        Ok(Some(storage))
    }

    /// No tables and no trace on disk.
    async fn empty() -> Result<Self> {
        Ok(Self {
            warehouse: Warehouse::open(&Location::Remote("memory:///".parse()?))?,
            catalog: in_process(Catalog::in_memory().await?),
            limits: Limits::default(),
        })
    }

    /// Refuses a warehouse and a catalog that are not each other's, and gives the catalog's id.
    async fn check_pairing(&self) -> Result<String> {
        let catalog = CatalogClient::new(self.catalog.clone());
        let id = catalog.id().await?;
        // A writer claims before it commits, so the claim is looked for again after the tables.
        let unclaimed = async || anyhow::Ok(self.warehouse.catalog_id().await?.is_none());
        if unclaimed().await? && !catalog.tables().await?.is_empty() && unclaimed().await? {
            bail!(
                "the catalog's tables are in another warehouse than {}; name it with --warehouse",
                self.warehouse.location()
            );
        }
        self.warehouse.check(&id).await?;
        Ok(id)
    }

    pub fn ingest(&self, access: Access, memory_limit: Option<usize>) -> IngestService {
        let catalog = CatalogClient::new(self.catalog.clone());
        let config = IngestConfig {
            memory_limit,
            access,
        };
        IngestService::new(catalog, self.warehouse.clone(), config)
    }

    pub fn ingest_routes(&self, service: IngestService) -> Routes {
        Routes::new(
            service
                .into_server()
                .max_decoding_message_size(self.limits.message_bytes),
        )
    }

    /// Hands writes to `ingest`.
    pub fn query_service(&self, ingest: Channel, config: QueryConfig) -> Result<Routes> {
        let catalog = CatalogClient::new(self.catalog.clone());
        let service = QueryService::new(catalog, self.warehouse.clone(), ingest, config)?;
        Ok(Routes::new(service.with_limits(self.limits).into_server()))
    }
}

pub fn create_warehouse(location: &Location) -> Result<Warehouse> {
    if let Location::Directory(folder) = location
        && !folder.exists()
    {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot create the warehouse {location}"))?;
    }
    Ok(Warehouse::open(location)?)
}

/// Whether the catalog exists. It is an error if it does not, and the warehouse belongs to one.
async fn check_catalog_file(warehouse: &Warehouse, catalog: &CatalogLocation) -> Result<bool> {
    let CatalogLocation::Sqlite(path) = catalog else {
        return Ok(true);
    };
    // In this order, because another process may be making the catalog and then claiming.
    match (warehouse.catalog_id().await?, path.exists()) {
        (Some(owner), false) => bail!(
            "the warehouse {} belongs to catalog {owner}, and there is no catalog at {}; \
             name its own with --catalog",
            warehouse.location(),
            path.display()
        ),
        (_, exists) => Ok(exists),
    }
}

async fn open_catalog(location: &CatalogLocation) -> Result<Channel> {
    Ok(match location {
        CatalogLocation::Sqlite(path) => in_process(Catalog::open(path).await?),
        CatalogLocation::Postgres(url) => in_process(Catalog::connect(url).await?),
        // The first call waits for a catalog that is still starting.
        CatalogLocation::Service(address) => Channel::connect_lazy(address)?,
    })
}

fn in_process(catalog: Catalog) -> Channel {
    Channel::in_process(Routes::new(catalog.into_server()))
}

/// Where a command's clients lead: to a server, or to services in this process.
#[allow(clippy::large_enum_variant, reason = "a command has one")]
pub enum Connection {
    Remote(Channel),
    Embedded {
        storage: Storage,
        memory_limit: Option<usize>,
        /// The warehouse that was asked for, if an empty one stands in for it.
        missing: Option<Location>,
    },
}

impl Connection {
    pub async fn for_writing(settings: &Settings) -> Result<Self> {
        if let Some(address) = &settings.server {
            return Ok(Self::Remote(Channel::connect(address).await?));
        }
        Ok(Self::Embedded {
            storage: Storage::create(settings).await?,
            memory_limit: settings.memory_limit,
            missing: None,
        })
    }

    /// Creates nothing. Without a warehouse, queries that name no table still run.
    pub async fn for_reading(settings: &Settings) -> Result<Self> {
        if let Some(address) = &settings.server {
            return Ok(Self::Remote(Channel::connect(address).await?));
        }
        let (storage, missing) = match Storage::open(settings).await? {
            Some(storage) => (storage, None),
            None => (Storage::empty().await?, Some(settings.warehouse.clone())),
        };
        Ok(Self::Embedded {
            storage,
            memory_limit: settings.memory_limit,
            missing,
        })
    }

    /// Why there are no tables, if the reason is that there is no warehouse.
    pub fn missing_warehouse(&self) -> Option<String> {
        match self {
            Self::Embedded {
                missing: Some(location),
                ..
            } => Some(format!(
                "there is no warehouse at {location}; `quadlake ingest` makes one, and \
                 --warehouse names another"
            )),
            _ => None,
        }
    }

    pub fn catalog(&self) -> CatalogClient {
        CatalogClient::new(match self {
            Self::Remote(server) => server.clone(),
            Self::Embedded { storage, .. } => storage.catalog.clone(),
        })
    }

    pub fn ingest(&self) -> Channel {
        match self {
            Self::Remote(server) => server.clone(),
            // What was written to the stand-in would be lost.
            Self::Embedded {
                missing: Some(_), ..
            } => Channel::in_process(Routes::default()),
            Self::Embedded {
                storage,
                memory_limit,
                ..
            } => Channel::in_process(
                storage.ingest_routes(storage.ingest(Access::Anywhere, *memory_limit)),
            ),
        }
    }

    pub fn query(&self) -> Result<Channel> {
        Ok(match self {
            Self::Remote(server) => server.clone(),
            Self::Embedded {
                storage,
                memory_limit,
                ..
            } => {
                let config = QueryConfig {
                    files: Some(std::sync::Arc::new(crate::local_files::LocalFiles)),
                    memory_limit: *memory_limit,
                    ..QueryConfig::default()
                };
                Channel::in_process(storage.query_service(self.ingest(), config)?)
            }
        })
    }
}
