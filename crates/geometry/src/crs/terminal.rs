//! The first and last step of a transform, for the systems that proj-core cannot take by itself.

use proj_core::{CrsDef, Ellipsoid, Transform as Operation};
use serde_json::Value;

use super::Crs;
use super::transform::{TransformError, base_of, convert};
use super::world::World;
use crate::Coord;

const WEB_MERCATOR: u32 = 3857;
const WGS84_SEMI_MAJOR_AXIS: f64 = 6_378_137.0;
const CYLINDRICAL_EQUAL_AREA: &str = "Lambert Cylindrical Equal Area";
const GEOGRAPHIC_CODES: std::ops::Range<u32> = 4001..5000;

/// The way between a CRS and degrees from Greenwich on its datum.
pub(super) enum Terminal {
    /// proj-core refuses the latitudes beyond the square map, which PROJ takes.
    WebMercator,
    Cylinder(Cylinder),
    /// With the radius of its sphere.
    World(World, f64, Origin),
    /// proj-core's registry has systems such as NTF (Paris), but no meridians.
    Meridian {
        /// To degrees from the meridian, and back.
        projection: Option<Box<[Operation; 2]>>,
        /// Of the CRS's unit of angle, if it is not projected.
        degrees: f64,
        longitude: f64,
    },
}

/// Lambert's cylindrical equal-area projection, in metres.
pub(super) struct Cylinder {
    ellipsoid: Ellipsoid,
    /// The radius of the standard parallel.
    radius: f64,
    origin: Origin,
}

/// A map's central meridian, and the metres at which that crosses the equator.
pub(super) struct Origin {
    longitude: f64,
    point: Coord,
}

impl Terminal {
    /// The CRS that proj-core is to take, and the step between that one and `crs` if they differ.
    pub fn of(crs: &Crs) -> Option<(CrsDef, Option<Self>)> {
        if crs.epsg() == Some(WEB_MERCATOR) {
            return Some((Crs::WGS84.model()?, Some(Self::WebMercator)));
        }
        let whole = crs.to_projjson();
        let horizontal = whole["components"].get(0).unwrap_or(&whole);
        let geographic = horizontal.get("base_crs").unwrap_or(horizontal);
        let model = crs.model().and_then(|model| model.horizontal_crs());
        let meridian = &geographic["datum"]["prime_meridian"];
        if let Some(name) = meridian["name"]
            .as_str()
            .filter(|name| *name != "Greenwich")
        {
            let model = model.filter(|_| crs.epsg().is_some())?;
            let twin = geographic["name"]
                .as_str()?
                .strip_suffix(&format!(" ({name})"))?;
            let twin = GEOGRAPHIC_CODES
                .filter_map(proj_core::lookup_epsg)
                .find(|other| other.is_geographic() && other.name() == twin)?;
            let unit = &horizontal["coordinate_system"]["axis"][0]["unit"];
            let (projection, degrees) = match model.is_projected() {
                true => {
                    let there = Operation::from_crs_defs(&model, &base_of(&model)).ok()?;
                    let back = there.inverse().ok()?;
                    (Some(Box::new([there, back])), 1.0)
                }
                false => (None, degrees_in(unit)?),
            };
            let terminal = Self::Meridian {
                projection,
                degrees,
                longitude: angle(&meridian["longitude"])?,
            };
            return Some((Crs::from_epsg(twin.epsg()).ok()?.model()?, Some(terminal)));
        }
        if let Some(method) = horizontal["conversion"]["method"]["name"].as_str()
            && let Some(base) = Crs::from_json(geographic)
                .ok()
                .and_then(|base| base.model())
        {
            let ellipsoid = base.datum().ellipsoid();
            if method == CYLINDRICAL_EQUAL_AREA {
                return Some((
                    base,
                    Some(Self::Cylinder(Cylinder::read(horizontal, ellipsoid)?)),
                ));
            }
            if let Some(map) = World::named(method, ellipsoid) {
                let world =
                    Self::World(map, ellipsoid.semi_major_axis(), Origin::read(horizontal)?);
                return Some((base, Some(world)));
            }
        }
        Some((model.filter(|model| !model.is_geocentric())?, None))
    }

    pub fn enter(&self, point: Coord) -> Result<Coord, TransformError> {
        let place = match self {
            Self::WebMercator => {
                let Coord { x, y } = point / WGS84_SEMI_MAJOR_AXIS;
                Coord::from((x.to_degrees(), y.sinh().atan().to_degrees()))
            }
            Self::Cylinder(cylinder) => cylinder.inverse(point),
            Self::World(map, radius, origin) => {
                let Coord { x, y } = map.inverse((point - origin.point) / *radius);
                Coord::from((x.to_degrees() + origin.longitude, y.to_degrees()))
            }
            Self::Meridian {
                projection,
                degrees,
                longitude,
            } => {
                let own = projection
                    .as_ref()
                    .map_or(Ok(point), |both| convert(&both[0], point))?;
                own * *degrees + Coord::from((*longitude, 0.0))
            }
        };
        checked(place, point)
    }

