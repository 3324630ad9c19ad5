//! Builds a batch a row at a time, for formats that are stored so.

use std::sync::Arc;

use arrow::array::{
    ArrayBuilder, ArrayRef, AsArray, BinaryBuilder, BooleanBuilder, Float64Builder, Int64Builder,
    NullBuilder, RecordBatch, RecordBatchOptions, StringArray, UInt64Builder,
};
use arrow::datatypes::{DataType, Field, SchemaRef};
use quadlake_geometry::field::is_geometry;

use crate::charset::utf8;
use crate::guess::parse_cell;
use crate::parquet::trim_column;
use crate::rejects::{Fault, Rows};
use crate::source::BATCH_BYTES;
use crate::types::cast;
use crate::{Error, Result};

/// One cell.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Value<'a> {
    Null,
    Boolean(bool),
    /// Also days and microseconds.
    Integer(i64),
    Unsigned(u64),
    Float(f64),
    /// UTF-8, which is parsed for a column of another type.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
}

/// Each holds the widest type of its family.
enum Column {
    Null(NullBuilder),
    Boolean(BooleanBuilder),
    Integer(Int64Builder),
    Unsigned(UInt64Builder),
    Float(Float64Builder),
    /// Checked to be UTF-8.
    Text(BinaryBuilder),
    Bytes(BinaryBuilder),
}

pub(crate) struct BatchBuilder {
    schema: SchemaRef,
    columns: Vec<Column>,
    /// For each column, the rows that it holds.
    lengths: Vec<usize>,
    rows: usize,
    faults: Vec<Fault>,
}

impl BatchBuilder {
    pub fn new(schema: &SchemaRef, rows: usize) -> Self {
        let columns = schema.fields().iter().map(|field| match field.data_type() {
            DataType::Null => Column::Null(NullBuilder::new()),
            DataType::Boolean => Column::Boolean(BooleanBuilder::with_capacity(rows)),
            DataType::UInt64 => Column::Unsigned(UInt64Builder::with_capacity(rows)),
            _ if is_wkt(field) => Column::Text(BinaryBuilder::with_capacity(rows, BATCH_BYTES)),
            DataType::Utf8 => Column::Text(BinaryBuilder::with_capacity(rows, 0)),
            DataType::Binary => Column::Bytes(BinaryBuilder::with_capacity(rows, 0)),
            float if float.is_floating() => Column::Float(Float64Builder::with_capacity(rows)),
            _ => Column::Integer(Int64Builder::with_capacity(rows)),
        });
        Self {
            schema: schema.clone(),
            columns: columns.collect(),
            lengths: vec![0; schema.fields().len()],
            rows: 0,
            faults: Vec::new(),
        }
    }

    /// Sets a cell of the current row. An error, or a value that does not fit, is the row's fault.
    #[inline]
    pub fn set(&mut self, column: usize, value: Result<Value>) {
        let field = &self.schema.fields()[column];
        let appended = value.and_then(|value| match self.lengths[column] > self.rows {
            true => Err(Error::invalid("it is given twice")),
            false => self.columns[column].append(value, field.data_type()),
        });
        match appended {
            Ok(()) => self.lengths[column] += 1,
            Err(cause) => (self.faults).push(Fault::new(self.rows, Some(field.name()), cause)),
        }
    }

    /// Finds fault with the current row as a whole.
    pub fn refuse(&mut self, cause: Error) {
        self.faults.push(Fault::new(self.rows, None, cause));
    }

