//! Chooses the cells that a spilling join sorts its rows into.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::{JoinSide, Result};
use datafusion::physical_plan::ExecutionPlan;
use quadlake_geometry::{Bbox, Quadtree};

use crate::join::JoinSpec;
use crate::join::plan::source_scan;
use crate::join::run::memory_to_index;

/// Several neighbouring cells should fit in memory together.
const CELLS_IN_MEMORY: f64 = 16.0;
/// Each flush writes a block for every cell, so more cells would make the blocks too small.
const MOST_CELLS: f64 = 512.0;
const SAMPLE_ROWS: usize = 50_000;

/// Cells that split the left side evenly: by the catalog's boxes if it comes from a stored table,
/// otherwise by the rows that have arrived so far. A poor guess costs time, never memory.
pub fn plan_cells(
    spec: &JoinSpec,
    left: &Arc<dyn ExecutionPlan>,
    arrived: &[RecordBatch],
    budget: usize,
) -> Result<Quadtree> {
    let rows: usize = arrived.iter().map(RecordBatch::num_rows).sum();
    let bytes: usize = arrived
        .iter()
        .map(|batch| memory_to_index(spec, batch))
        .sum();
    let row_weight = bytes as f64 / rows.max(1) as f64;

    let mut boxes: Vec<(Bbox, f64)> = Vec::new();
    if let Some((scan, column)) = source_scan(left, spec.left.geometry) {
        let groups = scan.row_group_boxes(column).into_iter();
        boxes.extend(groups.map(|(bbox, rows, _)| (bbox, rows as f64 * row_weight)));
    } else {
        let step = rows.div_ceil(SAMPLE_ROWS).max(1);
        for batch in arrived {
            let geometries = spec.geometries(JoinSide::Left, batch)?;
            let centres = geometries.boxes().iter().step_by(step).map(Bbox::centre);
            boxes.extend(centres.map(|at| (Bbox::point(at.x, at.y), step as f64 * row_weight)));
        }
    }
    let total: f64 = boxes.iter().map(|(_, weight)| weight).sum();
    Ok(Quadtree::build(
        &boxes,
        (budget as f64 / CELLS_IN_MEMORY).max(total / MOST_CELLS),
    ))
}
