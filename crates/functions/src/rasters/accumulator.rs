//! DataFusion's accumulators over a [`Tally`] for each group.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewBuilder, BooleanArray};
use arrow::datatypes::Int64Type;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};
use quadlake_raster::{BandReader, Coverage, Rule};

use super::pairs::{Zones, by_tile};
use super::tallies::Tally;
use crate::framework::{Declaration, Outcome};

#[derive(Debug)]
pub(super) struct Tallies<T> {
    declaration: &'static Declaration,
    groups: Vec<T>,
    /// What the groups hold, kept up as they change.
    heap_bytes: usize,
}

impl<T: Tally> Tallies<T> {
    pub fn new(declaration: &'static Declaration, group_count: usize) -> Self {
        Self {
            declaration,
            groups: vec![T::default(); group_count],
            heap_bytes: 0,
        }
    }

    fn change(&mut self, group: usize, change: impl FnOnce(&mut T) -> Outcome<()>) -> Outcome<()> {
        let tally = &mut self.groups[group];
        self.heap_bytes -= tally.heap_bytes();
        let outcome = change(tally);
        self.heap_bytes += tally.heap_bytes();
        outcome
    }

    fn add_rows(
        &mut self,
        arguments: &[ArrayRef],
        group_of: impl Fn(usize) -> usize,
        filter: Option<&BooleanArray>,
    ) -> Result<()> {
        let tiles = arguments[0].as_binary_view();
        let shapes = arguments.get(1).map(AsArray::as_binary_view);
        let bands = arguments.get(2).map(AsArray::as_primitive::<Int64Type>);
        let rules = arguments.get(3).map(AsArray::as_string_view);
        let rows = (0..tiles.len()).filter(|&row| {
            arguments.iter().all(|argument| argument.is_valid(row))
                && filter.is_none_or(|filter| filter.is_valid(row) && filter.value(row))
        });
        let tile_and_band = |row| (tiles.value(row), bands.map_or(1, |bands| bands.value(row)));
        let (mut zones, mut coverage) = (Zones::default(), Coverage::default());
        let added = by_tile(rows, tile_and_band, |tile, band, own_rows| {
            let reader = BandReader::new(tile, band)?;
            for row in own_rows {
                let rule = rules.map_or(Ok(Rule::Exact), |rules| rule_named(rules.value(row)))?;
                let zone = shapes
                    .map(|shapes| zones.get(shapes.value(row)))
                    .transpose()?;
                let zone = zone.map(|zone| (zone, rule));
                self.change(group_of(row), |tally| {
                    tally.add_pixels(&reader, zone, &mut coverage)
                })?;
            }
            Ok(())
        });
        self.named(added)
    }

    fn add_states(&mut self, states: &ArrayRef, group_of: impl Fn(usize) -> usize) -> Result<()> {
        let mut doubles = Vec::new();
        for (row, state) in states.as_binary_view().iter().enumerate() {
            let Some(state) = state else { continue };
            doubles.clear();
            doubles.extend(state.as_chunks().0.iter().copied().map(f64::from_le_bytes));
            let added = self.change(group_of(row), |tally| tally.add_state(&doubles));
            self.named(added)?;
        }
        Ok(())
    }

    fn take(&mut self, emit_to: EmitTo) -> Vec<T> {
        let taken = emit_to.take_needed(&mut self.groups);
        self.heap_bytes -= taken.iter().map(T::heap_bytes).sum::<usize>();
        taken
    }

    fn states(&self, tallies: Vec<T>) -> Result<ArrayRef> {
        let mut states = BinaryViewBuilder::with_capacity(tallies.len());
        let (mut doubles, mut bytes) = (Vec::new(), Vec::new());
        for mut tally in tallies {
            self.named(tally.write_state(&mut doubles))?;
            bytes.clear();
            bytes.extend(doubles.drain(..).flat_map(f64::to_le_bytes));
            states.try_append_value(&bytes)?;
        }
        Ok(Arc::new(states.finish()))
    }

    fn named<V>(&self, outcome: Outcome<V>) -> Result<V> {
        outcome.map_err(|error| self.declaration.execution_error(error))
    }
}

fn rule_named(name: &str) -> Outcome<Rule> {
    let is = |own| name.eq_ignore_ascii_case(own);
    if is("exact") {
        Ok(Rule::Exact)
    } else if is("centre") || is("center") {
        Ok(Rule::Centre)
    } else {
        Err(format!("the rule is 'exact' or 'centre', not {name:?}").into())
    }
}

impl<T: Tally> GroupsAccumulator for Tallies<T> {
    fn update_batch(
        &mut self,
        arguments: &[ArrayRef],
        group_of_row: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.groups.resize_with(count, T::default);
        self.add_rows(arguments, |row| group_of_row[row], filter)
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        group_of_row: &[usize],
        count: usize,
    ) -> Result<()> {
        self.groups.resize_with(count, T::default);
        self.add_states(&states[0], |row| group_of_row[row])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let results = T::results(&mut self.take(emit_to));
        self.named(results)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        let taken = self.take(emit_to);
        Ok(vec![self.states(taken)?])
    }

    fn convert_to_state(
        &self,
        arguments: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let mut of_rows = Self::new(self.declaration, arguments[0].len());
        of_rows.add_rows(arguments, |row| row, filter)?;
        Ok(vec![self.states(of_rows.groups)?])
    }

    fn size(&self) -> usize {
        self.groups.capacity() * size_of::<T>() + self.heap_bytes
    }
}

/// With one group.
impl<T: Tally> Accumulator for Tallies<T> {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        self.add_rows(arguments, |_| 0, None)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.add_states(&states[0], |_| 0)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.named(T::results(&mut self.groups.clone()))?, 0)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::try_from_array(
            &self.states(self.groups.clone())?,
            0,
        )?])
    }

    fn size(&self) -> usize {
        size_of_val(self) + GroupsAccumulator::size(self)
    }
}
