//! What `EXPLAIN` and `EXPLAIN ANALYZE` show of a query on workers.
//!
//! A task's report travels as the metrics of its root.

use std::fmt::{self, Display, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion_distributed::{DistributedExec, TaskMetrics};
use url::Url;

use super::Plan;
use super::attempt::Attempt;
use super::stage::StageExec;
use crate::join::bytes_used;
use crate::scan::ScanExec;

const SCANNED_ROWS: &str = "task_scanned_rows";
const SENT_ROWS: &str = "task_sent_rows";
const SENT_BYTES: &str = "task_sent_bytes";
const NANOSECONDS: &str = "task_nanoseconds";
/// Its labels hold the plain and the verbose text.
const PLAN: &str = "task_plan";

/// What a task has produced so far.
#[derive(Debug, Default)]
pub(super) struct Output {
    rows: AtomicUsize,
    bytes: AtomicUsize,
    nanoseconds: AtomicUsize,
}

impl Output {
    pub fn add(&self, batch: &RecordBatch, began: Instant) {
        self.rows.fetch_add(batch.num_rows(), Relaxed);
        self.bytes.fetch_add(bytes_used(batch), Relaxed);
        self.note_time(began);
    }

    pub fn note_time(&self, began: Instant) {
        (self.nanoseconds).fetch_max(began.elapsed().as_nanos() as usize, Relaxed);
    }

    pub fn report(&self, plan: &Plan) -> MetricsSet {
        let set = ExecutionPlanMetricsSet::new();
        for (name, value) in [
            (SCANNED_ROWS, scanned_rows(plan)),
            (SENT_ROWS, self.rows.load(Relaxed)),
            (SENT_BYTES, self.bytes.load(Relaxed)),
            (NANOSECONDS, self.nanoseconds.load(Relaxed)),
        ] {
            MetricBuilder::new(&set).global_counter(name).add(value);
        }
        let shown = DisplayableExecutionPlan::with_metrics(&**plan);
        let labelled = MetricBuilder::new(&set)
            .with_new_label("plain", shown.indent(false).to_string())
            .with_new_label("verbose", shown.indent(true).to_string());
        labelled.global_counter(PLAN);
        set.clone_inner()
    }
}

fn scanned_rows(plan: &Plan) -> usize {
    let own = plan
        .downcast_ref::<ScanExec>()
        .and_then(|_| plan.metrics()?.output_rows());
    own.unwrap_or_else(|| plan.children().into_iter().map(scanned_rows).sum())
}

#[derive(Debug, Clone)]
pub(super) struct TaskReport {
    stage: usize,
    worker: Url,
    /// Whether its rows were shuffled or broadcast, rather than gathered in one place.
    shuffles: bool,
    scanned_rows: usize,
    sent_rows: usize,
    sent_bytes: usize,
    elapsed: Duration,
    /// Plain and verbose.
    plans: [String; 2],
}

impl TaskReport {
    pub fn read(stage: usize, worker: &Url, shuffles: bool, metrics: &TaskMetrics) -> Option<Self> {
        let all = || {
            metrics
                .pre_order_plan_metrics
                .iter()
                .flat_map(MetricsSet::iter)
        };
        let find = |name| all().find(|metric| metric.value().name() == name);
        let count = |name| Some(find(name)?.value().as_usize());
        Some(Self {
            stage,
            worker: worker.clone(),
            shuffles,
            scanned_rows: count(SCANNED_ROWS)?,
            sent_rows: count(SENT_ROWS)?,
            sent_bytes: count(SENT_BYTES)?,
            elapsed: Duration::from_nanos(count(NANOSECONDS)? as u64),
            plans: (find(PLAN)?.labels().first_chunk()?.each_ref())
                .map(|label| label.value().to_owned()),
        })
    }
}

/// The whole plan, with each stage under the exchange that reads it.
pub(super) fn write_plan(f: &mut impl Write, attempt: &Attempt) -> fmt::Result {
    write!(f, "OnWorkersExec: workers={}", attempt.workers.len())?;
    let plan = without_wrappers(&attempt.plan);
    write_indented(f, 2, DisplayableExecutionPlan::new(&*plan).indent(false))
}

/// A line for each worker, and then the plan of each task as it ran.
pub(super) fn write_run(
    f: &mut impl Write,
    attempt: &Attempt,
    attempts: usize,
    verbose: bool,
) -> fmt::Result {
    let workers = attempt.workers.len();
    write!(f, "OnWorkersExec: workers={workers}, attempts={attempts}")?;
    let mut tasks = attempt.watch.reports();
    tasks.sort_by(|a, b| (b.stage, &a.worker).cmp(&(a.stage, &b.worker)));
    for worker in &attempt.workers {
        let own = || tasks.iter().filter(|task| task.worker == *worker);
        let scanned_rows: usize = own().map(|task| task.scanned_rows).sum();
        let elapsed = own().map(|task| task.elapsed).max().unwrap_or_default();
        write!(f, "\n  Worker {worker}: tasks={}", own().count())?;
        write!(f, ", elapsed={elapsed:.1?}, scanned_rows={scanned_rows}")?;
        for (name, shuffles) in [("shuffled", true), ("returned", false)] {
            let sent = || own().filter(|task| task.shuffles == shuffles);
            let rows: usize = sent().map(|task| task.sent_rows).sum();
            let bytes: usize = sent().map(|task| task.sent_bytes).sum();
            write!(f, ", {name}_rows={rows}, {name}_bytes={bytes}")?;
        }
    }
    write!(f, "\n  On the query node:")?;
    let plan = without_wrappers(&attempt.plan);
    write_indented(
        f,
        4,
        DisplayableExecutionPlan::with_metrics(&*plan).indent(verbose),
    )?;
    for task in &tasks {
        write!(f, "\n  Stage {} on {}:", task.stage, task.worker)?;
        write_indented(f, 4, &task.plans[usize::from(verbose)])?;
    }
    // The caller ends this node's line with its own metrics.
    write!(f, "\n  End of OnWorkersExec")
}

fn without_wrappers(plan: &Plan) -> Plan {
    let bare = Arc::clone(plan).transform_down(|node| {
        let root = match node.is::<DistributedExec>() {
            true => node.children()[0],
            false => &node,
        };
        let shown = root.downcast_ref::<StageExec>().map(StageExec::shown);
        Ok(shown
            .cloned()
            .map_or(Transformed::no(node), Transformed::yes))
    });
    bare.map_or_else(|_| Arc::clone(plan), |bare| bare.data)
}

fn write_indented(f: &mut impl Write, indent: usize, text: impl Display) -> fmt::Result {
    (text.to_string().lines()).try_for_each(|line| write!(f, "\n{:indent$}{line}", ""))
}
