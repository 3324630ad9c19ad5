//! Queries that run across workers.
//!
//! A query node plans as it does for one machine, and `split` then cuts that plan into stages. Each
//! stage runs as one task on every worker, or as a single task. datafusion-distributed carries the
//! plans and the rows; `exec` watches over it, and starts again when a worker is lost.

mod attempt;
mod broadcast;
mod cluster;
mod codec;
mod exec;
mod fault;
mod link;
mod members;
mod report;
mod share;
mod split;
mod stage;
mod task;
mod worker;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_plan::{ChildrenPropertiesMode, ExecutionPlan, ReplaceChildrenOptions};

pub use cluster::{Cluster, ClusterConfig};
pub use members::WorkerAddress;
pub use task::with_task_end;
pub use worker::worker_service;

type Plan = Arc<dyn ExecutionPlan>;

fn with_children(plan: &Plan, children: Vec<Plan>) -> Result<Plan> {
    let options = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute);
    Arc::clone(plan).replace_children(children, options)
}

fn partitions(plan: &Plan) -> usize {
    plan.properties().partitioning.partition_count()
}
