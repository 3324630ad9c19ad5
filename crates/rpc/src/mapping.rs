//! Reading a table's columns from a file that was written with others.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray, UInt32Array, UInt64Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{cast, take};
use arrow::datatypes::Field;
use arrow::error::ArrowError;

use crate::v1::mapped_column::Source;
use crate::v1::{FileMapping, MappedColumn};

/// The column by which an update or a delete names a row's file: its id, as `UInt64`.
pub const FILE_COLUMN: &str = "quadlake:file";
/// The column by which it names the row: the row group's index times 2^32 plus the row's, as `UInt64`.
pub const POSITION_COLUMN: &str = "quadlake:position";

impl FileMapping {
    /// Where a column comes from, unless it is in the file as it is in the table.
    pub fn source(&self, column: &str) -> Option<&Source> {
        let mapped = self.columns.iter().find(|mapped| mapped.name == column)?;
        mapped.source.as_ref()
    }

    pub fn push(&mut self, column: &str, source: Source) {
        self.columns.push(MappedColumn {
            name: column.into(),
            source: Some(source),
        });
    }

    /// What to read from the file for a column of the table, if anything.
    pub fn stored(&self, column: &Field) -> Option<Field> {
        match self.source(column.name()) {
            None => Some(column.clone()),
            Some(Source::Stored(stored)) => {
                let mut field = column.clone().with_name(&stored.name);
                if let Some(narrower) = stored.data_type.as_ref().and_then(|t| t.parse().ok()) {
                    field.set_data_type(narrower);
                }
                Some(field)
            }
            Some(_) => None,
        }
    }

    /// The masked rows of `columns`, given those of the ones that are [stored](Self::stored).
    pub fn complete(
        &self,
        columns: &[&Field],
        stored: Vec<ArrayRef>,
        row_group: usize,
        mask: &BooleanBuffer,
    ) -> Result<Vec<ArrayRef>, ArrowError> {
        let rows = mask.count_set_bits();
        let mut stored = stored.into_iter();
        let column = |field: &&Field| match self.source(field.name()) {
            None | Some(Source::Stored(_)) => {
                let unread = || ArrowError::SchemaError(format!("{} was not read", field.name()));
                cast(&stored.next().ok_or_else(unread)?, field.data_type())
            }
            Some(Source::Missing(_)) => Ok(new_null_array(field.data_type(), rows)),
            Some(Source::Constant(text)) => {
                let value = cast(&StringArray::from(vec![text.as_str()]), field.data_type())?;
                take(&value, &UInt32Array::from_value(0, rows), None)
            }
            Some(Source::Position(_)) => {
                let position = |row| (row_group as u64) << 32 | row as u64;
                let positions = UInt64Array::from_iter_values(mask.set_indices().map(position));
                Ok(Arc::new(positions) as ArrayRef)
            }
        };
        columns.iter().map(column).collect()
    }
}
