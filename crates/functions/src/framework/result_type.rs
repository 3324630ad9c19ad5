//! The CRS and the edges of a function's result, from those of its arguments.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::{Edges, GeometryType};
use quadlake_raster::field::{as_footprint, is_raster, raster_field};

use super::{Declaration, Outcome, Parameter, Returns};
use crate::algorithm::projection::check_degrees;

impl Declaration {
    pub fn return_field(
        &self,
        fields: &[FieldRef],
        constants: &[Option<&ScalarValue>],
    ) -> Result<FieldRef> {
        let field = match self.result_type(fields, constants) {
            Ok(Some(geometry)) if matches!(self.returns, Returns::Geometries) => {
                let item = geometry.to_field(Field::LIST_FIELD_DEFAULT_NAME, DataType::BinaryView);
                Field::new_list(self.name, item, true)
            }
            Ok(Some(GeometryType { crs, .. }))
                if matches!(self.returns, Returns::Raster | Returns::RasterIn(_)) =>
            {
                raster_field(self.name, crs, DataType::BinaryView)
            }
            Ok(Some(geometry)) => geometry.to_field(self.name, DataType::BinaryView),
            Ok(None) => Field::new(self.name, self.returns.data_type(fields.len()), true),
            Err(error) => return Err(self.planning_error(error)),
        };
        Ok(Arc::new(field))
    }

    fn result_type(
        &self,
        fields: &[FieldRef],
        constants: &[Option<&ScalarValue>],
    ) -> Outcome<Option<GeometryType>> {
        let mut fields = fields;
        let mut result = match self.returns {
            Returns::Geometry | Returns::Geometries => GeometryType::default(),
            Returns::Raster => {
                fields = fields.get(..1).unwrap_or_default();
                GeometryType::default()
            }
            Returns::RasterIn(code) => geometry_type(code.into())?,
            Returns::Retyped(retype) => {
                let common = common_type(fields.iter().map(AsRef::as_ref))?;
                return retype(common.unwrap_or_default()).map(Some);
            }
            Returns::GeometryOf(type_of) => type_of(constants)?,
            _ => return Ok(None),
        };
        if let Some(common) = common_place(fields)? {
            result = result.unify(&common)?;
        }
        for (kind, constant) in self.kinds().zip(constants) {
            if kind == Parameter::Srid {
                result.crs = constant.map(crs_named_by).transpose()?.flatten();
            }
        }
        Ok(Some(result))
    }

    /// Refuses arguments whose CRSs differ, or whose edges the function would misread.
    pub fn check(&self, fields: &[FieldRef]) -> Result<()> {
        let common = common_place(fields).map_err(|error| self.planning_error(error))?;
        match common {
            Some(GeometryType { edges, .. }) if self.planar && edges != Edges::Planar => Err(self
                .planning_error(format!(
                    "it works in the plane, but its argument has {edges} edges; \
                     to treat them as straight, cast it with ::geometry"
                ))),
            Some(GeometryType { crs, .. }) if self.in_degrees => {
                check_degrees(crs.as_ref()).map_err(|error| self.planning_error(error))
            }
            _ => Ok(()),
        }
    }
}

/// The type that the geometries among some fields share; `None` if none is a geometry.
pub(crate) fn common_type<'a>(
    fields: impl IntoIterator<Item = &'a Field>,
) -> Outcome<Option<GeometryType>> {
    let mut common: Option<GeometryType> = None;
    for field in fields {
        if let Some(next) = GeometryType::from_field(field)? {
            common = Some(match common {
                Some(common) => common.unify(&next)?,
                None => next,
            });
        }
    }
    Ok(common)
}

/// Like [`common_type`], with a raster taken for its footprint.
fn common_place(fields: &[FieldRef]) -> Outcome<Option<GeometryType>> {
    if !fields.iter().any(|field| is_raster(field)) {
        return common_type(fields.iter().map(AsRef::as_ref));
    }
    common_type(&Vec::from_iter(
        fields.iter().map(|field| as_footprint(field)),
    ))
}

/// A planar geometry with this SRID. As in PostGIS, 0 and below mean an unknown CRS.
pub(crate) fn geometry_type(srid: i64) -> Outcome<GeometryType> {
    let code = u32::try_from(srid.max(0)).map_err(|_| format!("unknown SRID {srid}"))?;
    let crs = (code > 0).then(|| Crs::from_epsg(code)).transpose()?;
    Ok(GeometryType::planar(crs))
}

pub(crate) fn crs_named_by(srid: &ScalarValue) -> Outcome<Option<Crs>> {
    if let Some(Some(text)) = srid.try_as_str() {
        return Ok(Some(Crs::parse(text)?));
    }
    match srid.cast_to(&DataType::Int64)? {
        ScalarValue::Int64(Some(srid)) => Ok(geometry_type(srid)?.crs),
        _ => Ok(None),
    }
}
