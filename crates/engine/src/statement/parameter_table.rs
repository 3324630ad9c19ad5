//! `VALUES` for many rows of parameters, as one query over a table of those rows.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema};
use datafusion::catalog::MemTable;
use datafusion::common::{Result, TableReference};
use datafusion::sql::sqlparser::ast::{self, Expr, Ident, SetExpr, visit_expressions_mut};

use super::values::select_row;
use super::{Statement, body, parameters};

/// In a catalog of its own, so that it is not looked for in the warehouse.
pub(super) fn reference() -> TableReference {
    TableReference::full("parameters", "parameters", "parameters")
}

fn column_name(index: usize) -> String {
    format!("quadlake:{index}")
}

impl Statement {
    /// The same rows as one execution for each row of `parameters` gives, if this is one row of
    /// `VALUES`.
    pub(super) fn over(&self, parameters: &RecordBatch) -> Result<Option<Self>> {
        let mut syntax = self.syntax.clone();
        let ast::Statement::Query(query) = body(&mut syntax)? else {
            return Ok(None);
        };
        let Some(mut values) = only_row(query) else {
            return Ok(None);
        };
        let _ = visit_expressions_mut(&mut values, |expr| {
            if let Some(index) = parameters::placeholder(expr).and_then(parameters::index) {
                *expr = Expr::Identifier(Ident::with_quote('"', column_name(index)));
            }
            ControlFlow::<()>::Continue(())
        });
        *query.body = select_row(&format!("SELECT 1 FROM {}", reference()), values)?;
        Ok(Some(Self {
            syntax,
            parameter_count: 0,
            parameter_table: Some(Arc::new(table_of(parameters)?)),
            is_large: self.is_large,
        }))
    }
}

fn only_row(query: &ast::Query) -> Option<Vec<Expr>> {
    let SetExpr::Values(values) = &*query.body else {
        return None;
    };
    let is_plain =
        query.order_by.is_none() && query.limit_clause.is_none() && query.fetch.is_none();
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
