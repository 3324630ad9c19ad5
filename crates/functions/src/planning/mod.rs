//! The analyzer rule that settles every geometry's type before a plan is optimized.
//!
//! After it, the geometry arguments of a spatial function are `BinaryView` geometries with one CRS,
//! and every column that holds geometry or rasters says so in its field.

mod advice;
mod arguments;
mod conditions;
mod expressions;
mod fusion;
mod label;
mod map_operators;
mod metres;
mod nodes;
mod spatial_type;
mod spellings;
mod substitution;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::AnalyzerRule;

use crate::families::crs::REPROJECT;
use crate::framework::Function;
use crate::rasters;

pub use conditions::map_conditions;
pub(crate) use map_operators::MapOperators;
pub(crate) use metres::IndexMetres;
pub use metres::Metres;
pub use spellings::GeometryTypes;
pub(crate) use spellings::Spellings;
#[cfg(test)]
pub(crate) use substitution::on_globe;
pub(crate) use substitution::substitutes;

/// The functions that only planning calls. Workers look them up by name.
pub(crate) static HELPERS: &[&Function] = &[
    &REPROJECT,
    &metres::REACH,
    &label::LABEL,
    &rasters::planning::LABEL,
    rasters::planning::KNOWN[0],
    rasters::planning::KNOWN[1],
    &fusion::LINE_LENGTH,
    &fusion::HULL_AREA,
];

#[derive(Debug)]
pub(crate) struct ResolveTypes;

impl AnalyzerRule for ResolveTypes {
    fn name(&self) -> &str {
        "resolve_geometry_types"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        resolve_types(plan)
    }
}

/// Completes a plan fresh from SQL: parameters of spatial functions get their types, and every
/// geometry column its CRS.
///
/// A session does this by itself before it optimizes. Call it to describe a statement's
/// parameters and result without running it.
pub fn resolve_types(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut schemas_are_stale = false;
    let resolved = plan.transform_up_with_subqueries(|node| {
        let mut node = expressions::resolve(node)?;
        schemas_are_stale |= node.transformed;
        if schemas_are_stale {
            node = Transformed::yes(node.data.recompute_schema()?);
        }
        let node = nodes::restore_types(node.data)?;
        schemas_are_stale |= node.transformed;
        Ok(Transformed::new_transformed(node.data, schemas_are_stale))
    })?;
    Ok(resolved.data)
}
