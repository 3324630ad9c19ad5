//! Statements that change tables.
//!
//! Each becomes a request to the ingest service, and its rows come from a plain query. That of an
//! `UPDATE` or a `DELETE` also selects the address of each row that is to go.

mod definition;
mod load;
mod rows;

use std::sync::Arc;

use datafusion::common::{DataFusionError, Result, plan_datafusion_err};
use datafusion::sql::parser::Statement as Syntax;
use datafusion::sql::sqlparser::ast::{self, Ident, ObjectName, ObjectType};
use quadlake_rpc::v1::alter_request::Change;

use super::{names, parameters, parse_syntax};
use crate::catalog::{Table, Tables, external};
use crate::session::{CATALOG, SCHEMA};
use crate::unknown_table;
pub use load::Load;

/// One parsed `CREATE TABLE`, `INSERT`, `UPDATE`, `DELETE`, `ALTER TABLE` or `DROP TABLE`.
#[derive(Debug)]
pub struct Write {
    syntax: ast::Statement,
    parameter_count: usize,
    is_large: bool,
}

/// What a write asks of the ingest service.
pub enum Request {
    /// `IF EXISTS` or `IF NOT EXISTS` has found nothing to do.
    Nothing,
    Alter(String, Change),
    Load(Box<Load>),
}

impl Write {
    /// `None` for any other statement.
    pub fn parse(sql: &str) -> Result<Option<Self>> {
        use ast::Statement::*;
        // Most text is a query, which would be parsed twice.
        let start = sql.trim_start().get(..6);
        if start.is_some_and(|start| start.eq_ignore_ascii_case("select")) {
            return Ok(None);
        }
        let (Syntax::Statement(syntax), is_large) = parse_syntax(sql)? else {
            return Ok(None);
        };
        let is_write = matches!(
            *syntax,
            CreateTable(_)
                | Insert(_)
                | Update(_)
                | Delete(_)
                | AlterTable(_)
                | Drop {
                    object_type: ObjectType::Table,
                    ..
                }
        );
        if !is_write {
            return Ok(None);
        }
        Ok(Some(Self {
            parameter_count: parameters::count(&*syntax)?,
            syntax: *syntax,
            is_large,
        }))
    }

    /// The highest `n` among the statement's `$n`.
    pub fn parameter_count(&self) -> usize {
        self.parameter_count
    }

    pub fn is_create(&self) -> bool {
        matches!(self.syntax, ast::Statement::CreateTable(_))
    }

    /// Binds the statement to the latest commit of its table.
    pub async fn request(&self, tables: &Tables) -> Result<Request> {
        use ast::Statement::*;
        let is_large = self.is_large;
        match self.syntax.clone() {
            CreateTable(create) => definition::create(create, tables, is_large).await,
            AlterTable(alter) => definition::alter(alter, tables).await,
            Drop {
                names,
                if_exists,
                purge: false,
                temporary: false,
                ..
            } => match &names[..] {
                [name] => definition::drop(name, if_exists, tables).await,
                _ => Err(unsupported("dropping several tables in one statement")),
            },
            Insert(insert) => rows::insert(insert, tables, is_large).await,
            Update(update) => rows::update(update, tables, is_large).await,
            Delete(delete) => rows::delete(delete, tables, is_large).await,
            _ => Err(unsupported("this form of the statement")),
        }
    }
}

fn unsupported(what: &str) -> DataFusionError {
    plan_datafusion_err!("{what} is not supported")
}

/// The last part of a table's name, if the others are this warehouse's.
fn table_ident(name: &ObjectName) -> Result<&Ident> {
    let parts: Option<Vec<_>> = name.0.iter().map(|part| part.as_ident()).collect();
    let found = parts.and_then(|mut parts| {
        let last = parts.pop()?;
        let outer: Vec<_> = parts.into_iter().map(folded).collect();
        (outer.is_empty() || outer == [SCHEMA] || outer == [CATALOG, SCHEMA]).then_some(last)
    });
    found.ok_or_else(|| external(unknown_table(name)))
}

fn folded(name: &Ident) -> String {
    match name.quote_style {
        Some(_) => name.value.clone(),
        None => name.value.to_ascii_lowercase(),
    }
}

/// The one of `known` that a name means, or else the name as it would be made.
fn spelled<'a>(name: &Ident, known: impl Iterator<Item = &'a str> + Clone) -> Result<String> {
    let exact = folded(name);
    if name.quote_style.is_some() || known.clone().any(|other| other == exact) {
        return Ok(exact);
    }
    Ok(names::only_match(&exact, known)?.map_or(exact, String::from))
}

/// The table's own spelling of a name, and the table if there is one.
async fn find(name: &ObjectName, tables: &Tables) -> Result<(String, Option<Arc<Table>>)> {
    let ident = table_ident(name)?;
    if let Some(table) = tables.table(&folded(ident)).await? {
        return Ok((folded(ident), Some(table)));
    }
    let name = spelled(ident, tables.names().await?.iter().map(String::as_str))?;
    let table = tables.table(&name).await?;
    Ok((name, table))
}

async fn existing(name: &ObjectName, tables: &Tables) -> Result<(String, Arc<Table>)> {
    match find(name, tables).await? {
        (name, Some(table)) => Ok((name, table)),
        (name, None) => Err(external(unknown_table(name))),
    }
}
