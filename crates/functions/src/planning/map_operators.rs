//! The operators of PostgreSQL's `hstore` and `jsonb`, on maps: `tags -> 'name'`, `tags ->> 'name'`
//! and `tags ? 'shop'`.

use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result};
use datafusion::functions::core::expr_fn::get_field;
use datafusion::functions_nested::expr_fn::{array_element, array_has, map_extract, map_keys};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, lit};
use datafusion::sql::sqlparser::ast::BinaryOperator::{Arrow, LongArrow, Question};

#[derive(Debug)]
pub(crate) struct MapOperators;

impl ExprPlanner for MapOperators {
    fn plan_binary_op(
        &self,
        expr: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        let is_map = || matches!(expr.left.get_type(schema), Ok(DataType::Map(..)));
        if !matches!(expr.op, Arrow | LongArrow | Question) || !is_map() {
            return Ok(PlannerResult::Original(expr));
        }
        Ok(PlannerResult::Planned(match (expr.op, expr.right) {
            (Question, key) => array_has(map_keys(expr.left), key),
            // This is several times quicker, but takes only a literal.
            (_, Expr::Literal(key, _)) if !key.is_null() => get_field(expr.left, key),
            (_, key) => array_element(map_extract(expr.left, key), lit(1_i64)),
        }))
    }
}
