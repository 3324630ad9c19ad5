//! The DataFusion session that query nodes and workers share.

mod corrections;
mod extent_from_catalog;
mod memory;
mod optimizing;
mod output_limit;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{SchemaProvider, Session};
use datafusion::common::Result;
use datafusion::common::config::Dialect;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionConfig;

use crate::aggregate::AggregateInBuckets;
use crate::join::{self, NearestJoinPlanner};

pub(crate) use corrections::StopAtSameNames;
use extent_from_catalog::ExtentFromCatalog;
pub use memory::{cache_bytes, runtime};
pub(crate) use optimizing::Optimizing;

/// The name of the one SQL catalog.
pub const CATALOG: &str = "quadlake";
/// The name of the SQL schema that holds every table.
pub const SCHEMA: &str = "public";

/// An extension of a session's configuration: what SQL reads for a name that is a path.
pub struct FileTables(pub Arc<dyn SchemaProvider>);

/// A session with Quadlake's settings, functions, rules and planner, and no tables.
///
/// All sessions of a process should share one [`runtime`], and so one memory limit.
pub fn builder(runtime: Arc<RuntimeEnv>) -> SessionStateBuilder {
    let mut builder = SessionStateBuilder::new_with_default_features()
        .with_config(config())
        .with_runtime_env(runtime)
        .with_query_planner(Arc::new(Planner));
    // Without these, no statement has a way to open a file.
    *builder.file_formats() = None;
    *builder.table_factories() = None;
    output_limit::apply(builder.scalar_functions().get_or_insert_default());
    corrections::apply(&mut builder);
    join::register(quadlake_functions::register(builder))
        .with_optimizer_rule(Arc::new(ExtentFromCatalog))
        .with_physical_optimizer_rule(Arc::new(AggregateInBuckets))
}

fn config() -> SessionConfig {
    let mut config = SessionConfig::new()
        .with_default_catalog_and_schema(CATALOG, SCHEMA)
        .with_information_schema(true);
    // A scan that pruning has left with a few rows gains nothing from more partitions.
    config
        .options_mut()
        .execution
        .use_row_number_estimates_to_optimize_partitioning = true;
    config.options_mut().sql_parser.dialect = Dialect::PostgreSQL;
    // A hash join's small side is shared up to this size, which saves shuffling its large side.
    let optimizer = &mut config.options_mut().optimizer;
    optimizer.hash_join_single_partition_threshold = 64 << 20;
    optimizer.hash_join_single_partition_threshold_rows = 1 << 20;
    config
}

/// DataFusion's physical planner, taught Quadlake's own logical nodes.
#[derive(Debug)]
struct Planner;

#[async_trait]
impl QueryPlanner for Planner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(NearestJoinPlanner)])
            .create_physical_plan(plan, session)
            .await
            .map_err(|error| corrections::explain_failure(plan, error))
    }
}
