//! What Arrow's reader takes on trust: it panics on a wrong type or length, and allocates whatever
//! a compressed buffer asks for.

use std::vec::IntoIter;

use arrow::array::{BufferSpec, layout};
use arrow::datatypes::{DataType, Schema};
use arrow::ipc::convert::fb_to_schema;
use arrow::ipc::{self, CompressionType, Endianness, FieldNode, Type};

use super::damaged;
use crate::{Error, Result};

/// A batch is decoded whole.
const MAX_UNPACKED_BYTES: u64 = 8 << 30;
/// Nulls and runs take no room in the file, so that a few bytes could stand for any number.
const MAX_VALUES_A_BYTE: u64 = 1 << 16;

pub(super) fn schema(schema: ipc::Schema) -> Result<Schema> {
    if schema.endianness() != Endianness::Little {
        return Err(Error::invalid("big-endian Arrow data is not read"));
    }
    for field in schema.fields().ok_or_else(damaged)? {
        let unknown = || Error::invalid("its type is damaged, or is a union");
        check_type(field).ok_or_else(|| unknown().in_column(field.name().unwrap_or_default()))?;
    }
    Ok(fb_to_schema(schema))
}

fn check_type(field: ipc::Field) -> Option<()> {
    let is_integer = |own: ipc::Int| [8, 16, 32, 64].contains(&own.bitWidth());
    if let Some(dictionary) = field.dictionary() {
        dictionary.indexType().filter(|&own| is_integer(own))?;
    }
    let children = Vec::from_iter(field.children().into_iter().flatten());
    children.iter().try_for_each(|&child| check_type(child))?;
    let is_known = match field.type_type() {
        Type::Null | Type::Bool | Type::Struct_ => true,
        Type::Binary | Type::LargeBinary | Type::BinaryView => true,
        Type::Utf8 | Type::LargeUtf8 | Type::Utf8View => true,
        Type::Int => is_integer(field.type_as_int()?),
        Type::FloatingPoint => field
            .type_as_floating_point()?
            .precision()
            .variant_name()
            .is_some(),
        Type::Date => field.type_as_date()?.unit().variant_name().is_some(),
        Type::Timestamp => field.type_as_timestamp()?.unit().variant_name().is_some(),
        Type::Duration => field.type_as_duration()?.unit().variant_name().is_some(),
        Type::Interval => field.type_as_interval()?.unit().variant_name().is_some(),
        Type::Time => {
            let time = field.type_as_time()?;
            matches!((time.bitWidth(), time.unit().0), (32, 0 | 1) | (64, 2 | 3))
        }
        Type::Decimal => {
            let own = field.type_as_decimal()?;
            let fits = matches!(
                (own.bitWidth(), own.precision()),
                (32, 1..=9) | (64, 1..=18) | (128, 1..=38) | (256, 1..=76)
            );
            fits && (-76..=own.precision()).contains(&own.scale())
        }
        Type::FixedSizeBinary => field.type_as_fixed_size_binary()?.byteWidth() > 0,
        Type::FixedSizeList => {
            field.type_as_fixed_size_list()?.listSize() > 0 && children.len() == 1
        }
        Type::List | Type::LargeList | Type::ListView | Type::LargeListView => children.len() == 1,
        Type::Map => {
            field.type_as_map()?;
            matches!(children[..], [own] if own.type_type() == Type::Struct_
                && own.dictionary().is_none()
                && own.children()?.len() == 2)
        }
        Type::RunEndEncoded => matches!(children[..], [ends, _] if ends.dictionary().is_none()
            && ends.type_as_int().is_some_and(|own| own.is_signed() && own.bitWidth() > 8)),
        _ => false,
    };
    is_known.then_some(())
}

