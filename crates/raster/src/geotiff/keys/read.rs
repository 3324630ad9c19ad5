//! From keys to a CRS, by way of PROJJSON.

use quadlake_geometry::crs::Crs;
use serde_json::{Value, json};

use super::*;
use crate::Ground;
use crate::geotiff::projections::{self, Parameter, Projection, Quantity};

/// The radius and the inverse flattening of the ellipsoids that files give by their codes alone.
const ELLIPSOIDS: [(u16, f64, f64); 6] = [
    (7001, 6_377_563.396, 299.324_964_6),
    (7004, 6_377_397.155, 299.152_812_8),
    (7008, 6_378_206.4, 294.978_698_213_898),
    (7019, 6_378_137.0, 298.257_222_101),
    (7022, 6_378_388.0, 297.0),
    (7030, 6_378_137.0, 298.257_223_563),
];

impl Keys {
    pub fn check_on_earth(&self) -> Result<()> {
        match self.number(RADIUS) {
            Some(radius) if !(6.3e6..6.4e6).contains(&radius) => Err(Error::Invalid(format!(
                "it is not on Earth: its CRS is for a body with a radius of {} km",
                radius / 1000.0
            ))),
            _ => Ok(()),
        }
    }

    /// `None` if the keys name none.
    pub fn crs(&self) -> Result<Option<Crs>> {
        let model = self.0.get_short(MODEL);
        let is_projected = model == Some(PROJECTED) || self.0.get(PROJECTED_CRS).is_some();
        let own_key = if is_projected && model != Some(GEOGRAPHIC) {
            PROJECTED_CRS
        } else {
            GEOGRAPHIC_CRS
        };
        if let Some(code) = self
            .code(own_key)
            .filter(|_| model != Some(SPELLED_OUT) || is_projected)
        {
            return self.registered(code).map(Some);
        }
        let has_projection = self.code(METHOD).or(self.code(PROJECTION)).is_some();
        let citations = [PROJECTED_CITATION, CITATION].map(|key| self.0.get_ascii(key));
        let esri = (citations.iter().flatten()).find_map(|text| text.strip_prefix(esri::PREFIX));
        let crs = match esri {
            Some(wkt) if !has_projection || esri::is_web_mercator(wkt) => {
                return esri::parse(wkt).map(Some);
            }
            _ if has_projection => self.projected()?,
            _ if model == Some(GEOGRAPHIC) => self.geographic()?,
            _ => return Ok(None),
        };
        Crs::from_json(&self.with_shift(crs))
            .map(Some)
            .map_err(Error::invalid)
    }

    fn registered(&self, code: u16) -> Result<Crs> {
        let crs = Crs::from_epsg(code.into()).map_err(Error::invalid)?;
        match (Ground::of(Some(&crs)), self.metres()) {
            (Ground::Plane { metres }, Some(own)) if (own / metres - 1.0).abs() > 1e-7 => Err(
                Error::Invalid(format!("it names {crs}, but with a unit of {own} m")),
            ),
            _ => Ok(crs),
        }
    }

    fn metres(&self) -> Option<f64> {
        let known = LINEAR_UNITS
            .iter()
            .find(|unit| Some(unit.0) == self.code(LINEAR_UNIT));
        known.map(|unit| unit.1).or(self.number(LINEAR_UNIT_SIZE))
    }

    fn geographic(&self) -> Result<Value> {
        // The registry numbers a datum 2000 above the geographic CRS on it.
        let by_datum = self.code(DATUM).filter(|code| (6000..7000).contains(code));
        if let Some(code) = self
            .code(GEOGRAPHIC_CRS)
            .or(by_datum.map(|code| code - 2000))
        {
            return Ok(Crs::from_epsg(code.into())
                .map_err(Error::invalid)?
                .to_projjson());
        }
        let is_greenwich = self.code(MERIDIAN).is_none_or(|code| code == 8901)
            && self
                .number(MERIDIAN_LONGITUDE)
                .is_none_or(|east| east == 0.0);
        if !is_greenwich || !matches!(self.code(ANGULAR_UNIT), None | Some(DEGREE | 9122)) {
            return Err(Error::invalid("its angles are not degrees from Greenwich"));
        }
        let known = ELLIPSOIDS
            .iter()
            .find(|known| Some(known.0) == self.code(ELLIPSOID));
        let radius = self.number(RADIUS).or(known.map(|known| known.1));
        let radius = radius.ok_or_else(|| Error::invalid("its ellipsoid is not known"))?;
        let by_radii = self
            .number(POLAR_RADIUS)
            .map(|polar| radius / (radius - polar));
        let inverse = self
            .number(INVERSE_FLATTENING)
            .or(by_radii)
            .or(known.map(|known| known.2));
        // Zero stands for a sphere.
        let inverse = inverse.filter(|inverse| inverse.is_normal()).unwrap_or(0.0);
        let ellipsoid =
            json!({"name": "unknown", "semi_major_axis": radius, "inverse_flattening": inverse});
        Ok(json!({
            "type": "GeographicCRS",
            "name": "unknown",
            "datum": {
                "type": "GeodeticReferenceFrame",
                "name": "Unknown datum",
                "ellipsoid": ellipsoid,
            },
            "coordinate_system": axes("ellipsoidal", ["Longitude", "Latitude"], &"degree".into()),
        }))
    }

