//! The DE-9IM matrix by sampling every cell of the overlay, with no index and no exact arithmetic.
//! On a small integer grid distinct features are far more than the tolerance apart.

use geo::{Contains, Distance, Euclidean, Geometry, Line, LineString, LinesIter, Polygon};
use quadlake_geometry::{Coord, Location, Predicate};

const TOLERANCE: f64 = 1e-10;

/// A geometry as the union of its parts.
#[derive(Default)]
pub struct Parts {
    points: Vec<Coord>,
    lines: Vec<LineString>,
    polygons: Vec<Polygon>,
}

impl Parts {
    pub fn of(geometry: &Geometry) -> Self {
        let mut parts = Self::default();
        parts.add(geometry.clone());
        parts
    }

    fn add(&mut self, geometry: Geometry) {
        match geometry {
            Geometry::Point(point) => self.points.push(point.0),
            Geometry::MultiPoint(points) => self.points.extend(points.iter().map(|point| point.0)),
            Geometry::LineString(line) => self.lines.push(line),
            Geometry::MultiLineString(lines) => self.lines.extend(lines),
            Geometry::Polygon(polygon) => self.polygons.push(polygon),
            Geometry::MultiPolygon(polygons) => self.polygons.extend(polygons),
            Geometry::GeometryCollection(parts) => {
                parts.into_iter().for_each(|part| self.add(part))
            }
            other => panic!("not generated: {other:?}"),
        }
    }

    pub fn segments(&self) -> impl Iterator<Item = Line> {
        let points = self.points.iter().map(|&point| Line::new(point, point));
        let lines = self.lines.iter().flat_map(LineString::lines);
        points
            .chain(lines)
            .chain(self.polygons.iter().flat_map(LinesIter::lines_iter))
    }

    pub fn locate(&self, point: Coord) -> Location {
        let is_near = |segment: Line| Euclidean.distance(point, &segment) < TOLERANCE;
        let covered = |point: Coord| self.polygons.iter().any(|polygon| polygon.contains(&point));
        if self
            .polygons
            .iter()
            .flat_map(LinesIter::lines_iter)
            .any(is_near)
        {
            // Fine enough to enter the narrowest sector between two directions of the grid.
            let around = |step: i32| Coord::from(f64::from(step).sin_cos()) * 1e-7;
            let surrounded = (1..400).all(|step| covered(point + around(step)));
            return if surrounded {
                Location::Interior
            } else {
                Location::Boundary
            };
        }
        let ends = self
            .lines
            .iter()
            .flat_map(|line| [line.0[0], line.0[line.0.len() - 1]]);
        if covered(point) {
            Location::Interior
        } else if ends.filter(|&end| is_near(Line::new(end, end))).count() % 2 == 1 {
            Location::Boundary
        } else if self.segments().any(is_near) {
            Location::Interior
        } else {
            Location::Exterior
        }
    }
}

/// Each distinct value with dimension 0, and a value in each gap and beyond with dimension 1.
fn cells(mut values: Vec<f64>) -> Vec<(f64, u8)> {
    values.extend([-1.0, 99.0]);
    values.sort_by(f64::total_cmp);
    values.dedup_by(|a, b| *a - *b < TOLERANCE);
    values
        .windows(2)
        .flat_map(|pair| [(pair[0], 0), (pair[0].midpoint(pair[1]), 1)])
        .collect()
}

pub fn matrix(a: &Parts, b: &Parts) -> String {
    let segments: Vec<Line> = a.segments().chain(b.segments()).collect();
    let cross = |a: Coord, b: Coord| a.x * b.y - a.y * b.x;
    let mut xs = Vec::new();
    for s in &segments {
        xs.extend([s.start.x, s.end.x]);
        let fractions = segments
            .iter()
            .map(|t| cross(t.start - s.start, t.delta()) / cross(s.delta(), t.delta()));
        xs.extend(
            fractions
                .filter(|f| (0.0..1.0).contains(f))
                .map(|f| s.start.x + f * s.dx()),
        );
    }
    let mut matrix = [None; 9];
    for (x, x_dimension) in cells(xs) {
        let mut ys = Vec::new();
        for s in &segments {
            if s.dx() == 0.0 {
                ys.extend([s.start.y, s.end.y]);
            } else if (x - s.start.x) * (x - s.end.x) < TOLERANCE {
                ys.push(s.start.y + (x - s.start.x) * s.slope());
            }
        }
        for (y, y_dimension) in cells(ys) {
            let entry = &mut matrix
                [a.locate(Coord { x, y }) as usize * 3 + b.locate(Coord { x, y }) as usize];
            *entry = Some(x_dimension + y_dimension).max(*entry);
        }
    }
    matrix
        .iter()
        .map(|entry| entry.map_or('F', |dimension| char::from(b'0' + dimension)))
        .collect()
}

pub fn matches(matrix: &str, pattern: &str) -> bool {
    let fits =
        |(entry, wanted)| entry == wanted || wanted == '*' || (wanted == 'T' && entry != 'F');
    matrix.chars().zip(pattern.chars()).all(fits)
}

/// The predicate by its definition in the Simple Features standard.
pub fn holds(predicate: Predicate, matrix: &str, dimensions: (u8, u8)) -> bool {
    let patterns: &[&str] = match (predicate, dimensions) {
        (Predicate::Intersects, _) => return !matches(matrix, "FF*FF****"),
        (Predicate::Contains, _) => &["T*****FF*"],
        (Predicate::Within, _) => &["T*F**F***"],
        (Predicate::Covers, _) => &["T*****FF*", "*T****FF*", "***T**FF*", "****T*FF*"],
        (Predicate::CoveredBy, _) => &["T*F**F***", "*TF**F***", "**FT*F***", "**F*TF***"],
        (Predicate::Touches, _) => &["FT*******", "F**T*****", "F***T****"],
        (Predicate::Equals, _) => &["T*F**FFF*"],
        (Predicate::Crosses, (1, 1)) => &["0********"],
        (Predicate::Crosses, (a, b)) if a < b => &["T*T******"],
        (Predicate::Crosses, (a, b)) if a > b => &["T*****T**"],
        (Predicate::Overlaps, (1, 1)) => &["1*T***T**"],
        (Predicate::Overlaps, (a, b)) if a == b => &["T*T***T**"],
        (Predicate::Crosses | Predicate::Overlaps, _) => &[],
    };
    patterns.iter().any(|pattern| matches(matrix, pattern))
}
