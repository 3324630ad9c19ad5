//! Rows as GeoJSON features.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use quadlake_geometry::crs::{Crs, Transform};
use quadlake_geometry::geojson;
use quadlake_geometry::wkb::Wkb;

use super::cells::{geometries, main_crs, main_geometry};
use super::json::Members;
use crate::{Error, Result};

/// GeoJSON is in longitude and latitude. Coordinates in an unknown CRS stay as they are.
pub(super) fn to_degrees(schema: &Schema) -> Result<Option<Transform>> {
    let crs = main_crs(schema)?.filter(|crs| !crs.is_wgs84());
    let transform = crs.map(|crs| Transform::new(&crs, &Crs::WGS84)).transpose();
    transform.map_err(|error| Error::invalid(error).at("GeoJSON is in longitude and latitude"))
}

pub(super) struct Features<'a> {
    geometries: Vec<Option<Wkb<'a>>>,
    properties: Members<'a>,
    to_degrees: Option<&'a Transform>,
}

impl<'a> Features<'a> {
    pub fn new(batch: &'a RecordBatch, to_degrees: Option<&'a Transform>) -> Result<Self> {
        Ok(Self {
            geometries: geometries(batch)?,
            properties: Members::new(batch, main_geometry(batch.schema_ref()))?,
            to_degrees,
        })
    }

    pub fn write(&mut self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        out.extend(br#"{"type":"Feature","properties":"#);
        self.properties.write_object(row, out);
        out.extend(br#","geometry":"#);
        match (&self.geometries[row], self.to_degrees) {
            (None, _) => out.extend(b"null"),
            (Some(geometry), None) => geojson::write(geometry, out).map_err(Error::invalid)?,
            (Some(geometry), Some(transform)) => {
                let mut moved = Vec::new();
                transform
                    .wkb(geometry, 0.0, &mut moved)
                    .map_err(Error::invalid)?;
                let moved = Wkb::parse(&moved).map_err(Error::invalid)?;
                geojson::write(&moved, out).map_err(Error::invalid)?;
            }
        }
        out.push(b'}');
        Ok(())
    }
}
