//! `CREATE TABLE`, `ALTER TABLE` and `DROP TABLE`.

use datafusion::catalog::TableProvider;
use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::helpers::stmt_create_table::CreateTableBuilder;
use datafusion::sql::sqlparser::ast::{
    AlterColumnOperation, AlterTable, AlterTableOperation, CreateTable, CreateTableOptions,
    DataType, Expr, Ident, ObjectName, RenameTableNameKind, SqlOption,
};
use quadlake_rpc::v1::alter_request::Change;
use quadlake_rpc::v1::{ColumnChange, ColumnChanges, CommitMode, LoadOptions, column_change};

use super::{Load, Request, find, folded, spelled, table_ident, unsupported};
use crate::catalog::{Tables, external};
use crate::unknown_table;

pub(super) async fn create(
    mut create: CreateTable,
    tables: &Tables,
    is_large: bool,
) -> Result<Request> {
    let (query, with) = (
        create.query.take(),
        std::mem::take(&mut create.table_options),
    );
    let plain = CreateTableBuilder::new(create.name.clone())
        .or_replace(create.or_replace)
        .if_not_exists(create.if_not_exists);
    let (Some(query), true) = (query, plain.build().to_string() == create.to_string()) else {
        return plan_err!(
            "a table is made with CREATE [OR REPLACE] TABLE name [WITH (...)] AS query"
        );
    };
    let (table, existing) = find(&create.name, tables).await?;
    match (existing, create.if_not_exists, create.or_replace) {
        (Some(_), true, _) => return Ok(Request::Nothing),
        (Some(_), false, false) => {
            let cause =
                format!("table {table:?} already exists; CREATE OR REPLACE TABLE replaces it");
            return Err(external(quadlake_rpc::Error::AlreadyExists(cause)));
        }
        _ => {}
    }
    let mut options = LoadOptions {
        table,
        ..LoadOptions::default()
    };
    let with = match with {
        CreateTableOptions::None => Vec::new(),
        CreateTableOptions::With(with) => with,
        _ => return Err(unsupported("an option outside WITH (...)")),
    };
    for option in with {
        let SqlOption::KeyValue { key, value } = option else {
            return Err(unsupported(
                "an option that is not of the form name = 'value'",
            ));
        };
        let text = match &value {
            Expr::Value(value) => value.value.clone().into_string(),
            Expr::Identifier(name) => Some(name.value.clone()),
            _ => None,
        };
        (options.set(&key.value, &text.unwrap_or(value.to_string()))).map_err(external)?;
    }
    if options.mode() != CommitMode::Unspecified {
        return Err(unsupported("a mode in CREATE TABLE"));
    }
    options.set_mode(match create.or_replace {
        true => CommitMode::Replace,
        false => CommitMode::Create,
    });
    Load::request(options, query, None, is_large)
}

pub(super) async fn drop(name: &ObjectName, if_exists: bool, tables: &Tables) -> Result<Request> {
    match find(name, tables).await? {
        (name, Some(_)) => Ok(Request::Alter(name, Change::Drop(true))),
        (name, None) => absent(&name, if_exists),
    }
}

fn absent(table: &str, if_exists: bool) -> Result<Request> {
    match unknown_table(table) {
        quadlake_rpc::Error::NotFound(_) if if_exists => Ok(Request::Nothing),
        error => Err(external(error)),
    }
}

pub(super) async fn alter(alter: AlterTable, tables: &Tables) -> Result<Request> {
    use AlterTableOperation::*;
    let (name, table) = find(&alter.name, tables).await?;
    let Some(schema) = table.map(|table| table.schema()) else {
        return absent(&name, alter.if_exists);
    };
    if let [RenameTable { table_name }] = &alter.operations[..] {
        let (RenameTableNameKind::To(new_name) | RenameTableNameKind::As(new_name)) = table_name;
        return Ok(Request::Alter(
            name,
            Change::RenameTo(folded(table_ident(new_name)?)),
        ));
    }
    let mut changes = Vec::new();
    let mut add = |column: &Ident, change, if_exists: bool| {
        let column = spelled(
            column,
            schema.fields().iter().map(|field| field.name().as_str()),
        )?;
        if !if_exists || schema.fields().find(&column).is_some() {
            let change = Some(change);
            changes.push(ColumnChange { column, change });
        }
        Result::<()>::Ok(())
    };
    for operation in &alter.operations {
        match operation {
            RenameColumn {
                old_column_name,
                new_column_name,
            } => {
                add(
                    old_column_name,
                    column_change::Change::RenameTo(folded(new_column_name)),
                    false,
                )?;
            }
            DropColumn {
                column_names,
                if_exists,
                ..
            } => {
                for column in column_names {
                    add(column, column_change::Change::Drop(true), *if_exists)?;
                }
            }
            AlterColumn {
                column_name,
                op:
                    AlterColumnOperation::SetDataType {
                        data_type,
                        using: None,
                        ..
                    },
            } if let Some(crs) = crs_of(data_type) => {
                add(column_name, column_change::Change::Crs(crs), false)?
            }
            _ => {
                return plan_err!(
                    "ALTER TABLE can RENAME TO, RENAME COLUMN, DROP COLUMN, or set a missing CRS with \
                     ALTER COLUMN name TYPE geometry(4326); an append adds and widens columns"
                );
            }
        }
    }
    Ok(match changes.is_empty() {
        true => Request::Nothing,
        false => Request::Alter(name, Change::Columns(ColumnChanges { changes })),
    })
}

/// The CRS in `geometry(4326)`, `geometry('EPSG:4326')` or PostGIS's `geometry(Point, 4326)`.
fn crs_of(data_type: &DataType) -> Option<String> {
    let DataType::Custom(name, modifiers) = data_type else {
        return None;
    };
    let crs = (modifiers.last()).filter(|_| name.to_string().eq_ignore_ascii_case("geometry"))?;
    Some(
        crs.parse::<u32>()
            .map_or(crs.clone(), |code| format!("EPSG:{code}")),
    )
}
