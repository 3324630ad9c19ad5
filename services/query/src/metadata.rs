//! The answers to Flight SQL's metadata calls.

use std::sync::LazyLock;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow_flight::error::FlightError;
use arrow_flight::sql::metadata::{SqlInfoData, SqlInfoDataBuilder};
use arrow_flight::sql::{Command, CommandGetTables, SqlInfo, SqlSupportedTransaction};
use quadlake_engine::catalog::Tables;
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
    info.append(SqlInfo::FlightSqlServerReadOnly, false);
    info.append(SqlInfo::FlightSqlServerSql, true);
    info.append(SqlInfo::FlightSqlServerSubstrait, false);
    info.append(
        SqlInfo::FlightSqlServerTransaction,
        SqlSupportedTransaction::None as i32,
    );
    info.append(SqlInfo::FlightSqlServerCancel, true);
    info.append(SqlInfo::FlightSqlServerBulkIngestion, true);
    info.append(SqlInfo::FlightSqlServerIngestTransactionsSupported, false);
    info.append(SqlInfo::SqlDdlTable, true);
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

/// The columns of the answer, if this is a metadata command.
pub(crate) fn schema(command: Command) -> Result<Option<SchemaRef>> {
    Ok(match command {
        Command::CommandGetTables(command) => Some(command.into_builder().schema()),
        other => fixed_rows(other)?.map(|rows| rows.schema()),
    })
}

/// The answer, if this is a metadata command.
pub(crate) async fn rows(command: Command, tables: &Tables) -> Result<Option<RecordBatch>> {
    match command {
        Command::CommandGetTables(command) => table_rows(command, tables).await.map(Some),
        other => fixed_rows(other),
    }
}

/// The answers that are the same for every warehouse.
fn fixed_rows(command: Command) -> Result<Option<RecordBatch>> {
    let rows = match command {
        Command::CommandGetCatalogs(command) => {
            let mut catalogs = command.into_builder();
            catalogs.append(CATALOG);
            catalogs.build()
        }
        Command::CommandGetDbSchemas(command) => {
            let mut schemas = command.into_builder();
            schemas.append(CATALOG, SCHEMA);
            schemas.build()
        }
        Command::CommandGetTableTypes(command) => {
            let mut types = command.into_builder();
            types.append(TABLE_TYPE);
            types.build()
        }
        Command::CommandGetSqlInfo(command) => command.into_builder(&SQL_INFO).build(),
        Command::CommandGetXdbcTypeInfo(command) => command.into_builder(&TYPE_INFO).build(),
        Command::CommandGetPrimaryKeys(_) => Ok(primary_keys()),
        Command::CommandGetExportedKeys(_)
        | Command::CommandGetImportedKeys(_)
        | Command::CommandGetCrossReference(_) => Ok(foreign_keys()),
        _ => return Ok(None),
    };
    rows.map(Some).map_err(bad_filter)
}

async fn table_rows(command: CommandGetTables, tables: &Tables) -> Result<RecordBatch> {
    let mut rows = command.into_builder();
    for (name, mut schema) in tables.schemas().await.map_err(from_engine)? {
        if rows.include_schema() {
            schema = with_type_names(&schema);
        }
        (rows.append(CATALOG, SCHEMA, &name, TABLE_TYPE, &schema)).map_err(bad_filter)?;
    }
    rows.build().map_err(bad_filter)
}

/// No table enforces a key, so there are none to list.
fn primary_keys() -> RecordBatch {
    let mut fields = key_column("");
    fields.extend([
        Field::new("key_name", DataType::Utf8, true),
        Field::new("key_sequence", DataType::Int32, false),
    ]);
    RecordBatch::new_empty(Schema::new(fields).into())
}

fn foreign_keys() -> RecordBatch {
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
