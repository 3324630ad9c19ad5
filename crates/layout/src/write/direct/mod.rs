//! Writes the commonest columns without Parquet's own writer, in the default codec.
//!
//! That writer hashes, compares and copies each value on its own, which is most of a load. These
//! write a page at a time, and leave all other columns to it.

mod chunk;
mod dictionary;
mod hybrid;
mod leaf;
#[cfg(test)]
mod tests;
pub(super) mod wkb;

use arrow::array::{Array, AsArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{DataType, Field};
use leaf::{Leaf, Lists};
use parquet::file::properties::WriterProperties;
use parquet::schema::types::ColumnDescPtr;

use super::encode::ColumnChunk;
use super::error::Result;

/// A chunk for each of a column's `leaves` that is written here. These are signed integers and
/// text, also in a list or a map, with no null.
pub(super) fn encode(
    field: &Field,
    column: &dyn Array,
    leaves: &[ColumnDescPtr],
    properties: &WriterProperties,
) -> Result<Vec<Option<ColumnChunk>>> {
    let (offsets, arrays) = match field.data_type() {
        DataType::List(_) => {
            let list = column.as_list::<i32>();
            (Some(list.value_offsets()), vec![list.values().as_ref()])
        }
        DataType::Map(..) => {
            let map = column.as_map();
            let arrays = vec![map.keys().as_ref(), map.values().as_ref()];
            (Some(map.value_offsets()), arrays)
        }
        _ => (None, vec![column]),
    };
    let has_nulls = |array: &dyn Array| array.null_count() > 0;
    if arrays.len() != leaves.len() || has_nulls(column) || column.is_empty() {
        return Ok(leaves.iter().map(|_| None).collect());
    }
    let chunks = arrays.into_iter().zip(leaves).map(|(array, descriptor)| {
        let leaf = Leaf {
            descriptor,
            properties,
            rows: column.len(),
            lists: offsets.map(|offsets| Lists {
                offsets,
                empty_level: field.is_nullable().into(),
            }),
        };
        let bits = || array.to_data().buffers()[0].clone();
        match array.data_type() {
            _ if has_nulls(array) => Ok(None),
            DataType::Int32 | DataType::Date32 => {
                let numbers = ScalarBuffer::<i32>::from(bits());
                leaf.encode(|item| numbers[item])
            }
            DataType::Int64 | DataType::Timestamp(..) => {
                let numbers = ScalarBuffer::<i64>::from(bits());
                leaf.encode(|item| numbers[item])
            }
            DataType::Utf8 => {
                let texts = array.as_string::<i32>();
                leaf.encode(|item| texts.value(item))
            }
            _ => Ok(None),
        }
    });
    chunks.collect()
}
