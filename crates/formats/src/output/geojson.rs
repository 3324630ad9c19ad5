//! Rows as GeoJSON features.

use arrow::array::RecordBatch;
use arrow::datatypes::Field;
use quadlake_geometry::field::{WkbArray, is_geometry};
use quadlake_geometry::wkb::{Coords, Kind, Position, Wkb};

use super::json::{Members, write_list, write_string};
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
                let mut is_finite = true;
                geometry.for_each_sequence(|_, coords| {
                    is_finite &= coords.iter().all(|c| c.x.is_finite() && c.y.is_finite());
                });
                if !is_finite {
                    return Err(Error::invalid(
                        "GeoJSON cannot hold a NaN or infinite x or y",
                    ));
                }
                write_geometry(&geometry, out);
            }
            None => out.extend(b"null"),
        }
        out.push(b'}');
        Ok(())
    }
}

fn write_geometry(geometry: &Wkb, out: &mut Vec<u8>) {
    out.extend(br#"{"type":"#);
    write_string(geometry.kind().name(), out);
    if geometry.kind() == Kind::GeometryCollection {
        out.extend(br#","geometries":"#);
        write_list(*b"[]", geometry.parts(), out, |part, out| {
            write_geometry(&part, out)
        });
    } else {
        out.extend(br#","coordinates":"#);
        write_coordinates(geometry, out);
    }
    out.push(b'}');
}

fn write_coordinates(geometry: &Wkb, out: &mut Vec<u8>) {
    let write_line = |line: Coords, out: &mut Vec<u8>| {
        write_list(*b"[]", line.positions(), out, write_position);
    };
    match geometry.kind() {
        Kind::Point => match geometry.coords().positions().next() {
            Some(position) => write_position(position, out),
            None => out.extend(b"[]"),
        },
        Kind::LineString => write_line(geometry.coords(), out),
        Kind::Polygon => write_list(*b"[]", geometry.rings(), out, write_line),
        _ => {
            // Other readers take an empty part for a malformed one.
            let parts = geometry.parts().filter(|part| !part.is_empty());
            write_list(*b"[]", parts, out, |part, out| {
                write_coordinates(&part, out)
            });
        }
    }
}

/// GeoJSON has no M. A missing Z is NaN.
fn write_position(Position { x, y, z, .. }: Position, out: &mut Vec<u8>) {
    let ordinates = &[x, y, z][..2 + usize::from(z.is_finite())];
    serde_json::to_writer(out, ordinates).expect("a Vec takes any numbers");
}
