//! The values of a key column, and Parquet's bloom filters of them.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type};
use arrow::error::ArrowError;
use parquet::basic::Type as PhysicalType;
use parquet::bloom_filter::Sbbf;

use crate::read::Bound;

/// Filters are rounded up to a power of two, so a full row group's errs about once in a thousand.
const BLOOM_BYTES_PER_ROW: usize = 2;

/// Whether rows can be looked up and matched by a column of this type.
pub fn can_be_key(data_type: &DataType) -> bool {
    use DataType::*;
    data_type.is_integer()
        || data_type.is_string()
        || matches!(data_type, Binary | BinaryView | FixedSizeBinary(_))
}

/// Calls `visit` with the index and the value of each row that is not null.
fn for_each(array: &dyn Array, mut visit: impl FnMut(usize, Bound)) -> Result<(), ArrowError> {
    if array.data_type().is_integer() {
        let integers = cast(array, &DataType::Decimal128(38, 0))?;
        let values = integers.as_primitive::<Decimal128Type>().iter().enumerate();
        values.for_each(|(row, value)| {
            value
                .into_iter()
                .for_each(|v| visit(row, Bound::Integer(v)))
        });
    } else {
        let bytes = cast(array, &DataType::Binary)?;
        let values = bytes.as_binary::<i32>().iter().enumerate();
        values.for_each(|(row, value)| value.into_iter().for_each(|v| visit(row, Bound::Bytes(v))));
    }
    Ok(())
}

/// A value as Parquet hashes it: in its plain encoding, without a length.
pub(crate) fn with_plain<T>(
    value: Bound,
    stored_as: PhysicalType,
    use_it: impl FnOnce(&[u8]) -> T,
) -> T {
    match (value, stored_as) {
        (Bound::Integer(value), PhysicalType::INT32) => use_it(&value.to_le_bytes()[..4]),
        (Bound::Integer(value), _) => use_it(&value.to_le_bytes()[..8]),
        (Bound::Float(value), _) => use_it(&value.to_le_bytes()),
        (Bound::Bytes(bytes), _) => use_it(bytes),
    }
}

pub(crate) fn bloom_filter(keys: &dyn Array, stored_as: PhysicalType) -> Result<Sbbf, ArrowError> {
    let mut filter = Sbbf::new_with_num_of_bytes(keys.len() * BLOOM_BYTES_PER_ROW);
    for_each(keys, |_, key| {
        with_plain(key, stored_as, |bytes| filter.insert(bytes))
    })?;
    Ok(filter)
}

/// Some values of a column that [can be a key](can_be_key).
#[derive(Debug, Default)]
pub struct KeySet {
    /// Sorted, as are the others. One of the two is empty.
    integers: Vec<i128>,
    bytes: Vec<Box<[u8]>>,
}

impl KeySet {
    /// Leaves out nulls.
    pub fn new(arrays: &[ArrayRef]) -> Result<Self, ArrowError> {
        let mut set = Self::default();
        for array in arrays {
            for_each(array, |_, key| match key {
                Bound::Integer(value) => set.integers.push(value),
                Bound::Bytes(value) => set.bytes.push(value.into()),
                Bound::Float(_) => {}
            })?;
        }
        set.integers.sort_unstable();
        set.bytes.sort_unstable();
        Ok(set)
    }

    pub fn values(&self) -> impl Iterator<Item = Bound<'_>> {
        let integers = self.integers.iter().map(|&value| Bound::Integer(value));
        integers.chain(self.bytes.iter().map(|value| Bound::Bytes(value)))
    }

    /// A value that was given more than once, for a message.
    pub fn repeated(&self) -> Option<String> {
        let mut neighbours = self.values().zip(self.values().skip(1));
        Some(match neighbours.find(|(a, b)| a == b)?.0 {
            Bound::Integer(value) => value.to_string(),
            Bound::Float(value) => value.to_string(),
            Bound::Bytes(value) => format!("{:?}", String::from_utf8_lossy(value)),
        })
    }

    /// Whether a value may lie between these bounds, which count as inside.
    pub fn meets(&self, min: Bound, max: Bound) -> bool {
        match (min, max) {
            (Bound::Integer(min), Bound::Integer(max)) => {
                let first = self.integers.partition_point(|&value| value < min);
                self.integers.get(first).is_some_and(|&value| value <= max)
            }
            (Bound::Bytes(min), Bound::Bytes(max)) => {
                let first = self.bytes.partition_point(|value| **value < *min);
                self.bytes.get(first).is_some_and(|value| **value <= *max)
            }
            _ => true,
        }
    }

    /// The rows whose value is in the set.
    pub fn matches(&self, column: &dyn Array) -> Result<BooleanBuffer, ArrowError> {
        let mut found = vec![false; column.len()];
        for_each(column, |row, key| found[row] = self.meets(key, key))?;
        Ok(found.into())
    }
}
