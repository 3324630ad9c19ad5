//! Deals a scan's rows to tasks, from the catalog's boxes and counts alone.

use std::any::Any;
use std::cmp::Reverse;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use quadlake_geometry::{Bbox, Quadtree};
use url::Url;

use super::key::{Key, Partners, work};
use crate::distributed::Plan;
use crate::distributed::share::{ColumnBoxes, Deal, Home, Share, ShareExec};
use crate::scan::ScanExec;

/// How far over an even share a worker goes to keep a file that it has cached.
const MOST_LOAD: f64 = 1.05;
/// A task's share is even to within about one cell.
const CELLS_PER_TASK: f64 = 64.0;
/// The catalog foretells the pairs of a distance, but not those of shapes. Several runs, in
/// different places, even out what it cannot see; each adds partners that are read twice.
const MOST_RUNS: usize = 4;
/// Fewer whole row groups than this cannot be dealt evenly.
pub(super) const LEAST_GROUPS_PER_RUN: usize = 4;
/// Row groups beyond this many add more to the time of cutting cells than to their evenness.
const SAMPLE_GROUPS: usize = 16_384;

pub(super) fn as_scan(plan: &Plan) -> Option<Arc<ScanExec>> {
    (Arc::clone(plan) as Arc<dyn Any + Send + Sync>)
        .downcast()
        .ok()
}

fn dealt(key: &Key, deal: Deal, shares: Vec<Share>) -> ShareExec {
    let scan = Arc::clone(&key.scan);
    ShareExec { scan, deal, shares }
}

/// Rendezvous hashing: each file ranks the workers in its own order, and goes to the first that
/// has room. So it finds its cached pages again, also when other workers come and go.
pub(super) fn by_file(scan: Arc<ScanExec>, workers: &[Url]) -> ShareExec {
    let sizes = scan.row_group_sizes().into_iter();
    let works = sizes.map(|(rows, bytes)| work(rows, bytes));
    let groups: Vec<_> = scan.row_group_files().zip(works).collect();
    let mut shares = vec![Share::default(); workers.len()];
    for (group, task) in rendezvous(&groups, workers).into_iter().enumerate() {
        shares[task].groups.push(group);
    }
    let deal = Deal::Files;
    ShareExec { scan, deal, shares }
}

/// The worker for each row group, given with its file and its work.
fn rendezvous(groups: &[(&str, f64)], workers: &[Url]) -> Vec<usize> {
    let total: f64 = groups.iter().map(|(_, work)| work).sum();
    let most = MOST_LOAD * total / workers.len() as f64;
    let (mut loads, mut chosen) = (vec![0.0_f64; workers.len()], Vec::new());
    for file in groups.chunk_by(|a, b| a.0 == b.0) {
        let mut ranking: Vec<usize> = (0..workers.len()).collect();
        ranking.sort_by_cached_key(|&worker| {
            let mut hasher = DefaultHasher::new();
            (file[0].0, workers[worker].as_str()).hash(&mut hasher);
            Reverse(hasher.finish())
        });
        for (_, work) in file {
            let ranked = || ranking.iter().copied();
            let with_room = ranked().find(|&worker| loads[worker] + work <= most);
            let idlest = || ranked().min_by(|&a, &b| f64::total_cmp(&loads[a], &loads[b]));
            let worker = with_room.or_else(idlest).unwrap_or_default();
            loads[worker] += work;
            chosen.push(worker);
        }
    }
    chosen
}

/// Whole row groups, in runs along a curve, each run with an even part of the work of both sides.
pub(super) fn by_row_group(owned: &Key, partners: Option<&Partners>, tasks: usize) -> ShareExec {
    let groups = owned.work_including(partners);
    let centre = |&(bbox, work): &(Bbox, f64)| {
        let centre = bbox.centre();
        (Bbox::point(centre.x, centre.y), work)
    };
    let cells = cut_cells(&groups.iter().map(centre).collect::<Vec<_>>(), tasks);
    let mut order: Vec<usize> = (0..groups.len()).collect();
    order.sort_by_cached_key(|&group| cells.home_of(&groups[group].0));

    let works: Vec<f64> = order.iter().map(|&group| groups[group].1).collect();
    let mut shares = vec![Share::default(); tasks];
    let runs_each = match partners {
        Some(partners) if partners.reach > 0.0 => 1,
        // A task with half of the curve has variety enough.
        _ => (groups.len() / (LEAST_GROUPS_PER_RUN * tasks)).min(MOST_RUNS.min(tasks - 1)),
    };
    for (group, task) in order.into_iter().zip(in_runs(&works, runs_each, tasks)) {
        shares[task].groups.push(group);
    }
    shares.iter_mut().for_each(|s| s.groups.sort_unstable());
    dealt(owned, Deal::RowGroups, shares)
}

