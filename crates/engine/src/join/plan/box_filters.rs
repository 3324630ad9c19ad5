//! Lets the boxes of a join's indexed side prune the scan of its other side.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinSide, JoinType, Result};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ChildrenPropertiesMode, ExecutionPlan, ReplaceChildrenOptions};

use crate::join::{OutputColumn, Reach, SpatialJoinExec};
use crate::scan::{BoxFilter, ScanExec};

/// Connects each spatial join to the scan under its right input. The connection is not
/// serialized, so a worker applies this rule to the plans that it receives.
#[derive(Debug)]
pub struct PushBoxFilters;

impl PhysicalOptimizerRule for PushBoxFilters {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_down(|plan| {
            // A filter is set once, but each round of a recursion has other boxes.
            if plan.is::<RecursiveQueryExec>() {
                return Ok(Transformed::new(plan, false, TreeNodeRecursion::Jump));
            }
            let connected = plan.downcast_ref().map(connect).transpose()?.flatten();
            Ok(connected.map_or(Transformed::no(plan), Transformed::yes))
        })
        .data()
    }

    fn name(&self) -> &str {
        "push_box_filters"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn connect(join: &SpatialJoinExec) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    let spec = join.spec();
    if spec.keeps_unmatched(JoinSide::Right)
        || !spec.condition.needs_boxes_to_meet()
        || spec.right.reach != Reach::None
    {
        return Ok(None);
    }
    let filter = Arc::new(BoxFilter::default());
    let Some(right) = with_filter(join.right(), spec.right.geometry, &filter)? else {
        return Ok(None);
    };
    let join = SpatialJoinExec::try_new(Arc::clone(join.left()), right, spec.clone())?;
    Ok(Some(Arc::new(join.with_box_filter(Some(filter)))))
}

fn with_filter(
    plan: &Arc<dyn ExecutionPlan>,
    column: usize,
    filter: &Arc<BoxFilter>,
) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    if plan.fetch().is_some() {
        return Ok(None);
    }
    if let Some(scan) = plan.downcast_ref::<ScanExec>() {
        return Ok(Some(Arc::new(
            scan.with_box_filter(column, Arc::clone(filter)),
        )));
    }
    let Some((child, column)) = origin(&**plan, column) else {
        return Ok(None);
    };
    let mut children: Vec<_> = plan.children().into_iter().cloned().collect();
    let Some(filtered) = with_filter(&children[child], column, filter)? else {
        return Ok(None);
    };
    children[child] = filtered;
    let options = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute);
    Arc::clone(plan)
        .replace_children(children, options)
        .map(Some)
}

/// The scan that a column's values come from, unchanged, and its column there.
pub fn source_scan(plan: &Arc<dyn ExecutionPlan>, column: usize) -> Option<(&ScanExec, usize)> {
    if let Some(scan) = plan.downcast_ref::<ScanExec>() {
        return Some((scan, column));
    }
    let (child, column) = origin(&**plan, column)?;
    source_scan(plan.children()[child], column)
}

/// The input and its column that an output column copies, where dropping a row of that input drops
/// just the output rows made from it.
pub fn origin(plan: &dyn ExecutionPlan, column: usize) -> Option<(usize, usize)> {
    let unprojected =
        |projection: Option<&[usize]>| projection.map_or(column, |columns| columns[column]);
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        Some((
            0,
            projection.expr()[column]
                .expr
                .downcast_ref::<Column>()?
                .index(),
        ))
    } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        Some((0, unprojected(filter.projection().as_deref())))
    } else if let Some(join) = plan.downcast_ref::<SpatialJoinExec>() {
        match (join.spec().join_type, join.spec().columns[column]) {
            (
                JoinType::Inner | JoinType::Right | JoinType::RightSemi,
                OutputColumn::Right(column),
            ) => Some((1, column)),
            _ => None,
        }
    } else if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
        let column = unprojected(join.projection.as_deref());
        let right_column = column.checked_sub(join.left().schema().fields().len());
        (*join.join_type() == JoinType::Inner)
            .then(|| right_column.map_or((0, column), |column| (1, column)))
    } else {
        let copies = plan.is::<RepartitionExec>()
            || plan.is::<CoalescePartitionsExec>()
            || plan.is::<CooperativeExec>();
        copies.then_some((0, column))
    }
}
