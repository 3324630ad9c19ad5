//! JSON values to an Arrow column of the type that was inferred for them.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryBuilder, BooleanArray, Float64Array, Int64Array, ListArray, NullArray,
    StringArray, StructArray, UInt64Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use serde_json::Value;

use super::properties::Property;
use crate::Result;

pub(super) fn build_property(cells: &[Property], data_type: &DataType) -> Result<ArrayRef> {
    let numbers = cells.iter().map(Property::as_number);
    Ok(match data_type {
        DataType::Int64 => Arc::new(Int64Array::from_iter(numbers.map(|n| n?.as_i64()))),
        DataType::Float64 => Arc::new(Float64Array::from_iter(numbers.map(|n| n?.as_f64()))),
        DataType::Utf8 => {
            let mut texts = BinaryBuilder::with_capacity(cells.len(), 0);
            for cell in cells {
                match cell {
                    Property::Text(own) => texts.append_value(own),
                    other => texts.append_option(text(&other.to_value()).as_deref()),
                }
            }
            Arc::new(StringArray::try_from_binary(texts.finish_cloned())?)
        }
        _ => {
            let values = Vec::from_iter(cells.iter().map(Property::to_value));
            build(&Vec::from_iter(values.iter().map(AsRef::as_ref)), data_type)
        }
    })
}

fn build(values: &[&Value], data_type: &DataType) -> ArrayRef {
    let each = || values.iter().copied();
    let nulls = || Some(each().map(|value| !value.is_null()).collect());
    match data_type {
        DataType::Null => Arc::new(NullArray::new(values.len())),
        DataType::Boolean => Arc::new(each().map(Value::as_bool).collect::<BooleanArray>()),
        DataType::Int64 => Arc::new(each().map(Value::as_i64).collect::<Int64Array>()),
        DataType::UInt64 => Arc::new(each().map(Value::as_u64).collect::<UInt64Array>()),
        DataType::Float64 => Arc::new(each().map(Value::as_f64).collect::<Float64Array>()),
        DataType::List(item) => {
            let lists = || each().map(|value| value.as_array().map_or(&[][..], Vec::as_slice));
            let offsets = OffsetBuffer::from_lengths(lists().map(<[Value]>::len));
            let items = build(&lists().flatten().collect::<Vec<_>>(), item.data_type());
            Arc::new(ListArray::new(item.clone(), offsets, items, nulls()))
        }
        DataType::Struct(fields) => {
            let children = fields.iter().map(|field| {
                let members: Vec<_> = each().map(|value| &value[field.name()]).collect();
                build(&members, field.data_type())
            });
            Arc::new(StructArray::new(
                fields.clone(),
                children.collect(),
                nulls(),
            ))
        }
        _ => Arc::new(each().map(text).collect::<StringArray>()),
    }
}

fn text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.into()),
        other => Some(other.to_string().into()),
    }
}
