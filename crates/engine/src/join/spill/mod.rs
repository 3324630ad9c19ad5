//! Joins inputs that do not fit in memory.
//!
//! Both sides go to disk in quadtree cells. A row is stored once, in the cell of its centre, and
//! each stored block remembers the box of what it holds. The right side then comes back a few
//! cells at a time, and meets the left blocks that its rows reach. As no row is copied into several
//! cells, no pair is found twice, and a pile of large shapes takes no more room than it has to.

mod cell_file;
mod cells;
mod chunks;
mod views;

pub(super) use cell_file::{CellFile, Spiller};
pub(super) use cells::plan_cells;
pub(super) use chunks::join;
pub(crate) use views::{bytes_used, compact_if_sparse};
