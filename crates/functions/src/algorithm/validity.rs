//! Validity and simplicity, as the OGC's Simple Features define them.

use std::cmp::Ordering;

use foldhash::HashMap;
use geo::Line;
use geo::line_intersection::{LineIntersection, line_intersection};
use quadlake_geometry::wkb::{self, Kind, Role, Wkb};
use quadlake_geometry::{Bbox, Coord, RTree, side};

use super::measure::dot;
use super::overlay::bits;
use super::paths::is_ring;
use super::segments::{Segment, Segments};

/// What is wrong, in the words of GEOS, and where.
pub(crate) type Flaw = (&'static str, Coord);

const CROSSING: &str = "Self-intersection";

/// The first flaw of a geometry. `segments` lends its buffers.
#[inline]
pub(crate) fn validate(geometry: &Wkb<'_>, segments: &mut Segments) -> Result<(), Flaw> {
    match wkb::point_xy(geometry.bytes()).is_some_and(is_finite) {
        true => Ok(()),
        false => validate_any(geometry, segments),
    }
}

#[inline]
fn is_finite(vertex: Coord) -> bool {
    vertex.x.is_finite() & vertex.y.is_finite()
}

fn validate_any(geometry: &Wkb<'_>, segments: &mut Segments) -> Result<(), Flaw> {
    if geometry.kind() == Kind::GeometryCollection {
        return geometry
            .parts()
            .try_for_each(|part| validate(&part, segments));
    }
    let (mut flaw, mut has_shell) = (None, false);
    geometry.for_each_sequence(|role, path| {
        if role == Role::Shell {
            has_shell = !path.is_empty();
        }
        let Some(first) = path.iter().next().filter(|_| flaw.is_none()) else {
            return;
        };
        let steps = path.iter().zip(path.iter().skip(1)).filter(|(a, b)| a != b);
        flaw = if !path.is_finite()
            && let Some(vertex) = path.iter().find(|&vertex| !is_finite(vertex))
        {
            Some(("Invalid Coordinate", vertex))
        } else if is_ring(role) && path.iter().next_back() != Some(first) {
            Some(("Ring is not closed", first))
        } else if role != Role::Point && steps.take(3).count() < if is_ring(role) { 3 } else { 1 } {
            Some(("Too few points in geometry component", first))
        } else {
            (role == Role::Hole && !has_shell).then_some(("Hole lies outside shell", first))
        };
    });
    flaw.map_or(Ok(()), Err)?;
    if !matches!(geometry.kind(), Kind::Polygon | Kind::MultiPolygon) {
        return Ok(());
    }
    segments.read(geometry);
    let touches = touches(segments)?;
    if segments.paths.len() < 2 {
        return Ok(());
    }
    let shells = segments
        .paths
        .iter()
        .enumerate()
        .scan(0, |shell, (index, path)| {
            *shell = if path.role == Role::Shell {
                index
            } else {
                *shell
            };
            Some(*shell)
        });
    let shells: Vec<usize> = shells.collect();
    check_nesting(segments, &shells)?;
    check_connected(&touches, &shells)
}

/// Whether a geometry is a valid polygon or multipolygon, and so needs no dissolving.
pub(super) fn is_valid_area(geometry: &Wkb<'_>) -> bool {
    matches!(geometry.kind(), Kind::Polygon | Kind::MultiPolygon)
        && validate(geometry, &mut Segments::default()).is_ok()
}

/// How two segments meet, other than at the vertex that joins them in their path.
#[inline]
fn meeting(segments: &Segments, a: Segment, b: Segment) -> Option<LineIntersection<f64>> {
    let (first, second) = (segments.line(a), segments.line(b));
    let path = &segments.paths[a.path].vertices;
    let wraps = a.start == path.start && b.start + 2 == path.end && first.start == second.end;
    if a.path == b.path && (b.start == a.start + 1 || wraps) {
        // Neighbours meet elsewhere only if one turns back along the other.
        if dot(first.delta(), second.delta()) > 0.0
            || side(first.start, first.end, second.start).is_ne()
            || side(first.start, first.end, second.end).is_ne()
        {
            return None;
        }
        return line_intersection(first, second)
            .filter(|found| matches!(found, LineIntersection::Collinear { .. }));
    }
    let [start, end] = [second.start, second.end].map(|end| side(first.start, first.end, end));
    if start == end && start.is_ne() {
        return None;
    }
    line_intersection(first, second)
}

/// The points where two rings touch. Rings may not cross, share an edge or touch themselves.
fn touches(segments: &Segments) -> Result<Vec<(usize, usize, Coord)>, Flaw> {
    let (mut touches, mut flaw) = (Vec::new(), None);
    segments.pairs(|a, b| {
        if flaw.is_some() {
            return;
        }
        flaw = match meeting(segments, a, b) {
            None => None,
            Some(LineIntersection::Collinear { intersection }) => {
                Some((CROSSING, intersection.start))
            }
            Some(LineIntersection::SinglePoint {
                intersection: point,
                is_proper,
            }) => {
                if is_proper {
                    Some((CROSSING, point))
                } else if a.path == b.path {
                    Some(("Ring Self-intersection", point))
                } else {
                    touches.push((a.path, b.path, point));
                    let [a, b] = [a, b].map(|segment| neighbours(segments, segment, point));
                    cross_at(point, a, b).then_some((CROSSING, point))
                }
            }
        };
    });
    flaw.map_or(Ok(touches), Err)
}

/// The vertices of a ring before and after a point of one of its segments.
fn neighbours(segments: &Segments, segment: Segment, point: Coord) -> [Coord; 2] {
    let ring = segments.path(segment.path);
    let (count, at) = (
        ring.len() - 1,
        segment.start - segments.paths[segment.path].vertices.start,
    );
    let before = at + count - usize::from(ring[at] == point);
    let after = at + 1 + usize::from(ring[at + 1] == point);
    [before, after].map(|index| ring[index % count])
}

/// Orders the directions from `origin` counter-clockwise, exactly.
pub(super) fn by_direction(origin: Coord, a: Coord, b: Coord) -> Ordering {
    let is_lower = |point: Coord| (point.y, point.x) < (origin.y, origin.x);
    is_lower(a)
        .cmp(&is_lower(b))
        .then_with(|| side(origin, b, a))
}

/// Whether the path `b` through `point` changes from one side of the path `a` to the other.
fn cross_at(point: Coord, a: [Coord; 2], b: [Coord; 2]) -> bool {
    let is_between =
        |ray| by_direction(point, a[0], ray).is_lt() != by_direction(point, a[1], ray).is_lt();
    is_between(b[0]) != is_between(b[1])
}

/// `shells` has the shell of each ring's polygon.
fn check_nesting(segments: &Segments, shells: &[usize]) -> Result<(), Flaw> {
    let boxes: Vec<_> = (0..shells.len())
        .map(|ring| segments.bbox_of_path(ring))
        .collect();
    let (tree, mut around) = (RTree::new(&boxes), Vec::new());
    for (ring, &shell) in shells.iter().enumerate() {
        let vertices = segments.path(ring);
        around.clear();
        tree.search(&Bbox::point(vertices[0].x, vertices[0].y), |other| {
            let other = other as usize;
            if other != ring && goes_around(segments, other, vertices[0], vertices[1]) {
                around.push(other);
            }
        });
        let has_hole_around = |shell| {
            around
                .iter()
                .any(|&other| other != shell && shells[other] == shell)
        };
        let flaw = if ring == shell {
            let covers = |&other: &usize| shells[other] == other && !has_hole_around(other);
            around.iter().any(covers).then_some("Nested shells")
        } else if !around.contains(&shell) {
            Some("Hole lies outside shell")
        } else {
            has_hole_around(shell).then_some("Holes are nested")
        };
        flaw.map_or(Ok(()), |flaw| Err((flaw, vertices[0])))?;
    }
    Ok(())
}

/// Whether a ring goes around the place just past `point` on the way to `next`. The point itself
/// may be on it, but that place is not, as no rings share an edge.
fn goes_around(segments: &Segments, ring: usize, point: Coord, next: Coord) -> bool {
    let is_above = |end: Coord| end.y > point.y || (end.y == point.y && next.y < point.y);
    let (ray, mut is_odd) = (Bbox::new(point.x, point.y, f64::INFINITY, point.y), false);
    segments.meeting_in_path(ring, &ray, |segment| {
        let Line { start, end } = segments.line(segment);
        let side = || side(start, end, point).then_with(|| side(start, end, next));
        is_odd ^= is_above(start) != is_above(end) && side().is_gt() == is_above(end);
    });
    is_odd
}

/// A polygon's interior is cut in two where its rings and the points that join them form a cycle.
fn check_connected(touches: &[(usize, usize, Coord)], shells: &[usize]) -> Result<(), Flaw> {
    let mut rings_at: HashMap<_, Vec<usize>> = HashMap::default();
    let mut parents: Vec<usize> = (0..shells.len()).collect();
    let root = |parents: &mut [usize], mut ring: usize| {
        while parents[ring] != ring {
            parents[ring] = parents[parents[ring]];
            ring = parents[ring];
        }
        ring
    };
    for &(a, b, point) in touches.iter().filter(|(a, b, _)| shells[*a] == shells[*b]) {
        let joined = rings_at.entry((shells[a], bits(point))).or_default();
        for ring in [a, b] {
            if joined.contains(&ring) {
                continue;
            }
            if let Some(&first) = joined.first() {
                let (first, ring) = (root(&mut parents, first), root(&mut parents, ring));
                if first == ring {
                    return Err(("Interior is disconnected", point));
                }
                parents[ring] = first;
            }
            joined.push(ring);
        }
    }
    Ok(())
}

/// Whether no point repeats, no ring meets itself, and lines meet only where both have an end.
pub(crate) fn is_simple(geometry: &Wkb<'_>, segments: &mut Segments) -> bool {
    match geometry.kind() {
        Kind::Point => return true,
        Kind::GeometryCollection => return geometry.parts().all(|part| is_simple(&part, segments)),
        _ => segments.read(geometry),
    }
    let is_end = |segment: Segment, point: Coord| {
        let (path, line) = (
            &segments.paths[segment.path].vertices,
            segments.line(segment),
        );
        let is_open = segments.vertices[path.start] != segments.vertices[path.end - 1];
        let is_first = segment.start == path.start && line.start == point;
        is_open && (is_first || (segment.start + 2 == path.end && line.end == point))
    };
    let mut simple = true;
    segments.pairs(|a, b| {
        simple = simple
            && match segments.paths[a.path].role {
                Role::Point => false,
                Role::Shell | Role::Hole if a.path != b.path => true,
                _ => match meeting(segments, a, b) {
                    None => true,
                    Some(LineIntersection::SinglePoint { intersection, .. }) => {
                        is_end(a, intersection) && is_end(b, intersection)
                    }
                    Some(LineIntersection::Collinear { .. }) => false,
                },
            };
    });
    simple
}
