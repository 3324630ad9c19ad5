//! Parquet's INTERVAL has months, days and milliseconds. Arrow's reader silently drops the months.

use std::sync::Arc;

use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::basic::ConvertedType;
use parquet::column::reader::ColumnReader;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::ReaderProperties;
use parquet::file::reader::RowGroupReader;
use parquet::file::serialized_reader::SerializedRowGroupReader;

use super::windows::Windows;
use crate::{Error, InputFile, Result};

const ROWS_AT_ONCE: usize = 8192;

/// Fails, naming the column, if reading the file would lose an interval's months.
pub(super) fn refuse_months(file: &InputFile, footer: &ParquetMetaData) -> Result<()> {
    let mut entries = footer
        .file_metadata()
        .key_value_metadata()
        .into_iter()
        .flatten();
    // Arrow's writer fills only the parts that its stored schema will read.
    if entries.any(|entry| entry.key == ARROW_SCHEMA_META_KEY) {
        return Ok(());
    }
    let columns = footer
        .file_metadata()
        .schema_descr()
        .columns()
        .iter()
        .enumerate();
    for (index, column) in columns.filter(|(_, c)| c.converted_type() == ConvertedType::INTERVAL) {
        for group in footer.row_groups() {
            let windows = Arc::new(Windows::of_row_group(file, group));
            let properties = Arc::new(ReaderProperties::builder().build());
            let group = SerializedRowGroupReader::new(windows, group, None, properties)?;
            if has_months(group.get_column_reader(index)?)? {
                let cause = "intervals with months are not supported; write them as days or text";
                return Err(Error::invalid(cause).in_column(&column.path().parts()[0]));
            }
        }
    }
    Ok(())
}

fn has_months(column: ColumnReader) -> Result<bool> {
    let ColumnReader::FixedLenByteArrayColumnReader(mut column) = column else {
        return Ok(false);
    };
    loop {
        let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let (_, _, levels) = column.read_records(
            ROWS_AT_ONCE,
            Some(&mut definitions),
            Some(&mut repetitions),
            &mut values,
        )?;
        let found = values
            .iter()
            .any(|value| !value.data().starts_with(&[0; 4]));
        if found || levels == 0 {
            return Ok(found);
        }
    }
}
