//! A correction to DataFusion's merging of projections.

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::common::alias::AliasGenerator;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::common::{Column, Result};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

/// [`OptimizeProjections`], with no column named like one that it is computed from.
///
/// DataFusion 55 drops a projection that reads the same as the one below it, so that
/// `SELECT x + 1 AS x FROM (SELECT x + 1 AS x FROM (…))` adds only one.
#[derive(Debug)]
pub(super) struct RepeatedProjections(pub(super) OptimizeProjections);

impl OptimizerRule for RepeatedProjections {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn rewrite(
        &self,
        mut plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let search = plan.apply_with_subqueries(|node| {
            Ok(at_risk(node).map_or(TreeNodeRecursion::Continue, |_| TreeNodeRecursion::Stop))
        })?;
        if search == TreeNodeRecursion::Stop {
            let separate = |node: LogicalPlan| match at_risk(&node) {
                None => Ok(Transformed::no(node)),
                Some((outer, inner)) => {
                    let mut outer = outer.clone();
                    outer.input = Arc::new(by_other_names(inner, config.alias_generator())?);
                    Ok(Transformed::yes(LogicalPlan::Projection(outer)))
                }
            };
            plan = plan.transform_up_with_subqueries(separate)?.data;
        }
        self.0.rewrite(plan, config)
    }
}

/// A projection and the one below it, if that [redefines] a column.
fn at_risk(node: &LogicalPlan) -> Option<(&Projection, &Projection)> {
    if let LogicalPlan::Projection(outer) = node
        && let LogicalPlan::Projection(inner) = outer.input.as_ref()
        && (0..inner.expr.len()).any(|index| redefines(inner, index))
    {
        return Some((outer, inner));
    }
    None
}

/// Whether it computes this column, and its input has one of the same name.
fn redefines(projection: &Projection, index: usize) -> bool {
    let column = projection.schema.qualified_field(index);
    let is_same =
        |(table, field): (_, &FieldRef)| table == column.0 && field.name() == column.1.name();
    !matches!(projection.expr[index], Expr::Column(_))
        && projection.input.schema().iter().any(is_same)
}

/// The same result, computed under new names and then given the old ones.
fn by_other_names(projection: &Projection, names: &AliasGenerator) -> Result<LogicalPlan> {
    let (mut computed, mut renamed) = (Vec::new(), Vec::new());
    for (index, column) in projection.schema.columns().into_iter().enumerate() {
        let expr = projection.expr[index].clone();
        if !redefines(projection, index) {
            computed.push(expr);
            renamed.push(Expr::Column(column));
            continue;
        }
        let name = names.next("__redefined");
        let new = Expr::Column(Column::from_name(&name));
        renamed.push(new.alias_qualified(column.relation, column.name));
        computed.push(match expr {
            Expr::Alias(alias) => alias.expr.alias_with_metadata(name, alias.metadata),
            expr => expr.alias(name),
        });
    }
    let computed = Projection::try_new(computed, Arc::clone(&projection.input))?;
    let (input, schema) = (
        LogicalPlan::Projection(computed),
        Arc::clone(&projection.schema),
    );
    Projection::try_new_with_schema(renamed, Arc::new(input), schema).map(LogicalPlan::Projection)
}
