//! One order for the vertices, rings and parts of equal geometries: that of GEOS.

use std::cmp::Ordering;

use quadlake_geometry::wkb::{Coords, Kind, Position, Wkb, Writer};

use super::measure::ring_area;
use super::members::dimension;
use crate::framework::Outcome;

pub(crate) fn normalize(geometry: &Wkb<'_>, out: &mut Vec<u8>) -> Outcome<()> {
    let mut writer = Writer::new(out, geometry.dimensions());
    match geometry.kind() {
        Kind::Point => writer.geometry(geometry),
        Kind::LineString => {
            let mut line: Vec<_> = geometry.coords().positions().collect();
            if line.len() >= 4 && line[0].xy() == line[line.len() - 1].xy() {
                line = ring(geometry.coords(), true);
            } else if by_vertices(line.iter().copied(), line.iter().copied().rev()).is_gt() {
                line.reverse();
            }
            writer.line_string(line);
        }
        Kind::Polygon => {
            let mut rings: Vec<_> = geometry
                .rings()
                .enumerate()
                .map(|(index, path)| ring(path, index == 0))
                .collect();
            if let [_, holes @ ..] = &mut rings[..] {
                holes.sort_by(|a, b| {
                    b.len()
                        .cmp(&a.len())
                        .then_with(|| by_vertices(b.iter().copied(), a.iter().copied()))
                });
            }
            writer.polygon(rings.len());
            rings.into_iter().for_each(|ring| writer.ring(ring));
        }
        kind => {
            let mut unsorted = Vec::new();
            Writer::new(&mut unsorted, geometry.dimensions())
                .collection(kind, geometry.parts().len());
            geometry
                .parts()
                .try_for_each(|part| normalize(&part, &mut unsorted))?;
            let mut parts: Vec<_> = Wkb::parse(&unsorted)?.parts().collect();
            parts.sort_by(|a, b| compare(b, a));
            writer.collection(kind, parts.len());
            parts.iter().for_each(|part| writer.geometry(part));
        }
    }
    Ok(())
}

/// A ring from its least vertex, in the direction given.
fn ring(path: Coords<'_>, clockwise: bool) -> Vec<Position> {
    let mut ring: Vec<_> = path.positions().collect();
    if ring.len() < 2 || ring[0].xy() != ring[ring.len() - 1].xy() {
        return ring;
    }
    ring.pop();
    let least = (0..ring.len()).min_by(|&a, &b| by_place(ring[a], ring[b]));
    ring.rotate_left(least.unwrap_or(0));
    ring.push(ring[0]);
    if (ring_area(path.iter()) > 0.0) == clockwise {
        ring.reverse();
    }
    ring
}

fn by_place(a: Position, b: Position) -> Ordering {
    (a.x + 0.0)
        .total_cmp(&(b.x + 0.0))
        .then((a.y + 0.0).total_cmp(&(b.y + 0.0)))
}

fn first_difference(mut orders: impl Iterator<Item = Ordering>) -> Ordering {
    orders
        .find(|order| order.is_ne())
        .unwrap_or(Ordering::Equal)
}

fn by_vertices(a: impl Iterator<Item = Position>, b: impl Iterator<Item = Position>) -> Ordering {
    first_difference(a.zip(b).map(|(a, b)| by_place(a, b)))
}

fn compare(a: &Wkb<'_>, b: &Wkb<'_>) -> Ordering {
    let rank = |geometry: &Wkb<'_>| {
        (
            geometry.kind() == Kind::GeometryCollection,
            dimension(geometry),
            geometry.kind(),
        )
    };
    let by_path = |(a, b): (Coords<'_>, Coords<'_>)| {
        a.len()
            .cmp(&b.len())
            .then_with(|| by_vertices(a.positions(), b.positions()))
    };
    (rank(a).cmp(&rank(b)))
        .then_with(|| by_path((a.coords(), b.coords())))
        .then_with(|| first_difference(a.rings().zip(b.rings()).map(by_path)))
        .then_with(|| a.rings().len().cmp(&b.rings().len()))
        .then_with(|| first_difference(a.parts().zip(b.parts()).map(|(a, b)| compare(&a, &b))))
        .then_with(|| a.parts().len().cmp(&b.parts().len()))
}
