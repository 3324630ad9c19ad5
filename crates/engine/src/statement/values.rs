//! Rows of `VALUES` as `SELECT`s. DataFusion works out `VALUES` as it plans, before any subquery
//! has run.

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result, plan_err};
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, Parens, Query, SelectItem, SetExpr, SetOperator, SetQuantifier, Statement, Values,
    Visit, VisitMut, Visitor, VisitorMut,
};
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::parser::Parser;

use super::walked;

/// Each is a branch of a union.
const MAX_ROWS: usize = 256;

/// Turns each `VALUES` that has a subquery into a union of its rows.
pub(super) fn select_subqueries(statement: &mut Statement) -> Result<()> {
    walked(VisitMut::visit(statement, &mut Rewriter { rows: 0 }))
}

/// The `SELECT` of `template`, with the values of `row` under the names that `VALUES` gives them.
pub(super) fn select_row(template: &str, row: Vec<Expr>) -> Result<SetExpr> {
    let mut parser = Parser::new(&PostgreSqlDialect {}).try_with_sql(template)?;
    let mut select = parser.parse_select()?;
    let item = |(number, expr)| SelectItem::ExprWithAlias {
        expr,
        alias: Ident::new(format!("column{number}")),
    };
    select.projection = (1..).zip(row).map(item).collect();
    Ok(SetExpr::Select(Box::new(select)))
}

struct Rewriter {
    rows: usize,
}

impl VisitorMut for Rewriter {
    type Break = DataFusionError;

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        (self.rewrite(&mut query.body)).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }
}

impl Rewriter {
    fn rewrite(&mut self, body: &mut SetExpr) -> Result<()> {
        match body {
            SetExpr::SetOperation { left, right, .. } => {
                self.rewrite(left)?;
                self.rewrite(right)?;
            }
            SetExpr::Values(values) if has_subquery(values) => {
                self.rows += values.rows.len();
                if self.rows > MAX_ROWS {
                    return plan_err!("VALUES with subqueries may have at most {MAX_ROWS} rows");
                }
                *body = union_of(&values.rows)?;
            }
            _ => {}
        }
        Ok(())
    }
}

/// By halves, so that planning it takes little stack. There is at least one row.
fn union_of(rows: &[Parens<Vec<Expr>>]) -> Result<SetExpr> {
    if let [row] = rows {
        return select_row("SELECT 1", row.content.clone());
    }
    let (left, right) = rows.split_at(rows.len() / 2);
    Ok(SetExpr::SetOperation {
        op: SetOperator::Union,
        set_quantifier: SetQuantifier::All,
        left: Box::new(union_of(left)?),
        right: Box::new(union_of(right)?),
    })
}

fn has_subquery(values: &Values) -> bool {
    struct Finder;
    impl Visitor for Finder {
        type Break = ();
        fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
            ControlFlow::Break(())
        }
    }
    Visit::visit(values, &mut Finder).is_break()
}
