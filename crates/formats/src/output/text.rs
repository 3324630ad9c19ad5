//! Values as the text of a cell.

use arrow::array::{Array, LargeStringArray, RecordBatch};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, FieldRef};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use quadlake_geometry::field::{WkbArray, is_geometry};
use quadlake_geometry::wkb::Wkb;
use quadlake_geometry::wkt;

use super::json;
use crate::source::BATCH_BYTES;
use crate::{Error, Result};

/// Each column as text: geometry as WKT, binary as hex and nested values as JSON. NULL stays null,
/// and its value is the empty string.
pub fn as_text(batch: &RecordBatch) -> Result<Vec<LargeStringArray>> {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    let texts = columns.map(|(field, array)| {
        column_text(field, array).map_err(|error| error.in_column(field.name()))
    });
    texts.collect()
}

pub(super) fn column_text(field: &FieldRef, array: &dyn Array) -> Result<LargeStringArray> {
    match array.data_type() {
        nested if nested.is_nested() => json_text(field, array),
        _ if is_geometry(field) => wkt_text(array),
        _ if is_uuid(field) => uuid_text(array),
        _ => plain_text(array),
    }
}

pub(super) fn is_uuid(field: &FieldRef) -> bool {
    field.extension_type_name() == Some("arrow.uuid")
        && field.data_type() == &DataType::FixedSizeBinary(16)
}

pub(super) fn uuid_text(array: &dyn Array) -> Result<LargeStringArray> {
    let digits = plain_text(array)?;
    each_cell(array, |row, out| {
        let start = out.len();
        out.push_str(digits.value(row));
        [20, 16, 12, 8]
            .into_iter()
            .for_each(|at| out.insert(start + at, '-'));
        Ok(())
    })
}

pub(super) fn plain_text(array: &dyn Array) -> Result<LargeStringArray> {
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::default())?;
    each_cell(array, |row, out| Ok(formatter.value(row).write(out)?))
}

pub(super) fn wkt_text(array: &dyn Array) -> Result<LargeStringArray> {
    let values = WkbArray::new(array).map_err(Error::invalid)?;
    each_cell(array, |row, out| {
        let geometry = Wkb::parse(values.get(row).unwrap_or_default()).map_err(Error::invalid)?;
        wkt::write(&geometry, out);
        Ok(())
    })
}

fn json_text(field: &FieldRef, array: &dyn Array) -> Result<LargeStringArray> {
    let mut encoder = json::encoder(field, array)?;
    let mut bytes = Vec::new();
    each_cell(array, |row, out| {
        bytes.clear();
        encoder.encode(row, &mut bytes);
        out.push_str(&String::from_utf8_lossy(&bytes));
        Ok(())
    })
}

/// `write` appends a row's text to that of the rows before.
fn each_cell(
    array: &dyn Array,
    mut write: impl FnMut(usize, &mut String) -> Result<()>,
) -> Result<LargeStringArray> {
    /// The rows by which the length of all is judged, to spare the copies of growing.
    const SAMPLE: usize = 64;
    let nulls = array.logical_nulls();
    let (mut text, mut ends) = (String::new(), Vec::with_capacity(array.len() + 1));
    ends.push(0);
    for row in 0..array.len() {
        if row == SAMPLE {
            text.reserve((text.len() * 9 / 8 * (array.len() / SAMPLE)).min(4 * BATCH_BYTES));
        }
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            write(row, &mut text)?;
        }
        ends.push(text.len() as i64);
    }
    let (ends, text) = (OffsetBuffer::new(ends.into()), text.into_bytes());
    Ok(LargeStringArray::try_new(ends, text.into(), nulls)?)
}
