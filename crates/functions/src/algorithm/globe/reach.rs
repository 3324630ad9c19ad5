//! Boxes of longitude and latitude that hold all that is near something on the globe.

use quadlake_geometry::wkb::{self, Dimensions, Kind, Wkb, Writer};
use quadlake_geometry::{Bbox, Coord};

use super::check_places;
use crate::framework::Outcome;

/// A little under the Earth's least radius of curvature, so an angle is never too small.
const LEAST_RADIUS: f64 = 6_335_000.0;
/// Degrees to spare for rounding: a tenth of a millimetre.
pub(super) const MARGIN: f64 = 1e-9;
const WORLD: Bbox = Bbox::new(-180.0, -90.0, 180.0, 90.0);

/// All places within some metres of a geometry whose edges are great circles.
#[derive(Clone, Copy, Debug)]
pub struct Reach([Bbox; 2]);

impl Reach {
    /// Around any geometry whose vertices lie in `bbox`.
    pub fn of_box(bbox: &Bbox, metres: f64) -> Self {
        if bbox.is_empty() || metres < 0.0 {
            return Self([Bbox::EMPTY; 2]);
        }
        // An edge that spans half the longitudes may pass over a pole.
        if bbox.width() >= 180.0 || !WORLD.grow(360.0).contains(bbox) || metres.is_nan() {
            return Self([WORLD, Bbox::EMPTY]);
        }
        // An edge bulges towards the pole, most if it joins the box's corners.
        let bulged = |y: f64| match y > 0.0 && y < 90.0 && bbox.width() > 0.0 {
            true => (y.to_radians().tan() / (bbox.width() / 2.0).to_radians().cos())
                .atan()
                .to_degrees(),
            false => y,
        };
        let (south, north) = (-bulged(-bbox.ymin), bulged(bbox.ymax));
        let angle = (metres / LEAST_RADIUS).to_degrees() + MARGIN;
        let band = Bbox {
            ymin: (south - angle).max(-90.0),
            ymax: (north + angle).min(90.0),
            ..WORLD
        };
        let latitude = north.max(-south);
        if latitude + angle >= 90.0 {
            return Self([band, Bbox::EMPTY]);
        }
        let spread = (angle.to_radians().sin() / latitude.to_radians().cos())
            .min(1.0)
            .asin()
            .to_degrees();
        let turns = 360.0 * ((bbox.xmin - spread + 180.0) / 360.0).floor();
        let (west, east) = (bbox.xmin - spread - turns, bbox.xmax + spread - turns);
        let wrapped = if east >= 180.0 {
            Bbox {
                xmax: east - 360.0,
                ..band
            }
        } else {
            Bbox::EMPTY
        };
        Self([
            Bbox {
                xmin: west,
                xmax: east.min(180.0),
                ..band
            },
            wrapped,
        ])
    }

    /// Around one geometry, which may cross the antimeridian.
    pub fn of(geometry: &Wkb<'_>, metres: f64) -> Self {
        let mut bbox = geometry.bbox();
        if bbox.width() >= 180.0 {
            bbox = Bbox::EMPTY;
            geometry.for_each_sequence(|_, path| {
                let eastwards = path.iter().map(|Coord { x, y }| Coord {
                    x: x.rem_euclid(360.0),
                    y,
                });
                bbox = bbox.union(&Bbox::of(eastwards));
            });
        }
        Self::of_box(&bbox, metres)
    }

    /// One box, or one on each side of the antimeridian.
    pub(super) fn boxes(self) -> impl Iterator<Item = Bbox> {
        self.0.into_iter().filter(|bbox| !bbox.is_empty())
    }

    /// As one box, which goes on past 180 degrees.
    pub(super) fn unwrapped(self) -> Bbox {
        match self.0 {
            [only, wrapped] if wrapped.is_empty() => only,
            [first, wrapped] => Bbox {
                xmax: wrapped.xmax + 360.0,
                ..first
            },
        }
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.0
            .iter()
            .any(|a| other.0.iter().any(|b| a.intersects(b)))
    }
}

/// Writes the reach as a planar geometry.
pub(crate) fn write_reach(geometry: &Wkb<'_>, metres: f64, out: &mut Vec<u8>) -> Outcome<()> {
    check_places(geometry)?;
    let point = wkb::point_xy(geometry.bytes());
    let mut writer = Writer::new(out, Dimensions::Xy);
    match (point, Reach::of(geometry, metres).0) {
        (_, [first, _]) if first.is_empty() => writer.empty(Kind::Polygon),
        (_, [first, second]) if !second.is_empty() => {
            writer.collection(Kind::GeometryCollection, 2);
            writer.rectangle(&first);
            writer.rectangle(&second);
        }
        // The index is fastest for points, and the other side has room to spare.
        (Some(point), [first, _])
            if metres == 0.0 && first.contains_point(point) && first.width() < 1.0 =>
        {
            writer.point(point)
        }
        (_, [first, _]) => writer.rectangle(&first),
    }
    Ok(())
}
