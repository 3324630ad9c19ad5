//! Making shapes.

use super::{Path, Shape, run};
use crate::segment::segments;
use crate::wkb::{self, Kind, Role, WkbError};
use crate::{Bbox, Coord, RTree};

/// Products of four differences of such ordinates still fit a float.
pub(super) const MAX_ORDINATE: f64 = 1e75;
const MAX_UNINDEXED_PATHS: usize = 16;

impl Shape {
    pub fn from_wkb(bytes: &[u8]) -> Result<Self, WkbError> {
        let vertices = bytes.len() / size_of::<Coord>();
        let mut shape = Self {
            coords: Vec::with_capacity(vertices + 1),
            boxes: Vec::with_capacity(if vertices > run::LEAF + 1 {
                run::boxes_in_full_run(vertices) + run::FANOUT
            } else {
                0
            }),
            paths: Vec::with_capacity(1),
            ..Self::default()
        };
        shape.read_wkb(bytes)?;
        Ok(shape)
    }

    /// Becomes another geometry, reusing the buffers. After an error the shape is empty.
    pub fn read_wkb(&mut self, bytes: &[u8]) -> Result<(), WkbError> {
        self.clear();
        let kind = wkb::walk(bytes, |role, coords| {
            let start = self.coords.len();
            coords.append_to(&mut self.coords);
            self.end_path(role, start);
        });
        kind.map(|kind| self.finish(kind))
            .inspect_err(|_| self.clear())
    }

    /// The points of a box: a polygon, or a line or point where the box is flat.
    pub fn from_bbox(bbox: &Bbox) -> Self {
        let mut shape = Self::default();
        if bbox.is_empty() {
            return shape;
        }
        let Bbox {
            xmin,
            ymin,
            xmax,
            ymax,
        } = *bbox;
        let (kind, role, corners): (_, _, &[_]) = match (xmin < xmax, ymin < ymax) {
            (true, true) => (
                Kind::Polygon,
                Role::Shell,
                &[
                    (xmin, ymin),
                    (xmax, ymin),
                    (xmax, ymax),
                    (xmin, ymax),
                    (xmin, ymin),
                ],
            ),
            (false, false) => (Kind::Point, Role::Point, &[(xmin, ymin)]),
            _ => (Kind::LineString, Role::Line, &[(xmin, ymin), (xmax, ymax)]),
        };
        shape
            .coords
            .extend(corners.iter().copied().map(Coord::from));
        shape.end_path(role, 0);
        shape.finish(kind);
        shape
    }

    fn clear(&mut self) {
        self.coords.clear();
        self.boxes.clear();
        self.paths.clear();
        self.path_index = None;
        self.bbox = Bbox::EMPTY;
        (self.vertex_count, self.dimension) = (0, 0);
        (self.is_rectangle, self.is_union) = (false, false);
    }

    /// Makes a path of the vertices from `start` on.
    #[inline]
    fn end_path(&mut self, mut role: Role, start: usize) {
        self.vertex_count += self.coords.len() - start;
        let in_range =
            |all, c: &Coord| all & (c.x.abs() <= MAX_ORDINATE) & (c.y.abs() <= MAX_ORDINATE);
        if !self.coords[start..].iter().fold(true, in_range) {
            self.repair(role, start);
        }
        let Some(&first) = self.coords.get(start) else {
            return;
        };
        let is_ring = matches!(role, Role::Shell | Role::Hole);
        if self.coords.len() == start + 1 || (is_ring && self.coords.last() != Some(&first)) {
            self.coords.push(first);
        }
        let first_box = self.boxes.len();
        let bbox = run::build(&self.coords[start..], &mut self.boxes);
        if role == Role::Line && bbox == Bbox::point(first.x, first.y) {
            role = Role::Point;
        }
        self.dimension = self.dimension.max(if is_ring {
            2
        } else {
            u8::from(role == Role::Line)
        });
        self.bbox = self.bbox.union(&bbox);
        self.paths.push(Path {
            bbox,
            role,
            coords: start..self.coords.len(),
            first_box,
        });
    }

    #[cold]
    fn repair(&mut self, role: Role, start: usize) {
        let limit = if role == Role::Point {
            f64::INFINITY
        } else {
            MAX_ORDINATE
        };
        let vertices = self.coords.split_off(start).into_iter();
        let numbers = vertices.filter(|c| !c.x.is_nan() && !c.y.is_nan());
        self.coords.extend(numbers.map(|c| Coord {
            x: c.x.clamp(-limit, limit),
            y: c.y.clamp(-limit, limit),
        }));
    }

    #[inline]
    fn finish(&mut self, kind: Kind) {
        self.is_union = kind == Kind::GeometryCollection
            && self
                .paths
                .iter()
                .filter(|path| path.role == Role::Shell)
                .count()
                > 1;
        self.is_rectangle = matches!(
            self.paths[..],
            [Path {
                role: Role::Shell,
                ..
            }]
        ) && is_rectangle(&self.coords);
        if self.paths.len() > MAX_UNINDEXED_PATHS {
            let boxes: Vec<Bbox> = self.paths.iter().map(|path| path.bbox).collect();
            self.path_index = Some(Box::new(RTree::new(&boxes)));
        }
    }
}

fn is_rectangle(ring: &[Coord]) -> bool {
    let opposite = |a: Coord, b: Coord| a.x != b.x && a.y != b.y;
    matches!(*ring, [a, b, c, d, _] if segments(ring).all(|side| !opposite(side.start, side.end)) && opposite(a, c) && opposite(b, d))
}
