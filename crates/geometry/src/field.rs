//! Geometry columns in Arrow: the `geoarrow.wkb` extension type and its metadata.

use std::collections::HashMap;
use std::fmt;

use arrow::array::{Array, AsArray, BinaryArray, BinaryViewArray, LargeBinaryArray};
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{ArrowError, DataType, Field};
use serde_json::{Value, json};

use crate::crs::{Crs, CrsError};

/// The name of the Arrow extension type that marks a geometry column.
pub const EXTENSION_NAME: &str = "geoarrow.wkb";

/// The metadata of most columns, which planning then reads without parsing JSON.
const WGS84_METADATA: &str = r#"{"crs":"EPSG:4326","crs_type":"authority_code"}"#;
const UNKNOWN_METADATA: &str = "{}";

/// Why a field is no usable geometry column, or two cannot be used together.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FieldError {
    #[error(transparent)]
    Crs(#[from] CrsError),
    #[error("cannot read the GeoArrow metadata: {0}")]
    BadMetadata(String),
    #[error("unknown kind of edges `{0}`")]
    UnknownEdges(String),
    #[error("the edges differ: {0} and {1}")]
    EdgesDiffer(Edges, Edges),
    #[error("WKB must be binary, not {0}")]
    NotBinary(DataType),
}

impl From<FieldError> for ArrowError {
    fn from(error: FieldError) -> Self {
        ArrowError::InvalidArgumentError(error.to_string())
    }
}

/// The path that an edge takes between two vertices.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Edges {
    #[default]
    Planar,
    Spherical,
    Vincenty,
    Thomas,
    Andoyer,
    Karney,
}

impl Edges {
    /// The name that GeoArrow and GeoParquet use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Planar => "planar",
            Self::Spherical => "spherical",
            Self::Vincenty => "vincenty",
            Self::Thomas => "thomas",
            Self::Andoyer => "andoyer",
            Self::Karney => "karney",
        }
    }

    /// Reads an `edges` member of JSON metadata, which may be null.
    pub fn from_json(json: &Value) -> Result<Self, FieldError> {
        use Edges::*;
        if json.is_null() {
            return Ok(Planar);
        }
        [Planar, Spherical, Vincenty, Thomas, Andoyer, Karney]
            .into_iter()
            .find(|edges| json == edges.name())
            .ok_or_else(|| FieldError::UnknownEdges(json.to_string()))
    }
}

impl fmt::Display for Edges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What the coordinates of a geometry column mean. The default is planar, with an unknown CRS.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct GeometryType {
    pub crs: Option<Crs>,
    pub edges: Edges,
}

impl GeometryType {
    /// Straight edges in the given CRS.
    pub fn planar(crs: Option<Crs>) -> Self {
        let edges = Edges::Planar;
        Self { crs, edges }
    }

    /// Whether the field is marked as geometry.
    #[inline]
    pub fn is_geometry(field: &Field) -> bool {
        is_geometry(field)
    }

    /// The type of a geometry column, or `None` for any other column.
    pub fn from_field(field: &Field) -> Result<Option<Self>, FieldError> {
        if !is_geometry(field) {
            return Ok(None);
        }
        let text = match field.extension_type_metadata() {
            None | Some("" | UNKNOWN_METADATA) => return Ok(Some(Self::default())),
            Some(WGS84_METADATA) => return Ok(Some(Self::planar(Some(Crs::WGS84)))),
            Some(text) => text,
        };
        let json: Value =
            serde_json::from_str(text).map_err(|e| FieldError::BadMetadata(e.to_string()))?;
        let crs = Some(&json["crs"]).filter(|crs| !crs.is_null());
        Ok(Some(Self {
            crs: crs.map(Crs::from_json).transpose()?,
            edges: Edges::from_json(&json["edges"])?,
        }))
    }

    /// A nullable geometry column of this type, held in `storage` (`Binary` or `BinaryView`).
    pub fn to_field(&self, name: impl Into<String>, storage: DataType) -> Field {
        Field::new(name, storage, true).with_metadata(self.metadata())
    }

    /// The field metadata that marks a column as having this type.
    pub fn metadata(&self) -> HashMap<String, String> {
        HashMap::from([
            (EXTENSION_TYPE_NAME_KEY.into(), EXTENSION_NAME.into()),
            (
                EXTENSION_TYPE_METADATA_KEY.into(),
                self.extension_metadata(),
            ),
        ])
    }

