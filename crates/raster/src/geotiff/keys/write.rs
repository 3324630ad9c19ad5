//! From a CRS to keys, by way of PROJJSON.

use quadlake_geometry::crs::Crs;
use serde_json::Value;

use super::*;
use crate::geotiff::projections::{self, Quantity};
use crate::ground::{ellipsoid, horizontal, unit_factor};

impl Keys {
    pub fn of_crs(crs: &Crs) -> Result<Self> {
        let (mut keys, whole) = (Self(GeoKeyDirectory::new()), crs.to_projjson());
        keys.set_code(RASTER_TYPE, 1);
        let own = horizontal(&whole);
        if let Some(wkt) = esri::to_wkt(own) {
            keys.set_code(MODEL, SPELLED_OUT);
            keys.0.set(
                PROJECTED_CITATION,
                GeoKeyValue::Ascii(format!("{}{wkt}", esri::PREFIX)),
            );
            return Ok(keys);
        }
        let written = match own["type"] == "ProjectedCRS" {
            true => keys.set_projected(own),
            false => keys.set_geographic(own),
        };
        match written.and_then(|()| keys.set_shift(&whole["transformation"])) {
            Some(()) => Ok(keys),
            None => Err(Error::Invalid(format!(
                "GeoTIFF's keys cannot spell out {crs}"
            ))),
        }
    }

    fn set_geographic(&mut self, crs: &Value) -> Option<()> {
        self.set_code(MODEL, GEOGRAPHIC);
        self.set_code(GEOGRAPHIC_CRS, epsg_code(crs).unwrap_or(SPELLED_OUT));
        if epsg_code(crs).is_some() {
            return Some(());
        }
        let (radius, flattening) = ellipsoid(crs)?;
        self.set_code(DATUM, epsg_code(&crs["datum"]).unwrap_or(SPELLED_OUT));
        self.set_code(ANGULAR_UNIT, DEGREE);
        self.set_code(ELLIPSOID, SPELLED_OUT);
        self.set_number(RADIUS, radius);
        match flattening {
            0.0 => self.set_number(POLAR_RADIUS, radius),
            _ => self.set_number(INVERSE_FLATTENING, flattening.recip()),
        }
        let meridian = &crs["datum"]["prime_meridian"]["longitude"];
        let unit = unit_factor(&crs["coordinate_system"]["axis"][0]["unit"])?;
        let is_degree = (unit.to_degrees() - 1.0).abs() < 1e-9;
        (is_degree && (meridian.is_null() || meridian.as_f64() == Some(0.0))).then_some(())
    }

    fn set_projected(&mut self, crs: &Value) -> Option<()> {
        if epsg_code(crs).is_none() {
            self.set_geographic(&crs["base_crs"])?;
            self.set_conversion(crs)?;
        }
        self.set_code(MODEL, PROJECTED);
        self.set_code(PROJECTED_CRS, epsg_code(crs).unwrap_or(SPELLED_OUT));
        Some(())
    }

    fn set_conversion(&mut self, crs: &Value) -> Option<()> {
        let metres = unit_factor(&crs["coordinate_system"]["axis"][0]["unit"])?;
        let known = LINEAR_UNITS
            .iter()
            .find(|unit| (unit.1 / metres - 1.0).abs() < 1e-12);
        self.set_code(LINEAR_UNIT, known.map_or(SPELLED_OUT, |unit| unit.0));
        if known.is_none() {
            self.set_number(LINEAR_UNIT_SIZE, metres);
        }
        let conversion = &crs["conversion"];
        let projection =
            (projections::ALL.iter()).find(|own| conversion["method"]["name"] == own.name)?;
        self.set_code(PROJECTION, SPELLED_OUT);
        self.set_code(METHOD, projection.code);
        for given in conversion["parameters"].as_array()? {
            let parameter = projection
                .parameters
                .iter()
                .find(|own| given["name"] == own.name)?;
            let unit = match parameter.quantity {
                Quantity::Angle => 1f64.to_radians(),
                Quantity::Length => metres,
                Quantity::Scale => 1.0,
            };
            self.set_number(parameter.keys[0], in_units(given, unit)?);
        }
        Some(())
    }

    fn set_shift(&mut self, transformation: &Value) -> Option<()> {
        let Some(given) = transformation["parameters"].as_array() else {
            return Some(());
        };
        let method = transformation["method"]["name"].as_str()?;
        let turn = if method.starts_with("Coordinate Frame") {
            -1.0
        } else {
            1.0
        };
        let mut shift = vec![0.0; SHIFT.len()];
        for given in given {
            let index = SHIFT.iter().position(|(name, _)| given["name"] == *name)?;
            let sign = if (3..6).contains(&index) { turn } else { 1.0 };
            shift[index] = sign * in_units(given, SHIFT[index].1)?;
        }
        self.0.set(TO_WGS84, GeoKeyValue::Double(shift));
        Some(())
    }
}

/// A parameter's value in a unit of so many metres or radians.
fn in_units(parameter: &Value, unit: f64) -> Option<f64> {
    Some(parameter["value"].as_f64()? * (unit_factor(&parameter["unit"])? / unit))
}

fn epsg_code(object: &Value) -> Option<u16> {
    let id = Some(&object["id"]).filter(|id| id["authority"] == "EPSG")?;
    u16::try_from(id["code"].as_u64()?)
        .ok()
        .filter(|&code| code < SPELLED_OUT)
}
