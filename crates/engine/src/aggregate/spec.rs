//! What an aggregation computes.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::logical_expr::GroupsAccumulator;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, aggregate_expressions};

use super::merge::Output;

#[derive(Debug)]
pub struct Spec {
    pub keys: Vec<Arc<dyn PhysicalExpr>>,
    pub key_schema: SchemaRef,
    pub calls: Vec<Call>,
    /// The keys, and then the state of each call.
    pub states: SchemaRef,
    /// The keys, and then the result of each call.
    pub results: SchemaRef,
    /// Whether the input is states that other processes have made, rather than rows.
    pub takes_states: bool,
    pub gives: Output,
}

#[derive(Debug)]
pub struct Call {
    pub function: Arc<AggregateFunctionExpr>,
    pub arguments: Vec<Arc<dyn PhysicalExpr>>,
    pub filter: Option<Arc<dyn PhysicalExpr>>,
    /// Its columns among the states.
    pub state: Range<usize>,
}

impl Spec {
    /// From the first of DataFusion's two steps, and the schema of the second.
    pub fn new(partial: &AggregateExec, results: SchemaRef) -> Result<Self> {
        let keys = partial.group_expr().input_exprs();
        let arguments = aggregate_expressions(partial.aggr_expr(), &AggregateMode::Partial, 0)?;
        let mut end = keys.len();
        let mut calls = Vec::new();
        for (index, arguments) in arguments.into_iter().enumerate() {
            let function = Arc::clone(&partial.aggr_expr()[index]);
            let start = end;
            end += function.state_fields()?.len();
            calls.push(Call {
                function,
                arguments,
                filter: partial.filter_expr()[index].clone(),
                state: start..end,
            });
        }
        Ok(Self {
            keys,
            key_schema: partial
                .group_expr()
                .group_schema(&partial.input().schema())?,
            calls,
            states: partial.schema(),
            results,
            takes_states: false,
            gives: Output::Results,
        })
    }

    /// Only the first step, whose states go to other processes.
    pub fn first_step(partial: &AggregateExec) -> Result<Self> {
        Ok(Self {
            gives: Output::States,
            ..Self::new(partial, partial.schema())?
        })
    }

    /// Only the second step, whose states come from other processes.
    pub fn last_step(last: &AggregateExec) -> Result<Self> {
        Ok(Self {
            states: last.input().schema(),
            takes_states: true,
            ..Self::new(last, last.schema())?
        })
    }

    pub fn accumulators(&self) -> Result<Vec<Box<dyn GroupsAccumulator>>> {
        let functions = self.calls.iter().map(|call| &call.function);
        functions.map(|f| f.create_groups_accumulator()).collect()
    }

    /// Every expression that is evaluated on the input.
    pub fn expressions(&self) -> impl Iterator<Item = &Arc<dyn PhysicalExpr>> {
        let calls = self.calls.iter();
        (self.keys.iter()).chain(calls.flat_map(|call| call.arguments.iter().chain(&call.filter)))
    }
}
