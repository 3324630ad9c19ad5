//! Spreads a spatial join.
//!
//! Each row of the *owned* side goes to one task, and that task gets every row of the other side
//! that could be its partner. So a pair is found once, and a task alone knows whether its row has
//! a match. Stored rows are not shuffled: tasks read them, as the catalog's boxes direct.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::{JoinSide, JoinType, Result, ScalarValue};
use datafusion::physical_expr::expressions::{Column, lit};
use datafusion::physical_expr::{Partitioning, PhysicalExprRef};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::union::UnionExec;

use super::deal::{self, LEAST_GROUPS_PER_RUN};
use super::key::{Key, Partners};
use super::safety::is_repeatable;
use super::{Splitter, one_partition};
use crate::distributed::share::{Deal, ShareExec};
use crate::distributed::{Plan, partitions, with_children};
use crate::join::{JoinSpec, OutputColumn, Reach, SpatialJoinExec, origin};

impl Splitter<'_> {
    pub(super) fn spread_spatial(&mut self, join: &SpatialJoinExec) -> Result<Plan> {
        match self.safety.owned_side(join) {
            Some(side) => self.with_owned_side(join, join.spec().clone(), side),
            None => self.full_join(join),
        }
    }

    /// The join of `inputs` by another `spec`.
    fn with_owned_side(
        &mut self,
        inputs: &SpatialJoinExec,
        spec: JoinSpec,
        side: JoinSide,
    ) -> Result<Plan> {
        let (left, mut right) = if side == JoinSide::Left {
            self.sides(inputs.left(), inputs.right(), &spec, side)?
        } else {
            let (right, left) = self.sides(inputs.right(), inputs.left(), &spec, side)?;
            (left, right)
        };
        let wanted = partitions(inputs.right());
        if partitions(&right) != wanted {
            let evenly = Partitioning::RoundRobinBatch(wanted);
            right = Arc::new(RepartitionExec::try_new(right, evenly)?);
        }
        Ok(Arc::new(SpatialJoinExec::try_new(left, right, spec)?))
    }

    /// A task's part of the input on the owned `side`, and of the other input.
    fn sides(
        &mut self,
        owned: &Plan,
        other: &Plan,
        spec: &JoinSpec,
        side: JoinSide,
    ) -> Result<(Plan, Plan)> {
        let owns_left = side == JoinSide::Left;
        let (owned_column, other_column) = match owns_left {
            true => (spec.left.geometry, spec.right.geometry),
            false => (spec.right.geometry, spec.left.geometry),
        };
        let owned = self.spread(owned)?;
        let mut other = match is_repeatable(other) {
            true => Arc::clone(other),
            false => self.broadcast(other)?,
        };
        let (scan, column) = source(&owned, owned_column);
        let Some(shared) = scan.downcast_ref::<ShareExec>() else {
            return Ok((owned, other));
        };
        let key = Key::new(Arc::clone(&shared.scan), column);
        let (scan, column) = source(&other, other_column);
        let partners = (deal::as_scan(scan).zip(reach(spec))).map(|(scan, reach)| Partners {
            key: Key::new(scan, column),
            reach,
        });

        let tasks = self.workers.len();
        let dealt = match shared.deal {
            // A join below has chosen already.
            Deal::RowGroups | Deal::Cells | Deal::Reach => None,
            // The left side has fewer rows, in row groups that reach far. Cells keep a task's rows
            // together, and its index then tells the scan of the right side what to read.
            Deal::Files if owns_left || key.groups.len() < LEAST_GROUPS_PER_RUN * tasks => {
                Some(deal::by_cell(&key, partners.as_ref(), tasks))
            }
            Deal::Files => Some(deal::by_row_group(&key, partners.as_ref(), tasks)),
        };
        if let Some(partners) = &partners {
            let shares = &dealt.as_ref().unwrap_or(shared).shares;
            let reached = deal::by_reach(partners, &key, shares, !owns_left);
            other = with_source(&other, other_column, Arc::new(reached))?;
        }
        Ok(match dealt {
            Some(dealt) => (with_source(&owned, owned_column, Arc::new(dealt))?, other),
            None => (owned, other),
        })
    }

    /// No side of a full join can be owned, so it runs as two joins that each own one.
    fn full_join(&mut self, join: &SpatialJoinExec) -> Result<Plan> {
        let spec = join.spec();
        let left_join = JoinSpec {
            join_type: JoinType::Left,
            ..spec.clone()
        };
        let left_join = self.with_owned_side(join, left_join, JoinSide::Left)?;

        let (mut columns, mut fields, mut padded) = (Vec::new(), Vec::new(), Vec::new());
        for (&column, field) in std::iter::zip(&spec.columns, spec.schema.fields()) {
            let value: PhysicalExprRef = if let OutputColumn::Right(_) = column {
                columns.push(column);
                fields.push(Arc::clone(field));
                Arc::new(Column::new(field.name(), fields.len() - 1))
            } else {
                lit(ScalarValue::try_new_null(field.data_type())?)
            };
            padded.push((value, field.name().clone()));
        }
        let unmatched = JoinSpec {
            join_type: JoinType::RightAnti,
            columns,
            schema: Arc::new(Schema::new(fields)),
            ..spec.clone()
        };
        let unmatched = self.with_owned_side(join, unmatched, JoinSide::Right)?;
        let unmatched = Arc::new(ProjectionExec::try_new(padded, unmatched)?);
        let both = UnionExec::try_new(vec![left_join, unmatched])?;
        Ok(match join.properties().partitioning.partition_count() {
            1 => one_partition(both),
            _ => both,
        })
    }
}

/// How far apart the boxes of a pair can be, if that is known before the rows are read.
fn reach(spec: &JoinSpec) -> Option<f64> {
    let share = |reach| match reach {
        Reach::None => Some(0.0),
        Reach::Constant(distance) => Some(f64::max(distance, 0.0)),
        Reach::Column(_) => None,
    };
    let reach = share(spec.left.reach)? + share(spec.right.reach)?;
    spec.condition.needs_boxes_to_meet().then_some(reach)
}

/// The node within this stage, and its column, whose values a column copies.
fn source(plan: &Plan, column: usize) -> (&Plan, usize) {
    match origin(&**plan, column) {
        Some((child, column)) => source(plan.children()[child], column),
        None => (plan, column),
    }
}

/// Replaces the [`source`] of a column.
fn with_source(plan: &Plan, column: usize, source: Plan) -> Result<Plan> {
    let Some((child, column)) = origin(&**plan, column) else {
        return Ok(source);
    };
    let mut children: Vec<Plan> = plan.children().into_iter().cloned().collect();
    children[child] = with_source(&children[child], column, source)?;
    with_children(plan, children)
}
