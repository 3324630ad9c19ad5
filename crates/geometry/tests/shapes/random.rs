//! Seeded geometries on a small integer grid, where touching and overlapping are the rule.

use geo::{
    Geometry, GeometryCollection, LineString, MultiLineString, MultiPoint, MultiPolygon, Point,
    Polygon, Rect, Validation,
};
use quadlake_geometry::{Coord, Shape, wkb};
use rand::prelude::*;

pub fn shape_of(geometry: &Geometry) -> Shape {
    let mut bytes = Vec::new();
    wkb::from_geo(geometry, &mut bytes);
    Shape::from_wkb(&bytes).unwrap()
}

pub struct Grid {
    pub rng: StdRng,
    size: u8,
}

impl Grid {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: StdRng::seed_from_u64(seed),
            size: 3 + (seed % 3) as u8,
        }
    }

    pub fn coord(&mut self) -> Coord {
        [(); 2]
            .map(|()| f64::from(self.rng.random_range(0..=self.size)))
            .into()
    }

    fn coords(&mut self, count: usize) -> LineString {
        (0..count).map(|_| self.coord()).collect()
    }

    fn line(&mut self) -> LineString {
        let count = self.rng.random_range(2..=4);
        self.valid(|grid| grid.coords(count))
    }

    fn polygon(&mut self) -> Polygon {
        let corners = self.rng.random_range(3..=5);
        match self.rng.random_range(0..4) {
            0 => self.with_area(|grid| Rect::new(grid.coord(), grid.coord()).to_polygon()),
            1 => {
                let shell = Rect::new((0.0, 0.0), (f64::from(self.size), f64::from(self.size)));
                self.valid(|grid| {
                    Polygon::new(shell.to_polygon().into_inner().0, vec![grid.ring(3)])
                })
            }
            _ => Polygon::new(self.ring(corners), Vec::new()),
        }
    }

    fn ring(&mut self, corners: usize) -> LineString {
        self.with_area(|grid| Polygon::new(grid.coords(corners), Vec::new()))
            .into_inner()
            .0
    }

    /// `geo` takes a ring that doubles back on itself for valid.
    fn with_area(&mut self, make: impl Fn(&mut Self) -> Polygon) -> Polygon {
        let doubles_back = |ring: &LineString| {
            let steps: Vec<Coord> = ring.lines().map(|line| line.delta()).collect();
            steps
                .iter()
                .zip(steps.iter().cycle().skip(1))
                .any(|(a, b)| a.x * b.y == a.y * b.x && a.x * b.x + a.y * b.y <= 0.0)
        };
        std::iter::repeat_with(|| self.valid(&make))
            .find(|polygon| !doubles_back(polygon.exterior()))
            .unwrap()
    }

    fn valid<G: Validation>(&mut self, make: impl Fn(&mut Self) -> G) -> G {
        std::iter::repeat_with(|| make(self))
            .find(Validation::is_valid)
            .unwrap()
    }

    /// A valid geometry of any kind but a collection.
    pub fn simple(&mut self) -> Geometry {
        match self.rng.random_range(0..8) {
            0 => Point(self.coord()).into(),
            1 => MultiPoint::new(self.coords(3).into_points()).into(),
            2 | 3 => self.line().into(),
            4 => MultiLineString::new(vec![self.line(), self.line()]).into(),
            5 => self
                .valid(|grid| MultiPolygon::new(vec![grid.polygon(), grid.polygon()]))
                .into(),
            _ => self.polygon().into(),
        }
    }

    /// Half of the time, a collection whose parts may overlap.
    pub fn any(&mut self) -> Geometry {
        let parts = 0..self.rng.random_range(1..=3);
        Geometry::GeometryCollection(GeometryCollection(match self.rng.random_range(0..4) {
            0 => parts.map(|_| self.simple()).collect(),
            1 => parts.map(|_| self.polygon().into()).collect(),
            _ => return self.simple(),
        }))
    }
}
