//! What a scan is expected to return.

use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, Statistics};

use super::{ScanExec, Spec};
use crate::prune::Verdict;

impl ScanExec {
    /// How far apart the least and the greatest value of an output column are, if the catalog
    /// keeps its range as integers.
    pub(crate) fn integer_span(&self, column: usize) -> Option<u128> {
        let column = self.spec.projection[column];
        let ranges = (self.spec.groups.iter()).filter_map(|group| group.stats().integers(column));
        let (min, max) = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        Some(max.abs_diff(min))
    }
}

impl Spec {
    /// The statistics of one of so many equal parts of the output.
    pub(super) fn statistics(&self, parts: usize) -> Statistics {
        let condition = self.filter.condition();
        let common_share = self.filter.deferred_selectivity() / parts as f64;
        let mut exact = parts == 1 && !self.filter.narrows_later();
        let mut rows = 0;
        let mut columns = vec![(0, Some(0)); self.projection.len()];
        for group in self.groups.iter() {
            let stats = group.stats();
            exact = exact && condition.verdict(stats) == Verdict::All;
            let share = condition.selectivity(stats) * common_share;
            let scaled = |count: u64| (count as f64 * share).ceil() as usize;
            rows += scaled(group.summary.rows).max(1);
            for (&column, (bytes, nulls)) in self.projection.iter().zip(&mut columns) {
                *bytes += scaled(stats.uncompressed_bytes(column));
                *nulls = (nulls.zip(stats.null_count(column))).map(|(sum, n)| sum + scaled(n));
            }
        }
        let count = |count| match exact {
            true => Precision::Exact(count),
            false => Precision::Inexact(count),
        };
        let column = |&(bytes, nulls): &(usize, Option<usize>)| ColumnStatistics {
            null_count: nulls.map_or(Precision::Absent, count),
            byte_size: Precision::Inexact(bytes),
            ..ColumnStatistics::new_unknown()
        };
        Statistics {
            num_rows: count(rows),
            total_byte_size: Precision::Inexact(columns.iter().map(|(bytes, _)| bytes).sum()),
            column_statistics: columns.iter().map(column).collect(),
        }
    }
}
