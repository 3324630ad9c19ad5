//! `DESCRIBE`, with the types that a client gets in place of the engine's own.

use arrow::datatypes::{DataType, Field, Schema};
use arrow::error::ArrowError;
use datafusion::common::Result;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, col, lit};
use quadlake_geometry::field::GeometryType;

use crate::client_schema;

/// A column's type as users see it.
pub fn type_name(field: &Field) -> Result<String> {
    if let Some(geometry) = GeometryType::from_field(field).map_err(ArrowError::from)? {
        return Ok(geometry.to_string());
    }
    if let DataType::Map(entries, _) = field.data_type()
        && let DataType::Struct(members) = entries.data_type()
        && let [key, value] = &members[..]
    {
        return Ok(format!("map({}, {})", type_name(key)?, type_name(value)?));
    }
    Ok(
        quadlake_functions::raster_type_name(field)
            .unwrap_or_else(|| field.data_type().to_string()),
    )
}

pub(super) fn columns(schema: &Schema) -> Result<LogicalPlan> {
    let mut rows = Vec::new();
    for field in client_schema(schema).fields() {
        rows.push(vec![lit(field.name()), lit(type_name(field)?)]);
    }
    let names = [
        col("column1").alias("column_name"),
        col("column2").alias("data_type"),
    ];
    LogicalPlanBuilder::values(rows)?.project(names)?.build()
}
