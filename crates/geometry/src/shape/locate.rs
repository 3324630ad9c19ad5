//! Where a point or a box lies in a shape.

use std::cmp::Ordering;
use std::ops::ControlFlow;

use super::run::{Run, positions};
use super::{Path, Shape};
use crate::relate::Node;
use crate::segment::Segment;
use crate::wkb::Role;
use crate::{Bbox, Coord};

/// Where a point lies in a shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Interior,
    Boundary,
    Exterior,
}

/// Where all points of a box lie in a shape. `Mixed` promises nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BoxLocation {
    Interior,
    Exterior,
    Mixed,
}

impl Shape {
    /// Where the point lies. A line's boundary is the points where an odd number of its parts end.
    #[inline]
    pub fn locate(&self, point: Coord) -> Location {
        if self.bbox.contains_point(point) {
            self.locate_within_bbox(point)
        } else {
            Location::Exterior
        }
    }

    fn locate_within_bbox(&self, point: Coord) -> Location {
        match self.locate_site(&point) {
            BoxLocation::Interior => Location::Interior,
            BoxLocation::Exterior => Location::Exterior,
            BoxLocation::Mixed => self.locate_on_path(point),
        }
    }

    fn locate_on_path(&self, point: Coord) -> Location {
        let [path] = &self.paths[..] else {
            return Node::default().locate(self, point);
        };
        let is_one_end = (point == self.coords[0]) != (Some(&point) == self.coords.last());
        if path.is_ring() || (path.role == Role::Line && is_one_end) {
            Location::Boundary
        } else {
            Location::Interior
        }
    }

    /// Where the box lies. It is `Mixed` exactly when it meets a point, line or ring of the shape.
    #[inline]
    pub fn locate_box(&self, bbox: &Bbox) -> BoxLocation {
        if !self.bbox.intersects(bbox) {
            BoxLocation::Exterior
        } else if self.is_rectangle && self.bbox.contains_strictly(bbox) {
            BoxLocation::Interior
        } else {
            // Clipping keeps the arithmetic finite.
            self.locate_site(&bbox.intersection(&self.bbox))
        }
    }

    fn locate_site(&self, site: &impl Site) -> BoxLocation {
        let mut cover = 0;
        let touched = self.paths_meeting(&site.window(), |path| {
            if cast_ray(self, path, site, |_| ControlFlow::Break(()))? {
                cover += path.cover();
            }
            ControlFlow::Continue(())
        });
        match touched {
            ControlFlow::Break(()) => BoxLocation::Mixed,
            _ if cover > 0 => BoxLocation::Interior,
            _ => BoxLocation::Exterior,
        }
    }
}

/// A place that a ray is cast from.
pub(crate) trait Site {
    /// A box around the site.
    fn window(&self) -> Bbox;

    /// Whether the ray passes below this height.
    fn is_below(&self, y: f64) -> bool;

    /// The side of a segment that the site is on, given that the segment's box meets the window.
    /// `None` if the site touches the segment.
    fn side_of(&self, segment: &Segment) -> Option<Ordering>;

    /// Whether the site is exactly this point.
    #[inline]
    fn is_at(&self, vertex: Coord) -> bool {
        self.window() == vertex.window()
    }
}

impl Site for Coord {
    #[inline]
    fn window(&self) -> Bbox {
        Bbox::point(self.x, self.y)
    }

    #[inline]
    fn is_below(&self, y: f64) -> bool {
        self.y < y
    }

    #[inline]
    fn side_of(&self, segment: &Segment) -> Option<Ordering> {
        Some(segment.side(*self)).filter(|side| side.is_ne())
    }
}

impl Site for Bbox {
    #[inline]
    fn window(&self) -> Bbox {
        *self
    }

    #[inline]
    fn is_below(&self, y: f64) -> bool {
        self.ymin < y
    }

    #[inline]
    fn side_of(&self, segment: &Segment) -> Option<Ordering> {
        // These two corners are the farthest to either side of the segment's line.
        let rises = (segment.start.x < segment.end.x) == (segment.start.y < segment.end.y);
        let (left, right) = if rises {
            (self.ymax, self.ymin)
        } else {
            (self.ymin, self.ymax)
        };
        let side = segment.side(Coord {
            x: self.xmin,
            y: left,
        });
        (side.is_ne()
            && side
                == segment.side(Coord {
                    x: self.xmax,
                    y: right,
                }))
        .then_some(side)
    }
}

/// Whether a ray to the right of `site`, and infinitesimally above it, crosses the path an odd
/// number of times. Segments that touch the site go to `touch` and are not counted.
#[inline]
pub(crate) fn cast_ray(
    shape: &Shape,
    path: &Path,
    site: &impl Site,
    mut touch: impl FnMut(Segment) -> ControlFlow<()>,
) -> ControlFlow<(), bool> {
    cross_run(shape.run(path), site, &mut touch)
}

fn cross_run(
    run: Run<'_>,
    site: &impl Site,
    touch: &mut impl FnMut(Segment) -> ControlFlow<()>,
) -> ControlFlow<(), bool> {
    let window = site.window();
    let on_ray = |bbox: &Bbox| {
        (bbox.ymin <= window.ymax) & (window.ymin <= bbox.ymax) & (window.xmin <= bbox.xmax)
    };
    let straddles = |start: Coord, end: Coord| site.is_below(start.y) != site.is_below(end.y);
    let mut odd = false;
    if run.is_leaf() {
        for index in positions(run.segments().map(|segment| on_ray(&segment.bbox()))) {
            let segment @ Segment { start, end } = Segment {
                start: run.coords[index],
                end: run.coords[index + 1],
            };
            if segment.bbox().xmin > window.xmax {
                odd ^= straddles(start, end);
            } else if let Some(side) = site.side_of(&segment) {
                odd ^= straddles(start, end) & (side.is_gt() == (start.y < end.y));
            } else {
                touch(segment)?;
            }
        }
    } else {
        for child in run.children().matching(on_ray) {
            // A run wholly to the right crosses the ray's line only on the ray, so its two ends
            // give the parity. Only runs around the site are opened, whatever the ray crosses.
            odd ^= if child.bbox.xmin > window.xmax {
                straddles(child.coords[0], child.coords[child.coords.len() - 1])
            } else {
                cross_run(child, site, touch)?
            };
        }
    }
    ControlFlow::Continue(odd)
}
