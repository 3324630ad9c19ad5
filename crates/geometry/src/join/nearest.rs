//! The k nearest indexed rows of each probe.

use std::cmp::Ordering;

use super::index::Operand;
use super::probes::{ProbeShapes, Run};
use super::{Pairs, Probes, ShapeIndex};
use crate::Bbox;
use crate::wkb::WkbError;

/// Runs above this level spread too far to share candidates.
const SHARING_LEVEL: usize = 2;

/// Orders indexed rows that are equally near; the lesser is preferred.
pub type TieBreak = dyn Fn(u32, u32) -> Ordering + Send + Sync;

/// An indexed row, met on the way outward from a run's box.
struct Candidate<'a> {
    row: u32,
    bbox: Bbox,
    /// No row of the run is nearer to the candidate than this.
    lower_bound: f64,
    operand: Option<Operand<'a>>,
}

/// A search for nearest neighbours that hands them over in portions.
///
/// The rows of a run share one best-first walk of the index. Where the indexed rows are so dense
/// that the walk meets many more than any one row needs, the run is split.
pub struct Neighbours<'a> {
    index: &'a ShapeIndex,
    probes: &'a Probes,
    k: usize,
    tie_break: &'a TieBreak,
    waiting: Vec<Run>,
    candidates: Vec<Candidate<'a>>,
    /// The nearest rows found so far for one probe, nearest first.
    best: Vec<(f64, u32)>,
    shapes: ProbeShapes,
}

impl<'a> Neighbours<'a> {
    pub fn new(
        index: &'a ShapeIndex,
        probes: &'a Probes,
        k: usize,
        tie_break: &'a TieBreak,
    ) -> Self {
        Self {
            index,
            probes,
            k,
            tie_break,
            waiting: if k == 0 {
                Vec::new()
            } else {
                probes.top_runs()
            },
            candidates: Vec::new(),
            best: Vec::new(),
            shapes: ProbeShapes::default(),
        }
    }

    /// About `limit` more pairs, with their distances: those of a probe together, nearest first.
    /// `None` once all are found.
    pub fn next_pairs(&mut self, limit: usize) -> Result<Option<Pairs>, WkbError> {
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
    fn search_run(&mut self, run: Run, pairs: &mut Pairs) -> Result<bool, WkbError> {
        let (index, probes) = (self.index, self.probes);
        let most = if run.level == 0 {
            usize::MAX
        } else {
            self.k.saturating_mul(3).saturating_add(48)
        };
        let mut walk = index.tree.nearest(probes.bbox(run));
        let pairs_before = pairs.probes.len();
        self.candidates.clear();

        for position in probes.positions(run) {
            let bbox = probes.bbox(Run {
                level: 0,
                index: position,
            });
            let probe = self.shapes.operand(probes, position)?;
            let mut bound = f64::INFINITY;
            self.best.clear();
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
                        operand: None,
                    });
                }
                let candidate = &mut self.candidates[next];
                if candidate.lower_bound > bound {
                    break;
                }
                if candidate.bbox.distance(bbox) > bound {
                    continue;
                }
                let operand = index.operand(candidate.row, &mut candidate.operand)?;
                let found = (probe.distance(operand), candidate.row);
                if found.0 <= bound {
                    keep_nearest(&mut self.best, found, self.k, self.tie_break);
                    if let Some(&(distance, _)) = self.best.get(self.k - 1) {
                        bound = distance;
                    }
                }
            }
            pairs.indexed.extend(self.best.iter().map(|&(_, row)| row));
            pairs
                .distances
                .extend(self.best.iter().map(|&(distance, _)| distance));
            pairs
                .probes
                .resize(pairs.indexed.len(), probes.rows[position]);
        }
        Ok(true)
    }
}

/// Candidates arrive nearly in order, so an insertion from the far end is short.
#[inline]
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
