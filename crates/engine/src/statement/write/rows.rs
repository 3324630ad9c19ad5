//! `INSERT`, `UPDATE` and `DELETE`.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::{Result, internal_err, plan_datafusion_err, plan_err};
use datafusion::sql::sqlparser::ast::{
    AssignmentTarget, Delete, Expr, FromTable, Ident, Insert, ObjectName, SelectItem, SetExpr,
    TableFactor, TableObject, TableWithJoins, Update, UpdateTableFromKind,
};
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::parser::Parser;
use quadlake_rpc::v1::{CommitMode, LoadOptions};
use quadlake_rpc::{FILE_COLUMN, POSITION_COLUMN};

use super::{Load, Request, existing, spelled, table_ident, unsupported};
use crate::catalog::{Table, Tables};
use crate::client_schema;
use crate::statement::versions::{ADDRESSED, move_to};

pub(super) async fn insert(insert: Insert, tables: &Tables, is_large: bool) -> Result<Request> {
    if insert.on.is_some() {
        return plan_err!("ON CONFLICT is not supported; load the rows in the mode upsert");
    }
    let has_extras = insert.or.is_some()
        || insert.ignore
        || insert.overwrite
        || insert.replace_into
        || insert.returning.is_some()
        || insert.output.is_some()
        || insert.partitioned.is_some();
    let (TableObject::TableName(name), Some(query), false) =
        (&insert.table, insert.source, has_extras)
    else {
        return Err(unsupported(
            "an INSERT with more than a table, its columns and a query or VALUES",
        ));
    };
    let (name, table) = existing(name, tables).await?;
    let schema = client_schema(&table.schema());
    let mut columns: Vec<FieldRef> = Vec::new();
    for column in &insert.columns {
        let field = field(column, &schema, &name)?;
        if columns.contains(&field) {
            return plan_err!("the INSERT names the column {column} twice");
        }
        columns.push(field);
    }
    if columns.is_empty() {
        columns = schema.fields().to_vec();
    }
    Load::request(
        options(name, &table, CommitMode::Append),
        query,
        Some(columns),
        is_large,
    )
}

pub(super) async fn update(update: Update, tables: &Tables, is_large: bool) -> Result<Request> {
    let is_limited = update.limit.is_some() || !update.order_by.is_empty();
    if is_limited || update.returning.is_some() || update.output.is_some() || update.or.is_some() {
        return Err(unsupported(
            "an UPDATE with RETURNING, ORDER BY, LIMIT or OR",
        ));
    }
    let target = Target::find(update.table, tables).await?;
    let schema = client_schema(&target.table.schema());
    let mut assigned = HashMap::new();
    for assignment in update.assignments {
        let AssignmentTarget::ColumnName(column) = &assignment.target else {
            return Err(unsupported("setting several columns in one assignment"));
        };
        let name = field(column, &schema, &target.name)?.name().clone();
        if assigned.insert(name, assignment.value).is_some() {
            return plan_err!("the UPDATE sets the column {column} twice");
        }
    }
    let value = |field: &FieldRef| {
        let value = assigned.remove(field.name());
        (
            field.clone(),
            value.unwrap_or_else(|| target.column(field.name())),
        )
    };
    let values = schema.fields().iter().map(value).collect();
    let from = match update.from {
        Some(UpdateTableFromKind::AfterSet(from) | UpdateTableFromKind::BeforeSet(from)) => from,
        None => Vec::new(),
    };
    target.select(CommitMode::Update, values, from, update.selection, is_large)
}

pub(super) async fn delete(delete: Delete, tables: &Tables, is_large: bool) -> Result<Request> {
    let is_limited = delete.limit.is_some() || !delete.order_by.is_empty();
    let has_extras = is_limited
        || delete.returning.is_some()
        || delete.output.is_some()
        || !delete.tables.is_empty();
    let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = delete.from;
    let (Ok([from]), false) = (<[_; 1]>::try_from(from), has_extras) else {
        return Err(unsupported(
            "a DELETE from several tables, or with RETURNING, ORDER BY or LIMIT,",
        ));
    };
    let (target, using) = (
        Target::find(from, tables).await?,
        delete.using.unwrap_or_default(),
    );
    target.select(
        CommitMode::Delete,
        Vec::new(),
        using,
        delete.selection,
        is_large,
    )
}

fn field(column: &ObjectName, schema: &SchemaRef, table: &str) -> Result<FieldRef> {
    let absent = || plan_datafusion_err!("table {table:?} has no column {column}");
    let ident = (column.0[0].as_ident().filter(|_| column.0.len() == 1)).ok_or_else(absent)?;
    let name = spelled(
        ident,
        schema.fields().iter().map(|field| field.name().as_str()),
    )?;
    Ok(schema.fields().find(&name).ok_or_else(absent)?.1.clone())
}

fn options(name: String, table: &Table, mode: CommitMode) -> LoadOptions {
    LoadOptions {
        table: name,
        mode: mode.into(),
        base_snapshot: table.snapshot(),
        ..LoadOptions::default()
    }
}

/// The table of an `UPDATE` or a `DELETE`.
struct Target {
    name: String,
    table: Arc<Table>,
    /// The table with its rows' addresses.
    relation: TableWithJoins,
    alias: Ident,
}

impl Target {
    async fn find(mut relation: TableWithJoins, tables: &Tables) -> Result<Self> {
        let refusal = || unsupported("changing anything but one table");
        let name = match &relation.relation {
            TableFactor::Table {
                name,
                args: None,
                alias,
                sample: None,
                ..
            } if relation.joins.is_empty()
                && alias.iter().all(|alias| alias.columns.is_empty()) =>
            {
                name
            }
            _ => return Err(refusal()),
        };
        let ident = table_ident(name)?.clone();
        let (name, table) = existing(name, tables).await?;
        let alias = move_to(ADDRESSED, ident, &mut relation.relation).ok_or_else(refusal)?;
        Ok(Self {
            name,
            table,
            relation,
            alias,
        })
    }

    fn column(&self, name: &str) -> Expr {
        Expr::CompoundIdentifier(vec![self.alias.clone(), Ident::with_quote('"', name)])
    }

    /// Selects the addresses of the rows that pass a filter, and their new values.
    fn select(
        self,
        mode: CommitMode,
        values: Vec<(FieldRef, Expr)>,
        others: Vec<TableWithJoins>,
        filter: Option<Expr>,
        is_large: bool,
    ) -> Result<Request> {
        let addressed = self.table.with_addresses().schema();
        let address = |name| {
            Ok((
                Arc::new(addressed.field_with_name(name)?.clone()),
                self.column(name),
            ))
        };
        let addresses: Result<Vec<_>> = [FILE_COLUMN, POSITION_COLUMN]
            .into_iter()
            .map(address)
            .collect();
        let (columns, values): (Vec<_>, Vec<_>) = addresses?.into_iter().chain(values).unzip();
        let mut query = Parser::new(&PostgreSqlDialect {})
            .try_with_sql("SELECT 1")?
            .parse_query()?;
        let SetExpr::Select(select) = &mut *query.body else {
            return internal_err!("SELECT 1 is not a SELECT");
        };
        let item = |(index, expr)| SelectItem::ExprWithAlias {
            expr,
            alias: Ident::with_quote('"', format!("quadlake:{index}")),
        };
        select.projection = values.into_iter().enumerate().map(item).collect();
        select.from = [self.relation].into_iter().chain(others).collect();
        select.selection = filter;
        Load::request(
            options(self.name, &self.table, mode),
            query,
            Some(columns),
            is_large,
        )
    }
}
