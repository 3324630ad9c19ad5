//! The answers to Flight SQL's metadata calls.

use std::sync::LazyLock;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema};
use arrow_flight::error::FlightError;
use arrow_flight::sql::metadata::{SqlInfoData, SqlInfoDataBuilder};
use arrow_flight::sql::{
    CommandGetCatalogs, CommandGetDbSchemas, CommandGetSqlInfo, CommandGetTableTypes,
    CommandGetTables, CommandGetXdbcTypeInfo, SqlInfo, SqlSupportedTransaction,
};
use datafusion::catalog::TableProvider;
use quadlake_engine::catalog::Tables;
use quadlake_engine::client_schema;
use quadlake_engine::session::{CATALOG, SCHEMA};
use quadlake_rpc::{Error, Result};

use crate::error::from_engine;
use crate::sql_types::{TYPE_INFO, with_type_names};

const TABLE_TYPE: &str = "TABLE";

static SQL_INFO: LazyLock<SqlInfoData> = LazyLock::new(|| {
    let mut info = SqlInfoDataBuilder::new();
    info.append(SqlInfo::FlightSqlServerName, "Quadlake");
    info.append(SqlInfo::FlightSqlServerVersion, env!("CARGO_PKG_VERSION"));
    info.append(SqlInfo::FlightSqlServerArrowVersion, arrow::ARROW_VERSION);
    info.append(SqlInfo::FlightSqlServerReadOnly, true);
    info.append(SqlInfo::FlightSqlServerSql, true);
    info.append(SqlInfo::FlightSqlServerSubstrait, false);
    info.append(
        SqlInfo::FlightSqlServerTransaction,
        SqlSupportedTransaction::None as i32,
    );
    info.append(SqlInfo::FlightSqlServerCancel, true);
    info.append(SqlInfo::SqlDdlCatalog, false);
    info.append(SqlInfo::SqlDdlSchema, false);
    info.append(SqlInfo::SqlAllTablesAreSelectable, true);
    info.append(SqlInfo::SqlSearchStringEscape, "\\");
    info.append(SqlInfo::SqlCatalogTerm, "catalog");
    info.append(SqlInfo::SqlSchemaTerm, "schema");
    info.append(SqlInfo::SqlCatalogAtStart, true);
    info.append(SqlInfo::SqlSupportsColumnAliasing, true);
    info.append(SqlInfo::SqlIdentifierQuoteChar, "\"");
    info.build()
        .expect("the values have the types that Flight SQL asks for")
});

pub(crate) fn catalogs(command: CommandGetCatalogs) -> Result<RecordBatch> {
    let mut catalogs = command.into_builder();
    catalogs.append(CATALOG);
    catalogs.build().map_err(bad_filter)
}

pub(crate) fn schemas(command: CommandGetDbSchemas) -> Result<RecordBatch> {
    let mut schemas = command.into_builder();
    schemas.append(CATALOG, SCHEMA);
    schemas.build().map_err(bad_filter)
}

pub(crate) fn table_types(command: CommandGetTableTypes) -> Result<RecordBatch> {
    let mut types = command.into_builder();
    types.append(TABLE_TYPE);
    types.build().map_err(bad_filter)
}

pub(crate) fn sql_info(command: CommandGetSqlInfo) -> Result<RecordBatch> {
    command.into_builder(&SQL_INFO).build().map_err(bad_filter)
}

pub(crate) async fn tables(command: CommandGetTables, tables: &Tables) -> Result<RecordBatch> {
    let mut rows = command.into_builder();
    for name in tables.names().await.map_err(from_engine)? {
        let mut schema = Schema::empty().into();
        if rows.include_schema() {
            match tables.table(&name).await.map_err(from_engine)? {
                Some(table) => schema = with_type_names(&client_schema(&table.schema())),
                None => continue,
            }
        }
        (rows.append(CATALOG, SCHEMA, &name, TABLE_TYPE, &schema)).map_err(bad_filter)?;
    }
    rows.build().map_err(bad_filter)
}

pub(crate) fn type_info(command: CommandGetXdbcTypeInfo) -> Result<RecordBatch> {
    command.into_builder(&TYPE_INFO).build().map_err(bad_filter)
}

/// No table enforces a key, so there are none to list.
pub(crate) fn primary_keys() -> RecordBatch {
    let mut fields = key_column("");
    fields.extend([
        Field::new("key_name", DataType::Utf8, true),
        Field::new("key_sequence", DataType::Int32, false),
    ]);
    RecordBatch::new_empty(Schema::new(fields).into())
}

pub(crate) fn foreign_keys() -> RecordBatch {
    let mut fields = [key_column("pk_"), key_column("fk_")].concat();
    fields.push(Field::new("key_sequence", DataType::Int32, false));
    fields
        .extend(["fk_key_name", "pk_key_name"].map(|name| Field::new(name, DataType::Utf8, true)));
    fields.extend(
        ["update_rule", "delete_rule"].map(|name| Field::new(name, DataType::UInt8, false)),
    );
    RecordBatch::new_empty(Schema::new(fields).into())
}

fn key_column(prefix: &str) -> Vec<Field> {
    let parts = [
        ("catalog", true),
        ("db_schema", true),
        ("table", false),
        ("column", false),
    ];
    parts
        .map(|(part, nullable)| {
            Field::new(format!("{prefix}{part}_name"), DataType::Utf8, nullable)
        })
        .into()
}

fn bad_filter(error: FlightError) -> Error {
    Error::InvalidArgument(error.to_string())
}
