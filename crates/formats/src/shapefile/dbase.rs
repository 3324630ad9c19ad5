//! dBASE tables: records of fixed-width text.

use std::ops::Range;

use arrow::datatypes::{DataType, Field};
use bytes::Bytes;
use chrono::NaiveDate;

use super::sidecar_text;
use crate::builder::{BatchBuilder, Value};
use crate::charset::Charset;
use crate::guess::parse_cell;
use crate::source::BATCH_BYTES;
use crate::{Error, InputFile, ReadOptions, Result};

/// Whole numbers of up to this many characters fit in 64 bits.
const INTEGER_WIDTH: usize = 18;

pub(super) struct Table {
    file: InputFile,
    charset: Charset,
    columns: Vec<Column>,
    start: u64,
    pub record_len: usize,
    /// With the deleted ones.
    pub rows: u64,
}

struct Column {
    name: String,
    /// The letter of its type.
    kind: u8,
    data_type: DataType,
    place: Range<usize>,
}

impl Table {
    /// `main` is the file beside which a `.cpg` may lie.
    pub fn open(file: InputFile, main: &InputFile, options: &ReadOptions) -> Result<Self> {
        let damaged = || Error::invalid("it is damaged, or no DBF file");
        let header = file.read(0..1 << 16)?;
        let fixed: &[u8; 32] = header.first_chunk().ok_or_else(damaged)?;
        let rows = u64::from(u32::from_le_bytes(fixed.as_chunks().0[1]));
        let [start, record_len] =
            [4, 5].map(|at| usize::from(u16::from_le_bytes(fixed.as_chunks().0[at])));
        if record_len == 0 || start as u64 + rows * record_len as u64 > file.len() {
            return Err(Error::invalid("it is damaged or cut short"));
        }
        let charset = charset(options.charset.clone(), main, fixed[29])?;

        let mut columns: Vec<Column> = Vec::new();
        let descriptors = header
            .get(32..start)
            .ok_or_else(damaged)?
            .as_chunks::<32>()
            .0;
        for descriptor in descriptors.iter().take_while(|own| own[0] != b'\r') {
            let name = descriptor[..11]
                .split(|&byte| byte == 0)
                .next()
                .unwrap_or_default();
            let name = charset
                .decode(name)
                .map_err(|error| error.at("a column's name"))?;
            let (kind, width, decimals) =
                (descriptor[11], usize::from(descriptor[16]), descriptor[17]);
            let data_type = match (kind, width) {
                (b'N' | b'F', _) if decimals > 0 => DataType::Float64,
                (b'N' | b'F', _) | (b'I', 4) => DataType::Int64,
                (b'D', _) => DataType::Date32,
                (b'L', _) => DataType::Boolean,
                (b'C' | b'M', _) => DataType::Utf8,
                _ => {
                    let cause = format!("the DBF type {} is not supported", kind.escape_ascii());
                    return Err(Error::Invalid(cause).in_column(&name));
                }
            };
            let first = columns.last().map_or(1, |last| last.place.end);
            let (name, place) = (name.trim().to_owned(), first..first + width);
            columns.push(Column {
                name,
                kind,
                data_type,
                place,
            });
        }
        if columns
            .last()
            .is_some_and(|last| last.place.end > record_len)
        {
            return Err(damaged());
        }
        let mut table = Self {
            file,
            charset,
            columns,
            start: start as u64,
            record_len,
            rows,
        };
        table.widen_integers()?;
        Ok(table)
    }

    /// A wide column with no decimals holds 64-bit ids as often as it holds floats.
    fn widen_integers(&mut self) -> Result<()> {
        let is_open =
            |own: &Column| own.data_type == DataType::Int64 && own.place.len() > INTEGER_WIDTH;
        let step = self.rows_in(BATCH_BYTES);
        for first in (0..self.rows).step_by(step as usize) {
            if !self.columns.iter().any(is_open) {
                break;
            }
            let records = self.read(&(first..self.rows.min(first + step)))?;
            for column in self.columns.iter_mut().filter(|own| is_open(own)) {
                let mut cells = records
                    .chunks_exact(self.record_len)
                    .map(|r| &r[column.place.clone()]);
                if cells.any(|cell| column.value(cell).is_err()) {
                    column.data_type = DataType::Float64;
                }
            }
        }
        Ok(())
    }

