//! `$n` parameters.
//!
//! Values go in while the SQL is planned, not afterwards, so a parameter does all that a literal
//! can: it has its own type, names a CRS, and prunes. A value never passes through SQL text.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::metadata::{FieldMetadata, ScalarAndMetadata};
use datafusion::common::{DFSchema, Result, ScalarValue, plan_datafusion_err};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, Ident, Select, SelectItem, Statement, Value, Visit, VisitMut, VisitorMut,
    visit_expressions, visit_expressions_mut,
};

use super::walked;

const MAX_PARAMETERS: usize = 65_535;

/// An operator that SQL text cannot spell.
const BIND: &str = "bound to";

/// The values of `$1`, `$2` and so on, from one row of a client's parameters.
pub fn parameters_in_row(parameters: &RecordBatch, row: usize) -> Result<Vec<ScalarAndMetadata>> {
    std::iter::zip(parameters.columns(), parameters.schema_ref().fields())
        .map(|(column, field)| {
            let metadata = Some(FieldMetadata::new_from_field(field)).filter(|m| !m.is_empty());
            let value = ScalarValue::try_from_array(column, row)?;
            Ok(ScalarAndMetadata::new(value, metadata))
        })
        .collect()
}

/// The highest `n` among the `$n` in `syntax`.
pub(super) fn count(syntax: &impl Visit) -> Result<usize> {
    let mut count = 0;
    walked(visit_expressions(syntax, |expr| {
        if let Some(name) = placeholder(expr) {
            let Some(index) = index(name) else {
                return ControlFlow::Break(plan_datafusion_err!(
                    "{name} is not a parameter; they are written $1 to ${MAX_PARAMETERS}"
                ));
            };
            count = count.max(index + 1);
        }
        ControlFlow::Continue(())
    }))?;
    Ok(count)
}

/// Names each result column that has a parameter by its SQL text. DataFusion would name it by the
/// value, which changes between executions and may be that of another column.
pub(super) fn name_columns(statement: &mut Statement) {
    struct Namer;
    impl VisitorMut for Namer {
        type Break = ();
        fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
            for item in &mut select.projection {
                if let SelectItem::UnnamedExpr(expr) = item
                    && count(expr).is_ok_and(|count| count > 0)
                {
                    let alias = Ident::with_quote('"', expr.to_string());
                    *item = SelectItem::ExprWithAlias {
                        expr: expr.clone(),
                        alias,
                    };
                }
            }
            ControlFlow::Continue(())
        }
    }
    let _ = VisitMut::visit(statement, &mut Namer);
}

/// Marks each parameter of `statement` for the returned planner, which turns it into its value.
///
/// DataFusion offers planners no hook for a placeholder, but one for an unknown operator.
pub(super) fn bind(
    statement: &mut Statement,
    values: &[ScalarAndMetadata],
) -> Arc<dyn ExprPlanner> {
    let _ = visit_expressions_mut(statement, |expr| {
        if placeholder(expr).is_some() {
            *expr = ast::Expr::BinaryOp {
                left: Box::new(expr.clone()),
                op: BinaryOperator::Custom(BIND.to_owned()),
                right: Box::new(ast::Expr::value(Value::Null)),
            };
        }
        ControlFlow::<()>::Continue(())
    });
    Arc::new(Values(values.to_vec()))
}

pub(super) fn placeholder(expr: &ast::Expr) -> Option<&str> {
    match expr {
        ast::Expr::Value(value) => match &value.value {
            Value::Placeholder(name) => Some(name),
            _ => None,
        },
        _ => None,
    }
}

pub(super) fn index(name: &str) -> Option<usize> {
    let number: usize = name.strip_prefix('$')?.parse().ok()?;
    (1..=MAX_PARAMETERS).contains(&number).then(|| number - 1)
}

#[derive(Debug)]
struct Values(Vec<ScalarAndMetadata>);

impl ExprPlanner for Values {
    fn plan_binary_op(
        &self,
        expr: RawBinaryExpr,
        _: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        if let (BinaryOperator::Custom(op), Expr::Placeholder(parameter)) = (&expr.op, &expr.left)
            && op == BIND
            && let Some(bound) = index(&parameter.id).and_then(|index| self.0.get(index))
        {
            let (value, metadata) = bound.clone().into_inner();
            return Ok(PlannerResult::Planned(Expr::Literal(value, metadata)));
        }
        Ok(PlannerResult::Original(expr))
    }
}
