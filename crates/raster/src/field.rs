//! Raster columns in Arrow: binary, with the CRS in metadata like that of GeoArrow.

use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::{self, FieldError, GeometryType};

pub const EXTENSION_NAME: &str = "quadlake.raster";

pub fn is_raster(field: &Field) -> bool {
    field.extension_type_name() == Some(EXTENSION_NAME)
}

/// A nullable column of tiles, held in `storage` (`Binary` or `BinaryView`).
pub fn raster_field(name: &str, crs: Option<Crs>, storage: DataType) -> Field {
    let like = GeometryType::planar(crs).to_field(name, storage);
    with_extension(like, EXTENSION_NAME)
}

/// The CRS of a raster column, if it is known.
pub fn raster_crs(field: &Field) -> Result<Option<Crs>, FieldError> {
    Ok(GeometryType::from_field(&as_footprint(field))?.and_then(|geometry| geometry.crs))
}

/// A raster's field as that of a geometry in its CRS; any other as it is.
pub fn as_footprint(field: &Field) -> Field {
    match is_raster(field) {
        true => with_extension(field.clone(), field::EXTENSION_NAME),
        false => field.clone(),
    }
}

/// As `describe` shows a raster column, such as `raster(EPSG:4326)`.
pub fn raster_type_name(field: &Field) -> Option<String> {
    let crs = is_raster(field).then(|| raster_crs(field).ok())??;
    Some(crs.map_or("raster".into(), |crs| format!("raster({crs})")))
}

fn with_extension(mut field: Field, name: &str) -> Field {
    (field.metadata_mut()).insert(EXTENSION_TYPE_NAME_KEY.into(), name.into());
    field
}
