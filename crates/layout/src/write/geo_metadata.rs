//! The `geo` metadata, which makes a Parquet file GeoParquet.

use quadlake_geometry::field::Edges;
use serde_json::{Map, Value, json};

use super::measure::Contents;
use super::options::GeoParquetVersion;
use super::schema::{COVERING_MEMBERS, FileSchema, GeometryColumn};

/// The metadata of a file with these contents, or `None` if it has no geometry column.
pub(super) fn geo_metadata(schema: &FileSchema, contents: &[Contents]) -> Option<String> {
    let name = |geometry: &GeometryColumn| schema.rows.field(geometry.index).name().clone();
    let columns: Map<String, Value> = (schema.geometries.iter().zip(contents))
        .map(|(geometry, contents)| (name(geometry), column(geometry, contents, schema.version)))
        .collect();
    let version = match schema.version {
        GeoParquetVersion::V2_0 => "2.0.0",
        _ => "1.1.0",
    };
    let sort_key = (schema.geometries.iter()).find(|own| Some(own.index) == schema.sort_column);
    let primary = name(sort_key.or(schema.geometries.first())?);
    // By the creator, a later load tells these coverings from columns of the user's own.
    let creator = json!({"library": "quadlake"});
    let geo = json!({"version": version, "creator": creator, "primary_column": primary, "columns": columns});
    Some(geo.to_string())
}

fn column(geometry: &GeometryColumn, contents: &Contents, version: GeoParquetVersion) -> Value {
    let is_old = version == GeoParquetVersion::V1_1;
    let mut types: Vec<String> = contents.types.names().collect();
    // Version 1.1 has no names for measured types; an empty list means that any type may occur.
    if is_old && types.iter().any(|name| name.ends_with('M')) {
        types.clear();
    }
    let encoding = geometry
        .native
        .map_or("WKB".into(), |(kind, _)| kind.name().to_lowercase());
    let mut column = json!({"encoding": encoding, "geometry_types": types});
    match &geometry.geometry_type.crs {
        None => column["crs"] = Value::Null,
        Some(crs) if crs.is_wgs84() => {}
        Some(crs) => column["crs"] = crs.to_projjson(),
    }
    let edges = geometry.geometry_type.edges;
    if edges != Edges::Planar {
        column["edges"] = if is_old { Edges::Spherical } else { edges }.name().into();
    }
    if let Some(bbox) = contents.bounds(edges) {
        column["bbox"] = match contents.height_range() {
            Some([zmin, zmax]) => json!([bbox.xmin, bbox.ymin, zmin, bbox.xmax, bbox.ymax, zmax]),
            None => json!([bbox.xmin, bbox.ymin, bbox.xmax, bbox.ymax]),
        };
    }
    if let Some(covering) = &geometry.covering
        && contents.vertices_bound(edges)
    {
        let paths = COVERING_MEMBERS.map(|member| (member.into(), json!([covering, member])));
        column["covering"] = json!({"bbox": Map::from_iter(paths)});
    } else if let Some(boxes) = &geometry.covering {
        column["quadlake:boxes"] = json!(boxes);
    }
    column
}
