//! The `ST_Transform` that mends a call whose arguments differ in their CRSs.

use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::{Expr, ExprSchemable};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::GeometryType;
use quadlake_raster::field::{as_footprint, is_raster, raster_crs};

/// Such as `ST_Transform(z.geometry, 4326)`. Pixels stay where they are, and so do their footprints.
pub(super) fn mending_transform(arguments: &[Expr], schema: &DFSchema) -> Option<String> {
    let placed = arguments.iter().filter_map(|argument| {
        let field = as_footprint(&argument.to_field(schema).ok()?.1);
        let crs = GeometryType::from_field(&field).ok()??.crs?;
        Some((argument, tiles_beside(argument, &crs, schema), crs))
    });
    let placed: Vec<_> = placed.collect();
    let (_, tiles, target) =
        (placed.iter().find(|(_, tiles, _)| tiles.is_some())).or(placed.first())?;
    let (moved, ..) = placed.iter().find(|(.., crs)| crs != target)?;
    let moved = moved
        .try_as_col()
        .map_or("…".into(), Column::quoted_flat_name);
    let srid = match (target.epsg(), tiles) {
        (Some(code), _) => code.to_string(),
        (None, Some(tiles)) => format!("RS_CRS({})", tiles.quoted_flat_name()),
        (None, None) => "'…'".into(),
    };
    Some(format!("ST_Transform({moved}, {srid})"))
}

/// A column of rasters in this CRS, in the same table as a column.
fn tiles_beside(argument: &Expr, crs: &Crs, schema: &DFSchema) -> Option<Column> {
    let table = argument.try_as_col()?.relation.as_ref();
    let mut rasters = schema
        .iter()
        .filter(|(own, field)| *own == table && is_raster(field));
    let found =
        rasters.find(|(_, field)| raster_crs(field).is_ok_and(|own| own.as_ref() == Some(crs)));
    found.map(Column::from)
}
