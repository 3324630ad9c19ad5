//! Cutting geometries by boxes.

use geo::{Coord, CoordsIter, Geometry, Line, LineString, Polygon, Rect};
use quadlake_geometry::Bbox;
use quadlake_geometry::wkb::{self, Kind, Wkb};

use super::heights;
use super::members::{dimension, leaves};
use super::overlay::{BOTH, overlay};
use super::parts::{MAX_ORDINATE, Parts};
use crate::framework::{Outcome, ViewWriter};

/// Where halving has not made a piece small by this depth, it never will.
const MAX_DEPTH: usize = 50;

pub(crate) fn clip(geometry: &Wkb<'_>, window: &Bbox, out: &mut Vec<u8>) -> Outcome<()> {
    let bbox = geometry.bbox();
    if bbox.is_empty() || window.contains(&bbox) {
        out.extend(geometry.bytes());
        return Ok(());
    }
    match window.intersects(&bbox) {
        true => clipped(&Parts::read(geometry)?, window)?.write(
            Kind::GeometryCollection,
            &[*geometry],
            out,
        ),
        false => Parts::default().write(geometry.kind(), &[*geometry], out),
    }
}

/// The parts in a box. One that only touches the box leaves nothing.
fn clipped(parts: &Parts, window: &Bbox) -> Outcome<Parts> {
    let window = &window.intersection(&Bbox::point(0.0, 0.0).grow(MAX_ORDINATE));
    let mut kept = Parts::default();
    kept.points.extend(
        parts
            .points
            .iter()
            .filter(|point| window.contains_point(**point)),
    );
    for line in &parts.lines {
        let mut end = None;
        for piece in line
            .lines()
            .filter_map(|segment| clip_segment(segment, window))
        {
            match kept.lines.last_mut() {
                Some(last) if end == Some(piece.start) => last.0.push(piece.end),
                _ => kept.lines.push(piece.into()),
            }
            end = Some(piece.end);
        }
    }
    let rectangle =
        [Rect::new((window.xmin, window.ymin), (window.xmax, window.ymax)).to_polygon()];
    for polygon in &parts.polygons {
        let bbox = Bbox::of(polygon.exterior().coords().copied());
        if window.contains(&bbox) {
            kept.polygons.push(polygon.clone());
        } else if window.intersects(&bbox) {
            kept.polygons
                .extend(overlay(&[thinned(polygon, window)], &rectangle, BOTH)?);
        }
    }
    Ok(kept)
}

/// The same polygon within the window, without the vertices that are far beyond one of its sides.
fn thinned(polygon: &Polygon, window: &Bbox) -> Polygon {
    let beyond = |point: Coord| {
        let sides = [
            point.x < window.xmin,
            point.x > window.xmax,
            point.y < window.ymin,
            point.y > window.ymax,
        ];
        sides
            .into_iter()
            .fold(0, |mask, is_beyond| mask << 1 | u8::from(is_beyond))
    };
    let thin = |ring: &LineString| {
        let mut kept: Vec<Coord> = Vec::new();
        for &vertex in ring.coords() {
            if let [.., a, b] = kept[..]
                && beyond(a) & beyond(b) & beyond(vertex) != 0
            {
                kept.pop();
            }
            kept.push(vertex);
        }
        LineString(kept)
    };
    Polygon::new(
        thin(polygon.exterior()),
        polygon.interiors().iter().map(thin).collect(),
    )
}

fn clip_segment(segment: Line, window: &Bbox) -> Option<Line> {
    let (mut from, mut to) = (0.0f64, 1.0f64);
    let Line { start, end } = segment;
    for (origin, step, low, high) in [
        (start.x, segment.dx(), window.xmin, window.xmax),
        (start.y, segment.dy(), window.ymin, window.ymax),
    ] {
        if step != 0.0 {
            let (a, b) = ((low - origin) / step, (high - origin) / step);
            (from, to) = (from.max(a.min(b)), to.min(a.max(b)));
        } else if origin < low || origin > high {
            return None;
        }
    }
    let at = |fraction: f64| {
        let point = if fraction == 1.0 {
            end
        } else {
            start + segment.delta() * fraction
        };
        Coord {
            x: point.x.clamp(window.xmin, window.xmax),
            y: point.y.clamp(window.ymin, window.ymax),
        }
    };
    (from < to).then(|| Line::new(at(from), at(to)))
}

