//! Nearness in metres, for the join's search for neighbours.
//!
//! The search compares chords of the unit sphere, which are cheap, and goes to the spheroid only
//! where those are too close to tell.

use std::cell::OnceCell;
use std::f64::consts::FRAC_PI_2;
use std::sync::OnceLock;

use arrow::array::{Array, BinaryViewArray};
use quadlake_geometry::join::{Measured, Metric};
use quadlake_geometry::wkb::{self, Wkb};
use quadlake_geometry::{Bbox, Coord};

use super::arcs::Arcs;
use super::reach::{MARGIN, Reach};
use super::vector::Vector;
use super::{Earth, check_place, check_places};

/// A little over the Earth's greatest radius of curvature, in metres.
const GREATEST_RADIUS: f64 = 6_400_000.0;

/// Geometries in degrees, each read as arcs when a search first needs that.
pub struct Places {
    column: BinaryViewArray,
    arcs: Vec<OnceLock<Box<Arcs>>>,
}

impl std::fmt::Debug for Places {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} places", self.column.len())
    }
}

impl Places {
    pub fn new(column: BinaryViewArray) -> Self {
        let arcs = (0..column.len()).map(|_| OnceLock::new()).collect();
        Self { column, arcs }
    }

    /// A box for each geometry that holds its curved edges. It starts west of 180 degrees, and
    /// ends east of that if it crosses the antimeridian.
    pub fn boxes(column: &BinaryViewArray) -> Measured<Vec<Bbox>> {
        let bbox = |bytes: &[u8]| {
            if let Some(point) = wkb::point_xy(bytes).filter(|point| point.x.abs() < 180.0) {
                return check_place(point).map(|point| Bbox::point(point.x, point.y));
            }
            let geometry = Wkb::parse(bytes)?;
            check_places(&geometry)?;
            Ok(Reach::of(&geometry, 0.0).unwrapped())
        };
        let boxes = column.iter();
        boxes.map(|own| own.map_or(Ok(Bbox::EMPTY), bbox)).collect()
    }

    /// Boxes that meet those of all geometries no farther from `bbox` than one at this chord.
    pub fn near(bbox: &Bbox, chord: f64) -> impl Iterator<Item = Bbox> + use<> {
        let metres = 2.0 * (chord / 2.0).min(1.0).asin() * GREATEST_RADIUS;
        let boxes = Reach::of_box(bbox, metres).boxes();
        boxes.flat_map(|own| {
            [
                own,
                Bbox::new(own.xmin + 360.0, own.ymin, own.xmax + 360.0, own.ymax),
            ]
        })
    }

    fn arcs(&self, row: u32) -> Measured<&Arcs> {
        let slot = &self.arcs[row as usize];
        if let Some(arcs) = slot.get() {
            return Ok(arcs);
        }
        let arcs = read_arcs(self.column.value(row as usize))?;
        Ok(slot.get_or_init(|| Box::new(arcs)))
    }

    fn point(&self, row: u32) -> Option<Coord> {
        point_of(self.column.value(row as usize))
    }
}

fn point_of(bytes: &[u8]) -> Option<Coord> {
    check_place(wkb::point_xy(bytes)?).ok()
}

fn read_arcs(bytes: &[u8]) -> Measured<Arcs> {
    let mut arcs = Arcs::default();
    arcs.read(&Wkb::parse(bytes)?)?;
    Ok(arcs)
}

/// Distance on WGS 84, as `ST_DistanceSpheroid` gives it.
pub struct OnGlobe<'a> {
    places: &'a Places,
    probe: Arcs,
    /// The probe, if it is a point.
    point: Option<(Coord, Vector)>,
}

impl<'a> OnGlobe<'a> {
    pub fn new(places: &'a Places) -> Self {
        Self {
            places,
            probe: Arcs::default(),
            point: None,
        }
    }

    /// The nearest point of the probe, and that of the row.
    fn ends(&self, row: u32) -> Measured<[Coord; 2]> {
        let ends = match (self.point, self.places.point(row)) {
            (Some((probe, _)), Some(point)) => Some([probe, point]),
            _ => self.probe.nearest(self.places.arcs(row)?),
        };
        Ok(ends.ok_or("an empty geometry has no nearest point")?)
    }
}

/// An indexed row's direction, if it is a point.
#[derive(Default)]
pub struct Parsed(OnceCell<Option<Vector>>);

impl Metric for OnGlobe<'_> {
    type Parsed = Parsed;

    /// The greatest radius of curvature is 1.0101 times the least.
    const DOUBT: f64 = 1.011;

    /// The haversine formula, with the least that each of its terms can be.
    #[inline]
    fn least_distance(a: &Bbox, b: &Bbox) -> f64 {
        let apart = (a.centre().x - b.centre().x).abs();
        let apart = apart.min((360.0 - apart).abs());
        let longitude = apart - (a.width() + b.width()) / 2.0;
        let latitude = (a.ymin - b.ymax).max(b.ymin - a.ymax);
        let haversine = |gap: f64| sine_at_most((gap - MARGIN).to_radians() / 2.0).powi(2);
        let cosine = |own: &Bbox| sine_at_most(FRAC_PI_2 - own.ymax.max(-own.ymin).to_radians());
        2.0 * (haversine(latitude) + cosine(a) * cosine(b) * haversine(longitude)).sqrt()
    }

    fn set_probe(&mut self, bytes: &[u8]) -> Measured<()> {
        self.point = point_of(bytes).map(|point| (point, Vector::of(point)));
        self.probe.read(&Wkb::parse(bytes)?)
    }

    #[inline]
    fn distance(&self, row: u32, parsed: &mut Self::Parsed) -> Measured<f64> {
        let point = parsed
            .0
            .get_or_init(|| self.places.point(row).map(Vector::of));
        let [a, b] = match (self.point, *point) {
            (Some((_, probe)), Some(point)) => [probe, point],
            _ => self.ends(row)?.map(Vector::of),
        };
        Ok((a - b).length())
    }

    fn exact_distance(&self, row: u32) -> Measured<f64> {
        let [a, b] = self.ends(row)?;
        Ok(Earth::wgs84(true).distance(a, b))
    }
}

/// Up to a right angle, this part of the series is just under the sine. Zero for a negative angle.
#[inline]
fn sine_at_most(angle: f64) -> f64 {
    let angle = angle.clamp(0.0, FRAC_PI_2);
    let square = angle * angle;
    angle * (1.0 - square * (1.0 / 6.0 - square * (1.0 / 120.0 - square * (1.0 / 5040.0))))
}
