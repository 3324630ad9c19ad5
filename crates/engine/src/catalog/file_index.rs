//! The boxes of a table's files, kept up to date at the cost of each commit's difference.
//!
//! Files lie in immutable runs with packed R-trees. A commit adds a run, and runs of like size
//! merge, so there are about log n of them and a file is indexed about log n times. Snapshots
//! share runs; a removed file stays in its run, marked with the snapshot that removed it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use quadlake_geometry::{Bbox, RTree};
use quadlake_rpc::v1::DataFile;

use crate::prune::Stats;

#[derive(Debug)]
struct Entry {
    file: DataFile,
    removed_in: AtomicU64,
}

impl Entry {
    fn is_in(&self, snapshot: u64) -> bool {
        // Older snapshots get the same answer before and after a removal, so no order is needed.
        snapshot < self.removed_in.load(Ordering::Relaxed)
    }
}

#[derive(Debug)]
struct Run {
    entries: Vec<Arc<Entry>>,
    /// By column, built on first use.
    trees: Vec<OnceLock<RTree>>,
}

impl Run {
    fn new(entries: Vec<Arc<Entry>>) -> Arc<Self> {
        let columns = entries.iter().map(|entry| entry.file.columns.len()).max();
        let trees = (0..columns.unwrap_or(0)).map(|_| OnceLock::new()).collect();
        Arc::new(Self { entries, trees })
    }

    fn tree(&self, column: usize) -> Option<&RTree> {
        let bbox = |entry: &Arc<Entry>| {
            let boxes = Stats::of_file(&entry.file).boxes(column);
            boxes.map_or(Bbox::PLANE, |boxes| boxes.bbox)
        };
        let build = || RTree::new(&self.entries.iter().map(bbox).collect::<Vec<_>>());
        Some(self.trees.get(column)?.get_or_init(build))
    }
}

/// The files of one snapshot.
#[derive(Debug, Clone, Default)]
pub(super) struct FileIndex {
    snapshot: u64,
    /// Oldest and largest first.
    runs: Vec<Arc<Run>>,
}

impl FileIndex {
    /// The files in the order of their commits; with a window, those whose box in that column
    /// meets it.
    pub fn search(&self, window: Option<(usize, Bbox)>) -> Vec<&DataFile> {
        let mut found: Vec<&Entry> = Vec::new();
        for run in &self.runs {
            match window.and_then(|(column, bbox)| Some((run.tree(column)?, bbox))) {
                Some((tree, bbox)) => tree.search(&bbox, |i| found.push(&run.entries[i as usize])),
                None => found.extend(run.entries.iter().map(Arc::as_ref)),
            }
        }
        found.retain(|entry| entry.is_in(self.snapshot));
        found.sort_unstable_by_key(|entry| entry.file.id);
        found.into_iter().map(|entry| &entry.file).collect()
    }
}

/// Makes each snapshot's index from the one before.
#[derive(Debug, Default)]
pub(super) struct FileTracker {
    latest: FileIndex,
    live: HashMap<u64, Arc<Entry>>,
}

impl FileTracker {
    pub fn apply(&mut self, snapshot: u64, removed: &[u64], added: Vec<DataFile>) -> FileIndex {
        for entry in removed.iter().filter_map(|id| self.live.remove(id)) {
            entry.removed_in.store(snapshot, Ordering::Relaxed);
        }
        let removed_in = || AtomicU64::new(u64::MAX);
        let entry = |file| {
            Arc::new(Entry {
                file,
                removed_in: removed_in(),
            })
        };
        let mut entries: Vec<_> = added.into_iter().map(entry).collect();
        let ids = entries.iter().map(|entry| entry.file.id);
        self.live.extend(ids.zip(entries.iter().cloned()));

        let runs = &mut self.latest.runs;
        let indexed = entries.len() + runs.iter().map(|run| run.entries.len()).sum::<usize>();
        let mostly_removed = indexed > 2 * self.live.len();
        while let Some(run) =
            runs.pop_if(|run| mostly_removed || run.entries.len() <= 2 * entries.len())
        {
            let kept = run.entries.iter().filter(|entry| entry.is_in(snapshot));
            entries.splice(0..0, kept.cloned());
        }
        if !entries.is_empty() {
            runs.push(Run::new(entries));
        }
        self.latest.snapshot = snapshot;
        self.latest.clone()
    }
}

#[cfg(test)]
mod tests {
    use quadlake_rpc::v1::{BoundingBox, ColumnStats, GeometryStats};
    use rand::prelude::*;

    use super::*;

    fn file(id: u64, x: f64) -> DataFile {
        let bbox = BoundingBox {
            xmin: x,
            ymin: 0.0,
            xmax: x + 5.0,
            ymax: 1.0,
        };
        let geometry = Some(GeometryStats {
            bbox: Some(bbox),
            empty_count: 0,
        });
        let columns = vec![ColumnStats {
            geometry,
            ..Default::default()
        }];
        DataFile {
            id,
            columns,
            ..Default::default()
        }
    }

    #[test]
    fn every_snapshot_keeps_its_own_files() {
        let mut rng = StdRng::seed_from_u64(1);
        let mut tracker = FileTracker::default();
        let mut live: Vec<(u64, f64)> = Vec::new();
        let mut history = Vec::new();
        for snapshot in 1..=300 {
            let share = if snapshot % 70 == 0 { 0.9 } else { 0.01 };
            let removed = live.extract_if(.., |_| rng.random_bool(share));
            let removed: Vec<_> = removed.map(|(id, _)| id).collect();
            let added: Vec<_> = (0..rng.random_range(0..6))
                .map(|i| (snapshot * 10 + i, rng.random_range(0.0..100.0)))
                .collect();
            live.extend(&added);
            let added = added.iter().map(|&(id, x)| file(id, x)).collect();
            let index = tracker.apply(snapshot, &removed, added);
            assert!(index.runs.len() <= 12, "{} runs", index.runs.len());
            history.push((index, live.clone()));
        }
        for (index, live) in history {
            let ids = |window| {
                index
                    .search(window)
                    .iter()
                    .map(|f| f.id)
                    .collect::<Vec<_>>()
            };
            assert_eq!(ids(None), live.iter().map(|f| f.0).collect::<Vec<_>>());
            let at = rng.random_range(0.0..100.0);
            let hit = live.iter().filter(|&&(_, x)| x <= at && at <= x + 5.0);
            let hit: Vec<_> = hit.map(|f| f.0).collect();
            assert_eq!(ids(Some((0, Bbox::point(at, 0.5)))), hit);
        }
    }
}
