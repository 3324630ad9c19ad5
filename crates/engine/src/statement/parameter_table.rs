//! `VALUES` for many rows of parameters, as one query over a table of those rows.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema};
use datafusion::catalog::MemTable;
use datafusion::common::{Result, TableReference, internal_err};
use datafusion::sql::sqlparser::ast::{
    self, Expr, Ident, SelectItem, SetExpr, visit_expressions_mut, visit_relations,
};

use super::{Statement, body, parameters, parse_syntax};

/// In a catalog of its own, so that it is not looked for in the warehouse.
pub(super) fn reference() -> TableReference {
    TableReference::full("parameters", "parameters", "parameters")
}

fn column_name(index: usize) -> String {
    format!("quadlake:{index}")
}

impl Statement {
    /// The same rows as one execution for each row of `parameters` gives, if this is one row of
    /// `VALUES` that reads no table.
    pub(super) fn over(&self, parameters: &RecordBatch) -> Result<Option<Self>> {
        let Some(mut values) = only_row(body(&mut self.syntax.clone())?) else {
            return Ok(None);
        };
        let _ = visit_expressions_mut(&mut values, |expr| {
            if let Some(index) = parameters::placeholder(expr).and_then(parameters::index) {
                *expr = Expr::Identifier(Ident::with_quote('"', column_name(index)));
            }
            ControlFlow::<()>::Continue(())
        });
        let (mut syntax, _) = parse_syntax(&format!("SELECT 1 FROM {}", reference()))?;
        if let ast::Statement::Query(query) = body(&mut syntax)?
            && let SetExpr::Select(select) = &mut *query.body
        {
            let item = |(index, expr)| SelectItem::ExprWithAlias {
                expr,
                alias: Ident::new(format!("column{index}")),
            };
            select.projection = (1..).zip(values).map(item).collect();
        } else {
            return internal_err!("SELECT 1 is not a SELECT");
        }
        Ok(Some(Self {
            syntax,
            parameter_count: 0,
            parameter_table: Some(Arc::new(table_of(parameters)?)),
            is_large: self.is_large,
        }))
    }
}

fn only_row(statement: &ast::Statement) -> Option<Vec<Expr>> {
    let ast::Statement::Query(query) = statement else {
        return None;
    };
    let SetExpr::Values(values) = &*query.body else {
        return None;
    };
    let is_plain = query.with.is_none()
        && query.limit_clause.is_none()
        && query.fetch.is_none()
        && visit_relations(statement, |_| ControlFlow::Break(())).is_continue();
    match &values.rows[..] {
        [row] if is_plain => Some(row.content.clone()),
        _ => None,
    }
}

fn table_of(parameters: &RecordBatch) -> Result<MemTable> {
    let fields = parameters.schema_ref().fields().iter().enumerate();
    let named = fields.map(|(index, field)| Field::clone(field).with_name(column_name(index)));
    let schema = Arc::new(Schema::new(named.collect::<Vec<_>>()));
    let rows = RecordBatch::try_new(Arc::clone(&schema), parameters.columns().to_vec())?;
    MemTable::try_new(schema, vec![vec![rows]])
}