/// Fails unless the buffers lie in the body, and are long enough for columns of these types.
pub(super) fn batch<'a>(
    batch: ipc::RecordBatch,
    body: &[u8],
    types: impl IntoIterator<Item = &'a DataType>,
) -> Result<()> {
    let codec = batch.compression().map(|own| own.codec());
    let lengths = (batch.buffers().into_iter().flatten()).map(|own| unpacked_len(own, body, codec));
    let lengths: Vec<u64> = lengths.collect::<Option<_>>().ok_or_else(damaged)?;
    let total = lengths
        .iter()
        .fold(0u64, |sum, &len| sum.saturating_add(len));
    if total > MAX_UNPACKED_BYTES {
        let limit = MAX_UNPACKED_BYTES >> 30;
        return Err(Error::Invalid(format!(
            "a batch takes over {limit} GiB; write smaller ones"
        )));
    }
    let mut walk = Walk {
        nodes: Vec::from_iter(batch.nodes().into_iter().flatten().copied()).into_iter(),
        lengths: lengths.into_iter(),
        variadic: Vec::from_iter(batch.variadicBufferCounts().into_iter().flatten()).into_iter(),
        max_values: (total + 256) * MAX_VALUES_A_BYTE,
    };
    let walked = types.into_iter().all(|own| walk.column(own).is_some());
    match walked && walk.variadic.len() == 0 && batch.length() as u64 <= walk.max_values {
        true => Ok(()),
        false => Err(damaged()),
    }
}

fn unpacked_len(buffer: &ipc::Buffer, body: &[u8], codec: Option<CompressionType>) -> Option<u64> {
    let (offset, len) = (
        buffer.offset().try_into().ok()?,
        buffer.length().try_into().ok()?,
    );
    let bytes = body.get(offset..)?.get(..len)?;
    let best_ratio = match codec.filter(|_| len > 0) {
        None => return Some(len as u64),
        Some(CompressionType::LZ4_FRAME) => 256,
        Some(_) => 1 << 15,
    };
    match i64::from_le_bytes(*bytes.first_chunk()?) {
        -1 => Some(len as u64 - 8),
        stated => u64::try_from(stated)
            .ok()
            .filter(|&own| own <= best_ratio * len as u64),
    }
}

/// What is left of a batch's description, in the order of its columns and their children.
struct Walk {
    nodes: IntoIter<FieldNode>,
    lengths: IntoIter<u64>,
    variadic: IntoIter<i64>,
    max_values: u64,
}

impl Walk {
    /// Gives the number of its values.
    fn column(&mut self, data_type: &DataType) -> Option<u64> {
        let (node, layout) = (self.nodes.next()?, layout(data_type));
        let values = u64::try_from(node.length())
            .ok()
            .filter(|&own| own <= self.max_values)?;
        let nulls = u64::try_from(node.null_count())
            .ok()
            .filter(|&own| own <= values)?;
        if layout.can_contain_null_mask {
            self.lengths
                .next()
                .filter(|len| nulls == 0 || len * 8 >= values)?;
        }
        for buffer in &layout.buffers {
            self.lengths.next().filter(|&len| match *buffer {
                BufferSpec::FixedWidth {
                    byte_width,
                    alignment,
                } => len / byte_width as u64 >= values && len.is_multiple_of(alignment as u64),
                BufferSpec::BitMap => len * 8 >= values,
                _ => true,
            })?;
        }
        if layout.variadic {
            let count = u64::try_from(self.variadic.next()?).ok()?;
            (0..count).try_for_each(|_| self.lengths.next().map(drop))?;
        }
        use DataType::*;
        match data_type {
            List(item) | LargeList(item) | ListView(item) | LargeListView(item) | Map(item, _) => {
                self.column(item.data_type())?;
            }
            FixedSizeList(item, size) => {
                (self.column(item.data_type())? / *size as u64 >= values).then_some(())?;
            }
            Struct(fields) => {
                for field in fields {
                    self.column(field.data_type())
                        .filter(|&own| own == values)?;
                }
            }
            RunEndEncoded(ends, runs) => {
                (self.column(ends.data_type())? == self.column(runs.data_type())?).then_some(())?;
            }
            _ => {}
        }
        Some(values)
    }
}
