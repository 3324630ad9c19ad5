//! Points that stand for a geometry.

use quadlake_geometry::Coord;
use quadlake_geometry::wkb::{Coords, Position, Role, Wkb};

use super::measure::{cross, segment_length};
use super::members::leaves;

/// Weighted points, added up.
#[derive(Default)]
struct Mass {
    moment: Coord,
    weight: f64,
}

impl Mass {
    #[inline]
    fn add(&mut self, point: Coord, weight: f64) {
        self.moment = self.moment + point * weight;
        self.weight += weight;
    }

    fn centre(&self) -> Option<Coord> {
        (self.weight != 0.0).then(|| self.moment / self.weight)
    }
}

fn edges(path: Coords<'_>) -> impl Iterator<Item = (Coord, Coord)> {
    path.iter().zip(path.iter().skip(1))
}

/// The centre of mass of the polygons; if they have no area, of the lines; or else of the points.
pub(crate) fn centroid(geometry: &Wkb<'_>) -> Option<Coord> {
    // Measuring from a vertex keeps the digits of a small ring far from the origin.
    let (mut area, mut origin) = (Mass::default(), None);
    geometry.for_each_sequence(|role, ring| {
        if matches!(role, Role::Shell | Role::Hole) && !ring.is_empty() {
            let (first, mut triangles) = (ring.xy(0), Mass::default());
            ring.iter().fold(Coord::zero(), |a, vertex| {
                let b = vertex - first;
                triangles.add(a + b, cross(a, b));
                b
            });
            let offset = first - *origin.get_or_insert(first);
            if let Some(centre) = triangles.centre() {
                let sign = if role == Role::Shell { 1.0 } else { -1.0 };
                area.add(offset + centre / 3.0, sign * triangles.weight.abs());
            }
        }
    });
    if let Some((origin, centre)) = origin.zip(area.centre()) {
        return Some(origin + centre);
    }
    let (mut lines, mut points) = (Mass::default(), Mass::default());
    geometry.for_each_sequence(|_, path| {
        edges(path).for_each(|(a, b)| lines.add((a + b) / 2.0, segment_length(a, b)));
        path.iter().take(1).for_each(|point| points.add(point, 1.0));
    });
    lines.centre().or(points.centre())
}

/// A point inside a polygon, or else the vertex of a line or the point that is nearest to the
/// centroid. `crossings` is only a buffer.
pub(crate) fn point_on_surface(geometry: &Wkb<'_>, crossings: &mut Vec<f64>) -> Option<Position> {
    let parts = match geometry.kind().is_collection() {
        true => &leaves(geometry)[..],
        false => std::slice::from_ref(geometry),
    };
    let inside = parts
        .iter()
        .filter_map(|part| widest_crossing(|| part.rings().map(|ring| ring.iter()), crossings));
    if let Some((_, middle)) = inside.reduce(|best, next| if next.0 > best.0 { next } else { best })
    {
        return Some(middle.into());
    }
    let centre = centroid(geometry)?;
    // Inner vertices come before the ends of lines, and those before points.
    let mut best: Option<((u8, f64), Position)> = None;
    geometry.for_each_sequence(|role, path| {
        for (index, vertex) in path.positions().enumerate() {
            let rank =
                u8::from(role == Role::Point) + u8::from(index == 0 || index + 1 == path.len());
            let key = (rank, segment_length(vertex.xy(), centre));
            if best.is_none_or(|(least, _)| key < least) {
                best = Some((key, vertex));
            }
        }
    });
    best.map(|(_, vertex)| vertex)
}

/// The width and middle of a polygon's widest stretch on a level line that is about half way up
/// and meets no vertex.
pub(super) fn widest_crossing<Rings, Ring>(
    rings: impl Fn() -> Rings,
    crossings: &mut Vec<f64>,
) -> Option<(f64, Coord)>
where
    Rings: Iterator<Item = Ring>,
    Ring: Iterator<Item = Coord>,
{
    let first = rings().next()?.next()?;
    let range = |(low, high): (f64, f64), Coord { y, .. }| {
        (
            if y < low { y } else { low },
            if y > high { y } else { high },
        )
    };
    let (mut below, mut above) = rings().next()?.fold((first.y, first.y), range);
    let half_way = (below + above) / 2.0;
    rings().flatten().for_each(|Coord { y, .. }| {
        if (below < y) & (y < above) {
            *if y <= half_way {
                &mut below
            } else {
                &mut above
            } = y;
        }
    });
    let y = (below + above) / 2.0;
    crossings.clear();
    for ring in rings() {
        ring.reduce(|a, b| {
            if (a.y > y) != (b.y > y) {
                crossings.push(a.x + (y - a.y) / (b.y - a.y) * (b.x - a.x));
            }
            b
        });
    }
    crossings.sort_by(f64::total_cmp);
    let stretches = crossings.as_chunks().0.iter().map(|&[from, to]| {
        (
            to - from,
            Coord {
                x: (from + to) / 2.0,
                y,
            },
        )
    });
    Some(stretches.fold(
        (0.0, first),
        |best, next| if next.0 > best.0 { next } else { best },
    ))
}
