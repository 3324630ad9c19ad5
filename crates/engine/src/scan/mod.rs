//! The plan node that reads a table.

mod codec;
mod metrics;
mod nearest_first;
mod plan;
mod run;
mod statistics;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, Statistics};
use datafusion::physical_expr::{EquivalenceProperties, Partitioning};
use datafusion::physical_plan::PlanProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use parking_lot::Mutex;
use quadlake_geometry::Bbox;
use quadlake_layout::read::Reader;
use quadlake_rpc::v1::ScanAmount;

use crate::catalog::StoredRowGroup;
pub use crate::prune::BoxFilter;
use crate::prune::Filter;
use run::Run;

/// A table, apart from its files.
#[derive(Debug)]
pub(crate) struct Source {
    pub name: String,
    pub schema: SchemaRef,
    pub reader: Arc<Reader>,
}

/// What a scan reads and returns.
#[derive(Debug, Clone)]
struct Spec {
    source: Arc<Source>,
    /// The table's column for each column of the output.
    projection: Vec<usize>,
    filter: Filter,
    /// Those of one file lie together.
    groups: Arc<[Arc<StoredRowGroup>]>,
    /// The rest of the table, which planning has ruled out.
    pruned: ScanAmount,
    partitions: usize,
}

/// Reads the rows of some row groups that satisfy a filter.
///
/// Its partitions take row groups from one queue, so which of them returns a row differs from run
/// to run, and all of them must run in one process. A batch never spans row groups.
#[derive(Debug)]
pub struct ScanExec {
    spec: Arc<Spec>,
    properties: Arc<PlanProperties>,
    /// Of the whole and of one partition. Optimizer rules ask again and again.
    statistics: [OnceLock<Arc<Statistics>>; 2],
    metrics: ExecutionPlanMetricsSet,
    /// The execution under way, and the partitions that have joined it.
    run: Mutex<Option<(Arc<Run>, Vec<usize>)>>,
}

impl ScanExec {
    pub(crate) fn new(
        source: Arc<Source>,
        projection: Vec<usize>,
        filter: Filter,
        groups: Vec<Arc<StoredRowGroup>>,
        pruned: ScanAmount,
        partitions: usize,
    ) -> Result<Self> {
        let schema = Arc::new(source.schema.project(&projection)?);
        let partitions = partitions.min(groups.len()).max(1);
        let groups = groups.into();
        let spec = Spec {
            source,
            projection,
            filter,
            groups,
            pruned,
            partitions,
        };
        Ok(Self::of(spec, schema))
    }

    fn of(spec: Spec, schema: SchemaRef) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(spec.partitions),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self {
            spec: Arc::new(spec),
            properties: Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative)),
            statistics: Default::default(),
            metrics: ExecutionPlanMetricsSet::new(),
            run: Mutex::default(),
        }
    }

    /// A scan with the same columns that has not run yet.
    fn changed(&self, change: impl FnOnce(&mut Spec)) -> Self {
        let mut spec = Spec::clone(&self.spec);
        change(&mut spec);
        Self::of(spec, Arc::clone(self.properties.eq_properties.schema()))
    }

    /// The number of row groups that planning has left to read.
    pub fn row_group_count(&self) -> usize {
        self.spec.groups.len()
    }

    /// For each row group to read: the rows, and the decoded size of the output columns.
    pub fn row_group_sizes(&self) -> Vec<(u64, u64)> {
        let size = |group: &Arc<StoredRowGroup>| {
            let bytes = |&column| group.stats().uncompressed_bytes(column);
            (
                group.summary.rows,
                self.spec.projection.iter().map(bytes).sum(),
            )
        };
        self.spec.groups.iter().map(size).collect()
    }

    /// For each row group to read: the box of an output column, and its
    /// [sizes](Self::row_group_sizes). The box is empty if all geometries are null or empty, and
    /// the whole plane if the column is not geometry.
    pub fn row_group_boxes(&self, column: usize) -> Vec<(Bbox, u64, u64)> {
        let column = self.spec.projection[column];
        let describe = |(group, (rows, bytes)): (&Arc<StoredRowGroup>, _)| {
            let boxes = group.stats().boxes(column);
            (boxes.map_or(Bbox::PLANE, |boxes| boxes.bbox), rows, bytes)
        };
        let groups = self.spec.groups.iter().zip(self.row_group_sizes());
        groups.map(describe).collect()
    }

    /// For each row group to read: the decoded size of one output column.
    pub fn row_group_bytes(&self, column: usize) -> impl Iterator<Item = u64> {
        let column = self.spec.projection[column];
        (self.spec.groups.iter()).map(move |group| group.stats().uncompressed_bytes(column))
    }

    /// For each row group to read: the path of its file.
    pub fn row_group_files(&self) -> impl Iterator<Item = &str> {
        (self.spec.groups.iter()).map(|group| group.file.path.as_ref())
    }

    /// The indices of the row groups in which an output column may have a null or empty geometry.
    pub fn row_groups_with_boxless(&self, column: usize) -> Vec<usize> {
        let Spec {
            groups, projection, ..
        } = self.spec.as_ref();
        let boxes = |group: usize| groups[group].stats().boxes(projection[column]);
        let may_have = |&group: &usize| boxes(group).is_none_or(|boxes| !boxes.complete);
        (0..groups.len()).filter(may_have).collect()
    }

    /// A scan of the row groups for whose index, as in [`row_group_boxes`](Self::row_group_boxes),
    /// `keep` is true. It has as many partitions as this one.
    pub fn with_row_groups(&self, mut keep: impl FnMut(usize) -> bool) -> Self {
        self.changed(|spec| {
            let kept: Vec<_> = (0..spec.groups.len()).filter(|&i| keep(i)).collect();
            // The parts of a split scan add up to the whole, so only one reports what was pruned.
            if kept.first() != Some(&0) && !spec.groups.is_empty() {
                spec.pruned = ScanAmount::default();
            }
            spec.groups = kept.iter().map(|&i| Arc::clone(&spec.groups[i])).collect();
        })
    }

    /// A scan that may drop the rows whose geometry in an output column misses the filter's boxes.
    pub fn with_box_filter(&self, column: usize, boxes: Arc<BoxFilter>) -> Self {
        self.changed(|spec| spec.filter.add_boxes(spec.projection[column], boxes))
    }
}

/// The row groups of each file.
fn by_file(groups: &[Arc<StoredRowGroup>]) -> impl Iterator<Item = &[Arc<StoredRowGroup>]> {
    groups.chunk_by(|a, b| Arc::ptr_eq(&a.file, &b.file))
}

/// How much of a table some row groups are.
pub(crate) fn amount(groups: &[Arc<StoredRowGroup>]) -> ScanAmount {
    ScanAmount {
        files: by_file(groups).count() as u64,
        row_groups: groups.len() as u64,
        bytes: groups.iter().map(|group| group.summary.bytes).sum(),
    }
}
