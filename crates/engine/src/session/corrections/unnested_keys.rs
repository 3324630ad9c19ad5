//! A correction to what DataFusion believes of unnested rows.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{FunctionalDependencies, Result};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

/// Forgets which columns were unique before an `unnest`.
///
/// DataFusion 55 takes them to be so afterwards too, and drops a `DISTINCT` or a group key. It
/// learns that anew whenever it rebuilds the step.
#[derive(Debug)]
pub(super) struct UnnestedKeys;

impl OptimizerRule for UnnestedKeys {
    fn name(&self) -> &str {
        "unnested_keys"
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let mut is_stale = false;
        let forgotten = plan.transform_up_with_subqueries(|node| match node {
            LogicalPlan::Unnest(mut unnest)
                if !unnest.schema.functional_dependencies().is_empty() =>
            {
                let schema = Arc::unwrap_or_clone(unnest.schema);
                let none = FunctionalDependencies::empty();
                unnest.schema = Arc::new(schema.with_functional_dependencies(none)?);
                is_stale = true;
                Ok(Transformed::yes(LogicalPlan::Unnest(unnest)))
            }
            node if is_stale && !matches!(node, LogicalPlan::Unnest(_)) => {
                node.recompute_schema().map(Transformed::yes)
            }
            node => Ok(Transformed::no(node)),
        })?;
        // That is no reason for another pass.
        Ok(Transformed::no(forgotten.data))
    }
}
