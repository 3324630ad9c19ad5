//! INT96 timestamps have nanoseconds and any year. Arrow's have one or the other, and its reader
//! wraps around in silence.

use std::sync::Arc;

use arrow::datatypes::TimeUnit;
use parquet::column::reader::ColumnReader;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::ReaderProperties;
use parquet::file::reader::RowGroupReader;
use parquet::file::serialized_reader::SerializedRowGroupReader;

use super::windows::Windows;
use crate::{Error, InputFile, Result};

const ROWS_AT_ONCE: usize = 8192;

/// Microseconds, unless a value of the leaf column is finer.
pub(super) fn unit(file: &InputFile, footer: &ParquetMetaData, leaf: usize) -> Result<TimeUnit> {
    let entries = footer.file_metadata().key_value_metadata();
    if (entries.into_iter().flatten()).any(|entry| entry.key.starts_with("org.apache.spark")) {
        return Ok(TimeUnit::Microsecond);
    }
    let (mut is_fine, mut is_far) = (false, false);
    for group in footer.row_groups() {
        let windows = Arc::new(Windows::of_row_group(file, group));
        let properties = Arc::new(ReaderProperties::builder().build());
        let group = SerializedRowGroupReader::new(windows, group, None, properties)?;
        let ColumnReader::Int96ColumnReader(mut column) = group.get_column_reader(leaf)? else {
            continue;
        };
        loop {
            let (mut definitions, mut repetitions, mut values) = (vec![], vec![], vec![]);
            let (definitions, repetitions) = (Some(&mut definitions), Some(&mut repetitions));
            if column
                .read_records(ROWS_AT_ONCE, definitions, repetitions, &mut values)?
                .2
                == 0
            {
                break;
            }
            for value in &values {
                let micros = value.to_micros();
                is_fine |= value.to_nanos() != micros.wrapping_mul(1000);
                is_far |= micros.unsigned_abs() >= i64::MAX as u64 / 1000;
            }
        }
    }
    match (is_fine, is_far) {
        (false, _) => Ok(TimeUnit::Microsecond),
        (true, false) => Ok(TimeUnit::Nanosecond),
        (true, true) => {
            let column = footer.file_metadata().schema_descr().column(leaf);
            let cause =
                "no timestamp type holds both its nanoseconds and its years outside 1678 to 2261";
            Err(Error::invalid(cause).in_column(&column.path().parts()[0]))
        }
    }
}
