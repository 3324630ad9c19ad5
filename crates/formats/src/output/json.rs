//! Arrow values as JSON, with geometry at any depth as WKT.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, AsArray, LargeStringArray, MapArray, RecordBatch};
use arrow::datatypes::{DataType, Field, FieldRef};
use arrow::error::ArrowError;
use arrow::json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use quadlake_geometry::field::is_geometry;
use serde_json::Value;

use super::text::{is_uuid, plain_text, uuid_text, wkt_text};
use crate::{Error, Result};

static OPTIONS: LazyLock<EncoderOptions> = LazyLock::new(|| {
    EncoderOptions::default()
        .with_explicit_nulls(true)
        .with_encoder_factory(Arc::new(Additions))
});

pub(super) fn encoder<'a>(
    field: &'a FieldRef,
    array: &'a dyn Array,
) -> Result<NullableEncoder<'a>> {
    Ok(make_encoder(field, array, &OPTIONS)?)
}

/// A row as an object, whatever it holds: geometry is left as the text or the bytes that it is.
pub(crate) fn row_as_json(batch: &RecordBatch, row: usize) -> Value {
    let members = batch
        .schema_ref()
        .fields()
        .iter()
        .zip(batch.columns())
        .map(|(field, column)| {
            let bare = Arc::new(Field::new("", column.data_type().clone(), true));
            let (cell, mut text) = (column.slice(row, 1), Vec::new());
            if let Ok(mut values) = encoder(&bare, &cell) {
                write_value(&mut values, 0, &mut text);
            }
            (
                field.name().clone(),
                serde_json::from_slice(&text).unwrap_or_default(),
            )
        });
    Value::Object(members.collect())
}

/// The columns of a batch as the members of an object.
pub(super) struct Members<'a>(Vec<(Vec<u8>, NullableEncoder<'a>)>);

impl<'a> Members<'a> {
    pub fn new(batch: &'a RecordBatch, left_out: Option<usize>) -> Result<Self> {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        let members = (columns.enumerate())
            .filter(|(index, _)| Some(*index) != left_out)
            .map(|(_, (field, array))| {
                let mut key = Vec::new();
                write_string(field.name(), &mut key);
                key.push(b':');
                Ok((
                    key,
                    encoder(field, array).map_err(|error| error.in_column(field.name()))?,
                ))
            });
        members.collect::<Result<_>>().map(Self)
    }

    pub fn write_object(&mut self, row: usize, out: &mut Vec<u8>) {
        write_list(*b"{}", &mut self.0, out, |(key, values), out| {
            out.extend_from_slice(key);
            write_value(values, row, out);
        });
    }
}

fn write_list<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write_item: impl FnMut(T, &mut Vec<u8>),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_item(item, out);
    }
    out.push(close);
}

fn write_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a Vec takes any string");
}

fn write_value(values: &mut NullableEncoder, row: usize, out: &mut Vec<u8>) {
    match values.is_null(row) {
        true => out.extend_from_slice(b"null"),
        false => values.encode(row, out),
    }
}

/// What Arrow's own encoders do not know: geometry, and maps whose keys are not plain strings.
#[derive(Debug)]
struct Additions;

impl EncoderFactory for Additions {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let external = |error: Error| ArrowError::ExternalError(error.into());
        let encoder: Box<dyn Encoder> = match array.data_type() {
            DataType::Map(..) => {
                let map = array.as_map();
                let values = make_encoder(&map.entries().fields()[1], map.values(), options)?;
                let keys = plain_text(map.keys()).map_err(external)?;
                Box::new(Entries { map, keys, values })
            }
            nested if nested.is_nested() => return Ok(None),
            _ if is_geometry(innermost_item(field)) => {
                Box::new(Strings(wkt_text(array).map_err(external)?))
            }
            _ if is_uuid(innermost_item(field)) => {
                Box::new(Strings(uuid_text(array).map_err(external)?))
            }
            _ => return Ok(None),
        };
        Ok(Some(NullableEncoder::new(encoder, array.logical_nulls())))
    }
}

/// Arrow encodes the items of a list with the field of the list.
fn innermost_item(field: &FieldRef) -> &FieldRef {
    match field.data_type() {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            innermost_item(item)
        }
        _ => field,
    }
}

struct Strings(LargeStringArray);

impl Encoder for Strings {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        write_string(self.0.value(row), out);
    }
}

struct Entries<'a> {
    map: &'a MapArray,
    keys: LargeStringArray,
    values: NullableEncoder<'a>,
}

impl Encoder for Entries<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let offsets = self.map.value_offsets();
        write_list(*b"{}", offsets[row]..offsets[row + 1], out, |entry, out| {
            write_string(self.keys.value(entry as usize), out);
            out.push(b':');
            write_value(&mut self.values, entry as usize, out);
        });
    }
}
