//! Chooses the files to sort together.
//!
//! The files of one sort are a run, and a window reads from every run that it meets. Runs are merged
//! with others of about their size, so that there are few, and a row is rewritten only a number of
//! times that grows with the logarithm of its table's size.

use std::collections::BTreeMap;
use std::sync::Arc;

use quadlake_geometry::Bbox;
use quadlake_layout::read::Bound;
use quadlake_rpc::is_in_place;
use quadlake_rpc::v1::DataFile;

use crate::periods::Periods;
use crate::summary::range;

/// A smaller run is worth merging even with runs that lie elsewhere.
const SMALL_BYTES: u64 = 8 << 20;

/// Boxes overlap if they share this much of the smaller one.
const OVERLAP_SHARE: f64 = 0.25;

/// How much rewriting is worth its gain.
#[derive(Debug, Clone, Copy)]
pub(super) struct Policy {
    min_runs: usize,
    /// A run joins the smaller ones if it is at most this many times as large as they are together,
    ratio: u64,
    /// or at most this large.
    floor_bytes: u64,
    max_bytes: u64,
}

impl Policy {
    /// While writes keep coming.
    pub const BUSY: Self = Self {
        min_runs: 16,
        ratio: 2,
        floor_bytes: 128 << 10,
        max_bytes: 2 << 30,
    };
    /// Once they have paused.
    pub const IDLE: Self = Self {
        min_runs: 2,
        ratio: 8,
        ..Self::BUSY
    };
    /// When a user asks.
    pub const ASKED: Self = Self {
        min_runs: 2,
        ratio: 16,
        floor_bytes: SMALL_BYTES,
        max_bytes: u64::MAX,
    };
}

pub(super) type Files = Vec<Arc<DataFile>>;

/// Quadlake's own files, apart for each period, in the order of their commits.
pub(super) fn partitions<'a>(
    files: impl Iterator<Item = &'a Arc<DataFile>>,
    periods: Option<Periods>,
) -> Vec<Files> {
    let period = |file: &DataFile| match range(&file.columns[periods?.column])? {
        (Bound::Integer(first), _) => Some(periods?.number(first as i64)),
        _ => None,
    };
    let mut partitions: BTreeMap<_, Files> = BTreeMap::new();
    for file in files.filter(|file| !is_in_place(&file.path)) {
        partitions
            .entry(period(file))
            .or_default()
            .push(file.clone());
    }
    partitions.into_values().collect()
}

/// What some files span in the column that they are sorted by.
#[derive(Clone, Copy)]
enum Extent<'a> {
    Space(Bbox),
    Values(Bound<'a>, Bound<'a>),
    Unknown,
}

impl<'a> Extent<'a> {
    fn of(file: &'a DataFile, column: Option<usize>) -> Self {
        let Some(stats) = column.map(|column| &file.columns[column]) else {
            return Self::Space(Bbox::EMPTY);
        };
        match (stats.geometry, range(stats)) {
            (Some(geometry), _) => Self::Space(
                (geometry.bbox).map_or(Bbox::EMPTY, |b| Bbox::new(b.xmin, b.ymin, b.xmax, b.ymax)),
            ),
            (_, Some((min, max))) => Self::Values(min, max),
            _ if stats.null_count == Some(file.rows) => Self::Space(Bbox::EMPTY),
            _ => Self::Unknown,
        }
    }

    fn union(self, other: Self) -> Self {
        match (self, other) {
            (Self::Space(a), Self::Space(b)) => Self::Space(a.union(&b)),
            (Self::Space(_), other) | (other, Self::Space(_)) => other,
            (Self::Values(a, b), Self::Values(c, d)) => {
                Self::Values(if c < a { c } else { a }, if d > b { d } else { b })
            }
            _ => Self::Unknown,
        }
    }

