//! The planning rules that turn joins on spatial conditions into [`super::SpatialJoinExec`].

mod box_filters;
mod condition;
mod nearest_node;
mod nearest_rule;
mod order;
mod projection;
mod recognize;
mod term;

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;

pub use box_filters::PushBoxFilters;
pub(crate) use box_filters::origin;
pub(super) use box_filters::source_scan;
pub use nearest_node::NearestJoinPlanner;
pub(super) use projection::absorb_projection;

const DISTANCE: &str = "st_distance";
const WITHIN_DISTANCE: &str = "st_dwithin";
const NEAREST: &str = "st_knn";

/// Adds the join's rules to a session. Its planner also needs [`NearestJoinPlanner`].
pub fn register(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    // These come first: DataFusion's own rules flatten joins and move their conditions.
    let logical = &mut builder.optimizer().get_or_insert_default().rules;
    logical.insert(0, Arc::new(nearest_rule::IsolateNearestJoins));
    logical.insert(1, Arc::new(order::ConnectSpatialJoins));
    let physical = &mut builder.physical_optimizers().get_or_insert_default().rules;
    physical.insert(0, Arc::new(recognize::RecognizeSpatialJoins));
    builder.with_physical_optimizer_rule(Arc::new(PushBoxFilters))
}
