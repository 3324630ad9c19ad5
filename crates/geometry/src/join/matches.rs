//! The pairs that satisfy a predicate or lie within a distance.

use std::ops::ControlFlow;

use super::index::Operand;
use super::lanes::Rounded;
use super::probes::{ProbeShapes, Run};
use super::{Pairs, Probes, ShapeIndex};
use crate::wkb::WkbError;
use crate::{Bbox, BoxLocation, Predicate};

/// A run with more candidates than this for each of its rows is better served in parts.
const CANDIDATES_PER_ROW: usize = 4;

/// What makes a pair.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Test {
    /// The predicate holds, with the indexed row as its first argument.
    Predicate(Predicate),
    /// The distance is at most the sum of the two rows' reaches.
    WithinReach,
}

/// Tells cheaply whether an indexed row and a probe are worth an exact test. Pairs that need no
/// such test are reported without asking.
pub type Wanted<'a> = dyn Fn(u32, u32) -> bool + Send + Sync + 'a;

struct Candidate<'a> {
    row: u32,
    bbox: Bbox,
    rounded: Rounded,
    operand: Option<Operand<'a>>,
}

/// A search for pairs that hands them over in portions, as there may be very many.
pub struct Matches<'a> {
    index: &'a ShapeIndex,
    probes: &'a Probes,
    test: Test,
    wanted: Option<&'a Wanted<'a>>,
    waiting: Vec<Run>,
    run: Run,
    /// Indexed rows whose boxes meet that of `run`, not yet tested.
    candidates: Vec<u32>,
    shapes: ProbeShapes,
}

impl<'a> Matches<'a> {
    pub fn new(
        index: &'a ShapeIndex,
        probes: &'a Probes,
        test: Test,
        wanted: Option<&'a Wanted<'a>>,
    ) -> Self {
        Self {
            index,
            probes,
            test,
            wanted,
            waiting: probes.top_runs(),
            run: Run { level: 0, index: 0 },
            candidates: Vec::new(),
            shapes: ProbeShapes::default(),
        }
    }

    /// About `limit` more pairs, or fewer after `limit` candidates, so that the caller can yield.
    /// `None` once all are found.
    pub fn next_pairs(&mut self, limit: usize) -> Result<Option<Pairs>, WkbError> {
        if self.waiting.is_empty() && self.candidates.is_empty() {
            return Ok(None);
        }
        let mut pairs = Pairs::default();
        for _ in 0..limit {
            if let Some(row) = self.candidates.pop() {
                let bbox = self.index.geometries.boxes()[row as usize];
                self.join_run(
                    &mut Candidate {
                        row,
                        bbox,
                        rounded: Rounded::new(&bbox),
                        operand: None,
                    },
                    self.run,
                    &mut pairs,
                )?;
            } else if let Some(run) = self.waiting.pop() {
                self.start(run);
            } else {
                break;
            }
            if pairs.probes.len() >= limit {
                break;
            }
        }
        Ok(Some(pairs))
    }

    fn start(&mut self, run: Run) {
        let most = match run.level {
            0 => usize::MAX,
            _ => CANDIDATES_PER_ROW * (self.probes.positions(run).len() + 8),
        };
        let candidates = &mut self.candidates;
        let search = self.index.tree.try_search(self.probes.bbox(run), |row| {
            candidates.push(row);
            if candidates.len() > most {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        self.run = run;
        if search.is_break() {
            self.candidates.clear();
            self.waiting.extend(self.probes.parts(run).rev());
        }
    }

    /// Pairs one candidate with the rows of a run whose box it meets.
    fn join_run(
        &mut self,
        candidate: &mut Candidate<'a>,
        run: Run,
        pairs: &mut Pairs,
    ) -> Result<(), WkbError> {
        let probes = self.probes;
        if run.level == 0 {
            return self.join_row(candidate, run.index, pairs);
        }
        if let Test::Predicate(predicate) = self.test
            && candidate.bbox.contains_strictly(probes.bbox(run))
            && let Operand::Shape(shape) =
                self.index.operand(candidate.row, &mut candidate.operand)?
        {
            match shape.locate_box(probes.bbox(run)) {
                BoxLocation::Interior if holds_for_the_enclosed(predicate) => {
                    pairs
                        .probes
                        .extend_from_slice(&probes.rows[probes.positions(run)]);
                    pairs.indexed.resize(pairs.probes.len(), candidate.row);
                    return Ok(());
                }
                BoxLocation::Interior | BoxLocation::Exterior => return Ok(()),
                BoxLocation::Mixed => {}
            }
        }
        for part in probes.parts_near(run, candidate.rounded) {
            if !candidate.bbox.meets(probes.bbox(part)) {
                continue;
            }
            match part.level {
                0 => self.join_row(candidate, part.index, pairs)?,
                _ => self.join_run(candidate, part, pairs)?,
            }
        }
        Ok(())
    }

    #[inline]
    fn join_row(
        &mut self,
        candidate: &mut Candidate<'a>,
        position: usize,
        pairs: &mut Pairs,
    ) -> Result<(), WkbError> {
        let row = self.probes.rows[position];
        if self
            .wanted
            .is_some_and(|wanted| !wanted(candidate.row, row))
        {
            return Ok(());
        }
        let operand = self.index.operand(candidate.row, &mut candidate.operand)?;
        let probe = self.shapes.operand(self.probes, position)?;
        let matched = match self.test {
            Test::Predicate(predicate) => match (operand, probe) {
                (Operand::Shape(a), Operand::Shape(b)) => predicate.test(a, b),
                (Operand::Shape(a), Operand::Point(b)) => predicate.test_point(a, b),
                (Operand::Point(a), Operand::Shape(b)) => predicate.converse().test_point(b, a),
                (Operand::Point(a), Operand::Point(b)) => {
                    a == b && holds_for_equal_points(predicate)
                }
            },
            Test::WithinReach => {
                let reach =
                    self.index.geometries.reach(candidate.row) + self.probes.geometries.reach(row);
                match (operand, probe) {
                    (Operand::Shape(a), Operand::Shape(b)) => a.within_distance(b, reach),
                    _ => operand.distance(probe) <= reach,
                }
            }
        };
        if matched {
            pairs.push(candidate.row, row);
        }
        Ok(())
    }
}

/// Whether a predicate holds between an area and whatever lies strictly inside it.
fn holds_for_the_enclosed(predicate: Predicate) -> bool {
    matches!(
        predicate,
        Predicate::Intersects | Predicate::Contains | Predicate::Covers
    )
}

fn holds_for_equal_points(predicate: Predicate) -> bool {
    !matches!(
        predicate,
        Predicate::Touches | Predicate::Crosses | Predicate::Overlaps
    )
}
