//! JSON values to an Arrow column of the type that was inferred for them.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, NullArray, StringArray,
    StructArray, UInt64Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use serde_json::Value;

use super::properties::Property;

pub(super) fn build_property(cells: &[Property], data_type: &DataType) -> ArrayRef {
    if data_type == &DataType::Utf8 {
        let texts = cells.iter().map(|cell| match cell {
            Property::Text(own) => Some(Cow::Borrowed(own.as_ref())),
            Property::Other(value) => text(value),
        });
        return Arc::new(texts.collect::<StringArray>());
    }
    let values = cells.iter().map(|cell| match cell {
        Property::Other(value) => value,
        Property::Text(_) => &Value::Null,
    });
    build(&values.collect::<Vec<_>>(), data_type)
}

pub(super) fn build(values: &[&Value], data_type: &DataType) -> ArrayRef {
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
