//! `DESCRIBE`, with the types that a client gets in place of the engine's own.

use arrow::datatypes::Schema;
use arrow::error::ArrowError;
use datafusion::common::Result;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, col, lit};
use quadlake_geometry::field::GeometryType;

use crate::client_schema;

pub(super) fn columns(schema: &Schema) -> Result<LogicalPlan> {
    let mut rows = Vec::new();
    for field in client_schema(schema).fields() {
        let data_type = match GeometryType::from_field(field).map_err(ArrowError::from)? {
            Some(geometry) => geometry.to_string(),
            None => (quadlake_functions::raster_type_name(field))
                .unwrap_or_else(|| field.data_type().to_string()),
        };
        rows.push(vec![lit(field.name()), lit(data_type)]);
    }
    let names = [
        col("column1").alias("column_name"),
        col("column2").alias("data_type"),
    ];
    LogicalPlanBuilder::values(rows)?.project(names)?.build()
}
