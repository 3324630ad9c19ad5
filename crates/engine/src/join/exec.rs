//! The spatial join as a node of a physical plan.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, internal_datafusion_err, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::statistics::{ChildStats, StatisticsArgs};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};
use parking_lot::Mutex;

use super::plan::absorb_projection;
use super::run::{self, Execution};
use super::{Condition, JoinKey, JoinSpec, Reach};
use crate::scan::BoxFilter;

/// Indexes all of its left input, then streams each partition of its right input past the index.
///
/// A left input that does not fit in memory is cut into quadtree cells on disk, as is the right
/// input then, and the cells are joined a few at a time.
#[derive(Debug)]
pub struct SpatialJoinExec {
    left: Arc<dyn ExecutionPlan>,
    right: Arc<dyn ExecutionPlan>,
    spec: Arc<JoinSpec>,
    box_filter: Option<Arc<BoxFilter>>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
    /// The running execution, for each partition that has yet to join it. Once all have, only
    /// their streams keep it and its memory alive.
    unclaimed: Mutex<Vec<Option<Arc<Execution>>>>,
}

impl SpatialJoinExec {
    pub fn try_new(
        left: Arc<dyn ExecutionPlan>,
        right: Arc<dyn ExecutionPlan>,
        spec: JoinSpec,
    ) -> Result<Self> {
        check_key(&left.schema(), spec.left)?;
        check_key(&right.schema(), spec.right)?;
        let partitions = right.output_partitioning().partition_count();
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::clone(&spec.schema)),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Both,
            Boundedness::Bounded,
        );
        Ok(Self {
            left,
            right,
            spec: Arc::new(spec),
            box_filter: None,
            properties: Arc::new(properties),
            metrics: ExecutionPlanMetricsSet::new(),
            unclaimed: Mutex::default(),
        })
    }

    pub fn left(&self) -> &Arc<dyn ExecutionPlan> {
        &self.left
    }

    pub fn right(&self) -> &Arc<dyn ExecutionPlan> {
        &self.right
    }

    pub fn spec(&self) -> &JoinSpec {
        &self.spec
    }

    /// Publishes the left side's boxes to `filter`, which a scan under the right input holds.
    pub(super) fn with_box_filter(self, box_filter: Option<Arc<BoxFilter>>) -> Self {
        Self { box_filter, ..self }
    }

    /// The same inputs, joined in a way that has other output columns.
    pub(super) fn with_spec(&self, spec: JoinSpec) -> Result<Self> {
        let join = Self::try_new(Arc::clone(&self.left), Arc::clone(&self.right), spec)?;
        Ok(join.with_box_filter(self.box_filter.clone()))
    }

    fn claim(&self, partition: usize, context: &Arc<TaskContext>) -> Result<Arc<Execution>> {
        let mut unclaimed = self.unclaimed.lock();
        if unclaimed.get(partition).is_none_or(Option::is_none) {
            let partitions = self.properties.partitioning.partition_count();
            let execution = Execution::new(
                Arc::clone(&self.spec),
                Arc::clone(&self.left),
                partitions,
                self.box_filter.clone(),
                Arc::clone(context),
                self.metrics.clone(),
            );
            *unclaimed = vec![Some(Arc::new(execution)); partitions];
        }
        let claimed = unclaimed.get_mut(partition).and_then(Option::take);
        claimed
            .ok_or_else(|| internal_datafusion_err!("a spatial join has no partition {partition}"))
    }
}

fn check_key(schema: &Schema, key: JoinKey) -> Result<()> {
    let has = |column: usize, wanted| {
        schema
            .fields()
            .get(column)
            .is_some_and(|f| *f.data_type() == wanted)
    };
    let reach_fits = !matches!(key.reach, Reach::Column(column) if !has(column, DataType::Float64));
    if !has(key.geometry, DataType::BinaryView) || !reach_fits {
        return internal_err!("{key:?} does not fit a spatial join's input {schema}");
    }
    Ok(())
}

impl DisplayAs for SpatialJoinExec {
    fn fmt_as(&self, _format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let JoinSpec {
            condition,
            left,
            right,
            join_type,
            filter,
            ..
        } = self.spec();
        let (left_schema, right_schema) = (self.left.schema(), self.right.schema());
        let (left_name, right_name) = (
            left_schema.field(left.geometry).name(),
            right_schema.field(right.geometry).name(),
        );
        write!(
            f,
            "SpatialJoinExec: join_type={join_type}, on={condition}({left_name}, {right_name})"
        )?;
        for (key, schema) in [(left, &left_schema), (right, &right_schema)] {
            match key.reach {
                Reach::None => {}
                Reach::Constant(distance) => write!(f, ", distance={distance}")?,
                Reach::Column(column) => write!(f, ", distance={}", schema.field(column).name())?,
            }
        }
        filter
            .iter()
            .try_for_each(|filter| write!(f, ", filter={}", filter.expression()))
    }
}

impl ExecutionPlan for SpatialJoinExec {
    fn name(&self) -> &str {
        Self::static_name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.left, &self.right]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false, true]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let filter = self.spec.filter.iter().map(|filter| filter.expression());
        datafusion::physical_plan::apply_expression_roots(filter, visit)
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Ok([left, right]) = <[_; 2]>::try_from(children) else {
            return internal_err!("a spatial join has two inputs");
        };
        let join = Self::try_new(left, right, self.spec().clone())?;
        Ok(Arc::new(join.with_box_filter(self.box_filter.clone())))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let execution = self.claim(partition, &context)?;
        Ok(run::partition(
            execution,
            Arc::clone(&self.right),
            partition,
        ))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(None), ChildStats::At(partition)]
    }

    /// Guesses that each row of the larger side has one partner.
    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let (left, right) = (&inputs[0].num_rows, &inputs[1].num_rows);
        let rows = match self.spec.condition {
            Condition::Nearest { k, .. } => right.multiply(&Precision::Inexact(k)),
            _ => left.max(right).to_inexact(),
        };
        Ok(Arc::new(
            Statistics::new_unknown(&self.spec.schema).with_num_rows(rows),
        ))
    }

    fn try_swapping_with_projection(
        &self,
        projection: &ProjectionExec,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        absorb_projection(self, projection)
    }
}
