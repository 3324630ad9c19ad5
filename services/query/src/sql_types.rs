//! Columns' types as JDBC and ODBC tools ask for them.

use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use arrow_flight::sql::metadata::{XdbcTypeInfo, XdbcTypeInfoData, XdbcTypeInfoDataBuilder};
use arrow_flight::sql::{Nullable, Searchable, XdbcDataType};
use quadlake_geometry::field::is_geometry;

const TYPE_NAME_KEY: &str = "ARROW:FLIGHT:SQL:TYPE_NAME";

/// Each type's name and code, and what its literals start with if they are quoted.
const TYPES: [(&str, XdbcDataType, Option<&str>); 14] = [
    ("BOOLEAN", XdbcDataType::XdbcBit, None),
    ("TINYINT", XdbcDataType::XdbcTinyint, None),
    ("SMALLINT", XdbcDataType::XdbcSmallint, None),
    ("INTEGER", XdbcDataType::XdbcInteger, None),
    ("BIGINT", XdbcDataType::XdbcBigint, None),
    ("REAL", XdbcDataType::XdbcReal, None),
    ("DOUBLE", XdbcDataType::XdbcDouble, None),
    ("DECIMAL", XdbcDataType::XdbcDecimal, None),
    ("VARCHAR", XdbcDataType::XdbcVarchar, Some("'")),
    ("BYTEA", XdbcDataType::XdbcVarbinary, Some("X'")),
    ("GEOMETRY", XdbcDataType::XdbcVarbinary, Some("'")),
    ("DATE", XdbcDataType::XdbcDate, Some("DATE '")),
    ("TIME", XdbcDataType::XdbcTime, Some("TIME '")),
    (
        "TIMESTAMP",
        XdbcDataType::XdbcTimestamp,
        Some("TIMESTAMP '"),
    ),
];

pub(crate) static TYPE_INFO: LazyLock<XdbcTypeInfoData> = LazyLock::new(|| {
    let mut types = XdbcTypeInfoDataBuilder::new();
    for (name, code, prefix) in TYPES {
        types.append(XdbcTypeInfo {
            type_name: name.into(),
            data_type: code,
            sql_data_type: code,
            literal_prefix: prefix.map(Into::into),
            literal_suffix: prefix.map(|_| "'".into()),
            create_params: (name == "DECIMAL").then(|| vec!["precision".into(), "scale".into()]),
            nullable: Nullable::NullabilityNullable,
            case_sensitive: name == "VARCHAR",
            searchable: if name == "VARCHAR" {
                Searchable::Full
            } else {
                Searchable::Basic
            },
            ..Default::default()
        });
    }
    types
        .build()
        .expect("the values have the types that Flight SQL asks for")
});

/// The schema with each column's SQL type in its metadata.
pub(crate) fn with_type_names(schema: &Schema) -> Arc<Schema> {
    let named = |field: &FieldRef| {
        let mut field = field.as_ref().clone();
        let name = type_name(&field);
        field.metadata_mut().insert(TYPE_NAME_KEY.into(), name);
        field
    };
    Arc::new(Schema::new(
        schema.fields().iter().map(named).collect::<Vec<_>>(),
    ))
}

fn type_name(field: &Field) -> String {
    use DataType::*;
    let name = match field.data_type() {
        _ if is_geometry(field) => "GEOMETRY",
        Boolean => "BOOLEAN",
        Int8 => "TINYINT",
        Int16 => "SMALLINT",
        Int32 => "INTEGER",
        Int64 => "BIGINT",
        Float32 => "REAL",
        Float64 => "DOUBLE",
        Date32 | Date64 => "DATE",
        Time32(_) | Time64(_) => "TIME",
        Timestamp(..) => "TIMESTAMP",
        other if other.is_decimal() => "DECIMAL",
        other if other.is_string() => "VARCHAR",
        other if other.is_binary() => "BYTEA",
        other => return other.to_string(),
    };
    name.into()
}
