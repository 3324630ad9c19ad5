//! A geometry as arcs of great circles, in a tree of balls.

use std::f64::consts::{SQRT_2, TAU};
use std::ops::Range;

use quadlake_geometry::Coord;
use quadlake_geometry::wkb::{Role, Wkb};

use super::check_places;
use super::vector::Vector;
use crate::framework::Outcome;

const LEAF: usize = 8;
/// Points closer than this, on the unit sphere, are the same: 64 nanometres on the Earth.
pub(super) const TOUCHING: f64 = 1e-14;
/// Where counting the rings around a point starts: a place that no data has a vertex at.
const REFERENCE: Vector = Vector([-0.311_234_567_891, 0.427_654_321_987, 0.848_672_381_144]);

/// Keeps its buffers from one geometry to the next. A ring encloses the smaller of its sides.
#[derive(Default)]
pub(crate) struct Arcs {
    arcs: Vec<Arc>,
    /// The root comes last.
    balls: Vec<Ball>,
    /// A vertex of each point, line and ring.
    starts: Vec<Vector>,
    /// How many polygons cover [`REFERENCE`]; `None` if there is no polygon.
    reference_cover: Option<i32>,
}

/// A point is an arc of no length.
pub(super) struct Arc {
    pub ends: [Vector; 2],
    /// How many more polygons cover its left than its right.
    cover: i32,
}

struct Ball {
    centre: Vector,
    radius: f64,
    arcs: Range<usize>,
    children: Option<[usize; 2]>,
}

/// The nearest points so far, and the chord between them.
struct Nearest(f64, [Vector; 2]);

impl Arcs {
    pub fn read(&mut self, geometry: &Wkb<'_>) -> Outcome<()> {
        check_places(geometry)?;
        self.arcs.clear();
        self.balls.clear();
        self.starts.clear();
        self.reference_cover = None;
        geometry.for_each_sequence(|role, path| {
            let Some(first) = path.iter().next().map(Vector::of) else {
                return;
            };
            self.starts.push(first);
            let (from, mut start) = (self.arcs.len(), first);
            for end in path
                .iter()
                .skip(usize::from(path.len() > 1))
                .map(Vector::of)
            {
                self.arcs.push(Arc {
                    ends: [std::mem::replace(&mut start, end), end],
                    cover: 0,
                });
            }
            let cover = match role {
                Role::Point | Role::Line => return,
                Role::Shell => 1,
                Role::Hole => -1,
            };
            let ring = &mut self.arcs[from..];
            let (is_left, has_reference) = inside_of(ring);
            ring.iter_mut()
                .for_each(|arc| arc.cover = if is_left { cover } else { -cover });
            *self.reference_cover.get_or_insert(0) += cover * i32::from(has_reference);
        });
        if !self.arcs.is_empty() {
            self.add_ball(0..self.arcs.len());
        }
        Ok(())
    }

    fn add_ball(&mut self, arcs: Range<usize>) -> usize {
        let middle = arcs.start.midpoint(arcs.end);
        let children = (arcs.len() > LEAF).then(|| {
            [
                self.add_ball(arcs.start..middle),
                self.add_ball(middle..arcs.end),
            ]
        });
        let ends = || self.arcs[arcs.clone()].iter().flat_map(|arc| arc.ends);
        let centre = ends().fold(Vector::default(), |sum, end| sum + end).unit();
        let squared = ends()
            .map(|end| (end - centre).dot(end - centre))
            .fold(0.0, f64::max);
        // Only a cap smaller than a hemisphere is sure to hold the arcs between its points.
        let is_convex = squared.sqrt() < SQRT_2 && centre != Vector::default();
        let radius = if is_convex {
            squared.sqrt() + TOUCHING
        } else {
            2.0
        };
        self.balls.push(Ball {
            centre,
            radius,
            arcs,
            children,
        });
        self.balls.len() - 1
    }

    /// A point of each that are nearest on the sphere, the same one if they meet; `None` if either
    /// is empty.
    pub fn nearest(&self, other: &Self) -> Option<[Coord; 2]> {
        let roots = (self.balls.last()?, other.balls.last()?);
        let inside = |a: &Self, b: &Self| a.starts.iter().copied().find(|&start| b.encloses(start));
        if let Some(point) = inside(self, other).or_else(|| inside(other, self)) {
            return Some([point.place(); 2]);
        }
        let mut nearest = Nearest(f64::INFINITY, [Vector::default(); 2]);
        self.search(roots.0, other, roots.1, &mut nearest);
        let Nearest(chord, [a, b]) = nearest;
        Some([a, if chord <= TOUCHING { a } else { b }].map(Vector::place))
    }

    fn search(&self, a: &Ball, other: &Self, b: &Ball, nearest: &mut Nearest) {
        let gap = |a: &Ball, b: &Ball| (a.centre - b.centre).length() - a.radius - b.radius;
        if nearest.0 <= TOUCHING || gap(a, b) >= nearest.0 {
            return;
        }
        let mut pairs = match (a.children, b.children) {
            (Some(children), _) if b.children.is_none() || a.radius > b.radius => {
                children.map(|child| (&self.balls[child], b))
            }
            (_, Some(children)) => children.map(|child| (a, &other.balls[child])),
            _ => {
                for a in &self.arcs[a.arcs.clone()] {
                    other.arcs[b.arcs.clone()]
                        .iter()
                        .for_each(|b| nearest.compare(a, b));
                }
                return;
            }
        };
        if gap(pairs[1].0, pairs[1].1) < gap(pairs[0].0, pairs[0].1) {
            pairs.reverse();
        }
        pairs
            .into_iter()
            .for_each(|(a, b)| self.search(a, other, b, nearest));
    }

