//! From a pixel's place to its area in square metres.

use quadlake_geometry::crs::Crs;
use serde_json::Value;

use crate::Grid;

/// What the coordinates of a tile mean on the ground.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ground {
    Unknown,
    /// A projection, whose unit has so many metres.
    Plane {
        metres: f64,
    },
    Degrees {
        radius: f64,
        flattening: f64,
    },
    /// It doubles areas at 45 degrees, so they are not taken from the map.
    WebMercator {
        radius: f64,
        flattening: f64,
    },
}

impl Ground {
    pub fn of(crs: Option<&Crs>) -> Self {
        let ground = crs.and_then(|crs| Self::of_projjson(horizontal(&crs.to_projjson())));
        ground.unwrap_or(Self::Unknown)
    }

    fn of_projjson(crs: &Value) -> Option<Self> {
        let unit = &crs["coordinate_system"]["axis"][0]["unit"];
        let method = crs["conversion"]["method"]["name"].as_str();
        match crs["type"].as_str()? {
            "ProjectedCRS" if !method?.ends_with("Pseudo Mercator") => Some(Self::Plane {
                metres: unit_factor(unit)?,
            }),
            "ProjectedCRS" => {
                let (radius, flattening) = ellipsoid(&crs["base_crs"])?;
                Some(Self::WebMercator { radius, flattening })
            }
            _ => {
                let (radius, flattening) = ellipsoid(crs)?;
                let is_degree = (unit_factor(unit)?.to_degrees() - 1.0).abs() < 1e-9;
                is_degree.then_some(Self::Degrees { radius, flattening })
            }
        }
    }

    /// Whether pixels differ in area.
    pub(crate) fn is_curved(self) -> bool {
        matches!(self, Self::Degrees { .. } | Self::WebMercator { .. })
    }

    /// In square metres; NaN if the CRS is unknown.
    pub(crate) fn pixel_area(self, grid: &Grid, column: usize, row: usize) -> f64 {
        let on_map = grid.determinant().abs();
        let y = grid.place(column as f64 + 0.5, row as f64 + 0.5).y;
        let height = grid.transform[4].abs() + grid.transform[5].abs();
        let (edges, width) = ([y - height / 2.0, y + height / 2.0], on_map / height);
        match self {
            Self::Unknown => f64::NAN,
            Self::Plane { metres } => on_map * metres * metres,
            Self::Degrees { radius, flattening } => {
                let sines = edges.map(|latitude| latitude.clamp(-90.0, 90.0).to_radians().sin());
                width.to_radians() * between_parallels(sines, radius, flattening)
            }
            Self::WebMercator { radius, flattening } => {
                let sines = edges.map(|y| (y / radius).tanh());
                width / radius * between_parallels(sines, radius, flattening)
            }
        }
    }
}

/// The area for a radian of longitude between two parallels, given the sines of their latitudes.
fn between_parallels([south, north]: [f64; 2], radius: f64, flattening: f64) -> f64 {
    let squared = flattening * (2.0 - flattening);
    // The integral of 1 / (1 - e² s²)² as a series, which for the Earth needs six terms.
    let from_equator = |sine: f64| {
        let term = |power: i32| f64::from(power + 1) / f64::from(2 * power + 1);
        sine * (0..7).rfold(0.0, |sum, power| sum * squared * sine * sine + term(power))
    };
    radius * radius * (1.0 - squared) * (from_equator(north) - from_equator(south))
}

/// The PROJJSON of x and y, without heights or a shift to WGS 84.
pub(crate) fn horizontal(crs: &Value) -> &Value {
    let inner = crs.get("source_crs").or(crs["components"].get(0));
    inner.map_or(crs, horizontal)
}

/// The metres or radians in a unit of PROJJSON.
pub(crate) fn unit_factor(unit: &Value) -> Option<f64> {
    match unit.as_str() {
        Some("metre" | "unity") => Some(1.0),
        Some("degree") => Some(1f64.to_radians()),
        _ => unit["conversion_factor"].as_f64(),
    }
}

/// The equatorial radius in metres and the flattening, of the PROJJSON of a geographic CRS.
pub(crate) fn ellipsoid(crs: &Value) -> Option<(f64, f64)> {
    let ellipsoid = &crs.get("datum").or(crs.get("datum_ensemble"))?["ellipsoid"];
    let length = |name: &str| {
        let with_unit =
            |length: &Value| Some(length["value"].as_f64()? * unit_factor(&length["unit"])?);
        ellipsoid[name]
            .as_f64()
            .or_else(|| with_unit(&ellipsoid[name]))
    };
    let radius = length("semi_major_axis").or_else(|| length("radius"))?;
    let flattening = match ellipsoid["inverse_flattening"].as_f64() {
        Some(inverse) if inverse > 0.0 => inverse.recip(),
        _ => 1.0 - length("semi_minor_axis").unwrap_or(radius) / radius,
    };
    Some((radius, flattening))
}
