//! What a Parquet footer says of its columns, beyond what Arrow's reader takes from it.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{LogicalType, Type as PhysicalType};
use parquet::schema::types::Type;
use quadlake_geometry::field::{EXTENSION_NAME, Edges};
use serde_json::json;

use super::windows::Windows;
use crate::{InputFile, Result};

const NAME_KEY: &str = "ARROW:extension:name";
const METADATA_KEY: &str = "ARROW:extension:metadata";

pub(super) fn read_footer(file: &InputFile) -> Result<ArrowReaderMetadata> {
    let footer = ArrowReaderMetadata::load(&Windows::of_footer(file), ArrowReaderOptions::new())?;
    let metadata = footer.schema().metadata();
    if !metadata
        .keys()
        .any(|key| key.starts_with("org.apache.spark"))
    {
        return Ok(footer);
    }
    // Spark's INT96 holds microseconds. As nanoseconds, years past 2262 would wrap around.
    let fields = columns(&footer).map(|(field, column)| {
        match column.is_primitive() && column.get_physical_type() == PhysicalType::INT96 {
            true => field.with_data_type(DataType::Timestamp(TimeUnit::Microsecond, None)),
            false => field,
        }
    });
    let schema = Schema::new_with_metadata(fields.collect::<Fields>(), metadata.clone());
    let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
    Ok(ArrowReaderMetadata::try_new(
        footer.metadata().clone(),
        options,
    )?)
}

/// The Arrow schema, with Parquet's geospatial, JSON and UUID types as extension types.
pub(super) fn declared_schema(footer: &ArrowReaderMetadata) -> Schema {
    let metadata = footer.schema().metadata();
    let fields = columns(footer).map(|(mut field, column)| {
        let geometry = |crs: &Option<String>, edges: &str| {
            let crs = match crs.as_deref() {
                None | Some("") => Some("OGC:CRS84"),
                Some("srid:0") => None,
                Some(crs) => Some(referenced_crs(crs, metadata).unwrap_or(crs)),
            };
            (
                EXTENSION_NAME,
                json!({"crs": crs, "edges": edges}).to_string(),
            )
        };
        let (name, details) = match column.get_basic_info().logical_type_ref() {
            Some(LogicalType::Geometry(own)) => geometry(&own.crs, Edges::Planar.name()),
            Some(LogicalType::Geography(own)) => {
                let algorithm = own.algorithm.unwrap_or_default().to_string();
                geometry(&own.crs, &algorithm.to_lowercase())
            }
            Some(LogicalType::Json) => ("arrow.json", String::new()),
            Some(LogicalType::Uuid) => ("arrow.uuid", String::new()),
            _ => return field,
        };
        let own = field.metadata_mut();
        own.extend([
            (NAME_KEY.into(), name.into()),
            (METADATA_KEY.into(), details),
        ]);
        field
    });
    let fields = fields.collect::<Fields>();
    Schema::new_with_metadata(fields, metadata.clone())
}

/// `projjson:KEY` refers to an entry of the file's metadata.
fn referenced_crs<'a>(crs: &str, metadata: &'a HashMap<String, String>) -> Option<&'a str> {
    Some(metadata.get(crs.strip_prefix("projjson:")?)?)
}

fn columns(footer: &ArrowReaderMetadata) -> impl Iterator<Item = (Field, &Type)> {
    let columns = footer.parquet_schema().root_schema().get_fields();
    let fields = footer.schema().fields().iter().zip(columns);
    fields.map(|(field, column)| (field.as_ref().clone(), column.as_ref()))
}
