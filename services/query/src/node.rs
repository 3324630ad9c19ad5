//! A statement's way through the engine, in the steps in which a client asks for it.
//!
//! A driver prepares a statement, asks for its ticket and redeems it, in three calls. Each leaves
//! its work for the next to pick up, and does all of it again if it finds none.

use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::{Field, Schema, SchemaRef};
use bytes::Bytes;
use datafusion::common::DataFusionError;
use datafusion::physical_plan::ExecutionPlan;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use quadlake_engine::catalog::Tables;
use quadlake_engine::{Description, Engine, Query, Statement, client_schema, session};
use quadlake_rpc::{CatalogClient, Result};

use crate::error::from_engine;
use crate::handle::Handle;
use crate::pools::Pools;
use crate::running::{MessageStream, Planned, Running, cancelled};
use crate::weight::Weight;

/// How long, and for how many statements, work waits for a client's next call.
const KEEP_FOR: Duration = Duration::from_secs(30);
const KEEP_STATEMENTS: u64 = 256;

/// The settings of a query node.
#[derive(Debug, Clone, Default)]
pub struct QueryConfig {
    /// The bytes that all queries together may hold before they spill to disk. The default is a
    /// share of the machine's memory.
    pub memory_limit: Option<usize>,
}

#[derive(Clone)]
struct Prepared {
    statement: Arc<Statement>,
    /// Absent if the statement has parameters.
    query: Option<Arc<Query>>,
}

/// What became of a ticket that has not been redeemed.
#[derive(Clone)]
enum Issued {
    Planned(Planned),
    Cancelled,
}

pub(crate) struct Node {
    engine: Arc<Engine>,
    pools: Pools,
    prepared: Cache<Bytes, Prepared>,
    issued: Cache<Bytes, Issued>,
    running: Running,
}

impl Node {
    pub(crate) fn new(
        catalog: CatalogClient,
        warehouse: &quadlake_rpc::Warehouse,
        config: QueryConfig,
    ) -> Result<Self> {
        let runtime = session::runtime(config.memory_limit).map_err(from_engine)?;
        let tables = Tables::new(
            catalog,
            warehouse.store(),
            session::cache_bytes(config.memory_limit),
        );
        let state = session::builder(runtime).build();
        Ok(Self {
            engine: Arc::new(Engine::new(state, tables)),
            pools: Pools::new()?,
            prepared: recent(),
            issued: recent(),
            running: Running::default(),
        })
    }

    pub(crate) fn tables(&self) -> &Tables {
        self.engine.tables()
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Checks and describes a statement.
    pub(crate) async fn prepare(&self, handle: &Handle) -> Result<Description> {
        let statement = Arc::new(Statement::parse(&handle.sql).map_err(from_engine)?);
        let (engine, parsed) = (Arc::clone(&self.engine), Arc::clone(&statement));
        let (description, query) = self
            .planning(&statement, async move {
                if parsed.parameter_count() > 0 {
                    return Ok((engine.describe(&parsed).await?, None));
                }
                let query = engine.resolve(&parsed, &[]).await?;
                let description = Description {
                    parameters: Schema::empty(),
                    result: Some(Arc::clone(query.schema())),
                };
                Ok((description, Some(Arc::new(query))))
            })
            .await?;
        self.prepared
            .insert(handle.id.clone(), Prepared { statement, query });
        Ok(description)
    }

    pub(crate) fn close(&self, handle: &Handle) {
        self.prepared.invalidate(&handle.id);
    }

    /// Plans one execution of a statement, and gives its ticket and the result's columns.
    pub(crate) async fn issue(&self, handle: Handle) -> Result<(Handle, SchemaRef)> {
        let planned = self.plan(&handle).await?;
        let schema = Arc::clone(&planned.schema);
        let ticket = handle.with_new_id();
        self.issued
            .insert(ticket.id.clone(), Issued::Planned(planned));
        Ok((ticket, schema))
    }

    pub(crate) async fn redeem(&self, ticket: &Handle) -> Result<MessageStream> {
        let cancel = self.running.register(ticket.id.clone());
        let planned = match self.issued.remove(&ticket.id) {
            Some(Issued::Planned(planned)) => planned,
            Some(Issued::Cancelled) => return Err(cancelled()),
            None => self.plan(ticket).await?,
        };
        Ok(planned.run(&self.pools, self.engine.task_context(), cancel))
    }

    /// Stops the execution behind a ticket, and says whether this node knew of one.
    pub(crate) fn cancel(&self, ticket: &Handle) -> bool {
        let waiting = self.issued.contains_key(&ticket.id);
        if waiting {
            self.issued.insert(ticket.id.clone(), Issued::Cancelled);
        }
        self.running.cancel(&ticket.id) || waiting
    }

    /// Runs a plan that did not come from SQL.
    pub(crate) fn run(&self, plan: Arc<dyn ExecutionPlan>) -> MessageStream {
        let planned = Planned {
            schema: client_schema(&plan.schema()),
            weight: Weight::of(plan.as_ref()),
            plan,
        };
        planned.run(&self.pools, self.engine.task_context(), Arc::default())
    }

    /// Plans a statement over the latest commits.
    pub(crate) async fn plan(&self, handle: &Handle) -> Result<Planned> {
        let Prepared { statement, query } = match self.prepared.get(&handle.id) {
            Some(prepared) => prepared,
            None => Prepared {
                statement: Arc::new(Statement::parse(&handle.sql).map_err(from_engine)?),
                query: None,
            },
        };
        let values = handle.parameters().map_err(from_engine)?;
        let (engine, parsed) = (Arc::clone(&self.engine), Arc::clone(&statement));
        self.planning(&statement, async move {
            let query = match query {
                Some(query) if values.is_empty() && engine.is_current(&query).await? => query,
                _ => Arc::new(engine.resolve(&parsed, &values).await?),
            };
            let plan = engine.plan(&query).await?;
            Ok(Planned {
                schema: result_schema(&query, plan.as_ref()),
                weight: Weight::of(plan.as_ref()).max(planning_weight(&parsed)),
                plan,
            })
        })
        .await
    }

    async fn planning<T: Send + 'static>(
        &self,
        statement: &Statement,
        work: impl Future<Output = Result<T, DataFusionError>> + Send + 'static,
    ) -> Result<T> {
        let work = async { work.await.map_err(from_engine) };
        self.pools.run(planning_weight(statement), work).await
    }
}

fn planning_weight(statement: &Statement) -> Weight {
    if statement.is_large() {
        Weight::Medium
    } else {
        Weight::Light
    }
}

/// The plan's columns with the query's metadata, which alone keeps a CRS through every operator.
fn result_schema(query: &Query, plan: &dyn ExecutionPlan) -> SchemaRef {
    let physical = plan.schema();
    let fields =
        std::iter::zip(physical.fields(), query.schema().fields()).map(|(physical, logical)| {
            Field::clone(logical)
                .with_data_type(physical.data_type().clone())
                .with_nullable(physical.is_nullable() || logical.is_nullable())
        });
    client_schema(&Schema::new(fields.collect::<Vec<_>>()))
}

fn recent<T: Clone + Send + Sync + 'static>() -> Cache<Bytes, T> {
    Cache::builder()
        .max_capacity(KEEP_STATEMENTS)
        .time_to_live(KEEP_FOR)
        .eviction_policy(EvictionPolicy::lru())
        .build()
}