    fn extension_metadata(&self) -> String {
        let mut json = match (&self.crs, self.edges) {
            (None, Edges::Planar) => return UNKNOWN_METADATA.into(),
            (Some(crs), Edges::Planar) if crs.is_wgs84() => return WGS84_METADATA.into(),
            (None, _) => json!({}),
            (Some(crs), _) if crs.epsg().is_some() => {
                json!({"crs": crs.to_string(), "crs_type": "authority_code"})
            }
            (Some(crs), _) => json!({"crs": crs.to_projjson(), "crs_type": "projjson"}),
        };
        if self.edges != Edges::Planar {
            json["edges"] = self.edges.name().into();
        }
        json.to_string()
    }

    /// The type of a result made from both. A geometry that says nothing about itself, such as a
    /// literal, takes the CRS and the edges of the other.
    pub fn unify(&self, other: &Self) -> Result<Self, FieldError> {
        let crs = Crs::unify(self.crs.as_ref(), other.crs.as_ref())?;
        let edges = if self.edges == other.edges || *other == Self::default() {
            self.edges
        } else if *self == Self::default() {
            other.edges
        } else {
            return Err(FieldError::EdgesDiffer(self.edges, other.edges));
        };
        Ok(Self { crs, edges })
    }
}

/// As `describe` shows it, such as `geometry(EPSG:4326)`.
impl fmt::Display for GeometryType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.crs, self.edges) {
            (None, Edges::Planar) => write!(f, "geometry"),
            (None, edges) => write!(f, "geometry({edges})"),
            (Some(crs), Edges::Planar) => write!(f, "geometry({crs})"),
            (Some(crs), edges) => write!(f, "geometry({crs}, {edges})"),
        }
    }
}

/// Whether the field is marked as geometry.
#[inline]
pub fn is_geometry(field: &Field) -> bool {
    field.extension_type_name() == Some(EXTENSION_NAME)
}

/// An array of any of Arrow's binary types, seen as WKB values.
#[derive(Debug, Clone, Copy)]
pub enum WkbArray<'a> {
    Binary(&'a BinaryArray),
    LargeBinary(&'a LargeBinaryArray),
    View(&'a BinaryViewArray),
}

impl<'a> WkbArray<'a> {
    pub fn new(array: &'a dyn Array) -> Result<Self, FieldError> {
        match array.data_type() {
            DataType::Binary => Ok(Self::Binary(array.as_binary())),
            DataType::LargeBinary => Ok(Self::LargeBinary(array.as_binary())),
            DataType::BinaryView => Ok(Self::View(array.as_binary_view())),
            other => Err(FieldError::NotBinary(other.clone())),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Binary(array) => array.len(),
            Self::LargeBinary(array) => array.len(),
            Self::View(array) => array.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The WKB of a row, or `None` if it is null. Panics past the end.
    #[inline]
    pub fn get(&self, row: usize) -> Option<&'a [u8]> {
        match *self {
            Self::Binary(array) => array.is_valid(row).then(|| array.value(row)),
            Self::LargeBinary(array) => array.is_valid(row).then(|| array.value(row)),
            Self::View(array) => array.is_valid(row).then(|| array.value(row)),
        }
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&'a [u8]>> + use<'a> {
        let array = *self;
        (0..array.len()).map(move |row| array.get(row))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(crs: &str, edges: Edges) -> GeometryType {
        let crs = Some(Crs::parse(crs).unwrap());
        GeometryType { crs, edges }
    }

    #[test]
    fn a_type_survives_its_field() {
        for geometry in [
            GeometryType::default(),
            with("OGC:CRS84", Edges::Planar),
            with("OGC:CRS84", Edges::Spherical),
            with("EPSG:2263", Edges::Planar),
            with("+proj=tmerc +lon_0=1.23 +datum=WGS84", Edges::Planar),
        ] {
            let field = geometry.to_field("g", DataType::Binary);
            assert_eq!(GeometryType::from_field(&field), Ok(Some(geometry)));
        }
        let plain = Field::new("b", DataType::Binary, true);
        assert_eq!(GeometryType::from_field(&plain), Ok(None));
    }

    #[test]
    fn a_literal_takes_the_type_that_it_meets() {
        let sphere = with("EPSG:4326", Edges::Spherical);
        assert_eq!(GeometryType::default().unify(&sphere), Ok(sphere.clone()));
        assert!(with("EPSG:4326", Edges::Planar).unify(&sphere).is_err());
    }

    #[test]
    fn every_binary_type_reads_alike() {
        let values = vec![Some(&b"ab"[..]), None];
        let arrays: [&dyn Array; 3] = [
            &BinaryArray::from(values.clone()),
            &LargeBinaryArray::from(values.clone()),
            &BinaryViewArray::from(values.clone()),
        ];
        for array in arrays {
            let read: Vec<_> = WkbArray::new(array).unwrap().iter().collect();
            assert_eq!(read, values);
        }
    }
}
