//! The statements that are planned: those that read tables, and do nothing else.

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result, plan_datafusion_err};
use datafusion::sql::sqlparser::ast::{Select, Statement, Visit, Visitor};

use super::walked;

/// Refuses all but a list of statements, at any depth, so that a kind of statement which a new
/// parser learns is refused too.
pub(super) fn check(statement: &Statement) -> Result<()> {
    walked(statement.visit(&mut ReadOnly))
}

pub(super) fn refusal() -> DataFusionError {
    plan_datafusion_err!(
        "this statement is not allowed: SQL can read tables (SELECT, VALUES, EXPLAIN, DESCRIBE, \
         SHOW TABLES and SHOW COLUMNS), and change them with a statement of its own (CREATE TABLE \
         AS, INSERT, UPDATE, DELETE, ALTER TABLE and DROP TABLE)"
    )
}

struct ReadOnly;

impl Visitor for ReadOnly {
    type Break = DataFusionError;

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<Self::Break> {
        match statement {
            Statement::Query(_)
            | Statement::Explain { .. }
            | Statement::ExplainTable { .. }
            | Statement::ShowTables { .. }
            | Statement::ShowColumns { .. } => ControlFlow::Continue(()),
            _ => ControlFlow::Break(refusal()),
        }
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Self::Break> {
        match select.into {
            Some(_) => ControlFlow::Break(refusal()),
            None => ControlFlow::Continue(()),
        }
    }
}
