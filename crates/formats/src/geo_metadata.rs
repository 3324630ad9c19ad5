//! GeoParquet's `geo` metadata, in every version from 0.1 to 2.0.

use arrow::datatypes::Schema;
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::{Edges, GeometryType};
use serde_json::Value;

use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct GeoMetadata(Value);

impl GeoMetadata {
    /// Empty if the schema has none.
    pub fn of(schema: &Schema) -> Result<Self> {
        let Some(text) = schema.metadata().get("geo") else {
            return Ok(Self::default());
        };
        let cause = match serde_json::from_str::<Value>(text) {
            Ok(json) if json["columns"].is_object() => return Ok(Self(json)),
            Ok(_) => "it lists no columns".to_owned(),
            Err(error) => error.to_string(),
        };
        Err(Error::Invalid(format!(
            "the GeoParquet metadata is malformed ({cause}); name the WKB columns with --geometry"
        )))
    }

    pub fn primary_column(&self) -> Option<&str> {
        self.0["primary_column"].as_str()
    }

    /// GDAL's Arrow files say `geoarrow.point` for `point`.
    pub fn encoding(&self, name: &str) -> Option<&str> {
        let encoding = self.0["columns"][name]["encoding"].as_str()?;
        Some(encoding.trim_start_matches("geoarrow."))
    }

    /// The type of a column, if it is listed. `declared` gives what the column says of itself.
    pub fn geometry_type(
        &self,
        name: &str,
        declared: impl FnOnce() -> Result<Option<GeometryType>>,
    ) -> Result<Option<GeometryType>> {
        let Some(column) = self.0["columns"].get(name) else {
            return declared();
        };
        let declared = declared();
        // Parquet's GEOGRAPHY type has curved edges, also where the metadata does not repeat that.
        let edges = match (column.get("edges"), &declared) {
            (None, Ok(Some(own))) => own.edges,
            _ => Edges::from_json(&column["edges"]).map_err(Error::invalid)?,
        };
        let crs = match column.get("crs") {
            None => declared?.and_then(|own| own.crs).or(Some(Crs::WGS84)),
            Some(Value::Null) => None,
            Some(crs) => Some(Crs::from_json(crs).map_err(Error::invalid)?),
        };
        Ok(Some(GeometryType { crs, edges }))
    }

    /// Whether this is a column of boxes that Quadlake added, and so no part of the user's table.
    pub fn is_own_covering(&self, name: &str) -> bool {
        let mut columns = self.0["columns"].as_object().into_iter().flatten();
        self.0["creator"]["library"] == "quadlake"
            && columns.any(|(_, column)| {
                column["covering"]["bbox"]["xmin"][0] == name || column["quadlake:boxes"] == name
            })
    }
}

/// Leaves a column's CRS to its field.
pub(crate) fn forget_crs(schema: &mut Schema, name: &str) {
    if let Ok(GeoMetadata(mut geo)) = GeoMetadata::of(schema)
        && let Some(column) = geo["columns"].get_mut(name).and_then(Value::as_object_mut)
    {
        column.remove("crs");
        schema.metadata.insert("geo".into(), geo.to_string());
    }
}
