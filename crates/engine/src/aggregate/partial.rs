//! Turning the rows of one partition into partial states, as few as can be had cheaply.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::common::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;

use super::keys::{self, Groups};
use super::spec::{Call, Spec};

/// A table of this many groups has to earn its keep: at least one lookup in five must have hit.
const TRIAL_GROUPS: usize = 1 << 16;
/// A table is emptied at this size, so that it stays in the processor's caches.
const MAX_GROUPS: usize = 1 << 18;
/// After a table has failed its trial, this many keys go by before it is tried again.
const KEYS_BETWEEN_TRIALS: usize = 1 << 22;

pub struct Partial {
    spec: Arc<Spec>,
    table: Box<dyn GroupValues>,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
    /// Keys looked up since the table was emptied.
    lookups: usize,
    /// Keys that are still to go by without a lookup.
    to_pass: usize,
    memory: MemoryReservation,
}

impl Partial {
    pub fn new(spec: Arc<Spec>, memory: MemoryReservation) -> Result<Self> {
        Ok(Self {
            table: new_group_values(Arc::clone(&spec.key_schema), &GroupOrdering::None)?,
            accumulators: spec.accumulators()?,
            spec,
            lookups: 0,
            to_pass: 0,
            memory,
        })
    }

    /// Takes a batch in, and gives the states that it does not keep.
    pub fn add(&mut self, batch: &RecordBatch) -> Result<Option<RecordBatch>> {
        let keys = evaluate(&self.spec.keys, batch)?;
        let (run_of_row, keys) = match keys::runs(&keys)? {
            Some(Groups { of_row, keys }) => (Some(of_row), keys),
            None => (None, keys),
        };
        let key_count = keys[0].len();
        if self.to_pass > 0 {
            self.to_pass = self.to_pass.saturating_sub(key_count);
            return Ok(Some(match run_of_row {
                None => self.state_of_each_row(batch, keys)?,
                Some(runs) => {
                    self.update(batch, &runs, key_count)?;
                    self.take_states(keys)?
                }
            }));
        }

        let mut groups = Vec::new();
        self.table.intern(&keys, &mut groups)?;
        if let Some(runs) = run_of_row {
            groups = runs.into_iter().map(|run| groups[run]).collect();
        }
        let group_count = self.table.len();
        self.update(batch, &groups, group_count)?;

        self.lookups += key_count;
        if group_count >= TRIAL_GROUPS && group_count * 5 > self.lookups * 4 {
            self.to_pass = KEYS_BETWEEN_TRIALS;
        }
        let bytes = self.table.size() + self.accumulators.iter().map(|a| a.size()).sum::<usize>();
        if self.to_pass > 0 || group_count >= MAX_GROUPS || self.memory.try_resize(bytes).is_err() {
            return self.flush();
        }
        Ok(None)
    }

    /// Empties the table.
    pub fn flush(&mut self) -> Result<Option<RecordBatch>> {
        if self.table.is_empty() {
            return Ok(None);
        }
        let keys = self.table.emit(EmitTo::All)?;
        self.table.clear_shrink(0);
        self.lookups = 0;
        self.memory.free();
        self.take_states(keys).map(Some)
    }

    fn update(&mut self, batch: &RecordBatch, groups: &[usize], group_count: usize) -> Result<()> {
        for (accumulator, call) in self.accumulators.iter_mut().zip(&self.spec.calls) {
            let (arguments, filter) = inputs(call, batch)?;
            let filter = filter.as_ref().map(AsArray::as_boolean);
            accumulator.update_batch(&arguments, groups, filter, group_count)?;
        }
        Ok(())
    }

    fn take_states(&mut self, mut columns: Vec<ArrayRef>) -> Result<RecordBatch> {
        for accumulator in &mut self.accumulators {
            columns.extend(accumulator.state(EmitTo::All)?);
        }
        Ok(RecordBatch::try_new(
            Arc::clone(&self.spec.states),
            columns,
        )?)
    }

    fn state_of_each_row(&self, batch: &RecordBatch, keys: Vec<ArrayRef>) -> Result<RecordBatch> {
        let mut columns = keys;
        for (accumulator, call) in self.accumulators.iter().zip(&self.spec.calls) {
            let (arguments, filter) = inputs(call, batch)?;
            let filter = filter.as_ref().map(AsArray::as_boolean);
            columns.extend(accumulator.convert_to_state(&arguments, filter)?);
        }
        Ok(RecordBatch::try_new(
            Arc::clone(&self.spec.states),
            columns,
        )?)
    }
}

/// The arguments of a call, and its filter.
fn inputs(call: &Call, batch: &RecordBatch) -> Result<(Vec<ArrayRef>, Option<ArrayRef>)> {
    let filter = evaluate(call.filter.as_slice(), batch)?.pop();
    Ok((evaluate(&call.arguments, batch)?, filter))
}

fn evaluate(expressions: &[Arc<dyn PhysicalExpr>], batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
    let values = expressions
        .iter()
        .map(|expression| expression.evaluate(batch));
    (values.map(|value| value?.into_array(batch.num_rows()))).collect()
}
