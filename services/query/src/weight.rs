//! How much work a plan may be, judged by what is left of its scans after pruning.

use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::unnest::UnnestExec;

/// Work is counted in plain rows. So many bytes count as one.
const BYTES_PER_ROW: f64 = 200.0;
/// So many pairs of a join's inputs count as one row.
const PAIRS_PER_ROW: f64 = 100.0;
/// The length of a list, which is not known before it is read.
const ROWS_PER_LIST: f64 = 100.0;

/// A few row groups.
const LIGHT_ROWS: f64 = 70_000.0;
const MEDIUM_ROWS: f64 = 1_000_000.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Weight {
    /// About a millisecond.
    Light,
    /// Up to about a tenth of a second.
    Medium,
    /// Anything longer, or unknown.
    Heavy,
}

impl Weight {
    pub(crate) fn of(plan: &dyn ExecutionPlan) -> Self {
        match work(plan) {
            ..=LIGHT_ROWS => Self::Light,
            ..=MEDIUM_ROWS => Self::Medium,
            _ => Self::Heavy,
        }
    }
}

fn work(plan: &dyn ExecutionPlan) -> f64 {
    let inputs: Vec<f64> = plan
        .children()
        .iter()
        .map(|child| work(child.as_ref()))
        .collect();
    match inputs[..] {
        [] => leaf_work(plan).unwrap_or(f64::INFINITY),
        _ if plan.is::<RecursiveQueryExec>() => f64::INFINITY,
        [input] if plan.is::<UnnestExec>() => input * ROWS_PER_LIST,
        [left, right] if !plan.is::<UnionExec>() && !plan.is::<ScalarSubqueryExec>() => {
            left + right + left * right / PAIRS_PER_ROW
        }
        _ => inputs.iter().sum(),
    }
}

fn leaf_work(leaf: &dyn ExecutionPlan) -> Option<f64> {
    let statistics = StatisticsContext::new()
        .compute(leaf, &StatisticsArgs::new())
        .ok()?;
    let rows = *statistics.num_rows.get_value()? as f64;
    let bytes = statistics.total_byte_size.get_value().copied().unwrap_or(0) as f64;
    Some(rows.max(bytes / BYTES_PER_ROW))
}
