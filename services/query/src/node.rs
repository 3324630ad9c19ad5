//! A statement's way through the engine, in the steps in which a client asks for it.
//!
//! A driver prepares a statement, asks for its ticket and redeems it, in three calls. Each leaves
//! its work for the next to pick up, and does all of it again if it finds none.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use bytes::Bytes;
use datafusion::catalog::SchemaProvider;
use datafusion::physical_plan::ExecutionPlan;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use parking_lot::Mutex;
use quadlake_engine::catalog::Tables;
use quadlake_engine::distributed::{Cluster, ClusterConfig};
use quadlake_engine::{Description, Engine, Query, Statement, Write, client_schema, session};
use quadlake_rpc::{CatalogClient, Result};
use tokio_util::task::AbortOnDropHandle;

use crate::error::from_engine;
use crate::handle::Handle;
use crate::head_start::HeadStarts;
use crate::pools::Pools;
use crate::running::{MessageStream, Planned, Running, cancelled};
use crate::weight::Weight;
use crate::writes::Writer;

/// How long, and for how many statements, work waits for a client's next call.
const KEEP_FOR: Duration = Duration::from_secs(30);
const KEEP_STATEMENTS: u64 = 256;

/// How old a plan made ahead may be. Its `now()` is that old too.
const AHEAD_FOR: Duration = Duration::from_millis(100);

/// The settings of a query node.
#[derive(Debug, Clone, Default)]
pub struct QueryConfig {
    /// The bytes that all queries together may hold before they spill to disk. The default is a
    /// share of the machine's memory.
    pub memory_limit: Option<usize>,
    /// The workers that large queries run on.
    pub cluster: ClusterConfig,
    /// Lets SQL name files. Only for a client that is the same user.
    pub files: Option<Arc<dyn SchemaProvider>>,
}

struct Prepared {
    statement: Arc<Statement>,
    /// Absent if the statement has parameters.
    query: Option<Arc<Query>>,
    /// The plan of the first execution, which is made while the client reads its handle.
    ahead: Mutex<Option<(Instant, AbortOnDropHandle<Result<Planned>>)>>,
}

impl Prepared {
    async fn take_plan(&self) -> Option<Planned> {
        let (started, task) = self.ahead.lock().take()?;
        if started.elapsed() > AHEAD_FOR {
            return None;
        }
        // An error comes again when the plan is made in its turn.
        task.await.ok()?.ok()
    }
}

/// What became of a ticket that has not been redeemed.
#[derive(Clone)]
enum Issued {
    Planned(Planned),
    Started(Arc<Mutex<Option<MessageStream>>>),
    Cancelled,
}

pub(crate) struct Node {
    engine: Arc<Engine>,
    pools: Pools,
    prepared: Cache<Bytes, Arc<Prepared>>,
    issued: Cache<Bytes, Issued>,
    running: Running,
    head_starts: HeadStarts,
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
        let cluster = Cluster::start(config.cluster)?;
        let mut state = session::builder(runtime).build();
        if let Some(files) = config.files {
            (state.config_mut()).set_extension(Arc::new(session::FileTables(files)));
        }
        Ok(Self {
            engine: Arc::new(Engine::new(state, tables).with_cluster(cluster)),
            pools: Pools::new()?,
            prepared: recent(),
            issued: recent(),
            running: Running::default(),
            head_starts: HeadStarts::new(),
        })
    }

    pub(crate) fn tables(&self) -> &Tables {
        self.engine.tables()
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Runs a statement that changes a table, and counts the rows.
    pub(crate) async fn write(
        &self,
        writer: &Writer,
        write: Write,
        parameters: RecordBatch,
    ) -> Result<u64> {
        let work = writer
            .clone()
            .run(Arc::clone(&self.engine), write, parameters);
        self.pools.run(Weight::Heavy, work).await
    }

    /// Checks and describes a statement.
    pub(crate) async fn prepare(&self, handle: &Handle) -> Result<Description> {
        if let Some(write) = Write::parse(&handle.sql).map_err(from_engine)? {
            let parameter = |number| Field::new(format!("${number}"), DataType::Null, true);
            let parameters =
                Schema::new(Vec::from_iter((1..=write.parameter_count()).map(parameter)));
            let result = None;
            return Ok(Description { parameters, result });
        }
        let statement = Arc::new(Statement::parse(&handle.sql).map_err(from_engine)?);
        let (engine, parsed) = (Arc::clone(&self.engine), Arc::clone(&statement));
        let work = async move {
            if parsed.parameter_count() > 0 {
                return Ok((engine.describe(&parsed).await.map_err(from_engine)?, None));
            }
            let query = engine.resolve(&parsed, &[]).await.map_err(from_engine)?;
            let description = Description {
                parameters: Schema::empty(),
                result: Some(Arc::clone(query.schema())),
            };
            Ok((description, Some(Arc::new(query))))
        };
        let weight = planning_weight(&statement);
        let (description, query) = self.pools.run(weight, work).await?;
        let ahead = query.clone().map(|query| {
            let work = optimize(Arc::clone(&self.engine), query, weight);
            (Instant::now(), self.pools.spawn(weight, work))
        });
        let prepared = Prepared {
            statement,
            query,
            ahead: Mutex::new(ahead),
        };
        self.prepared.insert(handle.id.clone(), Arc::new(prepared));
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
        let place = (planned.weight == Weight::Light).then(|| self.head_starts.place());
        let issued = match place.flatten() {
            Some(place) => {
                let cancel = self.running.register(ticket.id.clone());
                let messages = planned.run(&self.pools, self.engine.task_context(), cancel);
                Issued::Started(Arc::new(Mutex::new(Some(place.start(messages)))))
            }
            None => Issued::Planned(planned),
        };
        self.issued.insert(ticket.id.clone(), issued);
        Ok((ticket, schema))
    }

    pub(crate) async fn redeem(&self, ticket: &Handle) -> Result<MessageStream> {
        let cancel = self.running.register(ticket.id.clone());
        let planned = match self.issued.remove(&ticket.id) {
            Some(Issued::Planned(planned)) => planned,
            Some(Issued::Started(messages)) => return messages.lock().take().ok_or_else(cancelled),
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
        let values = handle.parameters().map_err(from_engine)?;
        let prepared = self.prepared.get(&handle.id);
        let statement = match &prepared {
            Some(prepared) => Arc::clone(&prepared.statement),
            None => Arc::new(Statement::parse(&handle.sql).map_err(from_engine)?),
        };
        let mut current = None;
        if let Some(prepared) = prepared.filter(|_| values.is_empty())
            && let Some(query) = &prepared.query
            && self.engine.is_current(query).await.map_err(from_engine)?
        {
            if let Some(planned) = prepared.take_plan().await {
                return Ok(planned);
            }
            current = Some(Arc::clone(query));
        }
        let (engine, weight) = (Arc::clone(&self.engine), planning_weight(&statement));
        let work = async move {
            let query = match current {
                Some(query) => query,
                None => Arc::new(
                    engine
                        .resolve(&statement, &values)
                        .await
                        .map_err(from_engine)?,
                ),
            };
            optimize(engine, query, weight).await
        };
        self.pools.run(weight, work).await
    }
}

async fn optimize(engine: Arc<Engine>, query: Arc<Query>, least: Weight) -> Result<Planned> {
    let plan = engine.plan(&query).await.map_err(from_engine)?;
    Ok(Planned {
        schema: result_schema(&query, plan.as_ref()),
        weight: Weight::of(plan.as_ref()).max(least),
        plan,
    })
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
