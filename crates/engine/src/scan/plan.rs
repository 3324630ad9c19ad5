//! The scan's part in DataFusion's planning.

use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::filter_pushdown::{
    ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation, PushedDown,
};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, apply_expression_roots,
};

use super::{Run, ScanExec, Spec, amount, nearest_first};
use crate::prune::map_columns;

impl DisplayAs for ScanExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let Spec {
            source,
            filter,
            groups,
            pruned,
            ..
        } = self.spec.as_ref();
        let kept = amount(groups);
        let files = format!("files={} of {}", kept.files, kept.files + pruned.files);
        let all_groups = kept.row_groups + pruned.row_groups;
        let groups = format!("row_groups={} of {all_groups}", kept.row_groups);
        if format == DisplayFormatType::TreeRender {
            return writeln!(f, "table={}\n{files}\n{groups}", source.name);
        }
        let schema = self.schema();
        let columns: Vec<_> = schema.fields().iter().map(|f| f.name().as_str()).collect();
        let (table, columns) = (&source.name, columns.join(", "));
        write!(
            f,
            "ScanExec: table={table}, columns=[{columns}], {files}, {groups}{filter}"
        )?;
        // `quadlake layout` draws these.
        if format == DisplayFormatType::Verbose
            && let Some((run, _)) = &*self.run.lock()
        {
            write!(f, ", read={}", run.metrics.groups_read())?;
        }
        Ok(())
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "ScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn reset_state(self: Arc<Self>) -> Result<Arc<dyn ExecutionPlan>> {
        // The operators above start afresh, and no longer stand by what they have told the scan.
        Ok(Arc::new(self.changed(|spec| spec.filter.forget_hints())))
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(self.spec.filter.exprs(), f)
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let parts = args.partition().map_or(1, |_| self.spec.partitions);
        let known = &self.statistics[usize::from(parts > 1)];
        Ok(Arc::clone(
            known.get_or_init(|| Arc::new(self.spec.statistics(parts))),
        ))
    }

    /// Takes on a projection that only picks columns, so that the others are not read.
    fn try_swapping_with_projection(
        &self,
        projection: &ProjectionExec,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let picked = |item: &ProjectionExpr| {
            let column = self.spec.projection[item.expr.downcast_ref::<Column>()?.index()];
            (*self.spec.source.schema.field(column).name() == item.alias).then_some(column)
        };
        let Some(columns) = projection.expr().iter().map(picked).collect() else {
            return Ok(None);
        };
        let spec = Spec {
            projection: columns,
            ..Spec::clone(&self.spec)
        };
        Ok(Some(Arc::new(Self::of(spec, projection.schema()))))
    }

    /// Filters with a scalar subquery arrive here, and later those that operators update.
    fn handle_child_pushdown_result(
        &self,
        phase: FilterPushdownPhase,
        pushed: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn ExecutionPlan>>> {
        let count = pushed.parent_filters.len();
        if count == 0 {
            return Ok(FilterPushdownPropagation::all_unsupported(pushed));
        }
        let exprs = (pushed.parent_filters.iter())
            .map(|parent| map_columns(&parent.filter, |column| self.spec.projection[column]))
            .collect::<Result<Vec<_>>>()?;
        let mut filter = self.spec.filter.clone();
        let mut origin = None;
        let answer = match phase {
            FilterPushdownPhase::Pre => {
                filter.extend(exprs)?;
                PushedDown::Yes
            }
            FilterPushdownPhase::Post => {
                origin = nearest_first::origin(&exprs);
                filter.add_dynamic(exprs);
                PushedDown::No
            }
        };
        let scan = Arc::new(self.changed(|spec| {
            spec.filter = filter;
            origin
                .into_iter()
                .for_each(|origin| spec.read_nearest_first(origin));
        }));
        let answers = FilterPushdownPropagation::with_parent_pushdown_result(vec![answer; count]);
        Ok(answers.with_updated_node(scan as _))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let mut current = self.run.lock();
        // A partition that comes a second time belongs to a new execution of the plan.
        current.take_if(|(_, joined)| joined.contains(&partition));
        let (run, joined) = current.get_or_insert_with(|| (Run::new(self), Vec::new()));
        joined.push(partition);
        let batch_size = context.session_config().batch_size();
        Ok(Arc::clone(run).stream(&self.metrics, partition, batch_size))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
