//! The k nearest indexed rows of each probe.

use std::cmp::Ordering;

use super::probes::Run;
use super::{Measured, Metric, Pairs, Probes, ShapeIndex};
use crate::Bbox;

/// Runs above this level spread too far to share candidates.
const SHARING_LEVEL: usize = 2;

/// Orders indexed rows that are equally near; the lesser is preferred.
pub type TieBreak = dyn Fn(u32, u32) -> Ordering + Send + Sync;

/// An indexed row, met on the way outward from a run's box.
struct Candidate<M: Metric> {
    row: u32,
    bbox: Bbox,
    /// No row of the run is nearer to the candidate than this.
    lower_bound: f64,
    parsed: M::Parsed,
}

/// A search for nearest neighbours that hands them over in portions.
///
/// The rows of a run share one best-first walk of the index. Where the indexed rows are so dense
/// that the walk meets many more than any one row needs, the run is split.
pub struct Neighbours<'a, M: Metric> {
    index: &'a ShapeIndex,
    probes: &'a Probes,
    k: usize,
    metric: M,
    tie_break: Box<TieBreak>,
    waiting: Vec<Run>,
    candidates: Vec<Candidate<M>>,
    /// The nearest rows found so far for one probe, nearest first.
    best: Vec<(f64, u32)>,
    /// The rows that were not surely farther than those, when they were measured.
    contenders: Vec<(f64, u32)>,
}

impl<'a, M: Metric> Neighbours<'a, M> {
    pub fn new(
        index: &'a ShapeIndex,
        probes: &'a Probes,
        k: usize,
        metric: M,
        tie_break: Box<TieBreak>,
    ) -> Self {
        Self {
            index,
            probes,
            k,
            metric,
            tie_break,
            waiting: if k == 0 {
                Vec::new()
            } else {
                probes.top_runs()
            },
            candidates: Vec::new(),
            best: Vec::new(),
            contenders: Vec::new(),
        }
    }

    /// About `limit` more pairs, with their distances: those of a probe together, nearest first.
    /// `None` once all are found.
    pub fn next_pairs(&mut self, limit: usize) -> Measured<Option<Pairs>> {
        if self.waiting.is_empty() {
            return Ok(None);
        }
        let mut pairs = Pairs::default();
        while pairs.probes.len() < limit
            && let Some(run) = self.waiting.pop()
        {
            let too_many_pairs = self.probes.positions(run).len().saturating_mul(self.k) > limit;
            let split = run.level > SHARING_LEVEL || (run.level > 0 && too_many_pairs);
            if split || !self.search_run(run, &mut pairs)? {
                self.waiting.extend(self.probes.parts(run).rev());
            }
        }
        Ok(Some(pairs))
    }

    /// Adds the neighbours of every row of a run, or adds none and returns false.
    fn search_run(&mut self, run: Run, pairs: &mut Pairs) -> Measured<bool> {
        let (index, probes) = (self.index, self.probes);
        let most = if run.level == 0 {
            usize::MAX
        } else {
            self.k.saturating_mul(3).saturating_add(48)
        };
        let mut walk = index.tree.nearest_by(*probes.bbox(run), M::least_distance);
        let pairs_before = pairs.probes.len();
        self.candidates.clear();

        for position in probes.positions(run) {
            let bbox = probes.bbox(Run {
                level: 0,
                index: position,
            });
            let probe = probes.rows[position];
            self.metric.set_probe(probes.geometries.wkb(probe))?;
            let mut bound = f64::INFINITY;
            self.best.clear();
            self.contenders.clear();
            for next in 0.. {
                if next == self.candidates.len() {
                    if next == most {
                        pairs.truncate(pairs_before);
                        return Ok(false);
                    }
                    let Some((lower_bound, row)) = walk.next() else {
                        break;
                    };
                    let bbox = index.geometries.boxes()[row as usize];
                    self.candidates.push(Candidate {
                        row,
                        bbox,
                        lower_bound,
                        parsed: Default::default(),
                    });
                }
                let candidate = &mut self.candidates[next];
                if candidate.lower_bound > bound {
                    break;
                }
                if M::least_distance(&candidate.bbox, bbox) > bound {
                    continue;
                }
                let distance = self.metric.distance(candidate.row, &mut candidate.parsed)?;
                if distance <= bound {
                    let found = (distance, candidate.row);
                    if M::DOUBT > 1.0 {
                        self.contenders.push(found);
                    }
                    keep_nearest(&mut self.best, found, self.k, &*self.tie_break);
                    if let Some(&(distance, _)) = self.best.get(self.k - 1) {
                        bound = distance * M::DOUBT;
                    }
                }
            }
            if M::DOUBT > 1.0 {
                self.settle_close_calls(bound)?;
            }
            pairs.indexed.extend(self.best.iter().map(|&(_, row)| row));
            pairs
                .distances
                .extend(self.best.iter().map(|&(distance, _)| distance));
            pairs.probes.resize(pairs.indexed.len(), probe);
        }
        Ok(true)
    }

    /// Where more than k rows are within `bound`, chooses among them by their exact distances.
    fn settle_close_calls(&mut self, bound: f64) -> Measured<()> {
        self.contenders.retain(|&(distance, _)| distance <= bound);
        if self.contenders.len() <= self.k {
            return Ok(());
        }
        let mut ranked = Vec::new();
        for found in &self.contenders {
            ranked.push((self.metric.exact_distance(found.1)?, *found));
        }
        ranked.sort_by(|(a, (_, a_row)), (b, (_, b_row))| {
            a.total_cmp(b)
                .then_with(|| (self.tie_break)(*a_row, *b_row))
        });
        self.best.clear();
        self.best
            .extend(ranked[..self.k].iter().map(|&(_, found)| found));
        Ok(())
    }
}

/// Candidates arrive nearly in order, so an insertion from the far end is short.
#[inline(always)]
fn keep_nearest(best: &mut Vec<(f64, u32)>, found: (f64, u32), k: usize, tie_break: &TieBreak) {
    let mut at = best.len();
    best.push(found);
    while at > 0 {
        let (distance, row) = best[at - 1];
        if distance < found.0 || (distance == found.0 && tie_break(row, found.1).is_le()) {
            break;
        }
        best.swap(at - 1, at);
        at -= 1;
    }
    best.truncate(k);
}
