//! A batch of the streamed side of a join, arranged in runs of nearby rows.

use std::ops::Range;
use std::sync::OnceLock;

use super::Geometries;
use super::index::Operand;
use super::lanes::{LANES, Lanes, Rounded};
use crate::wkb::WkbError;
use crate::{Bbox, Shape, curve};

/// A run holds this many runs of the level below; a run of level 0 is one row.
const FANOUT: usize = LANES;
const TOP_LEVEL: usize = 3;
const TOP_RUN_ROWS: usize = FANOUT.pow(TOP_LEVEL as u32);

/// Consecutive rows, in the order of [`Probes`].
#[derive(Debug, Clone, Copy)]
pub(super) struct Run {
    pub level: usize,
    pub index: usize,
}

/// The rows of a batch that have a box, in an order that keeps neighbours together.
#[derive(Debug)]
pub struct Probes {
    pub(super) geometries: Geometries,
    /// Row numbers by position.
    pub(super) rows: Vec<u32>,
    /// The boxes of the runs of each level.
    levels: [Vec<Bbox>; TOP_LEVEL + 1],
    /// The same by parent, for the runs that a search has had to look into.
    lanes: [Vec<OnceLock<Lanes>>; TOP_LEVEL],
}

impl Probes {
    pub fn new(geometries: Geometries) -> Self {
        let boxes = geometries.boxes();
        let mut rows: Vec<u32> = (0..boxes.len() as u32).collect();
        rows.retain(|&row| !boxes[row as usize].is_empty());
        let mut levels = run_boxes(boxes, &rows);
        let extent = Bbox::around(&levels[TOP_LEVEL]);
        if curve::is_scattered(&levels[2], &extent) {
            curve::sort(&mut rows, boxes, &extent);
            levels = run_boxes(boxes, &rows);
        }
        Self {
            geometries,
            rows,
            lanes: std::array::from_fn(|level| vec![OnceLock::new(); levels[level + 1].len()]),
            levels,
        }
    }

    /// The search box of each row.
    pub fn boxes(&self) -> &[Bbox] {
        self.geometries.boxes()
    }
}

impl Probes {
    /// The largest runs, last first, to be used as a stack.
    pub(super) fn top_runs(&self) -> Vec<Run> {
        let indices = (0..self.levels[TOP_LEVEL].len()).rev();
        indices
            .map(|index| Run {
                level: TOP_LEVEL,
                index,
            })
            .collect()
    }

    #[inline]
    pub(super) fn bbox(&self, run: Run) -> &Bbox {
        &self.levels[run.level][run.index]
    }

    #[inline]
    pub(super) fn parts(&self, run: Run) -> impl DoubleEndedIterator<Item = Run> + use<> {
        let level = run.level - 1;
        let end = ((run.index + 1) * FANOUT).min(self.levels[level].len());
        (run.index * FANOUT..end).map(move |index| Run { level, index })
    }

    /// The parts whose boxes may meet `bbox`.
    #[inline]
    pub(super) fn parts_near(&self, run: Run, bbox: Rounded) -> impl Iterator<Item = Run> + use<> {
        let (level, first) = (run.level - 1, run.index * FANOUT);
        let lanes =
            self.lanes[level][run.index].get_or_init(|| Lanes::new(&self.levels[level][first..]));
        lanes.meeting(bbox).map(move |lane| Run {
            level,
            index: first + lane,
        })
    }

    #[inline]
    pub(super) fn positions(&self, run: Run) -> Range<usize> {
        let rows = FANOUT.pow(run.level as u32);
        run.index * rows..((run.index + 1) * rows).min(self.rows.len())
    }
}

/// The parsed shapes of the run being joined, in buffers that later runs reuse.
#[derive(Debug, Default)]
pub(super) struct ProbeShapes {
    slots: Vec<(Option<u32>, Shape)>,
}

impl ProbeShapes {
    #[inline]
    pub(super) fn operand(
        &mut self,
        probes: &Probes,
        position: usize,
    ) -> Result<Operand<'_>, WkbError> {
        let row = probes.rows[position];
        if let Some(point) = probes.geometries.point(row) {
            return Ok(Operand::Point(point));
        }
        let slot = position % TOP_RUN_ROWS;
        if self.slots.len() <= slot {
            self.slots.resize_with(slot + 1, Default::default);
        }
        let (held, shape) = &mut self.slots[slot];
        if *held != Some(row) {
            shape.read_wkb(probes.geometries.wkb(row))?;
            *held = Some(row);
        }
        Ok(Operand::Shape(shape))
    }
}

fn run_boxes(boxes: &[Bbox], rows: &[u32]) -> [Vec<Bbox>; TOP_LEVEL + 1] {
    let mut levels: [Vec<Bbox>; TOP_LEVEL + 1] = Default::default();
    levels[0] = rows.iter().map(|&row| boxes[row as usize]).collect();
    for level in 1..=TOP_LEVEL {
        levels[level] = levels[level - 1].chunks(FANOUT).map(Bbox::around).collect();
    }
    levels
}