    pub fn fields(&self) -> Vec<Field> {
        let field = |own: &Column| Field::new(&own.name, own.data_type.clone(), true);
        self.columns.iter().map(field).collect()
    }

    /// At least one.
    pub fn rows_in(&self, bytes: usize) -> u64 {
        (bytes / self.record_len).max(1) as u64
    }

    pub fn read(&self, rows: &Range<u64>) -> Result<Bytes> {
        let offset = |row: u64| self.start + row * self.record_len as u64;
        Ok(self.file.read(offset(rows.start)..offset(rows.end))?)
    }

    pub fn is_deleted(record: &[u8]) -> bool {
        record[0] == b'*'
    }

    /// Sets the first columns of the batch's current row.
    pub fn decode(&self, record: &[u8], batch: &mut BatchBuilder) {
        for (index, column) in self.columns.iter().enumerate() {
            let cell = &record[column.place.clone()];
            if column.data_type != DataType::Utf8 {
                batch.set(index, column.value(cell));
                continue;
            }
            match self.charset.decode(unpadded(cell)) {
                Ok(text) if text.is_empty() => {}
                Ok(text) => batch.set(index, Ok(Value::Text(text.as_bytes()))),
                Err(cause) => batch.set(index, Err(cause)),
            }
        }
    }
}

impl Column {
    /// Of any type but text.
    fn value(&self, cell: &[u8]) -> Result<Value<'static>> {
        if let (b'I', Some(&bytes)) = (self.kind, cell.first_chunk()) {
            return Ok(Value::Integer(i32::from_le_bytes(bytes).into()));
        }
        Ok(match (self.kind, unpadded(cell).trim_ascii_start()) {
            (_, [] | [b'*' | b'?', ..]) | (b'D', b"00000000" | b"0") => Value::Null,
            (b'L', [letter, ..]) => Value::Boolean(b"TtYy1".contains(letter)),
            (b'D', cell) => {
                let text = String::from_utf8_lossy(cell);
                let date = NaiveDate::parse_from_str(&text, "%Y%m%d");
                let date = date.map_err(|_| Error::Invalid(format!("{text:?} is not a date")))?;
                Value::Integer(date.to_epoch_days().into())
            }
            (_, cell) => parse_cell(cell, &self.data_type)?,
        })
    }
}

/// Up to any NUL, without the spaces that fill it up.
fn unpadded(cell: &[u8]) -> &[u8] {
    let mut cell = &cell[..memchr::memchr(0, cell).unwrap_or(cell.len())];
    while let Some(rest) = cell.strip_suffix(b"        ") {
        cell = rest;
    }
    cell.trim_ascii_end()
}

/// The one that the user names, else the `.cpg`, else the header's language driver, else UTF-8.
fn charset(given: Option<String>, main: &InputFile, driver: u8) -> Result<Charset> {
    let declared = match driver {
        0x01 | 0x09 | 0x0b | 0x0d | 0x0f | 0x11 | 0x15 | 0x18 | 0x19 | 0x1b => "437",
        0x02 | 0x0a | 0x0e | 0x10 | 0x12 | 0x14 | 0x16 | 0x1a | 0x1d | 0x25 | 0x37 => "850",
        0x1f | 0x22 | 0x23 | 0x40 | 0x64 | 0x87 => "852",
        0x03 | 0x57..=0x59 => "1252",
        0x13 | 0x7b => "932",
        0x4d | 0x7a => "936",
        0x4e | 0x79 => "949",
        0x4f | 0x78 => "950",
        0x50 | 0x7c => "874",
        0x26 | 0x65 => "866",
        0x7d => "1255",
        0x7e => "1256",
        0xc8 => "1250",
        0xc9 => "1251",
        0xca => "1254",
        0xcb => "1253",
        0xcc => "1257",
        _ => "UTF-8",
    };
    let named = match given {
        None => sidecar_text(main, "cpg")?,
        given => given,
    };
    match Charset::named(named.as_deref().unwrap_or(declared))? {
        Charset::Web(encoding) if encoding.name().starts_with("UTF-16") => Err(Error::invalid(
            "its character set is given as UTF-16, which DBF cannot hold; name another with --charset",
        )),
        charset => Ok(charset),
    }
}
