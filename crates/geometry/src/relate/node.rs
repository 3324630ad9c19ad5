//! The topology of shapes right around one point.
//!
//! The segments through the point are spokes that cut its surroundings into sectors. A ray cast
//! from the point tells which rings hold the first sector, and from there each spoke steps into or
//! out of its ring. So nothing depends on which way a ring winds, or on its being valid.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::ops::ControlFlow;

use super::Matrix;
use crate::segment::Segment;
use crate::shape::{Site, cast_ray};
use crate::wkb::Role;
use crate::{Coord, Location, Shape};

/// Buffers for examining one point after another.
#[derive(Default)]
pub(crate) struct Node {
    spokes: Vec<Spoke>,
    /// For each ring through the point, what its next spoke adds to its shape's cover.
    steps: Vec<i32>,
}

/// The part of a segment that leaves the point.
struct Spoke {
    /// Passes through the point, and ends beyond it.
    segment: Segment,
    shape: usize,
    /// The index in `steps`; a line has none.
    ring: Option<usize>,
}

impl Ord for Spoke {
    /// Counterclockwise, from just above the direction of +x round to that direction itself.
    fn cmp(&self, other: &Self) -> Ordering {
        let second_half = |Segment { start, end }: Segment| {
            end.y < start.y || (end.y == start.y && end.x > start.x)
        };
        second_half(self.segment)
            .cmp(&second_half(other.segment))
            .then_with(|| self.segment.side(other.segment.end).reverse())
    }
}

impl PartialOrd for Spoke {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Spoke {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Spoke {}

/// What one shape has at the point, or along one direction from it.
#[derive(Clone, Copy, Default)]
struct Presence {
    /// Whether its polygons cover some, and leave out some, of the adjoining sectors.
    covered: bool,
    uncovered: bool,
    on_ring: bool,
    on_line_or_point: bool,
    odd_line_ends: bool,
}

impl Presence {
    fn add_sector(&mut self, cover: i32) {
        self.covered |= cover > 0;
        self.uncovered |= cover <= 0;
    }

    /// Polygons come before lines, and lines before points.
    fn location(&self, shape: &Shape) -> Location {
        let is_seam = shape.is_union() && !self.uncovered;
        if self.on_ring && !is_seam {
            Location::Boundary
        } else if self.covered {
            Location::Interior
        } else if self.odd_line_ends {
            Location::Boundary
        } else if self.on_line_or_point {
            Location::Interior
        } else {
            Location::Exterior
        }
    }
}

impl Node {
    pub fn locate(&mut self, shape: &Shape, point: Coord) -> Location {
        let [location] = self.examine([shape], &point, |_, _| {});
        location
    }

    /// Enters the point, its spokes and its sectors in the matrix.
    pub(super) fn relate(&mut self, shapes: [&Shape; 2], site: &impl Site, matrix: &mut Matrix) {
        let locations = self.examine(shapes, site, |locations, dimension| {
            matrix.raise(locations, dimension)
        });
        matrix.raise(locations, 0);
    }

    /// The number of spokes at the last point.
    pub(super) fn degree(&self) -> usize {
        self.spokes.len()
    }

    /// Reports the locations and dimension of each spoke and sector, and gives those of the point.
    fn examine<const N: usize>(
        &mut self,
        shapes: [&Shape; N],
        site: &impl Site,
        mut report: impl FnMut([Location; N], u8),
    ) -> [Location; N] {
        self.spokes.clear();
        self.steps.clear();
        let mut at_point = [Presence::default(); N];
        let mut cover: [i32; N] = std::array::from_fn(|index| {
            self.gather(shapes[index], index, site, &mut at_point[index])
        });
        let locations = |presence: [Presence; N]| {
            std::array::from_fn(|index| presence[index].location(shapes[index]))
        };
        let sector = |cover: [i32; N]| {
            cover.map(|cover| {
                if cover > 0 {
                    Location::Interior
                } else {
                    Location::Exterior
                }
            })
        };
        report(sector(cover), 2);

        // Unlike `sort`, a heap cannot panic if underflow makes the order inconsistent.
        self.spokes = BinaryHeap::from(std::mem::take(&mut self.spokes)).into_sorted_vec();
        for together in self.spokes.chunk_by(|a, b| a == b) {
            let before = cover;
            let mut along = [Presence::default(); N];
            for spoke in together {
                along[spoke.shape].on_ring |= spoke.ring.is_some();
                along[spoke.shape].on_line_or_point |= spoke.ring.is_none();
                if let Some(ring) = spoke.ring {
                    cover[spoke.shape] += self.steps[ring];
                    self.steps[ring] *= -1;
                }
            }
            for index in 0..N {
                along[index].add_sector(before[index]);
                along[index].add_sector(cover[index]);
                at_point[index].add_sector(cover[index]);
            }
            report(locations(along), 1);
            report(sector(cover), 2);
        }
        locations(at_point)
    }

    /// Collects a shape's spokes, and gives the number of its polygons that cover the first sector.
    fn gather(
        &mut self,
        shape: &Shape,
        index: usize,
        site: &impl Site,
        presence: &mut Presence,
    ) -> i32 {
        let mut cover = 0;
        let _ = shape.paths_meeting(&site.window(), |path| {
            let ring = path.is_ring().then_some(self.steps.len());
            let mut touched = false;
            let inside = cast_ray(shape, path, site, |Segment { start, end }| {
                touched = true;
                for segment in [
                    Segment { start, end },
                    Segment {
                        start: end,
                        end: start,
                    },
                ] {
                    if !site.is_at(segment.end) {
                        self.spokes.push(Spoke {
                            segment,
                            shape: index,
                            ring,
                        });
                    }
                }
                ControlFlow::Continue(())
            })?;
            cover += if inside { path.cover() } else { 0 };
            if touched && path.is_ring() {
                presence.on_ring = true;
                self.steps
                    .push(if inside { -path.cover() } else { path.cover() });
            } else if touched {
                presence.on_line_or_point = true;
                let vertices = shape.vertices(path);
                presence.odd_line_ends ^= path.role == Role::Line
                    && site.is_at(vertices[0]) != site.is_at(vertices[vertices.len() - 1]);
            }
            ControlFlow::Continue(())
        });
        presence.add_sector(cover);
        cover
    }
}
