//! Geometry on the Earth: x is longitude, y is latitude, and edges take the shortest way.

pub(crate) mod arcs;
pub(crate) mod buffer;
pub(crate) mod covers;
pub(crate) mod metric;
pub(crate) mod reach;
pub(crate) mod vector;

use std::sync::LazyLock;

use geographiclib_rs::{DirectGeodesic, Geodesic, InverseGeodesic, PolygonArea, Winding};
use quadlake_geometry::Coord;
use quadlake_geometry::wkb::{Coords, Position, Role, Wkb};

use super::paths::between;
use crate::framework::Outcome;
use vector::Vector;

/// The mean radius of WGS 84, in metres.
const RADIUS: f64 = 6_371_008.771_415_059;

static SPHERE: LazyLock<Earth> = LazyLock::new(|| Earth(Geodesic::new(RADIUS, 0.0)));
static SPHEROID: LazyLock<Earth> = LazyLock::new(|| Earth(Geodesic::wgs84()));

/// A shape for the Earth.
pub(crate) struct Earth(Geodesic);

impl Earth {
    /// The spheroid of WGS 84, or the sphere of its mean radius.
    pub fn wgs84(use_spheroid: bool) -> &'static Self {
        if use_spheroid { &SPHEROID } else { &SPHERE }
    }

    /// Reads text such as `SPHEROID["WGS 84",6378137,298.257223563]`.
    pub fn parse(text: &str) -> Outcome<Self> {
        let mut numbers = text
            .trim_end()
            .trim_end_matches([']', ')'])
            .rsplit(',')
            .map(|number| number.trim().parse::<f64>());
        match (numbers.next(), numbers.next()) {
            (Some(Ok(inverse)), Some(Ok(axis))) if axis > 0.0 && inverse > 1.0 => {
                Ok(Self(Geodesic::new(axis, inverse.recip())))
            }
            _ => Err(format!(
                "expected SPHEROID[\"name\",semi-major axis,inverse flattening], not `{text}`"
            )
            .into()),
        }
    }

    #[inline]
    pub fn distance(&self, a: Coord, b: Coord) -> f64 {
        if self.0.flattening() != 0.0 {
            return self.0.inverse(a.y, a.x, b.y, b.x);
        }
        let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
        let h = haversine(b.y - a.y)
            + a.y.to_radians().cos() * b.y.to_radians().cos() * haversine(b.x - a.x);
        2.0 * RADIUS * h.sqrt().min(1.0).asin()
    }

    /// Whether [`Self::distance`] is at most `limit`. The sphere is within 0.6% of the spheroid,
    /// and so settles most pairs.
    pub fn is_within(&self, a: Coord, b: Coord, limit: f64) -> bool {
        let rough = SPHERE.distance(a, b);
        rough <= limit * 1.01 && (rough < limit * 0.99 || self.distance(a, b) <= limit)
    }

    /// The distance, and the direction at `from` in radians clockwise from north.
    pub fn course(&self, from: Coord, to: Coord) -> (f64, f64) {
        let (distance, azimuth, _, _): (f64, f64, f64, f64) =
            self.0.inverse(from.y, from.x, to.y, to.x);
        (
            distance,
            azimuth.to_radians().rem_euclid(std::f64::consts::TAU),
        )
    }

    pub fn destination(&self, from: Coord, distance: f64, azimuth: f64) -> Coord {
        let (y, x): (f64, f64) = self
            .0
            .direct(from.y, from.x, azimuth.to_degrees(), distance);
        Coord { x, y }
    }

    pub fn length(&self, path: Coords<'_>) -> f64 {
        let steps = path.iter().zip(path.iter().skip(1));
        steps.fold(0.0, |sum, (a, b)| sum + self.distance(a, b))
    }

    /// The area on the smaller side of a ring.
    pub fn area(&self, ring: Coords<'_>) -> f64 {
        let mut polygon = PolygonArea::new(&self.0, Winding::CounterClockwise);
        ring.iter()
            .skip(1)
            .for_each(|vertex| polygon.add_point(vertex.y, vertex.x));
        if ring.len() < 4 {
            0.0
        } else {
            polygon.compute(true).1.abs()
        }
    }
}

/// Refuses what cannot be a longitude and a latitude, such as the two swapped.
#[inline]
pub(crate) fn check_place(place: Coord) -> Outcome<Coord> {
    // Data that was reprojected overshoots a pole by rounding.
    match place.y.abs() <= 90.0 + 1e-9 && place.x.abs() <= 540.0 {
        true => Ok(Coord {
            y: place.y.clamp(-90.0, 90.0),
            ..place
        }),
        false => Err(format!(
            "({} {}) is not a longitude and a latitude",
            place.x, place.y
        )
        .into()),
    }
}

pub(crate) fn check_places(geometry: &Wkb<'_>) -> Outcome<()> {
    let mut outcome = Ok(());
    geometry.for_each_sequence(|_, path| {
        if outcome.is_ok() {
            outcome = path
                .iter()
                .try_for_each(|place| check_place(place).map(drop));
        }
    });
    outcome
}

/// The point at `fraction` of the way along the great circle from `start` to `end`.
pub(crate) fn along_arc(start: Position, end: Position, fraction: f64) -> Position {
    let (a, b) = (Vector::of(start.xy()), Vector::of(end.xy()));
    let angle = a.angle(b);
    let Coord { x, y } =
        (a * ((1.0 - fraction) * angle).sin() + b * (fraction * angle).sin()).place();
    Position {
        x,
        y,
        ..between(start, end, fraction)
    }
}

/// The centre of mass, on the sphere, of the parts that have the most dimensions.
pub(crate) fn centroid(geometry: &Wkb<'_>) -> Option<Coord> {
    let mut moments = [Vector::default(); 3];
    geometry.for_each_sequence(|role, path| {
        let Some(first) = path.iter().next().map(Vector::of) else {
            return;
        };
        let (mut start, mut area) = (first, Vector::default());
        moments[0] = moments[0] + first;
        for end in path.iter().skip(1).map(Vector::of) {
            moments[1] = moments[1] + (start + end).unit() * (end - start).length();
            // The flat triangles of a fan keep the digits of a small ring; the rest is the bulge
            // of each arc over its chord.
            let (normal, angle) = (start.normal(end), start.angle(end));
            area =
                area + (start - first).cross(end - first) + normal.unit() * (angle - angle.sin());
            start = end;
        }
        let sign = match role {
            Role::Point | Role::Line => 0.0,
            Role::Shell => area.dot(first).signum(),
            Role::Hole => -area.dot(first).signum(),
        };
        moments[2] = moments[2] + area * sign;
    });
    let moment = moments.into_iter().rfind(|moment| moment.length() > 0.0)?;
    Some(moment.place())
}
