//! A function's name, signature and documentation.

use std::fmt::Display;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{
    DataFusionError, Result, ScalarValue, exec_datafusion_err, plan_datafusion_err,
};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::{Edges, GeometryType};
use quadlake_raster::field::{as_footprint, is_raster, raster_field};

use super::Outcome;
use crate::algorithm::projection::check_degrees;

/// All that is known of a scalar or aggregate function without running it.
#[derive(Debug)]
pub(crate) struct Declaration {
    /// As PostGIS spells it. DataFusion knows it in lower case.
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub parameters: &'static [(&'static str, Parameter)],
    /// How many of the last parameters may be left out.
    pub optional: usize,
    /// Whether the last parameter may be given any number of times.
    pub repeats: bool,
    /// Whether the kernel also sees the rows in which an argument is null.
    pub takes_nulls: bool,
    pub returns: Returns,
    /// Whether the result is right only for straight edges.
    pub planar: bool,
    /// Whether the arguments must be longitudes and latitudes.
    pub in_degrees: bool,
    #[cfg_attr(not(test), expect(dead_code, reason = "a test writes the reference"))]
    pub about: &'static str,
    /// What follows `SELECT`, and the result as text.
    #[cfg_attr(not(test), expect(dead_code, reason = "a test writes the reference"))]
    pub example: (&'static str, &'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parameter {
    /// A geometry; WKB and WKT are turned into one in planning.
    Geometry,
    /// A tile.
    Raster,
    Binary,
    Text,
    Double,
    Integer,
    Boolean,
    /// Text, for which an integer may stand.
    Style,
    /// A constant EPSG code, or text that names a CRS. It becomes the CRS of the result.
    Srid,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Returns {
    /// A geometry of the type that the geometry arguments share, unless an SRID is given.
    Geometry,
    /// A geometry whose type follows from those of its arguments that are constant.
    GeometryOf(fn(&[Option<&ScalarValue>]) -> Outcome<GeometryType>),
    /// A geometry whose type follows from the one that the geometry arguments share.
    Retyped(fn(GeometryType) -> Outcome<GeometryType>),
    /// A list of what [`Self::Geometry`] describes.
    Geometries,
    /// A tile in the CRS of the first argument, unless an SRID is given.
    Raster,
    /// A tile in the CRS of this EPSG code.
    RasterIn(u32),
    /// Any other type, after its name in the reference.
    Other(
        #[cfg_attr(not(test), expect(dead_code, reason = "a test writes the reference"))]
        &'static str,
        fn() -> DataType,
    ),
    Binary,
    Text,
    Double,
    Integer,
    Boolean,
    /// Text, or a boolean if this many arguments are given.
    TextOrBoolean(usize),
}

impl Parameter {
    /// The type that kernels see.
    pub fn data_type(self) -> DataType {
        match self {
            Self::Geometry | Self::Raster | Self::Binary => DataType::BinaryView,
            Self::Text | Self::Style => DataType::Utf8View,
            Self::Double => DataType::Float64,
            Self::Integer | Self::Srid => DataType::Int64,
            Self::Boolean => DataType::Boolean,
        }
    }

    fn coerce(self, given: &DataType) -> Option<DataType> {
        let accepted = match self {
            _ if given.is_null() => true,
            // These stay as they are: a cast would hide a field's CRS, or that a value is constant.
            Self::Geometry | Self::Raster | Self::Binary if given.is_binary() => {
                return Some(given.clone());
            }
            Self::Text | Self::Style | Self::Srid if given.is_string() => {
                return Some(given.clone());
            }
            _ if let DataType::Dictionary(_, values) = given => return self.coerce(values),
            Self::Geometry => given.is_string(),
            Self::Double => given.is_numeric(),
            Self::Integer | Self::Style | Self::Srid => given.is_integer(),
            Self::Boolean => *given == DataType::Boolean,
            Self::Raster | Self::Binary | Self::Text => false,
        };
        accepted.then(|| self.data_type())
    }

    fn type_name(self) -> &'static str {
        match self {
            Self::Geometry => "geometry",
            Self::Raster => "raster",
            Self::Binary => "binary",
            Self::Text | Self::Style => "text",
            Self::Double => "double",
            Self::Integer | Self::Srid => "integer",
            Self::Boolean => "boolean",
        }
    }
}

impl Returns {
    pub fn data_type(self, argument_count: usize) -> DataType {
        match self {
            Self::Geometry | Self::GeometryOf(_) | Self::Retyped(_) | Self::Binary => {
                DataType::BinaryView
            }
            Self::Raster | Self::RasterIn(_) => DataType::BinaryView,
            Self::Other(_, data_type) => data_type(),
            Self::Geometries => DataType::new_list(DataType::BinaryView, true),
            Self::TextOrBoolean(count) if count == argument_count => DataType::Boolean,
            Self::Text | Self::TextOrBoolean(_) => DataType::Utf8View,
            Self::Double => DataType::Float64,
            Self::Integer => DataType::Int32,
            Self::Boolean => DataType::Boolean,
        }
    }
}

impl Declaration {
    /// What most functions share: they make a geometry of one geometry, whatever its edges.
    pub const DEFAULT: Self = Self {
        name: "",
        aliases: &[],
        parameters: &[("geom", Parameter::Geometry)],
        optional: 0,
        repeats: false,
        takes_nulls: false,
        returns: Returns::Geometry,
        planar: false,
        in_degrees: false,
        about: "",
        example: ("", ""),
    };

    /// Like [`Self::DEFAULT`], for straight edges only.
    pub const PLANAR: Self = Self {
        planar: true,
        ..Self::DEFAULT
    };

    /// Such as `ST_Point(x double, y double[, srid integer])`.
    pub fn usage(&self) -> String {
        let required = self.parameters.len() - self.optional;
        let mut usage = format!("{}(", self.name);
        for (index, (name, parameter)) in self.parameters.iter().enumerate() {
            let bracket = if index >= required { "[" } else { "" };
            let comma = if index > 0 { ", " } else { "" };
            usage += &format!("{bracket}{comma}{name} {}", parameter.type_name());
        }
        usage + if self.repeats { ", …" } else { "" } + &"]".repeat(self.optional) + ")"
    }

    pub fn kinds(&self) -> impl Iterator<Item = Parameter> {
        let repeated = self.parameters.last().filter(|_| self.repeats);
        let all = self.parameters.iter().chain(repeated.into_iter().cycle());
        all.map(|(_, parameter)| *parameter)
    }

    pub fn coerce(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        let least = self.parameters.len() - self.optional;
        let coerced = self.kinds().zip(given).map(|(kind, ty)| kind.coerce(ty));
        coerced
            .collect::<Option<Vec<_>>>()
            .filter(|coerced| given.len() >= least && given.len() == coerced.len())
            .ok_or_else(|| plan_datafusion_err!("expected {}", self.usage()))
    }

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

    pub fn planning_error(&self, cause: impl Display) -> DataFusionError {
        plan_datafusion_err!("{}: {cause}", self.written_name())
    }

    pub fn execution_error(&self, cause: impl Display) -> DataFusionError {
        exec_datafusion_err!("{}: {cause}", self.written_name())
    }

    /// What the user wrote where planning has put this function: `ST_Area` for `ST_Area_Geography`.
    fn written_name(&self) -> &str {
        let suffixes = ["_Geography", "_Between"];
        let stripped = suffixes
            .iter()
            .find_map(|suffix| self.name.strip_suffix(suffix));
        stripped.unwrap_or(self.name)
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
