//! Rows as GeoJSON features.

use arrow::array::RecordBatch;
use arrow::datatypes::Field;
use quadlake_geometry::field::{WkbArray, is_geometry};
use quadlake_geometry::geojson;
use quadlake_geometry::wkb::Wkb;

use super::json::{Members, write_string};
use crate::schema::geometry_type;
use crate::{Error, Result};

/// Coordinates are written as they are, so a CRS other than GeoJSON's own is named, in the `crs`
/// member that GDAL and QGIS read.
pub(super) fn write_start(geometry: Option<&Field>, out: &mut Vec<u8>) -> Result<()> {
    out.extend(br#"{"type":"FeatureCollection","#);
    let geometry = geometry.map(geometry_type).transpose()?.flatten();
    if let Some(crs) = geometry
        .and_then(|own| own.crs)
        .filter(|crs| !crs.is_wgs84())
    {
        let name = match crs.epsg() {
            Some(code) => format!("urn:ogc:def:crs:EPSG::{code}"),
            None => crs.to_projjson().to_string(),
        };
        out.extend(br#""crs":{"type":"name","properties":{"name":"#);
        write_string(&name, out);
        out.extend(b"}},");
    }
    out.extend(br#""features":["#);
    Ok(())
}

pub(super) struct Features<'a> {
    geometries: Option<WkbArray<'a>>,
    properties: Members<'a>,
}

impl<'a> Features<'a> {
    pub fn new(batch: &'a RecordBatch) -> Result<Self> {
        let column = (batch.schema_ref().fields().iter()).position(|field| is_geometry(field));
        let geometries = column.map(|column| WkbArray::new(batch.column(column)));
        Ok(Self {
            geometries: geometries.transpose().map_err(Error::invalid)?,
            properties: Members::new(batch, column)?,
        })
    }

    pub fn write(&mut self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        out.extend(br#"{"type":"Feature","properties":"#);
        self.properties.write_object(row, out);
        out.extend(br#","geometry":"#);
        match self.geometries.and_then(|geometries| geometries.get(row)) {
            Some(bytes) => {
                let geometry = Wkb::parse(bytes).map_err(Error::invalid)?;
                geojson::write(&geometry, out).map_err(Error::invalid)?;
            }
            None => out.extend(b"null"),
        }
        out.push(b'}');
        Ok(())
    }
}
