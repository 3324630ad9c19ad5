//! Spatial SQL functions for DataFusion, with the names and behaviour of PostGIS.
//!
//! A function is one `Function` value in a module of `families`: its signature, its entry in
//! docs/functions.md, and its kernel. Geometry is a `BinaryView` column of little-endian ISO WKB,
//! whose CRS is in the field's metadata. CRSs are settled in planning, so kernels never see them.

mod aggregates;
mod algorithm;
mod families;
mod framework;
mod planning;
mod rasters;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;

pub use algorithm::envelope::write_envelope;
pub use algorithm::globe::metric::{OnGlobe, Places};
pub use algorithm::globe::reach::Reach;
pub use algorithm::memory::{call_memory, limit_call_memory};
pub use planning::{GeometryTypes, Metres, map_conditions, resolve_types};
pub use quadlake_raster::field::{is_raster, raster_type_name};
pub use quadlake_raster::limit_tile_cache;

/// The names of the spatial functions, as PostGIS spells them.
pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    let scalars = families::ALL.iter().flat_map(|family| family.functions);
    let aggregates = aggregates::ALL
        .iter()
        .map(|aggregate| aggregate.declaration.name)
        .chain(rasters::aggregates::ALL.map(|aggregate| aggregate.declaration.name));
    scalars
        .map(|function| function.declaration.name)
        .chain(aggregates)
}

/// Adds the spatial functions, and the planning rule that they need, to a session.
///
/// Call it after `with_default_features`, and before adding rules that look for spatial functions.
pub fn register(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    let documented = families::ALL.iter().flat_map(|family| family.functions);
    let scalars = documented.chain(planning::HELPERS).copied();
    let scalars = scalars.chain(planning::substitutes()).map(|f| f.udf());
    builder
        .scalar_functions()
        .get_or_insert_default()
        .extend(scalars);
    builder
        .aggregate_functions()
        .get_or_insert_default()
        .extend(
            (aggregates::ALL.iter().map(|aggregate| aggregate.udaf()))
                .chain(rasters::aggregates::ALL.map(|aggregate| aggregate.udaf())),
        );
    // It goes first, because the casts that type coercion adds drop a field's metadata.
    let analyzer = builder.analyzer().get_or_insert_default();
    analyzer.rules.insert(0, Arc::new(planning::ResolveTypes));
    analyzer.rules.insert(1, Arc::new(planning::IndexMetres));
    let planners = builder.expr_planners().get_or_insert_default();
    planners.insert(0, Arc::new(planning::Spellings));
    planners.insert(0, Arc::new(planning::MapOperators));
    builder.with_type_planner(Arc::new(GeometryTypes))
}
