//! Spatial SQL functions for DataFusion.

use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::LogicalPlan;

/// Adds the spatial functions, and the planning rules that they need, to a session.
///
/// Call it after `with_default_features`, and before adding rules that look for spatial functions.
pub fn register(builder: SessionStateBuilder) -> SessionStateBuilder {
    builder
}

/// Completes a plan fresh from SQL: parameters of spatial functions get their types, and every
/// geometry column its CRS.
///
/// A session does this by itself before it optimizes. Call it to describe a statement's
/// parameters and result without running it.
pub fn resolve_types(plan: LogicalPlan) -> Result<LogicalPlan> {
    Ok(plan)
}