/// Runs of cells, each with an even part of the work of both sides. A task reads the row groups
/// that meet its cells, and keeps the rows that are at home there.
pub(super) fn by_cell(owned: &Key, partners: Option<&Partners>, tasks: usize) -> ShareExec {
    let cells = cut_cells(&owned.work_beside(partners), tasks);
    let works: Vec<f64> = (0..cells.cell_count())
        .map(|cell| cells.cell_weight(cell))
        .collect();
    let mut homes = vec![Vec::new(); tasks];
    for (cell, task) in even_runs(&works, tasks).enumerate() {
        homes[task].push(cells.cell_box(cell));
    }
    let boxless = owned.scan.row_groups_with_boxless(owned.column);
    let share = |(task, boxes): (usize, Vec<Bbox>)| {
        let takes_boxless = task == 0 && !boxless.is_empty();
        let mut groups = owned.meeting(&boxes);
        if takes_boxless {
            groups.extend(&boxless);
            groups.sort_unstable();
            groups.dedup();
        }
        let column = owned.column;
        let cells = ColumnBoxes { column, boxes };
        Share {
            groups,
            near: (!takes_boxless).then(|| cells.clone()),
            home: Some(Home {
                cells,
                takes_boxless,
            }),
        }
    };
    dealt(
        owned,
        Deal::Cells,
        homes.into_iter().enumerate().map(share).collect(),
    )
}

/// For each share of the owned side, the partners' row groups within its reach. With `by_rows`,
/// their pages and rows are held to that too.
pub(super) fn by_reach(
    partners: &Partners,
    owned: &Key,
    shares: &[Share],
    by_rows: bool,
) -> ShareExec {
    let (Partners { key, reach }, column) = (partners, partners.key.column);
    let share = |share: &Share| {
        let boxes = (share.groups.iter()).map(|&group| owned.groups[group].0.grow(*reach));
        let boxes: Vec<Bbox> = boxes.collect();
        Share {
            groups: key.meeting(&boxes),
            near: by_rows.then_some(ColumnBoxes { column, boxes }),
            home: None,
        }
    };
    dealt(key, Deal::Reach, shares.iter().map(share).collect())
}

fn cut_cells(groups: &[(Bbox, f64)], tasks: usize) -> Quadtree {
    let step = groups.len().div_ceil(SAMPLE_GROUPS).max(1);
    let sample: Vec<_> = groups.iter().step_by(step).copied().collect();
    let total: f64 = sample.iter().map(|(_, work)| work).sum();
    Quadtree::build(&sample, total / (CELLS_PER_TASK * tasks as f64))
}

/// The task of each item, when each task gets about so many runs of them. A heavy item makes its
/// run heavier than others, so the heaviest runs go first, each to the task that has least.
fn in_runs(works: &[f64], runs_each: usize, tasks: usize) -> Vec<usize> {
    if runs_each <= 1 {
        return even_runs(works, tasks).collect();
    }
    let run_of: Vec<usize> = even_runs(works, runs_each * tasks).collect();
    let mut runs: Vec<_> = (0..runs_each * tasks).map(|run| (run, 0.0)).collect();
    std::iter::zip(&run_of, works).for_each(|(&run, work)| runs[run].1 += work);
    runs.sort_by(|a, b| f64::total_cmp(&b.1, &a.1));
    let (mut loads, mut task_of) = (vec![0.0; tasks], vec![0; runs.len()]);
    for (run, work) in runs {
        let idlest = (0..tasks).min_by(|&a, &b| f64::total_cmp(&loads[a], &loads[b]));
        task_of[run] = idlest.unwrap_or_default();
        loads[task_of[run]] += work;
    }
    run_of.into_iter().map(|run| task_of[run]).collect()
}

/// The run of each item, when they are cut in order into runs of equal work.
fn even_runs(works: &[f64], runs: usize) -> impl Iterator<Item = usize> {
    let share = works.iter().sum::<f64>() / runs as f64;
    works.iter().scan(0.0, move |before, work| {
        let middle = *before + work / 2.0;
        *before += work;
        Some(((middle / share) as usize).min(runs - 1))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_with_a_heavy_item_gets_fewer_runs() {
        let mut works = [1.0; 301];
        works[150] = 100.0;
        let mut loads = [0.0; 4];
        for (task, work) in in_runs(&works, 4, 4).into_iter().zip(works) {
            loads[task] += work;
        }
        assert_eq!(loads, [100.0; 4]);
    }

    #[test]
    fn most_files_keep_their_worker_when_another_leaves() {
        let url = |port| format!("grpc://127.0.0.1:{port}").parse().unwrap();
        let workers: Vec<Url> = (1..=10).map(url).collect();
        let names: Vec<String> = (0..2000).map(|file| format!("{file}.parquet")).collect();
        let groups: Vec<_> = names
            .iter()
            .flat_map(|name| [(&name[..], 1.0); 4])
            .collect();

        let before = rendezvous(&groups, &workers);
        let after = rendezvous(&groups, &workers[..9]);

        let moved = std::iter::zip(&before, &after).filter(|(a, b)| a != b && **a != 9);
        assert!(moved.count() < groups.len() / 20);
        for worker in 0..workers.len() {
            let load = before.iter().filter(|&&chosen| chosen == worker).count();
            assert!(load as f64 <= MOST_LOAD * 800.0 + 1.0, "{load}");
        }
    }
}
