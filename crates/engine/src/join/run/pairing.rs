//! Pairs batches of the right side with indexed left rows, and tracks which rows matched.

use arrow::array::{Array, BooleanArray, RecordBatch, make_comparator};
use arrow::buffer::BooleanBuffer;
use arrow::compute::SortOptions;
use datafusion::common::{JoinSide, JoinType, Result};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column};
use datafusion::physical_expr::{PhysicalExpr, split_conjunction};
use datafusion::physical_plan::joins::utils::JoinFilter;
use quadlake_geometry::join::{Matches, Probes, Test, Wanted};

use super::build::Marks;
use super::indexed::{Indexed, Search};
use super::output::{Output, PairedRows};
use crate::join::spec::bad_geometry;
use crate::join::{Condition, JoinSpec};

/// A batch of the right side.
pub struct ProbeBatch {
    pub batch: RecordBatch,
    pub probes: Probes,
    marks: Marks,
}

/// The work of one partition.
pub struct Pairing<'a> {
    pub spec: &'a JoinSpec,
    left_marks: &'a Marks,
    output: Output<'a>,
}

impl<'a> Pairing<'a> {
    pub(super) fn new(spec: &'a JoinSpec, left_marks: &'a Marks, output: Output<'a>) -> Self {
        Self {
            spec,
            left_marks,
            output,
        }
    }

    pub fn prepare(&self, batch: RecordBatch) -> Result<ProbeBatch> {
        let _timer = self.output.time().timer();
        let probes = Probes::new(self.spec.geometries(JoinSide::Right, &batch)?);
        let tracked = needs_marks(self.spec.join_type.swap());
        let marks = Marks::new(if tracked { batch.num_rows() } else { 0 });
        Ok(ProbeBatch {
            batch,
            probes,
            marks,
        })
    }

    /// Finds, marks and emits the pairs of `left` and `right`.
    pub async fn join(&mut self, left: &Indexed, right: &ProbeBatch) -> Result<()> {
        let wanted;
        let mut search: Search = match self.spec.condition {
            Condition::Nearest { k, .. } => left.neighbours(self.spec, &right.probes, k),
            condition => {
                let test = match condition {
                    Condition::Predicate(predicate) => Test::Predicate(predicate),
                    _ => Test::WithinReach,
                };
                wanted = self.wanted(left, right);
                let mut matches = Matches::new(&left.index, &right.probes, test, wanted.as_deref());
                Box::new(move |limit| matches.next_pairs(limit).map_err(bad_geometry))
            }
        };
        loop {
            let time = self.output.time().clone();
            let timer = time.timer();
            let Some(pairs) = search(self.output.batch_size())? else {
                return Ok(());
            };
            let mut rows = PairedRows::new(&left.batch, &right.batch, pairs);
            if let Some(filter) = &self.spec.filter {
                rows = rows.filtered(filter)?;
            }
            self.mark(left, right, &rows);
            let batch = if emits_pairs(self.spec.join_type) {
                self.output.pairs(&rows)?
            } else {
                None
            };
            timer.done();
            match batch {
                Some(batch) => self.output.emit(batch).await,
                // A long search that finds nothing must still let the query be cancelled.
                None => tokio::task::coop::consume_budget().await,
            }
        }
    }

    /// Emits what is owed for a batch of the right side that has met every left row.
    pub async fn finish_right(&mut self, right: &ProbeBatch) -> Result<()> {
        if !needs_marks(self.spec.join_type.swap()) {
            return Ok(());
        }
        self.finish(JoinSide::Right, &right.batch, &right.marks, 0)
            .await
    }

    /// Emits what is owed for left rows, numbered from `first_row`, that have met every right row.
    pub(super) async fn finish_left(
        &mut self,
        batch: &RecordBatch,
        first_row: usize,
    ) -> Result<()> {
        self.finish(JoinSide::Left, batch, self.left_marks, first_row)
            .await
    }

    pub(super) fn needs_left_marks(&self) -> bool {
        needs_marks(self.spec.join_type)
    }

