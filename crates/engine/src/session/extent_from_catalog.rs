//! The extent of a whole table, with no file read.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::metadata::FieldMetadata;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Result, ScalarValue};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::catalog::Table;

/// Answers `ST_Extent(column)`, and a `count(*)` beside it, where the catalog's boxes are exact.
#[derive(Debug)]
pub(super) struct ExtentFromCatalog;

impl OptimizerRule for ExtentFromCatalog {
    fn name(&self) -> &str {
        "extent_from_catalog"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let Some(values) = answers(&plan) else {
            return Ok(Transformed::no(plan));
        };
        let schema = Arc::clone(plan.schema());
        let columns = values
            .into_iter()
            .zip(schema.fields())
            .map(|(value, field)| {
                Expr::Literal(value, Some(FieldMetadata::from(field.as_ref()))).alias(field.name())
            });
        let one_row = Arc::new(LogicalPlanBuilder::empty(true).build()?);
        let row = Projection::try_new(columns.collect(), one_row)?;
        Ok(Transformed::yes(LogicalPlan::Projection(row)))
    }
}

fn answers(plan: &LogicalPlan) -> Option<Vec<ScalarValue>> {
    let LogicalPlan::Aggregate(aggregate) = plan else {
        return None;
    };
    let mut input = aggregate.input.as_ref();
    while let LogicalPlan::SubqueryAlias(alias) = input {
        input = &alias.input;
    }
    let LogicalPlan::TableScan(scan) = input else {
        return None;
    };
    if !aggregate.group_expr.is_empty() || !scan.filters.is_empty() || scan.fetch.is_some() {
        return None;
    }
    let provider = source_as_provider(&scan.source).ok()?;
    let table = provider.downcast_ref::<Table>()?;
    let mut has_extent = false;
    let answer = |expr: &Expr| {
        let Expr::AggregateFunction(call) = expr.clone().unalias() else {
            return None;
        };
        match (call.func.name(), &call.params.args[..]) {
            _ if call.params.filter.is_some() || call.params.distinct => None,
            ("count", [Expr::Literal(value, _)]) if !value.is_null() => Some(ScalarValue::from(
                *table.statistics()?.num_rows.get_value()? as i64,
            )),
            ("st_extent", [Expr::Column(column)]) => {
                has_extent = true;
                let extent = table.extent(table.schema().index_of(&column.name).ok()?)?;
                Some(ScalarValue::BinaryView((!extent.is_empty()).then(|| {
                    let mut wkb = Vec::new();
                    quadlake_functions::write_envelope(&extent, &mut wkb);
                    wkb
                })))
            }
            _ => None,
        }
    };
    let answers = aggregate
        .aggr_expr
        .iter()
        .map(answer)
        .collect::<Option<_>>()?;
    // A count alone comes from the scan's statistics already.
    has_extent.then_some(answers)
}