    fn projected(&self) -> Result<Value> {
        let unit = match (self.metres(), self.code(LINEAR_UNIT)) {
            (Some(1.0), _) | (None, None) => "metre".into(),
            (Some(metres), _) => {
                json!({"type": "LinearUnit", "name": "unknown", "conversion_factor": metres})
            }
            (None, Some(code)) => {
                return Err(Error::Invalid(format!("its unit {code} is not known")));
            }
        };
        let conversion = match self.code(PROJECTION) {
            // The zones of UTM, north and south, which are in the same order as those on WGS 84.
            Some(code @ (16001..=16060 | 16101..=16160)) => {
                let like = Crs::from_epsg(u32::from(code) + 16600).map_err(Error::invalid)?;
                like.to_projjson()["conversion"].take()
            }
            _ => self.conversion(&unit)?,
        };
        Ok(json!({
            "type": "ProjectedCRS",
            "name": self.0.get_ascii(CITATION).unwrap_or("unknown"),
            "base_crs": self.geographic()?,
            "conversion": conversion,
            "coordinate_system": axes("Cartesian", ["Easting", "Northing"], &unit),
        }))
    }

    fn conversion(&self, length_unit: &Value) -> Result<Value> {
        let projection = self
            .projection()
            .ok_or_else(|| Error::invalid("its projection is not supported"))?;
        let parameters = projection.parameters.iter().map(
            |&Parameter {
                 name,
                 quantity,
                 keys,
             }| {
                let (default, unit) = match quantity {
                    Quantity::Angle => (0.0, "degree".into()),
                    Quantity::Length => (0.0, length_unit.clone()),
                    Quantity::Scale => (1.0, "unity".into()),
                };
                let value = keys
                    .iter()
                    .find_map(|&key| self.number(key))
                    .unwrap_or(default);
                json!({"name": name, "value": value, "unit": unit})
            },
        );
        let parameters: Vec<_> = parameters.collect();
        let method = json!({"name": projection.name});
        Ok(json!({"name": "unknown", "method": method, "parameters": parameters}))
    }

    fn projection(&self) -> Option<&'static Projection> {
        let code = self.code(METHOD)?;
        let is_variant_b = match code {
            projections::MERCATOR => self.number(projections::FIRST_PARALLEL_KEY).is_some(),
            projections::POLAR_STEREOGRAPHIC => {
                self.number(projections::SCALE_KEY)
                    .is_none_or(|scale| scale == 1.0)
                    && self
                        .number(projections::LATITUDE_KEY)
                        .is_some_and(|north| north.abs() != 90.0)
            }
            _ => false,
        };
        let mut variants = projections::ALL
            .iter()
            .filter(|projection| projection.code == code);
        variants.nth(is_variant_b.into())
    }

    /// Binds a datum that has no code to WGS 84, if the file says how.
    fn with_shift(&self, crs: Value) -> Value {
        let has_code = self.code(GEOGRAPHIC_CRS).or(self.code(DATUM)).is_some();
        let Some(shift) = self.0.get_double(TO_WGS84).filter(|_| !has_code) else {
            return crs;
        };
        let parameters = SHIFT.iter().enumerate().map(|(index, (name, factor))| {
            let unit =
                |kind, name| json!({"type": kind, "name": name, "conversion_factor": factor});
            let unit = match index {
                0..3 => "metre".into(),
                3..6 => unit("AngularUnit", "arc-second"),
                _ => unit("ScaleUnit", "parts per million"),
            };
            json!({"name": name, "value": shift.get(index).unwrap_or(&0.0), "unit": unit})
        });
        json!({
            "type": "BoundCRS",
            "source_crs": crs,
            "target_crs": Crs::WGS84.to_projjson(),
            "transformation": {
                "name": "Transformation to WGS 84",
                "method": {"name": "Position Vector transformation (geog2D domain)"},
                "parameters": parameters.collect::<Vec<_>>(),
            },
        })
    }
}

pub(super) fn axes(kind: &str, [x, y]: [&str; 2], unit: &Value) -> Value {
    let axis = |name: &str, way| {
        json!({
            "name": name,
            "abbreviation": name[..1],
            "direction": way,
            "unit": unit,
        })
    };
    json!({"subtype": kind, "axis": [axis(x, "east"), axis(y, "north")]})
}
