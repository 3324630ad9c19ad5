//! A scan of which each task reads a part.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray};
use arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use quadlake_geometry::wkb::{self, WkbError};
use quadlake_geometry::{Bbox, RTree};

use super::Plan;
use crate::catalog::external;
use crate::scan::{BoxFilter, ScanExec};

/// How a scan's rows were dealt to the tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Deal {
    /// Each row group goes to one task, by its file.
    Files,
    /// Each row group goes to one task, by where it lies.
    RowGroups,
    /// Each row goes to one task, by its cell.
    Cells,
    /// A row group goes to every task that holds a possible partner for one of its rows.
    Reach,
}

/// One task's part of a scan.
#[derive(Debug, Clone, Default)]
pub(super) struct Share {
    /// Positions among the scan's row groups, rising.
    pub groups: Vec<usize>,
    /// Rows that meet none of these may be left out.
    pub near: Option<ColumnBoxes>,
    pub home: Option<Home>,
}

/// Boxes that apply to one of a scan's output columns.
#[derive(Debug, Clone)]
pub(super) struct ColumnBoxes {
    pub column: usize,
    pub boxes: Vec<Bbox>,
}

/// The rows whose [`rough_box`] has its centre in one of some half-open cells.
#[derive(Debug, Clone)]
pub(super) struct Home {
    pub cells: ColumnBoxes,
    /// Whether null and empty geometries are at home here.
    pub takes_boxless: bool,
}

/// Stands for a scan in a stage. It never runs: each task is sent its own share instead.
#[derive(Debug)]
pub(super) struct ShareExec {
    pub scan: Arc<ScanExec>,
    pub deal: Deal,
    /// One for each task.
    pub shares: Vec<Share>,
}

/// The operators that read a share, from a scan of its row groups.
pub(super) fn read(scan: ScanExec, near: Option<ColumnBoxes>, home: Option<Home>) -> Result<Plan> {
    let scan = match near {
        None => scan,
        Some(near) => {
            let filter = BoxFilter::default();
            filter.set(RTree::new(&near.boxes));
            scan.with_box_filter(near.column, Arc::new(filter))
        }
    };
    let Some(home) = home else {
        return Ok(Arc::new(scan));
    };
    let (schema, column) = (scan.schema(), home.cells.column);
    let geometry = Arc::new(Column::new(schema.field(column).name(), column));
    let tree = RTree::new(&home.cells.boxes);
    let kernel = move |arguments: &[ColumnarValue]| {
        let is_home = |value: Option<&[u8]>| {
            let bbox = value.map_or(Ok(Bbox::EMPTY), rough_box).map_err(external)?;
            Ok(Some(home.holds(&tree, &bbox)))
        };
        let geometries = arguments[0].to_array(1)?;
        let found: Result<BooleanArray> = geometries.as_binary_view().iter().map(is_home).collect();
        Ok(ColumnarValue::Array(Arc::new(found?)))
    };
    let (takes, gives) = (vec![DataType::BinaryView], DataType::Boolean);
    let at_home = create_udf(
        "at_home",
        takes,
        gives,
        Volatility::Immutable,
        Arc::new(kernel),
    );
    let at_home =
        ScalarFunctionExpr::try_new(Arc::new(at_home), vec![geometry], &schema, Arc::default())?;
    let filter = FilterExec::try_new(Arc::new(at_home), Arc::new(scan))?;
    // Within the scan, the test copies no geometry, and spares the other columns of rows that fail.
    FilterPushdown::new().optimize(Arc::new(filter), &ConfigOptions::default())
}

impl Home {
    /// `tree` indexes the cells.
    fn holds(&self, tree: &RTree, bbox: &Bbox) -> bool {
        if bbox.is_empty() {
            return self.takes_boxless;
        }
        let (x, y) = (middle(bbox.xmin, bbox.xmax), middle(bbox.ymin, bbox.ymax));
        let found = tree.try_search(&Bbox::point(x, y), |cell| {
            let cell = &self.cells.boxes[cell as usize];
            match x < cell.xmax && y < cell.ymax {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        });
        found.is_break()
    }
}

/// A part of a geometry's box, from a few vertices of each part. The join reads all of them anyway.
fn rough_box(geometry: &[u8]) -> Result<Bbox, WkbError> {
    let mut rough = Bbox::EMPTY;
    if wkb::point_xy(geometry).is_none() {
        wkb::walk(geometry, |_, coords| {
            let sample = (0..coords.len()).step_by(coords.len().div_ceil(4).max(1));
            let sample = sample.map(|index| coords.xy(index));
            for vertex in sample.filter(|vertex| !vertex.x.is_nan() && !vertex.y.is_nan()) {
                rough = rough.union(&Bbox::point(vertex.x, vertex.y));
            }
        })?;
    }
    match rough.is_empty() {
        true => wkb::bbox(geometry),
        false => Ok(rough),
    }
}

/// Finite, so that some cell holds it, and such that this cell meets the range.
fn middle(low: f64, high: f64) -> f64 {
    let middle = low * 0.5 + high * 0.5;
    // `max` also replaces the NaN of a range without ends.
    middle.max(low).min(high).clamp(f64::MIN, f64::MAX)
}

impl DisplayAs for ShareExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let sizes: Vec<_> = self.shares.iter().map(|s| s.groups.len()).collect();
        self.scan.fmt_as(format, f)?;
        write!(f, ", dealt_by={:?}, shares={sizes:?}", self.deal)
    }
}

impl ExecutionPlan for ShareExec {
    fn name(&self) -> &str {
        Self::static_name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.scan.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.scan.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("a shared scan runs only on workers")
    }
}

#[cfg(test)]
mod tests {
    use quadlake_geometry::Quadtree;

    use super::*;

    #[test]
    fn every_box_is_at_home_in_one_cell_that_it_meets() {
        let tree = Quadtree::build(&[(Bbox::new(-4.0, -4.0, 4.0, 4.0), 16.0)], 1.0);
        let ends = [
            f64::NEG_INFINITY,
            f64::MIN,
            -2.0,
            0.0,
            5e-324,
            2.0,
            f64::MAX,
            f64::INFINITY,
        ];
        for (at, &low) in ends.iter().enumerate() {
            for &high in &ends[at..] {
                let bbox = Bbox::new(low, low, high, high);
                let holds = |cell: &Bbox| {
                    let cells = ColumnBoxes {
                        column: 0,
                        boxes: vec![*cell],
                    };
                    let home = Home {
                        cells,
                        takes_boxless: false,
                    };
                    home.holds(&RTree::new(&[*cell]), &bbox)
                };
                let cells = (0..tree.cell_count()).map(|cell| tree.cell_box(cell));
                let homes: Vec<_> = cells.filter(holds).collect();
                assert!(
                    matches!(homes[..], [home] if home.intersects(&bbox)),
                    "{bbox:?}"
                );
            }
        }
    }
}