    pub(super) fn arcs(&self) -> &[Arc] {
        &self.arcs
    }

    /// The arcs of its polygons.
    pub(super) fn rings(&self) -> impl Iterator<Item = &Arc> {
        self.arcs.iter().filter(|arc| arc.cover != 0)
    }

    /// Visits at least the arcs that come within a chord of `radius` of a point.
    pub(super) fn near(&self, point: Vector, radius: f64, visit: &mut impl FnMut(&Arc)) {
        (self.balls.last()).inspect(|root| self.near_in(root, point, radius + TOUCHING, visit));
    }

    fn near_in(&self, ball: &Ball, point: Vector, radius: f64, visit: &mut impl FnMut(&Arc)) {
        match ball.children {
            _ if (ball.centre - point).length() > ball.radius + radius => {}
            None => self.arcs[ball.arcs.clone()].iter().for_each(visit),
            Some(children) => {
                for child in children {
                    self.near_in(&self.balls[child], point, radius, visit);
                }
            }
        }
    }

    /// Whether a point is on an arc or in a polygon.
    pub(super) fn has(&self, point: Vector) -> bool {
        let mut has = self.encloses(point);
        if !has {
            let touches = |arc: &Arc| (arc.nearest_to(point) - point).length() <= TOUCHING;
            self.near(point, 0.0, &mut |arc| has = has || touches(arc));
        }
        has
    }

    /// Whether a polygon covers a point that is on no ring.
    pub(super) fn encloses(&self, point: Vector) -> bool {
        let roots = self.reference_cover.zip(self.balls.last());
        roots.is_some_and(|(cover, root)| {
            cover + self.cover_gained(root, point, REFERENCE.cross(point).unit()) != 0
        })
    }

    /// On the way from the reference to `point`, which has `left` to its left.
    fn cover_gained(&self, ball: &Ball, point: Vector, left: Vector) -> i32 {
        if ball.centre.dot(left).abs() > ball.radius {
            return 0;
        }
        if let Some(children) = ball.children {
            return children
                .into_iter()
                .map(|child| self.cover_gained(&self.balls[child], point, left))
                .sum();
        }
        let gained = |arc: &Arc| {
            let crossing = arc.crossing(left)?;
            let is_on_way = REFERENCE.cross(crossing).dot(left) >= 0.0
                && crossing.cross(point).dot(left) >= 0.0;
            is_on_way.then(|| {
                if arc.ends[0].dot(left) > 0.0 {
                    arc.cover
                } else {
                    -arc.cover
                }
            })
        };
        self.arcs[ball.arcs.clone()].iter().filter_map(gained).sum()
    }
}

/// Whether a ring's smaller side is on its left, and whether the reference is on that side.
fn inside_of(ring: &[Arc]) -> (bool, bool) {
    let fan = |apex: Vector| {
        let triangle = |&Arc { ends: [a, b], .. }: &Arc| {
            2.0 * apex
                .dot((a - apex).cross(b - apex))
                .atan2(1.0 + apex.dot(a) + apex.dot(b) + a.dot(b))
        };
        ring.iter().map(triangle).sum::<f64>()
    };
    // A fan covers the side that lacks the point opposite its apex.
    match fan(REFERENCE.unit() * -1.0) {
        area if area.abs() > TAU => (area < 0.0, true),
        // From so far away, rounding can hide the sign of a small area.
        area if area.abs() < 1e-9 => (fan(ring[0].ends[0]) > 0.0, false),
        area => (area > 0.0, false),
    }
}

impl Arc {
    /// Where it passes through the plane with this normal.
    pub fn crossing(&self, normal: Vector) -> Option<Vector> {
        let ([a, b], [above_a, above_b]) = (self.ends, self.ends.map(|end| end.dot(normal)));
        ((above_a > 0.0) != (above_b > 0.0)).then(|| (a * above_b.abs() + b * above_a.abs()).unit())
    }

    pub fn nearest_to(&self, point: Vector) -> Vector {
        let [a, b] = self.ends;
        let normal = a.normal(b);
        if normal.cross(a).dot(point - a) > 0.0 && b.cross(normal).dot(point - b) > 0.0 {
            return (point - normal * (normal.dot(point - a) / normal.dot(normal))).unit();
        }
        if (point - a).dot(point - a) <= (point - b).dot(point - b) {
            a
        } else {
            b
        }
    }
}

impl Nearest {
    fn compare(&mut self, a: &Arc, b: &Arc) {
        let mut offer = |a: Vector, b: Vector| {
            let chord = (a - b).length();
            if chord < self.0 {
                *self = Self(chord, [a, b]);
            }
        };
        match (a.ends, b.ends) {
            ([point, end], _) if point == end => return offer(point, b.nearest_to(point)),
            (_, [point, end]) if point == end => return offer(a.nearest_to(point), point),
            _ => {}
        }
        let crossing = a.crossing(b.ends[0].normal(b.ends[1]));
        a.ends
            .into_iter()
            .chain(crossing)
            .for_each(|point| offer(point, b.nearest_to(point)));
        b.ends
            .into_iter()
            .for_each(|point| offer(a.nearest_to(point), point));
    }
}
