//! Parquet's INTERVAL has months, days and milliseconds. Arrow's reader and writer handle either
//! the months or the rest, so an interval with all three passes through them as its 12 bytes.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, FixedSizeBinaryArray, IntervalMonthDayNanoArray, make_array,
};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, Field, IntervalMonthDayNano, IntervalUnit};
use arrow::error::ArrowError;
use parquet::basic::ConvertedType;
use parquet::schema::types::TypePtr;

use crate::leaves;

/// An interval in memory.
pub const WHOLE: DataType = DataType::Interval(IntervalUnit::MonthDayNano);
/// In the metadata of a file's field: all three parts of its intervals are filled.
pub const WHOLE_KEY: &str = "quadlake:whole_interval";
const BYTES: DataType = DataType::FixedSizeBinary(12);
const NANOS_PER_MILLI: i64 = 1_000_000;

/// The field with bytes in place of each whole interval.
pub(crate) fn field_as_bytes(field: &Field) -> Field {
    leaves::map_arrow(field, &mut |mut leaf| {
        if *leaf.data_type() == WHOLE {
            leaf.set_data_type(BYTES);
            leaf.metadata_mut().insert(WHOLE_KEY.into(), String::new());
        }
        leaf
    })
}

/// Whether the field has a whole interval at any depth.
pub fn is_in(field: &Field) -> bool {
    leaves::of_arrow(field)
        .iter()
        .any(|leaf| *leaf.data_type() == WHOLE)
}

/// The type with plain bytes in place of each interval that `is_whole`, which is asked about
/// every leaf in turn.
pub fn type_as_bytes(
    parquet: &TypePtr,
    mut is_whole: impl FnMut() -> bool,
) -> parquet::errors::Result<TypePtr> {
    leaves::annotate(parquet, &mut |leaf| {
        let is_interval = leaf.get_basic_info().converted_type() == ConvertedType::INTERVAL;
        (is_whole() && is_interval).then_some((None, ConvertedType::NONE))
    })
}

/// Turns intervals into bytes or bytes into intervals, at any depth, as `target` has them.
pub fn convert(array: &ArrayRef, target: &DataType) -> Result<ArrayRef, ArrowError> {
    match array.data_type() == target {
        true => Ok(Arc::clone(array)),
        false => convert_data(array.to_data(), target).map(make_array),
    }
}

fn convert_data(data: ArrayData, target: &DataType) -> Result<ArrayData, ArrowError> {
    use DataType::*;
    let children = match (data.data_type(), target) {
        (&WHOLE, &BYTES) => return to_bytes(&data.into()),
        (&BYTES, &WHOLE) => return Ok(from_bytes(&data.into())),
        (_, List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _)) => vec![item],
        (_, Struct(members)) => members.iter().collect(),
        _ => return Ok(data),
    };
    let children = (data.child_data().iter().zip(children))
        .map(|(child, field)| convert_data(child.clone(), field.data_type()))
        .collect::<Result<_, _>>()?;
    let builder = data.into_builder().data_type(target.clone());
    builder.child_data(children).build()
}

fn to_bytes(intervals: &IntervalMonthDayNanoArray) -> Result<ArrayData, ArrowError> {
    let mut parts = Vec::with_capacity(intervals.len());
    for interval in intervals.iter().map(Option::unwrap_or_default) {
        let millis = i32::try_from(interval.nanoseconds / NANOS_PER_MILLI).ok();
        let Some(millis) = millis.filter(|_| interval.nanoseconds % NANOS_PER_MILLI == 0) else {
            let cause =
                "the time of a stored interval must be whole milliseconds, and under 596 hours";
            return Err(ArrowError::InvalidArgumentError(cause.into()));
        };
        parts.extend([interval.months, interval.days, millis].map(i32::to_le));
    }
    let nulls = intervals.nulls().cloned();
    Ok(FixedSizeBinaryArray::try_new(12, Buffer::from_vec(parts), nulls)?.into_data())
}

fn from_bytes(bytes: &FixedSizeBinaryArray) -> ArrayData {
    let intervals = IntervalMonthDayNanoArray::from_unary(bytes, |bytes| {
        let part = |index: usize| i32::from_le_bytes(bytes.as_chunks().0[index]);
        IntervalMonthDayNano::new(part(0), part(1), i64::from(part(2)) * NANOS_PER_MILLI)
    });
    intervals.into_data()
}
