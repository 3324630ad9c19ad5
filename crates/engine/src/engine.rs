//! The steps from a statement to its rows.

use std::fmt::Display;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::metadata::ScalarAndMetadata;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};

use crate::catalog::Tables;
use crate::distributed::Cluster;
use crate::session::Optimizing;
use crate::statement::{Snapshots, Statement};

/// Plans and runs SQL over a warehouse.
///
/// No statement can change a session, so all queries share one, and none pays for a copy.
pub struct Engine {
    state: SessionState,
    task_context: Arc<TaskContext>,
    tables: Arc<Tables>,
    cluster: Option<Arc<Cluster>>,
}

/// A statement with its names and types resolved, over one commit of each table.
pub struct Query {
    plan: LogicalPlan,
    snapshots: Snapshots,
}

impl Query {
    /// The columns of the result.
    pub fn schema(&self) -> &SchemaRef {
        self.plan.schema().inner()
    }
}

/// What a statement takes and gives, as far as that is known before its parameters are.
pub struct Description {
    /// A field for each parameter, of the null type where the statement leaves its type open.
    pub parameters: Schema,
    /// The result's columns, unless they depend on the parameters' values.
    pub result: Option<SchemaRef>,
}

/// The error for a statement or a request that names a table which the warehouse does not have,
/// or which the caller may not read.
pub fn unknown_table(name: impl Display) -> quadlake_rpc::Error {
    let caller = quadlake_rpc::Caller::current();
    let refusal = caller.require(quadlake_rpc::Right::Read, &name.to_string());
    (refusal.err())
        .unwrap_or_else(|| quadlake_rpc::Error::NotFound(format!("there is no table named {name}")))
}

impl Engine {
    /// An engine with a `state` from [`session::builder`](crate::session::builder).
    pub fn new(state: SessionState, tables: Arc<Tables>) -> Self {
        Self {
            task_context: state.task_ctx(),
            state,
            tables,
            cluster: None,
        }
    }

    /// Runs large queries on a cluster's workers.
    pub fn with_cluster(self, cluster: Option<Arc<Cluster>>) -> Self {
        Self { cluster, ..self }
    }

    /// The tables that queries read.
    pub fn tables(&self) -> &Arc<Tables> {
        &self.tables
    }

    /// The session that all queries share.
    pub fn state(&self) -> &SessionState {
        &self.state
    }

    /// The context in which to execute this engine's plans.
    pub fn task_context(&self) -> Arc<TaskContext> {
        Arc::clone(&self.task_context)
    }

    /// Runs a statement without parameters, through all the steps below.
    pub async fn sql(&self, sql: &str) -> Result<SendableRecordBatchStream> {
        let query = self.resolve(&Statement::parse(sql)?, &[]).await?;
        execute_stream(self.plan(&query).await?, self.task_context())
    }

    /// Describes a statement whose parameters have no values yet.
    pub async fn describe(&self, statement: &Statement) -> Result<Description> {
        let planned = statement.plan(&self.state, &self.tables, None).await;
        let plan = match planned.and_then(|(plan, _)| quadlake_functions::resolve_types(plan)) {
            Ok(plan) => Some(plan),
            Err(error) => match error.find_root() {
                DataFusionError::External(cause) if cause.is::<quadlake_rpc::Error>() => {
                    return Err(error);
                }
                // The values may supply what is missing. If not, the error comes again with them.
                _ => None,
            },
        };
        let types = plan
            .as_ref()
            .and_then(|plan| plan.get_parameter_fields().ok());
        let parameters = (1..=statement.parameter_count()).map(|number| {
            let name = format!("${number}");
            match types
                .as_ref()
                .and_then(|types| types.get(&name)?.as_deref())
            {
                Some(field) => field.clone().with_name(name).with_nullable(true),
                None => Field::new(name, DataType::Null, true),
            }
        });
        Ok(Description {
            parameters: Schema::new(parameters.collect::<Vec<_>>()),
            result: plan.map(|plan| Arc::clone(plan.schema().inner())),
        })
    }

    /// Binds a statement to its parameters' values and to the latest commit of each table.
    pub async fn resolve(
        &self,
        statement: &Statement,
        values: &[ScalarAndMetadata],
    ) -> Result<Query> {
        let (plan, snapshots) = statement
            .plan(&self.state, &self.tables, Some(values))
            .await?;
        let (analyzer, options) = (self.state.analyzer(), self.state.config_options());
        let analyze = |plan| analyzer.execute_and_check(plan, options, |_, _| {});
        let plan = match &plan {
            // EXPLAIN runs the analyzer itself, to show its steps, but hides its errors.
            LogicalPlan::Explain(explain) => {
                analyze(explain.plan.as_ref().clone()).and(Ok(plan))?
            }
            _ => analyze(plan)?,
        };
        Ok(Query { plan, snapshots })
    }

    /// Whether nothing has been committed to the query's tables since it was resolved.
    pub async fn is_current(&self, query: &Query) -> Result<bool> {
        query.snapshots.are_latest(&self.tables).await
    }

    /// Optimizes the query and prunes its scans. The plan is good for one execution.
    pub async fn plan(&self, query: &Query) -> Result<Arc<dyn ExecutionPlan>> {
        if let LogicalPlan::Explain(explain) = &query.plan {
            let mut state = self.state.clone();
            if let Some(cluster) = &self.cluster {
                let local = state.create_physical_plan(&explain.plan).await?;
                state = cluster
                    .session_for(&local, &state, false)
                    .await
                    .unwrap_or(state);
            }
            state.mark_start_execution();
            return state.create_physical_plan(&query.plan).await;
        }
        let context = Optimizing::new(&self.state);
        let plan = (self.state.optimizer()).optimize(query.plan.clone(), &context, |_, _| {})?;
        let planner = self.state.query_planner();
        let local = planner.create_physical_plan(&plan, &self.state).await?;
        let reports = matches!(plan, LogicalPlan::Analyze(_));
        if let Some(cluster) = &self.cluster
            && let Some(state) = cluster.session_for(&local, &self.state, reports).await
        {
            return planner.create_physical_plan(&plan, &state).await;
        }
        Ok(local)
    }
}