    #[inline]
    pub fn leave(&self, place: Coord) -> Result<Coord, TransformError> {
        let place = checked(place, place)?;
        Ok(match self {
            Self::WebMercator => {
                let latitude = place.y.to_radians();
                // The first form is faster, but loses digits near a pole.
                let y = match place.y.abs() < 85.0 {
                    true => ((1.0 + latitude.sin()) / (1.0 - latitude.sin())).ln() / 2.0,
                    false => latitude.tan().asinh(),
                };
                Coord::from((place.x.to_radians(), y)) * WGS84_SEMI_MAJOR_AXIS
            }
            Self::Cylinder(cylinder) => cylinder.forward(place),
            Self::World(map, radius, origin) => {
                let degrees = [wrapped(place.x - origin.longitude), place.y];
                origin.point + map.forward(degrees.map(f64::to_radians).into()) * *radius
            }
            Self::Meridian {
                projection,
                degrees,
                longitude,
            } => {
                let own = Coord::from((wrapped(place.x - longitude), place.y)) / *degrees;
                projection
                    .as_ref()
                    .map_or(Ok(own), |both| convert(&both[1], own))?
            }
        })
    }
}

fn parameter<'a>(crs: &'a Value, name: &str) -> Option<&'a Value> {
    let mut parameters = crs["conversion"]["parameters"].as_array()?.iter();
    parameters.find(|one| one["name"] == name)
}

impl Origin {
    fn read(crs: &Value) -> Option<Self> {
        let is_metres = |unit: &Value| unit == "metre" || unit["conversion_factor"] == 1.0;
        let length =
            |name| parameter(crs, name).filter(|one| is_metres(&one["unit"]))?["value"].as_f64();
        is_metres(&crs["coordinate_system"]["axis"][0]["unit"]).then_some(Self {
            longitude: angle(parameter(crs, "Longitude of natural origin")?)?,
            point: Coord::from((length("False easting")?, length("False northing")?)),
        })
    }
}

impl Cylinder {
    fn read(crs: &Value, ellipsoid: Ellipsoid) -> Option<Self> {
        let parallel = angle(parameter(crs, "Latitude of 1st standard parallel")?)?.to_radians();
        Some(Self {
            ellipsoid,
            radius: ellipsoid.n_radius(parallel) * parallel.cos(),
            origin: Origin::read(crs)?,
        })
    }

    /// The area from the equator to the latitude with this sine, for each radian of longitude.
    fn area_below(&self, sine: f64) -> f64 {
        let (e, b) = (self.ellipsoid.e(), self.ellipsoid.b());
        let stretch = if e == 0.0 {
            sine
        } else {
            (e * sine).atanh() / e
        };
        b * b / 2.0 * (sine / (1.0 - (e * sine).powi(2)) + stretch)
    }

    fn forward(&self, place: Coord) -> Coord {
        let x = wrapped(place.x - self.origin.longitude).to_radians() * self.radius;
        self.origin.point
            + Coord::from((x, self.area_below(place.y.to_radians().sin()) / self.radius))
    }

    fn inverse(&self, point: Coord) -> Coord {
        let Coord { x, y } = point - self.origin.point;
        let (e, b, area) = (self.ellipsoid.e(), self.ellipsoid.b(), y * self.radius);
        // Newton's method, from a sphere's answer.
        let mut sine = area / self.area_below(1.0);
        for _ in 0..4 {
            sine -= (self.area_below(sine) - area) * ((1.0 - (e * sine).powi(2)) / b).powi(2);
        }
        let sine = if sine.abs() < 1.0 + 1e-9 {
            sine.clamp(-1.0, 1.0)
        } else {
            f64::NAN
        };
        Coord::from((
            (x / self.radius).to_degrees() + self.origin.longitude,
            sine.asin().to_degrees(),
        ))
    }
}

/// A PROJJSON angle, in degrees.
fn angle(measure: &Value) -> Option<f64> {
    let with_unit = || Some(measure["value"].as_f64()? * degrees_in(&measure["unit"])?);
    measure.as_f64().or_else(with_unit)
}

fn degrees_in(unit: &Value) -> Option<f64> {
    match unit.as_str().or(unit["name"].as_str())? {
        "degree" => Some(1.0),
        "grad" => Some(0.9),
        _ => unit["conversion_factor"].as_f64().map(f64::to_degrees),
    }
}

/// The edge of the map stays on its side, even if rounding has taken it a little beyond.
#[inline]
fn wrapped(longitude: f64) -> f64 {
    match longitude.abs() <= 180.0 + 1e-10 {
        true => longitude,
        false => (longitude + 180.0).rem_euclid(360.0) - 180.0,
    }
}

#[inline]
fn checked(place: Coord, point: Coord) -> Result<Coord, TransformError> {
    match place.x.is_finite() && place.y.abs() <= 90.0 {
        true => Ok(Coord::from((wrapped(place.x), place.y))),
        false => Err(TransformError::Point {
            point,
            cause: "it is not a place on the globe".into(),
        }),
    }
}
