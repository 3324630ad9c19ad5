//! A tree of boxes over consecutive segments.
//!
//! Consecutive segments are close together, so the tree needs no sorting and costs little more
//! than the bounding box does. A run's boxes are those of its children, followed by each child's
//! own boxes. Every child but the last is full, so positions follow from lengths alone.

use crate::segment::{Segment, segments};
use crate::{Bbox, Coord};

/// The most segments in a run without children.
pub(crate) const LEAF: usize = 8;
/// The most children of a run.
pub(crate) const FANOUT: usize = 8;

/// One or more consecutive segments of a path.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run<'a> {
    pub bbox: &'a Bbox,
    pub coords: &'a [Coord],
    /// The position of `coords` in the path.
    pub offset: usize,
    /// Starts with this run's boxes, and may go on past them.
    pub boxes: &'a [Bbox],
}

impl<'a> Run<'a> {
    #[inline]
    pub fn is_leaf(&self) -> bool {
        self.coords.len() <= LEAF + 1
    }

    #[inline]
    pub fn segments(&self) -> impl Iterator<Item = Segment> + use<'a> {
        segments(self.coords)
    }

    /// Whether a descent through both runs should open this one next: the larger goes first.
    #[inline]
    pub fn opens_before(&self, other: &Self) -> bool {
        !self.is_leaf()
            && (other.is_leaf() || self.bbox.half_perimeter() >= other.bbox.half_perimeter())
    }

    /// The children of a run that is not a leaf.
    #[inline]
    pub fn children(&self) -> Children<'a> {
        let (span, count) = split(self.coords.len() - 1);
        let (bboxes, below) = self.boxes.split_at(count);
        Children {
            bboxes,
            below,
            coords: self.coords,
            offset: self.offset,
            span,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Children<'a> {
    pub bboxes: &'a [Bbox],
    below: &'a [Bbox],
    coords: &'a [Coord],
    offset: usize,
    span: usize,
}

impl<'a> Children<'a> {
    #[inline]
    pub fn get(&self, index: usize) -> Run<'a> {
        let first = index * self.span;
        Run {
            bbox: &self.bboxes[index],
            coords: &self.coords[first..self.coords.len().min(first + self.span + 1)],
            offset: self.offset + first,
            boxes: &self.below[index * boxes_in_full_run(self.span)..],
        }
    }

    /// The children whose boxes pass a test, found without a branch for each box.
    #[inline]
    pub fn matching(self, test: impl Fn(&Bbox) -> bool) -> impl Iterator<Item = Run<'a>> {
        positions(self.bboxes.iter().map(test)).map(move |index| self.get(index))
    }
}

/// The positions of the true ones among at most 32 flags.
#[inline]
pub fn positions(flags: impl Iterator<Item = bool>) -> Positions {
    let mask = flags
        .enumerate()
        .fold(0u32, |mask, (bit, flag)| mask | u32::from(flag) << bit);
    Positions(mask)
}

/// The iterator of [`positions`].
#[derive(Clone, Debug)]
pub struct Positions(u32);

impl Iterator for Positions {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let lowest = std::num::NonZero::new(self.0)?.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(lowest as usize)
    }
}

/// Appends the boxes of the run over `coords`, which hold no NaN, and gives the run's own box.
#[inline]
pub(super) fn build(coords: &[Coord], boxes: &mut Vec<Bbox>) -> Bbox {
    if coords.len() > LEAF + 1 {
        return build_children(coords, boxes);
    }
    Bbox::around(coords.iter().map(|c| Bbox::point(c.x, c.y)))
}

fn build_children(coords: &[Coord], boxes: &mut Vec<Bbox>) -> Bbox {
    let (span, count) = split(coords.len() - 1);
    let first_box = boxes.len();
    boxes.resize(first_box + count, Bbox::EMPTY);
    let mut bbox = Bbox::EMPTY;
    for index in 0..count {
        let first = index * span;
        let child = build(&coords[first..coords.len().min(first + span + 1)], boxes);
        boxes[first_box + index] = child;
        bbox = bbox.union(&child);
    }
    bbox
}

/// The segments in a full child of a run of more than `LEAF` segments, and the number of children.
#[inline]
fn split(segments: usize) -> (usize, usize) {
    let levels = ((segments - 1) / LEAF).ilog2() / FANOUT.ilog2();
    let shift = LEAF.ilog2() + levels * FANOUT.ilog2();
    (1 << shift, ((segments - 1) >> shift) + 1)
}

/// Exact for a full run, and close for any other.
#[inline]
pub(super) fn boxes_in_full_run(segments: usize) -> usize {
    (segments / LEAF).saturating_sub(1) * FANOUT / (FANOUT - 1)
}