    fn overlaps(self, other: Self) -> bool {
        let area = |bbox: Bbox| bbox.width() * bbox.height();
        match (self, other) {
            (Self::Space(a), Self::Space(b)) => {
                a.intersects(&b) && area(a.intersection(&b)) >= OVERLAP_SHARE * area(a).min(area(b))
            }
            (Self::Space(_), _) | (_, Self::Space(_)) => false,
            (Self::Values(a, b), Self::Values(c, d)) => a < d && c < b,
            _ => true,
        }
    }
}

struct Run<'a> {
    id: u64,
    bytes: u64,
    extent: Extent<'a>,
}

/// The files of a partition to merge next, if any are worth it.
pub(super) fn choose(files: &Files, sort_column: Option<usize>, policy: Policy) -> Option<Files> {
    let mut runs: BTreeMap<u64, Run> = BTreeMap::new();
    for file in files {
        let (id, extent) = (file.run, Extent::of(file, sort_column));
        let run = runs.entry(id).or_insert(Run {
            id,
            bytes: 0,
            extent,
        });
        run.bytes += file.bytes;
        run.extent = run.extent.union(extent);
    }
    let mut runs: Vec<_> = runs.into_values().collect();
    runs.sort_by_key(|run| run.bytes);
    (0..runs.len()).find_map(|smallest| {
        let Run {
            id,
            mut bytes,
            mut extent,
        } = runs[smallest];
        let mut chosen = vec![id];
        for run in &runs[smallest + 1..] {
            let affordable = policy.floor_bytes.max(bytes.saturating_mul(policy.ratio));
            if run.bytes > affordable || bytes + run.bytes > policy.max_bytes {
                break;
            }
            if run.bytes < SMALL_BYTES || extent.overlaps(run.extent) {
                chosen.push(run.id);
                bytes += run.bytes;
                extent = extent.union(run.extent);
            }
        }
        chosen.sort_unstable();
        let files = files
            .iter()
            .filter(|file| chosen.binary_search(&file.run).is_ok());
        (chosen.len() >= policy.min_runs).then(|| files.cloned().collect())
    })
}

#[cfg(test)]
mod tests {
    use quadlake_rpc::v1::{BoundingBox, ColumnStats, GeometryStats};

    use super::*;

    fn run(run: u64, bytes: u64, x: f64) -> Arc<DataFile> {
        let (xmin, ymin, xmax, ymax) = (x, 0.0, x + 1.0, 1.0);
        let geometry = Some(GeometryStats {
            bbox: Some(BoundingBox {
                xmin,
                ymin,
                xmax,
                ymax,
            }),
            empty_count: 0,
        });
        let columns = vec![ColumnStats {
            geometry,
            ..Default::default()
        }];
        Arc::new(DataFile {
            run,
            bytes,
            columns,
            ..Default::default()
        })
    }

    #[test]
    fn large_runs_merge_only_if_they_overlap() {
        let chosen = |x| {
            choose(
                &vec![run(1, 50 << 20, 0.0), run(2, 60 << 20, x)],
                Some(0),
                Policy::IDLE,
            )
        };
        assert_eq!(chosen(0.5).map(|files| files.len()), Some(2));
        assert_eq!(chosen(0.9), None);
    }

    #[test]
    fn runs_stay_few_and_rewriting_stays_bounded() {
        for (policy, most_runs, most_rewrites) in [(Policy::BUSY, 25, 6), (Policy::IDLE, 6, 25)] {
            let (mut files, mut rewritten) = (Vec::new(), 0);
            let (appends, bytes) = (10_000, 10_000);
            for id in 0..appends {
                files.push(run(id, bytes, 0.0));
                while let Some(chosen) = choose(&files, Some(0), policy) {
                    let merged = chosen.iter().map(|file| file.bytes).sum();
                    files.retain(|file| !chosen.contains(file));
                    files.push(run(chosen[0].run, merged, 0.0));
                    rewritten += merged;
                }
                assert!(files.len() <= most_runs, "{policy:?}: {} runs", files.len());
            }
            let rewrites = rewritten / (appends * bytes);
            assert!(rewrites <= most_rewrites, "{policy:?}: {rewrites} rewrites");
        }
    }
}
