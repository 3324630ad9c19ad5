//! The types that DataFusion loses on the way, since they are in a field's metadata.

use arrow::datatypes::{DataType, Field};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::Expr;
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::GeometryType;
use quadlake_raster::field::{is_raster, raster_crs, raster_field};

use super::arguments::make_geometry;
use super::label::label;
use crate::framework::{Outcome, common_type};
use crate::rasters;

#[derive(Clone)]
pub(super) enum SpatialType {
    Geometry(GeometryType),
    Raster(Option<Crs>),
}

impl SpatialType {
    /// That of a value which may come from any of these fields, if one of them has such a type.
    pub fn common<'a>(fields: impl Iterator<Item = &'a Field> + Clone) -> Outcome<Option<Self>> {
        if !fields.clone().any(is_raster) {
            return Ok(common_type(fields)?.map(Self::Geometry));
        }
        let mut crs = None;
        for field in fields {
            if is_raster(field) {
                crs = Crs::unify(crs.as_ref(), raster_crs(field)?.as_ref())?;
            } else if field.data_type().is_binary() || field.data_type().is_string() {
                return Err("a raster is mixed with values that are not rasters".into());
            }
        }
        Ok(Some(Self::Raster(crs)))
    }

    pub fn to_field(&self, name: &str) -> Field {
        match self {
            Self::Geometry(geometry) => geometry.to_field(name, DataType::BinaryView),
            Self::Raster(crs) => raster_field(name, crs.clone(), DataType::BinaryView),
        }
    }

    /// Makes an expression give values of this type, as WKT does not.
    pub fn convert(&self, expr: &mut Expr, schema: &DFSchema) -> Result<()> {
        match self {
            Self::Geometry(_) => make_geometry(expr, schema).map(drop),
            Self::Raster(_) => Ok(()),
        }
    }

    pub fn label(&self, expr: Expr) -> Expr {
        match self {
            Self::Geometry(geometry) => label(expr, geometry),
            Self::Raster(crs) => rasters::planning::label(expr, crs.as_ref()),
        }
    }
}
