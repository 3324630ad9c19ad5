//! Coordinate reference systems, compared by meaning.
//!
//! x is always longitude or easting, so the axis order that a definition declares is ignored.

mod code;
mod definition;
mod dialect;
mod registry;
mod terminal;
mod transform;
mod world;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use proj_core::{AxisOrder, CrsDef};
use serde_json::Value;

use definition::Definition;
pub use transform::{Transform, TransformError};

/// Why a CRS cannot be read, or two cannot be used together.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CrsError {
    #[error("unknown CRS `{0}`: give an EPSG code, PROJJSON or WKT")]
    UnknownCode(String),
    #[error("cannot read the CRS definition: {0}")]
    BadDefinition(String),
    #[error("the CRSs differ: {0} and {1}")]
    Mismatch(String, String),
}

/// A known coordinate reference system; an unknown one is `Option::None`. Cheap to clone.
#[derive(Clone)]
pub struct Crs(Repr);

#[derive(Clone)]
enum Repr {
    Epsg(u32),
    Custom(Arc<Definition>),
}

impl Crs {
    /// Longitude and latitude on WGS 84: EPSG:4326, which is also OGC:CRS84.
    pub const WGS84: Crs = Crs(Repr::Epsg(4326));

    /// The CRS with this code in the EPSG registry.
    pub fn from_epsg(code: u32) -> Result<Self, CrsError> {
        if code == 4326 || registry::contains(code) {
            Ok(Self(Repr::Epsg(code)))
        } else {
            Err(CrsError::UnknownCode(format!("EPSG:{code}")))
        }
    }

    /// Reads an authority code, an OGC URN or URL, PROJJSON, WKT or a PROJ string.
    pub fn parse(text: &str) -> Result<Self, CrsError> {
        let text = text.trim();
        if let Some(code) = code::epsg_from_text(text) {
            Self::from_epsg(code)
        } else if text.starts_with('{') {
            let json =
                serde_json::from_str(text).map_err(|e| CrsError::BadDefinition(e.to_string()))?;
            Self::from_json(&json)
        } else {
            definition::from_text(text)
        }
    }

    /// Reads a `crs` member of JSON metadata: a PROJJSON object, or a string for [`Crs::parse`].
    pub fn from_json(json: &Value) -> Result<Self, CrsError> {
        if let Some(text) = json.as_str() {
            return Self::parse(text);
        }
        match code::epsg_from_projjson(json).map(Self::from_epsg) {
            Some(Ok(crs)) => Ok(crs),
            _ => definition::from_projjson(json),
        }
    }

    /// The CRS of a result made from both: an unknown one takes the other.
    pub fn unify(a: Option<&Crs>, b: Option<&Crs>) -> Result<Option<Crs>, CrsError> {
        match (a, b) {
            (Some(a), Some(b)) if a != b => Err(CrsError::Mismatch(a.to_string(), b.to_string())),
            _ => Ok(a.or(b).cloned()),
        }
    }

    /// The EPSG code, if the registry has this CRS.
    pub fn epsg(&self) -> Option<u32> {
        match self.0 {
            Repr::Epsg(code) => Some(code),
            Repr::Custom(_) => None,
        }
    }

    /// Whether this is the default CRS of GeoParquet, Parquet and GeoJSON.
    pub fn is_wgs84(&self) -> bool {
        self.epsg() == Some(4326)
    }

    /// The CRS as proj-core models it, if it does, with longitude or easting first.
    pub fn model(&self) -> Option<CrsDef> {
        let model = match &self.0 {
            Repr::Epsg(code) => proj_core::lookup_epsg(*code),
            Repr::Custom(definition) => definition.meaning.clone(),
        };
        model.map(|model| model.with_axis_order(AxisOrder::default()))
    }

    /// The definition as WKT 1, if proj-core models the CRS.
    pub fn to_wkt(&self) -> Option<String> {
        proj_wkt::to_wkt(&self.model()?).ok()
    }

    /// The whole definition, for files.
    pub fn to_projjson(&self) -> Value {
        match &self.0 {
            Repr::Epsg(code) => {
                registry::projjson(*code).expect("a code is looked up when its Crs is made")
            }
            Repr::Custom(definition) => definition.projjson.clone(),
        }
    }
}

impl PartialEq for Crs {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Repr::Epsg(a), Repr::Epsg(b)) => a == b || definition::are_twins(*a, *b),
            (Repr::Custom(a), Repr::Custom(b)) => a.means_the_same(b),
            // A definition with a twin in the registry became that twin when it was read.
            _ => false,
        }
    }
}

impl Eq for Crs {}

impl Hash for Crs {
    /// Equal CRSs can have different codes, so nothing is hashed.
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl FromStr for Crs {
    type Err = CrsError;

    fn from_str(text: &str) -> Result<Self, CrsError> {
        Self::parse(text)
    }
}

/// A short name for people, such as `EPSG:2263`.
impl fmt::Display for Crs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Epsg(code) => write!(f, "EPSG:{code}"),
            Repr::Custom(definition) => definition.fmt(f),
        }
    }
}

impl fmt::Debug for Crs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests;