    /// Keeps the text of the current row, if it has a fault.
    pub fn quote<'a>(&mut self, text: impl FnOnce() -> &'a [u8]) {
        let own = self.faults.iter_mut().rev();
        if let Some(first) = own.take_while(|fault| fault.row == self.rows).last() {
            first.text = Some(String::from_utf8_lossy(text().trim_ascii()).into_owned());
        }
    }

    /// Cells that were not set are null.
    #[inline]
    pub fn end_row(&mut self) {
        self.rows += 1;
        for (column, length) in self.columns.iter_mut().zip(&mut self.lengths) {
            if std::mem::replace(length, self.rows) < self.rows {
                column.append_null();
            }
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn finish(mut self) -> Result<Rows> {
        let columns = self.columns.iter_mut().zip(self.schema.fields());
        let columns = columns.map(|(column, field)| {
            let wide = match field.data_type() {
                DataType::Date32 => cast(&column.finish(), &DataType::Int32)?,
                DataType::Utf8 => Arc::new(StringArray::try_from_binary(
                    column.finish().as_binary().clone(),
                )?),
                _ => column.finish(),
            };
            let wide = if is_wkt(field) {
                wide
            } else {
                trim_column(&wide)?
            };
            cast(&wide, field.data_type()).map_err(|error| error.in_column(field.name()))
        });
        let columns = columns.collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        let batch = RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options);
        Ok(Rows {
            batch: batch?,
            faults: self.faults,
        })
    }
}

impl Column {
    #[inline]
    fn append(&mut self, value: Value, data_type: &DataType) -> Result<()> {
        match (self, value) {
            (column, Value::Null) | (column @ Self::Null(_), _) => column.append_null(),
            (Self::Boolean(own), Value::Boolean(value)) => own.append_value(value),
            (Self::Boolean(own), Value::Integer(value @ 0..=1)) => own.append_value(value == 1),
            (Self::Integer(own), Value::Integer(value)) => own.append_value(value),
            (Self::Unsigned(own), Value::Unsigned(value)) => own.append_value(value),
            (Self::Float(own), Value::Float(value)) => own.append_value(value),
            (Self::Float(own), Value::Integer(value)) if value.unsigned_abs() <= 1 << 53 => {
                own.append_value(value as f64);
            }
            (Self::Text(own), Value::Text(text)) => {
                check_room(own.values_slice(), text)?;
                if !text.is_ascii() {
                    utf8(text)?;
                }
                own.append_value(text);
            }
            (Self::Bytes(own), Value::Bytes(bytes) | Value::Text(bytes)) => {
                check_room(own.values_slice(), bytes)?;
                own.append_value(bytes);
            }
            (column, Value::Text(text)) => {
                let parsed = match data_type.is_floating() {
                    true => parse_cell(text, &DataType::Float64)?,
                    false => parse_cell(text, data_type)?,
                };
                return column.append(parsed, data_type);
            }
            (_, Value::Bytes(_)) => {
                return Err(Error::Invalid(format!("a blob is no {data_type}")));
            }
            (_, other) => return Err(Error::Invalid(format!("{other:?} is no {data_type}"))),
        }
        Ok(())
    }

    fn append_null(&mut self) {
        match self {
            Self::Null(own) => own.append_null(),
            Self::Boolean(own) => own.append_null(),
            Self::Integer(own) => own.append_null(),
            Self::Unsigned(own) => own.append_null(),
            Self::Float(own) => own.append_null(),
            Self::Text(own) => own.append_null(),
            Self::Bytes(own) => own.append_null(),
        }
    }

    fn finish(&mut self) -> ArrayRef {
        let builder: &mut dyn ArrayBuilder = match self {
            Self::Null(own) => own,
            Self::Boolean(own) => own,
            Self::Integer(own) => own,
            Self::Unsigned(own) => own,
            Self::Float(own) => own,
            Self::Text(own) => own,
            Self::Bytes(own) => own,
        };
        builder.finish()
    }
}

/// Such a column is most of its batch, and is dropped once it has been parsed.
fn is_wkt(field: &Field) -> bool {
    field.data_type() == &DataType::Utf8 && is_geometry(field)
}

pub(crate) fn check_room(held: &[u8], more: &[u8]) -> Result<()> {
    match held.len() + more.len() <= i32::MAX as usize {
        true => Ok(()),
        false => Err(Error::invalid("one batch holds over 2 GiB of it")),
    }
}
