//! Which queries go to the workers, and the session that plans them.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::physical_optimizer::PhysicalOptimizerRule;

use super::Plan;
use super::exec::OnWorkersExec;
use super::members::{Members, WorkerAddress};
use super::split::scanned_bytes;
use super::stage::task_rules;

/// Below this, a query is done in little more time than its tasks would take to start.
const DEFAULT_LEAST_BYTES: usize = 32_000_000;

/// How a query node uses workers.
#[derive(Debug, Clone, Default)]
pub struct ClusterConfig {
    /// With none, every query runs on the query node.
    pub workers: Vec<WorkerAddress>,
    /// A query that scans fewer decoded bytes runs on the query node.
    pub least_bytes: Option<usize>,
}

/// A query node's workers.
#[derive(Debug)]
pub struct Cluster {
    pub(super) members: Arc<Members>,
    pub(super) least_bytes: u64,
}

impl Cluster {
    /// Starts to look for the workers, on the current runtime. `None` if no address is given.
    pub fn start(config: ClusterConfig) -> quadlake_rpc::Result<Option<Arc<Self>>> {
        if config.workers.is_empty() {
            return Ok(None);
        }
        Ok(Some(Arc::new(Self {
            members: Members::watch(config.workers)?,
            least_bytes: config.least_bytes.unwrap_or(DEFAULT_LEAST_BYTES) as u64,
        })))
    }

    /// The session in which to plan a query again, if its `local` plan is worth sending away and
    /// there is a worker to send it to. With `reports`, tasks tell how they ran.
    pub(crate) async fn session_for(
        self: &Arc<Self>,
        local: &Plan,
        state: &SessionState,
        reports: bool,
    ) -> Option<SessionState> {
        if scanned_bytes(local) < self.least_bytes {
            return None;
        }
        let workers = self.members.live().await;
        let Some(cores) = workers.iter().map(|worker| worker.cores).max() else {
            tracing::warn!("no worker answers, so a large query runs on the query node");
            return None;
        };
        let deferred = task_rules();
        let mut rules = state.physical_optimizers().to_vec();
        rules.retain(|rule| deferred.iter().all(|later| later.name() != rule.name()));
        rules.push(Arc::new(RunOnWorkers {
            cluster: Arc::clone(self),
            reports,
        }));
        let mut state = SessionStateBuilder::new_from_existing(state.clone())
            .with_physical_optimizer_rules(rules)
            .build();
        // A plan for one partition has no exchanges at which to cut it.
        state.config_mut().options_mut().execution.target_partitions = cores.max(2);
        Some(state)
    }
}

#[derive(Debug)]
struct RunOnWorkers {
    cluster: Arc<Cluster>,
    reports: bool,
}

impl PhysicalOptimizerRule for RunOnWorkers {
    fn optimize(&self, plan: Plan, _config: &ConfigOptions) -> Result<Plan> {
        let cluster = Arc::clone(&self.cluster);
        Ok(Arc::new(OnWorkersExec::new(plan, cluster, self.reports)))
    }

    fn name(&self) -> &str {
        "run_on_workers"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