/// Appends pieces of at most `most` vertices. Only the parts with the most dimensions count.
pub(crate) fn subdivide(geometry: &Wkb<'_>, most: usize, pieces: &mut ViewWriter) -> Outcome<()> {
    let top = dimension(geometry);
    let wholes = match geometry.kind() {
        Kind::MultiPoint if !geometry.is_empty() => vec![*geometry],
        _ => leaves(geometry),
    };
    for whole in wholes.into_iter().filter(|whole| dimension(whole) == top) {
        if whole.vertex_count() <= most {
            pieces.push(|out| out.extend(whole.bytes()))?;
            continue;
        }
        let mut done = Vec::new();
        halve(Parts::read(&whole)?, most, 0, &mut done)?;
        // Heights are found for all pieces at once, as that indexes the whole.
        let mut all = Vec::new();
        let collection = done.into_iter().filter_map(Parts::into_geometry).collect();
        wkb::from_geo(&Geometry::GeometryCollection(collection), &mut all);
        heights::restore(&[whole], &mut all, 0)?;
        for piece in Wkb::parse(&all)?.parts() {
            pieces.push(|out| out.extend(piece.bytes()))?;
        }
    }
    Ok(())
}

/// `piece` is one line, one polygon, or some points.
fn halve(mut piece: Parts, most: usize, depth: usize, done: &mut Vec<Parts>) -> Outcome<()> {
    if !piece.points.is_empty() || !piece.lines.is_empty() {
        piece.points.sort_by(|a, b| a.x.total_cmp(&b.x));
        done.extend(piece.points.chunks(most).map(|points| Parts {
            points: points.to_vec(),
            ..Parts::default()
        }));
        for LineString(line) in &piece.lines {
            let starts = (0..line.len() - 1).step_by(most - 1);
            let lines =
                starts.map(|start| LineString(line[start..line.len().min(start + most)].to_vec()));
            done.extend(lines.map(|line| Parts {
                lines: vec![line],
                ..Parts::default()
            }));
        }
        return Ok(());
    }
    let vertices = || piece.polygons.iter().flat_map(CoordsIter::coords_iter);
    let bbox = Bbox::of(vertices());
    if vertices().count() <= most || depth == MAX_DEPTH {
        done.push(piece);
        return Ok(());
    }
    // A cut through a vertex adds fewer new ones.
    let pivot = |ordinate: fn(Coord) -> f64, low: f64, high: f64| {
        let off_centre = |value: &f64| (value - low.midpoint(high)).abs();
        let inner = vertices()
            .map(ordinate)
            .filter(|value| low < *value && *value < high);
        inner.min_by(|a, b| off_centre(a).total_cmp(&off_centre(b)))
    };
    let across_x = pivot(|vertex| vertex.x, bbox.xmin, bbox.xmax)
        .map(|x| [Bbox { xmax: x, ..bbox }, Bbox { xmin: x, ..bbox }]);
    let across_y = pivot(|vertex| vertex.y, bbox.ymin, bbox.ymax)
        .map(|y| [Bbox { ymax: y, ..bbox }, Bbox { ymin: y, ..bbox }]);
    let Some(halves) = (if bbox.width() > bbox.height() {
        across_x.or(across_y)
    } else {
        across_y.or(across_x)
    }) else {
        done.push(piece);
        return Ok(());
    };
    for half in halves {
        for polygon in clipped(&piece, &half)?.polygons {
            halve(
                Parts {
                    polygons: vec![polygon],
                    ..Parts::default()
                },
                most,
                depth + 1,
                done,
            )?;
        }
    }
    Ok(())
}
