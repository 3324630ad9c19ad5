//! DataFusion's accumulators over [`Groups`].

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::compute::{not, nullif, prep_null_mask_filter};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};
use quadlake_geometry::wkb::Wkb;

use super::{Aggregate, Groups, Stage, Values};
use crate::framework::ViewWriter;

/// Accumulates many groups, or one.
#[derive(Debug)]
pub(super) struct Flat {
    aggregate: &'static Aggregate,
    groups: Box<dyn Groups>,
    group_count: usize,
}

impl Flat {
    pub fn new(aggregate: &'static Aggregate) -> Self {
        Self {
            aggregate,
            groups: (aggregate.groups)(),
            group_count: 0,
        }
    }

    fn emit(&self, count: usize, stage: Stage) -> Result<ArrayRef> {
        let emitted = self.groups.emit(count, stage).and_then(|array| {
            let Some(finish) = self.aggregate.finish.filter(|_| stage == Stage::Final) else {
                return Ok(array);
            };
            let mut writer = ViewWriter::new(count);
            for value in &array {
                writer.append(|out| value.map_or(Ok(()), |wkb| finish(&Wkb::parse(wkb)?, out)))?;
            }
            Ok(writer.finish())
        });
        match emitted {
            Ok(array) => Ok(Arc::new(array)),
            Err(error) => Err(self.aggregate.declaration.execution_error(error)),
        }
    }

    fn take(&mut self, emit_to: EmitTo, stage: Stage) -> Result<ArrayRef> {
        let count = match emit_to {
            EmitTo::All => self.group_count,
            EmitTo::First(count) => count,
        };
        let array = self.emit(count, stage)?;
        self.groups.forget(count);
        self.group_count -= count;
        Ok(array)
    }
}

impl GroupsAccumulator for Flat {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.group_count = group_count;
        let values = Values {
            array: values[0].as_binary_view(),
            groups,
            filter,
        };
        let added = self.groups.add(&values, group_count);
        added.map_err(|error| self.aggregate.declaration.execution_error(error))
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        GroupsAccumulator::update_batch(self, states, groups, None, count)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        self.take(emit_to, Stage::Final)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.take(emit_to, Stage::Partial)?])
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        Ok(vec![match filter {
            None => Arc::clone(&values[0]),
            Some(filter) if filter.null_count() == 0 => nullif(&values[0], &not(filter)?)?,
            Some(filter) => nullif(&values[0], &not(&prep_null_mask_filter(filter))?)?,
        }])
    }

    fn size(&self) -> usize {
        self.groups.size()
    }
}

impl Accumulator for Flat {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        GroupsAccumulator::update_batch(self, values, &vec![0; values[0].len()], None, 1)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        Accumulator::update_batch(self, states)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.emit(1, Stage::Final)?, 0)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let state = self.emit(1, Stage::Partial)?;
        Ok(vec![ScalarValue::try_from_array(&state, 0)?])
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.groups.size()
    }
}

/// Leaves `ORDER BY` and `DISTINCT` to `array_agg`, and aggregates the list that it makes.
#[derive(Debug)]
pub(super) struct Listed {
    pub aggregate: &'static Aggregate,
    pub list: Box<dyn Accumulator>,
}

impl Accumulator for Listed {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.list.update_batch(values)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.list.merge_batch(states)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut flat = Flat::new(self.aggregate);
        let list = self.list.evaluate()?.to_array()?;
        if let Some(members) = list.as_list::<i32>().iter().next().flatten() {
            Accumulator::update_batch(&mut flat, &[members])?;
        }
        Accumulator::evaluate(&mut flat)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.list.state()
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.list.size()
    }
}