    async fn finish(
        &mut self,
        side: JoinSide,
        batch: &RecordBatch,
        marks: &Marks,
        first_row: usize,
    ) -> Result<()> {
        let step = self.output.batch_size();
        for start in (0..batch.num_rows()).step_by(step) {
            let rows = batch.slice(start, step.min(batch.num_rows() - start));
            let matched = BooleanBuffer::collect_bool(rows.num_rows(), |row| {
                marks.is_set(first_row + start + row)
            });
            if let Some(batch) =
                self.output
                    .lone_rows(side, &rows, BooleanArray::new(matched, None))?
            {
                self.output.emit(batch).await;
            }
        }
        Ok(())
    }

    fn mark(&self, left: &Indexed, right: &ProbeBatch, rows: &PairedRows) {
        if self.needs_left_marks() {
            rows.left_rows()
                .iter()
                .for_each(|&row| self.left_marks.set(left.row_number(row)));
        }
        if needs_marks(self.spec.join_type.swap()) {
            rows.right_rows()
                .iter()
                .for_each(|&row| right.marks.set(row as usize));
        }
    }

    /// Spares the exact test of a pair that a plain comparison in the filter rules out, or whose
    /// row already has the one match that it needs.
    fn wanted<'b>(&self, left: &'b Indexed, right: &'b ProbeBatch) -> Option<Box<Wanted<'b>>>
    where
        'a: 'b,
    {
        let mut tests: Vec<Box<Wanted>> = Vec::new();
        let left_marks = self.left_marks;
        if !emits_pairs(self.spec.join_type) {
            tests.push(match self.needs_left_marks() {
                true => Box::new(move |row, _| !left_marks.is_set(left.row_number(row))),
                false => Box::new(move |_, row| !right.marks.is_set(row as usize)),
            });
        }
        if let Some(filter) = &self.spec.filter {
            let terms = split_conjunction(filter.expression()).into_iter();
            tests.extend(
                terms.filter_map(|term| comparison(&**term, filter, &left.batch, &right.batch)),
            );
        }
        match tests.len() {
            0 | 1 => tests.pop(),
            _ => Some(Box::new(move |left, right| {
                tests.iter().all(|test| test(left, right))
            })),
        }
    }
}

/// Whether it matters to a join's output if a left row has matched.
fn needs_marks(join_type: JoinType) -> bool {
    use JoinType::{Full, Left, LeftAnti, LeftMark, LeftSemi};
    matches!(join_type, Left | Full | LeftSemi | LeftAnti | LeftMark)
}

fn emits_pairs(join_type: JoinType) -> bool {
    join_type == JoinType::Inner || join_type.is_outer()
}

/// A test that passes at least the pairs for which `term` is true, if that compares a left column
/// with a right one.
fn comparison(
    term: &dyn PhysicalExpr,
    filter: &JoinFilter,
    left: &RecordBatch,
    right: &RecordBatch,
) -> Option<Box<Wanted<'static>>> {
    let term = term.downcast_ref::<BinaryExpr>()?;
    let source = |operand: &dyn PhysicalExpr| {
        filter
            .column_indices()
            .get(operand.downcast_ref::<Column>()?.index())
    };
    let (first, second) = (source(&**term.left())?, source(&**term.right())?);
    let (left, right, operator) = match (first.side, second.side) {
        (JoinSide::Left, JoinSide::Right) => (
            left.column(first.index),
            right.column(second.index),
            *term.op(),
        ),
        (JoinSide::Right, JoinSide::Left) => (
            left.column(second.index),
            right.column(first.index),
            term.op().swap()?,
        ),
        _ => return None,
    };
    let holds = match operator {
        Operator::Eq => std::cmp::Ordering::is_eq,
        Operator::NotEq => std::cmp::Ordering::is_ne,
        Operator::Lt => std::cmp::Ordering::is_lt,
        Operator::LtEq => std::cmp::Ordering::is_le,
        Operator::Gt => std::cmp::Ordering::is_gt,
        Operator::GtEq => std::cmp::Ordering::is_ge,
        _ => return None,
    };
    // SQL may compare floats, and what contains them, otherwise than they sort.
    let data_type = left.data_type();
    if !(data_type.is_integer() || data_type.is_temporal() || data_type.is_string()) {
        return None;
    }
    let compare = make_comparator(left, right, SortOptions::default()).ok()?;
    Some(Box::new(move |left, right| {
        holds(compare(left as usize, right as usize))
    }))
}
