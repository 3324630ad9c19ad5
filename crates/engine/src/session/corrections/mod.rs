//! Corrections to DataFusion 55, where it would give wrong rows or refuse a sound query.
//!
//! `integration-tests/outside/test_random_sql.py` has a case for each. After an upgrade of
//! DataFusion, remove those whose cases pass without them.

mod correlations;
mod filter_above_totals;
mod in_subqueries;
mod multisets;
mod outer_constants;
mod repeated_projections;
mod same_names;
mod simplifying;
mod sorted_inputs;
mod totals;
mod unnested_keys;

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use datafusion::optimizer::OptimizerRule;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;

use correlations::Correlations;
pub(super) use correlations::explain_failure;
use filter_above_totals::FilterAboveTotals;
use in_subqueries::InSubqueries;
use multisets::Multisets;
use outer_constants::OuterConstants;
use repeated_projections::RepeatedProjections;
pub(crate) use same_names::StopAtSameNames;
use simplifying::SimplifySoundly;
use sorted_inputs::TrustSorts;
use unnested_keys::UnnestedKeys;

pub(super) fn apply(builder: &mut SessionStateBuilder) {
    // In `SELECT max(a), max(b + 1)`, it would skip the rows that cannot raise the first.
    let options = builder.config().get_or_insert_default().options_mut();
    options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    // Its two planners disagree on whether some `CASE`s can be null, which an aggregate need not know.
    options.execution.skip_physical_aggregate_schema_check = true;

    let analyzer = &mut builder.analyzer().get_or_insert_default().rules;
    analyzer.insert(0, Arc::new(Correlations));
    analyzer.insert(0, Arc::new(InSubqueries));
    analyzer.insert(0, Arc::new(Multisets));

    let logical: [Arc<dyn OptimizerRule + Send + Sync>; 3] = [
        Arc::new(FilterAboveTotals(Default::default())),
        Arc::new(RepeatedProjections(Default::default())),
        Arc::new(SimplifySoundly(Default::default())),
    ];
    let rules = &mut builder.optimizer().get_or_insert_default().rules;
    for rule in std::mem::take(rules) {
        if ["replace_distinct_aggregate", "optimize_projections"].contains(&rule.name()) {
            rules.push(Arc::new(UnnestedKeys));
        }
        let corrected = logical.iter().find(|own| own.name() == rule.name());
        rules.push(corrected.cloned().unwrap_or(rule));
    }

    let physical: [Arc<dyn PhysicalOptimizerRule + Send + Sync>; 3] = [
        Arc::new(StopAtSameNames(FilterPushdown::new())),
        Arc::new(StopAtSameNames(FilterPushdown::new_post_optimization())),
        Arc::new(TrustSorts),
    ];
    let rules = &mut builder.physical_optimizers().get_or_insert_default().rules;
    rules.insert(0, Arc::new(OuterConstants));
    for rule in rules {
        if let Some(corrected) = physical.iter().find(|own| own.name() == rule.name()) {
            *rule = Arc::clone(corrected);
        }
    }
}
