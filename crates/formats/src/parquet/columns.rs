//! What a Parquet footer says of its columns, beyond what Arrow's reader takes from it.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::schema::types::SchemaDescriptor;
use quadlake_geometry::field::{EXTENSION_NAME, Edges, is_geometry};
use quadlake_layout::{intervals, leaves};
use serde_json::json;

use super::int96;
use super::windows::Windows;
use crate::types::with_extension;
use crate::{InputFile, Result};

/// How a file is to be read so that no value changes.
pub(super) struct Reading {
    options: ArrowReaderOptions,
    /// With Parquet's geospatial, JSON and UUID types as extension types, and whole intervals.
    pub declared: Schema,
}

impl Reading {
    /// Also gives the footer.
    pub fn of(file: &InputFile) -> Result<(Self, ArrowReaderMetadata)> {
        let mut options = ArrowReaderOptions::new();
        let mut footer = ArrowReaderMetadata::load(&Windows::of_footer(file), options.clone())?;
        let columns = footer.parquet_schema().columns().to_vec();
        let is_whole = whole_intervals(&footer);
        if is_whole.contains(&true) {
            let (root, mut each) = (footer.parquet_schema().root_schema_ptr(), is_whole.iter());
            let root = intervals::type_as_bytes(&root, || each.next() == Some(&true))?;
            options = options.with_parquet_schema(Arc::new(SchemaDescriptor::new(root)));
            footer = ArrowReaderMetadata::load(&Windows::of_footer(file), options.clone())?;
        }
        let units = columns.iter().enumerate().map(|(leaf, column)| {
            let is_int96 = column.physical_type() == PhysicalType::INT96;
            (is_int96.then(|| int96::unit(file, footer.metadata(), leaf))).transpose()
        });
        let units = units.collect::<Result<Vec<_>>>()?;
        if units.iter().any(Option::is_some) {
            let schema = map_leaves(footer.schema(), |leaf, field| {
                match (units[leaf], field.data_type().clone()) {
                    (Some(unit), DataType::Timestamp(_, zone)) => {
                        field.with_data_type(DataType::Timestamp(unit, zone))
                    }
                    _ => field,
                }
            });
            options = options.with_schema(Arc::new(schema));
            footer = ArrowReaderMetadata::try_new(footer.metadata().clone(), options.clone())?;
        }
        let declared = map_leaves(footer.schema(), |leaf, field| match is_whole[leaf] {
            true => field.with_data_type(intervals::WHOLE),
            false => with_logical_type(
                field,
                columns[leaf].logical_type_ref(),
                footer.schema().metadata(),
            ),
        });
        let declared = with_boxed_wkb_marked(declared);
        let options = options.with_schema(Arc::new(with_binary_viewed(footer.schema())));
        Ok((Self { options, declared }, footer))
    }

    pub fn footer(&self, file: &InputFile) -> Result<ArrowReaderMetadata> {
        Ok(ArrowReaderMetadata::load(
            &Windows::of_footer(file),
            self.options.clone(),
        )?)
    }
}

/// Views are cast with one copy of the right size, where the reader would copy as its buffer grows.
fn with_binary_viewed(schema: &Schema) -> Schema {
    let viewed = |field: &FieldRef| match field.data_type() {
        DataType::Binary => Arc::new(Field::clone(field).with_data_type(DataType::BinaryView)),
        _ => Arc::clone(field),
    };
    let fields: Fields = schema.fields().iter().map(viewed).collect();
    Schema::new_with_metadata(fields, schema.metadata().clone())
}

/// `change` is also given the number of the leaf.
fn map_leaves(schema: &Schema, mut change: impl FnMut(usize, Field) -> Field) -> Schema {
    let mut count = 0;
    let mut numbered = |field| {
        count += 1;
        change(count - 1, field)
    };
    let fields = schema
        .fields()
        .iter()
        .map(|field| leaves::map_arrow(field, &mut numbered));
    Schema::new_with_metadata(fields.collect::<Fields>(), schema.metadata().clone())
}

/// For each leaf, whether it may hold both months and days. Arrow's own writer fills only the
/// parts that its stored schema will read.
fn whole_intervals(footer: &ArrowReaderMetadata) -> Vec<bool> {
    let entries = footer.metadata().file_metadata().key_value_metadata();
    let is_arrow = (entries.into_iter().flatten()).any(|entry| entry.key == ARROW_SCHEMA_META_KEY);
    let columns = footer.parquet_schema().columns();
    let mut is_whole = vec![false; columns.len()];
    map_leaves(footer.schema(), |leaf, field| {
        is_whole[leaf] = columns[leaf].converted_type() == ConvertedType::INTERVAL
            && (!is_arrow || field.metadata().contains_key(intervals::WHOLE_KEY));
        field
    });
    is_whole
}

fn with_logical_type(
    field: Field,
    logical: Option<&LogicalType>,
    metadata: &HashMap<String, String>,
) -> Field {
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
    let (name, details) = match logical {
        Some(LogicalType::Geometry(own)) => geometry(&own.crs, Edges::Planar.name()),
        Some(LogicalType::Geography(own)) => {
            let algorithm = own.algorithm.unwrap_or_default().to_string();
            geometry(&own.crs, &algorithm.to_lowercase())
        }
        Some(LogicalType::Json) => ("arrow.json", String::new()),
        Some(LogicalType::Uuid) => ("arrow.uuid", String::new()),
        _ => return field,
    };
    with_extension(field, name, details)
}

/// `projjson:KEY` refers to an entry of the file's metadata.
fn referenced_crs<'a>(crs: &str, metadata: &'a HashMap<String, String>) -> Option<&'a str> {
    Some(metadata.get(crs.strip_prefix("projjson:")?)?)
}

/// Spark writes no metadata, but a binary `geometry` beside a struct of a box can only be WKB.
fn with_boxed_wkb_marked(schema: Schema) -> Schema {
    let is_box = |field: &Field| match field.data_type() {
        DataType::Struct(members) => {
            let has = |side| {
                members
                    .iter()
                    .any(|member| member.name().eq_ignore_ascii_case(side))
            };
            ["xmin", "ymin", "xmax", "ymax"].into_iter().all(has)
                || ["minx", "miny", "maxx", "maxy"].into_iter().all(has)
        }
        _ => false,
    };
    let fields = || schema.fields().iter().map(AsRef::as_ref);
    if schema.metadata().contains_key("geo") || fields().any(is_geometry) || !fields().any(is_box) {
        return schema;
    }
    let mark = |field: &Field| match (field.name().to_lowercase().as_str(), field.data_type()) {
        ("geometry" | "geom", DataType::Binary | DataType::LargeBinary | DataType::BinaryView) => {
            with_extension(field.clone(), EXTENSION_NAME, String::new())
        }
        _ => field.clone(),
    };
    Schema::new_with_metadata(
        fields().map(mark).collect::<Fields>(),
        schema.metadata().clone(),
    )
}
