//! Cuts rows that fit in memory into row groups, and a row group into pages.

use super::cells::{Cell, sides};
use super::order::Order;
use super::rows::{Rough, RowRef, total_bytes};

/// The most bytes of values in a row group of more than one row.
pub(super) const ROW_GROUP_BYTES: usize = 8 << 20;

/// The bytes of values at which a column's page is cut.
pub(super) const PAGE_BYTES: usize = 256 << 10;

/// The lengths of the aligned runs within a page that are compact too, for joins.
const RUNS: [usize; 2] = [64, 8];

/// A geometry is outsized if it spans more than this share of its row group's shorter side...
const OUTSIZED_SHARE: f64 = 1.0 / 32.0;
/// ...and is this many times as large as the upper quartile of the group's geometries.
const OUTSIZED_FACTOR: f32 = 4.0;

/// A row group's rows. For a spatial order, the cell also knows the curve's way through them.
pub(super) type Group<'a> = Cell<'a>;

/// Row groups in the order to write them, and the rows that were left out.
#[derive(Default)]
pub(super) struct Cut<'a> {
    pub groups: Vec<Group<'a>>,
    /// Geometries that would inflate their row group's box, and so go to a coarser tier.
    pub outsized: Vec<&'a [RowRef]>,
}

pub(super) fn cut<'a>(refs: &'a mut [RowRef], order: &Order, max_rows: usize) -> Cut<'a> {
    let mut cut = Cut::default();
    let is_one_group = refs.len() <= max_rows && fits(refs);
    if is_one_group || !matches!(order, Order::Space { .. }) {
        cut.add_in_sequence(refs, max_rows);
        return cut;
    }
    let (placed, boxless) = partition(refs, RowRef::has_box);
    if !placed.is_empty() {
        for cell in Cell::new(placed).divide(max_rows) {
            cut.add_cell(cell);
        }
    }
    cut.add_in_sequence(boxless, max_rows);
    cut
}

impl<'a> Cut<'a> {
    fn add_in_sequence(&mut self, refs: &'a mut [RowRef], max_rows: usize) {
        for group in refs.chunks_mut(max_rows) {
            if fits(group) {
                self.groups.push(Cell::new(group));
            } else {
                let half = group.len().div_ceil(2);
                self.add_in_sequence(group, half);
            }
        }
    }

    fn add_cell(&mut self, mut cell: Cell<'a>) {
        if let Some(limit) = extent_limit(cell.refs) {
            let (kept, outsized) = partition(cell.refs, |row| row.extent <= limit);
            self.outsized.push(outsized);
            cell.refs = kept;
        }
        if fits(cell.refs) {
            return self.groups.push(cell);
        }
        let half = cell.refs.len().div_ceil(2);
        for half in cell.divide(half) {
            self.add_cell(half);
        }
    }
}

fn fits(refs: &[RowRef]) -> bool {
    refs.len() <= 1 || total_bytes(refs) <= ROW_GROUP_BYTES
}

/// The largest extent that may stay in the cell, if some row could exceed it. At least three
/// quarters of the rows stay, so that tiers shrink quickly.
fn extent_limit(refs: &[RowRef]) -> Option<Rough> {
    let [width, height] = sides(refs);
    let harmless = Rough::new((width.min(height) * OUTSIZED_SHARE) as f32);
    if refs.iter().all(|row| row.extent <= harmless) {
        return None;
    }
    let mut extents: Vec<Rough> = refs.iter().map(|row| row.extent).collect();
    let (_, usual, _) = extents.select_nth_unstable(refs.len() * 3 / 4);
    Some(
        harmless
            .max(Rough::new(usual.get() * OUTSIZED_FACTOR))
            .max(*usual),
    )
}

/// Splits into the rows that pass the test and the others; quick if nearly all pass.
fn partition(
    refs: &mut [RowRef],
    passes: impl Fn(&RowRef) -> bool,
) -> (&mut [RowRef], &mut [RowRef]) {
    let mut end = refs.len();
    for index in (0..refs.len()).rev() {
        if !passes(&refs[index]) {
            end -= 1;
            refs.swap(index, end);
        }
    }
    refs.split_at_mut(end)
}

/// Orders the rows within a row group, and returns how many of them a page holds.
pub(super) fn arrange(group: &mut Group, order: &Order, max_page_rows: usize) -> usize {
    if let Order::Arrival = order {
        // Hardly a page of these can be skipped, so only a full column need end its own early.
        return max_page_rows;
    }
    let page_rows = rows_per_page(total_bytes(group.refs), group.refs.len(), max_page_rows);
    if let Order::Space { .. } = order {
        let (refs, _) = partition(group.refs, RowRef::has_box);
        let course = group.course;
        Cell { refs, course }.arrange(&[page_rows, RUNS[0], RUNS[1]]);
    }
    page_rows
}

/// How many of some rows with this size in all a page holds.
pub(super) fn rows_per_page(bytes: usize, rows: usize, max_page_rows: usize) -> usize {
    let row_bytes = bytes.div_ceil(rows).max(1);
    max_page_rows.min(1 << (PAGE_BYTES / row_bytes).max(1).ilog2())
}
