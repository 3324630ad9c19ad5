//! A feature's properties: for each that is not null, its column's number and its value.

use arrow::datatypes::DataType;
use flatgeobuf::ColumnType;

use crate::builder::Value;
use crate::{Error, Result};

/// The types that both have.
pub(super) const TYPES: [(ColumnType, DataType); 13] = [
    (ColumnType::Bool, DataType::Boolean),
    (ColumnType::Byte, DataType::Int8),
    (ColumnType::UByte, DataType::UInt8),
    (ColumnType::Short, DataType::Int16),
    (ColumnType::UShort, DataType::UInt16),
    (ColumnType::Int, DataType::Int32),
    (ColumnType::UInt, DataType::UInt32),
    (ColumnType::Long, DataType::Int64),
    (ColumnType::ULong, DataType::UInt64),
    (ColumnType::Float, DataType::Float32),
    (ColumnType::Double, DataType::Float64),
    (ColumnType::String, DataType::Utf8),
    (ColumnType::Binary, DataType::Binary),
];

/// `None` for the types whose values are preceded by their length.
fn width(column: ColumnType) -> Option<usize> {
    Some(match column {
        ColumnType::Bool | ColumnType::Byte | ColumnType::UByte => 1,
        ColumnType::Short | ColumnType::UShort => 2,
        ColumnType::Int | ColumnType::UInt | ColumnType::Float => 4,
        ColumnType::Long | ColumnType::ULong | ColumnType::Double => 8,
        _ => return None,
    })
}

pub(super) fn for_each<'a>(
    mut bytes: &'a [u8],
    types: &[ColumnType],
    mut visit: impl FnMut(usize, Value<'a>),
) -> Result<()> {
    // Some writers leave a byte over.
    while bytes.len() > 1 {
        let damaged = || Error::invalid("its properties are damaged");
        let (column, value) = next(&mut bytes, types).ok_or_else(damaged)?;
        visit(column, value);
    }
    Ok(())
}

fn next<'a>(bytes: &mut &'a [u8], types: &[ColumnType]) -> Option<(usize, Value<'a>)> {
    let number = |bytes: &mut &[u8], width: usize| {
        let mut wide = [0; 8];
        wide[..width].copy_from_slice(bytes.split_off(..width)?);
        Some(u64::from_le_bytes(wide))
    };
    let column = number(bytes, 2)? as usize;
    let own = *types.get(column)?;
    let bits = number(bytes, width(own).unwrap_or(4))?;
    let value = match own {
        ColumnType::Bool => Value::Boolean(bits != 0),
        ColumnType::Byte => Value::Integer((bits as i8).into()),
        ColumnType::Short => Value::Integer((bits as i16).into()),
        ColumnType::Int => Value::Integer((bits as i32).into()),
        ColumnType::ULong => Value::Unsigned(bits),
        ColumnType::Float => Value::Float(f32::from_bits(bits as u32).into()),
        ColumnType::Double => Value::Float(f64::from_bits(bits)),
        _ if width(own).is_some() => Value::Integer(bits.cast_signed()),
        _ => Value::Text(bytes.split_off(..bits as usize)?),
    };
    Some((column, value))
}

pub(super) fn write(column: usize, own: ColumnType, value: Value, out: &mut Vec<u8>) {
    let (bits, bytes): (u64, &[u8]) = match value {
        Value::Null => return,
        Value::Boolean(value) => (value.into(), &[]),
        Value::Integer(value) => (value.cast_unsigned(), &[]),
        Value::Unsigned(value) => (value, &[]),
        Value::Float(value) if own == ColumnType::Float => ((value as f32).to_bits().into(), &[]),
        Value::Float(value) => (value.to_bits(), &[]),
        Value::Text(bytes) | Value::Bytes(bytes) => (bytes.len() as u64, bytes),
    };
    out.extend((column as u16).to_le_bytes());
    out.extend_from_slice(&bits.to_le_bytes()[..width(own).unwrap_or(4)]);
    out.extend_from_slice(bytes);
}
