//! A function's name, signature and documentation.

use std::fmt::Display;

use arrow::datatypes::DataType;
use datafusion::common::{
    DataFusionError, Result, ScalarValue, exec_datafusion_err, plan_datafusion_err,
};
use quadlake_geometry::field::GeometryType;

use super::Outcome;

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
