//! Places along a line, by their share of its length or by their measure.

use std::hint::select_unpredictable;

use quadlake_geometry::Coord;
use quadlake_geometry::wkb::{Coords, Dimensions, Kind, Position, Wkb, Writer};

use super::measure::{path_length, project, segment_length, squared_to_segment};
use super::members::expect;
use super::paths::between;
use crate::framework::Outcome;

pub(crate) fn check_fraction(fraction: f64) -> Outcome<f64> {
    match (0.0..=1.0).contains(&fraction) {
        true => Ok(fraction),
        false => Err(format!("the fraction is {fraction}, not from 0 to 1").into()),
    }
}

/// Goes forwards along a line that is not empty.
pub(crate) struct Walker<'a> {
    line: Coords<'a>,
    pub length: f64,
    /// The last vertex that was passed, and its distance from the start.
    vertex: usize,
    walked: f64,
}

impl<'a> Walker<'a> {
    pub fn new(line: Coords<'a>) -> Self {
        Self {
            line,
            length: path_length(line.iter()),
            vertex: 0,
            walked: 0.0,
        }
    }

    /// The point at a distance from the start that is no less than the last one asked for.
    pub fn advance(&mut self, distance: f64) -> Position {
        while self.vertex + 1 < self.line.len() && distance > 0.0 {
            let step = segment_length(self.line.xy(self.vertex), self.line.xy(self.vertex + 1));
            if distance < self.length && self.walked + step > distance {
                let [start, end] =
                    [self.vertex, self.vertex + 1].map(|index| self.line.position(index));
                return between(start, end, (distance - self.walked) / step);
            }
            self.walked += step;
            self.vertex += 1;
        }
        self.line.position(self.vertex)
    }

    /// The vertices of the stretch between two distances; one if it has no length.
    pub fn stretch(mut self, from: f64, to: f64) -> Vec<Position> {
        let (start, first) = (self.advance(from), self.vertex + 1);
        let end = self.advance(to);
        let mut vertices = Vec::with_capacity(self.vertex + 3 - first);
        vertices.push(start);
        vertices.extend((first..self.vertex + 1).map(|index| self.line.position(index)));
        vertices.push(end);
        vertices.dedup_by_key(|vertex| vertex.xy());
        vertices
    }
}

/// The first point of a line that is nearest to `point`, and its share of the line's length.
pub(crate) fn locate(line: Coords<'_>, point: Coord) -> Option<(Position, f64)> {
    let mut start = line.iter().next()?;
    let (mut least, mut walked, mut before, mut found) = (f64::INFINITY, 0.0, 0.0, 0);
    for index in 1..line.len() {
        let end = line.xy(index);
        let squared = squared_to_segment(point, start, end);
        found = select_unpredictable(squared < least, index, found);
        before = select_unpredictable(squared < least, walked, before);
        least = select_unpredictable(squared < least, squared, least);
        (start, walked) = (end, walked + segment_length(start, end));
    }
    let [start, end] = [found.saturating_sub(1), found].map(|index| line.position(index));
    let (fraction, _) = project(point, start.xy(), end.xy());
    let nearest = (
        between(start, end, fraction),
        before + segment_length(start.xy(), end.xy()) * fraction,
    );
    Some((
        nearest.0,
        if walked > 0.0 {
            nearest.1 / walked
        } else {
            0.0
        },
    ))
}

/// Appends the points of a path that have this measure, moved to the left by `offset`.
pub(crate) fn at_measure(path: Coords<'_>, measure: f64, offset: f64, found: &mut Vec<Position>) {
    found.extend(
        path.positions()
            .filter(|point| path.len() == 1 && point.m == measure),
    );
    let first = found.len();
    for (start, end) in path.positions().zip(path.positions().skip(1)) {
        if !(start.m.min(end.m)..=start.m.max(end.m)).contains(&measure) {
            continue;
        }
        let fraction = if start.m == end.m {
            0.5
        } else {
            (measure - start.m) / (end.m - start.m)
        };
        let mut point = Position {
            m: measure,
            ..between(start, end, fraction)
        };
        if offset != 0.0 {
            let (sin, cos) = (end.y - start.y).atan2(end.x - start.x).sin_cos();
            (point.x, point.y) = (point.x - sin * offset, point.y + cos * offset);
        }
        if found[first..]
            .last()
            .is_none_or(|last| last.xy() != point.xy())
        {
            found.push(point);
        }
    }
}

/// A line, or the parts of a multiline.
fn lines_of<'a>(geometry: &Wkb<'a>) -> Outcome<Vec<Coords<'a>>> {
    if geometry.kind() == Kind::MultiLineString {
        return Ok(geometry.parts().map(|line| line.coords()).collect());
    }
    expect(geometry, Kind::LineString).map(|()| vec![geometry.coords()])
}

/// Writes nothing for an empty geometry.
pub(crate) fn write_substring(
    geometry: &Wkb<'_>,
    from: f64,
    to: f64,
    out: &mut Vec<u8>,
) -> Outcome<()> {
    if from > to {
        return Err(format!("the stretch starts at {from}, after its end at {to}").into());
    }
    if geometry.kind() == Kind::LineString && !geometry.is_empty() {
        let walker = Walker::new(geometry.coords());
        let (from, to) = (from * walker.length, to * walker.length);
        write_stretch(
            &walker.stretch(from, to),
            &mut Writer::new(out, geometry.dimensions()),
        );
        return Ok(());
    }
    let lines = lines_of(geometry)?
        .into_iter()
        .filter(|line| !line.is_empty());
    let walkers: Vec<_> = lines.map(Walker::new).collect();
    if walkers.is_empty() {
        return Ok(());
    }
    let total: f64 = walkers.iter().map(|walker| walker.length).sum();
    let (mut stretches, mut before) = (Vec::new(), 0.0);
    for walker in walkers {
        let (from, to, length) = (from * total - before, to * total - before, walker.length);
        before += length;
        stretches.extend((from <= length && to >= 0.0).then(|| walker.stretch(from, to)));
    }
    let mut writer = Writer::new(out, geometry.dimensions());
    if geometry.kind().is_collection() {
        let has_point = stretches.iter().any(|stretch| stretch.len() == 1);
        writer.collection(
            if has_point {
                Kind::GeometryCollection
            } else {
                Kind::MultiLineString
            },
            stretches.len(),
        );
    }
    (stretches.iter()).for_each(|stretch| write_stretch(stretch, &mut writer));
    Ok(())
}

fn write_stretch(stretch: &[Position], writer: &mut Writer<'_>) {
    match *stretch {
        [point] => writer.point(point),
        _ => writer.line_string(stretch.iter().copied()),
    }
}

pub(crate) fn with_measures(
    geometry: &Wkb<'_>,
    start: f64,
    end: f64,
    out: &mut Vec<u8>,
) -> Outcome<()> {
    let lines = lines_of(geometry)?;
    let total: f64 = lines.iter().map(|line| path_length(line.iter())).sum();
    let mut writer = Writer::new(out, Dimensions::new(geometry.dimensions().has_z(), true));
    if geometry.kind().is_collection() {
        writer.collection(Kind::MultiLineString, lines.len());
    }
    let mut walked = 0.0;
    for line in lines {
        writer.line_string(line.positions().enumerate().map(|(index, vertex)| {
            walked += segment_length(line.xy(index.saturating_sub(1)), vertex.xy());
            let share = if total > 0.0 {
                walked / total
            } else {
                index as f64 / (line.len() - 1).max(1) as f64
            };
            Position {
                m: start + (end - start) * share,
                ..vertex
            }
        }));
    }
    Ok(())
}
