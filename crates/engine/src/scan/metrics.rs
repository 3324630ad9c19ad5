//! What `EXPLAIN ANALYZE` says about a scan.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::physical_plan::metrics::{
    Count, ExecutionPlanMetricsSet, Gauge, MetricBuilder, MetricType,
};
use parking_lot::Mutex;
use quadlake_layout::read::{ReadCounts, StoredFile};

use super::{Spec, amount};
use crate::catalog::StoredRowGroup;

/// The whole table counts as skipped until it is read, so the figures add up however the scan ends.
#[derive(Debug)]
struct ReadOrSkipped {
    read: Count,
    skipped: Gauge,
}

impl ReadOrSkipped {
    fn add_read(&self, amount: u64) {
        self.read.add(amount as usize);
        self.skipped.sub(amount as usize);
    }
}

#[derive(Debug)]
pub(super) struct ScanMetrics {
    files: ReadOrSkipped,
    row_groups: ReadOrSkipped,
    /// Of the row groups that were read.
    pages: ReadOrSkipped,
    bytes: ReadOrSkipped,
    /// What the cache did not have.
    bytes_fetched: Count,
    /// By address, which is one for each file.
    files_seen: Mutex<HashSet<usize>>,
    groups_read: Mutex<Vec<(Arc<StoredFile>, usize)>>,
}

impl ScanMetrics {
    pub fn new(set: &ExecutionPlanMetricsSet, spec: &Spec) -> Self {
        let builder = || MetricBuilder::new(set).with_type(MetricType::Summary);
        let pair = |read: &'static str, skipped: &'static str, all: u64| {
            let read = builder().global_counter(read);
            let skipped = builder().global_gauge(skipped);
            skipped.set(all as usize);
            ReadOrSkipped { read, skipped }
        };
        let (kept, pruned) = (amount(&spec.groups), spec.pruned);
        let row_groups = kept.row_groups + pruned.row_groups;
        Self {
            files: pair("files_read", "files_skipped", kept.files + pruned.files),
            row_groups: pair("row_groups_read", "row_groups_skipped", row_groups),
            pages: pair("pages_read", "pages_skipped", 0),
            bytes: pair("bytes_read", "bytes_skipped", kept.bytes + pruned.bytes),
            bytes_fetched: builder().global_counter("bytes_fetched"),
            files_seen: Mutex::default(),
            groups_read: Mutex::default(),
        }
    }

    /// The file's path and the index of each row group that was read.
    pub fn groups_read(&self) -> serde_json::Value {
        let groups = self.groups_read.lock();
        groups
            .iter()
            .map(|(file, index)| serde_json::json!([file.path.as_ref() as &str, index]))
            .collect()
    }

    pub fn record(&self, group: &StoredRowGroup, counts: ReadCounts) {
        if self
            .files_seen
            .lock()
            .insert(Arc::as_ptr(&group.file).addr())
        {
            self.files.add_read(1);
        }
        self.row_groups.add_read(1);
        self.groups_read
            .lock()
            .push((Arc::clone(&group.file), group.index));
        self.pages.read.add(counts.pages_read as usize);
        self.pages.skipped.add(counts.pages_skipped as usize);
        self.bytes
            .add_read(counts.bytes_read.min(group.summary.bytes));
        self.bytes_fetched.add(counts.bytes_fetched as usize);
    }
}
