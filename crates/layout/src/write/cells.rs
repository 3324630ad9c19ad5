//! Orders rows in space by splitting them at ranks, so that skew cannot unbalance the cells.
//!
//! The cells are those of a k-d tree, so their centres' boxes are disjoint. They are visited along
//! a Hilbert curve generalized to rectangles, so that each one borders on the next.

use super::rows::{RowRef, coordinate};

/// Fewer rows are not worth handing to another thread.
const PARALLEL_ROWS: usize = 1 << 15;

/// How many rows [`sides`] looks at, roughly.
const SAMPLED_ROWS: usize = 32;

/// How the curve crosses a cell: it enters at one corner and leaves at the next one along `axis`.
#[derive(Clone, Copy, Default)]
pub(super) struct Course {
    axis: usize,
    /// For each axis, whether the entry is at the high end.
    enters_high: [bool; 2],
}

impl Course {
    /// Moves the `count` rows that are nearest to the entry along `axis` to the front.
    fn select(self, refs: &mut [RowRef], axis: usize, count: usize) {
        let flip = -i32::from(self.enters_high[axis]);
        if axis == 0 {
            refs.select_nth_unstable_by_key(count, |row| row.centre[0] ^ flip);
        } else {
            refs.select_nth_unstable_by_key(count, |row| row.centre[1] ^ flip);
        }
    }

    fn turned(self) -> Self {
        Self {
            axis: 1 - self.axis,
            ..self
        }
    }

    fn reversed(self) -> Self {
        Self {
            enters_high: self.enters_high.map(|high| !high),
            ..self
        }
    }
}

/// Rows that lie together, and the curve's way through them.
pub(super) struct Cell<'a> {
    pub refs: &'a mut [RowRef],
    pub course: Course,
}

impl<'a> Cell<'a> {
    pub fn new(refs: &'a mut [RowRef]) -> Self {
        let course = Course::default();
        Self { refs, course }
    }

    /// Splits into cells of `unit` rows, of which the last may be short, in the curve's order.
    pub fn divide(self, unit: usize) -> Vec<Self> {
        let mut cells = Vec::new();
        if self.refs.len() <= PARALLEL_ROWS.max(unit) {
            self.for_each_cell(unit, &mut |cell| cells.push(cell));
            return cells;
        }
        let (first, second, third) = self.split(unit);
        let ((first, third), second) = rayon::join(
            || (first.divide(unit), third.map(|cell| cell.divide(unit))),
            || second.divide(unit),
        );
        cells.extend([first, second].into_iter().chain(third).flatten());
        cells
    }

    /// Splits by each of the falling `units` in turn, so that every aligned run is a cell.
    pub fn arrange(self, units: &[usize]) {
        if let [unit, finer @ ..] = units {
            self.for_each_cell(*unit, &mut |cell| cell.arrange(finer));
        }
    }

    fn for_each_cell(self, unit: usize, visit: &mut impl FnMut(Self)) {
        if self.refs.len() <= unit {
            return visit(self);
        }
        let (first, second, third) = self.split(unit);
        first.for_each_cell(unit, visit);
        second.for_each_cell(unit, visit);
        if let Some(third) = third {
            third.for_each_cell(unit, visit);
        }
    }

    /// Splits more than `unit` rows in two or three, at multiples of `unit`.
    fn split(self, unit: usize) -> (Self, Self, Option<Self>) {
        let Self { refs, course } = self;
        let units = refs.len().div_ceil(unit);
        let (along, across) = (course.axis, 1 - course.axis);
        let sides = sides(refs);
        if units == 2 || sides[along] > 1.5 * sides[across] {
            // Two cells cannot make a detour: across a narrow strip, compactness wins over the exit.
            let is_strip = sides[across] > 2.0 * sides[along];
            let course = if is_strip { course.turned() } else { course };
            let count = units / 2 * unit;
            course.select(refs, course.axis, count);
            let (first, second) = refs.split_at_mut(count);
            let cell = |refs| Self { refs, course };
            return (cell(first), cell(second), None);
        }
        // Up through a quarter, along the far half, and down through the last quarter.
        let quarter = (units / 4).max(1) * unit;
        let last = refs.len() - (units * unit - quarter);
        course.select(refs, across, quarter + last);
        course.select(&mut refs[..quarter + last], along, quarter);
        let (first, rest) = refs.split_at_mut(quarter);
        let (far, near) = rest.split_at_mut(rest.len() - last);
        far[..last].swap_with_slice(near);
        let cell = |refs, course| Self { refs, course };
        (
            cell(first, course.turned()),
            cell(far, course),
            Some(cell(near, course.turned().reversed())),
        )
    }
}

/// About the width and height of the box of the rows' centres.
pub(super) fn sides(refs: &[RowRef]) -> [f64; 2] {
    let (mut low, mut high) = ([i32::MAX; 2], [i32::MIN; 2]);
    for row in refs.iter().step_by((refs.len() / SAMPLED_ROWS).max(1)) {
        for axis in 0..2 {
            low[axis] = low[axis].min(row.centre[axis]);
            high[axis] = high[axis].max(row.centre[axis]);
        }
    }
    [0, 1].map(|axis| coordinate(high[axis]) - coordinate(low[axis]))
}
