//! CSV and TSV. Every row is read once for its types before any is decoded.

mod geometry;
mod header;
mod records;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use quadlake_geometry::field::GeometryType;

use crate::builder::{BatchBuilder, Value};
use crate::guess::{Guess, parse_cell};
use crate::rejects::Rows;
use crate::schema::mark_inferred;
use crate::source::{Chunk, ChunkDecoder, Source, chunked_source};
use crate::survey::{Run, survey};
use crate::types::Inferred;
use crate::{Error, InputFile, ReadOptions, Result, resolve_schema};
use geometry::GeometryColumns;
use header::Header;

/// What one pass over a file has found.
pub(crate) struct Survey {
    file: InputFile,
    header: Header,
    chunks: Vec<Chunk>,
    /// One for each field.
    guesses: Vec<Guess>,
}

impl Survey {
    pub fn of(file: InputFile, options: &ReadOptions) -> Result<Self> {
        let header = Header::read(&file, options.delimiter)?;
        // Between commas, a quoted `1,5` is as likely a list as a number.
        let open = match header.dialect.delimiter {
            b',' => Guess::NO_DECIMAL_COMMA,
            _ => Guess::ANY,
        };
        let mut guesses = vec![open; header.names.len()];
        let mut chunks: Vec<Chunk> = Vec::new();
        let look = |run: Result<Run>| {
            let (bytes, text) = run?;
            let (mut guesses, mut rows) = (vec![open; header.names.len()], 0);
            header.dialect.for_each(&text, |record, _| {
                rows += 1;
                if header.check_width(record).is_ok() {
                    (guesses.iter_mut().zip(record)).for_each(|(guess, cell)| guess.observe(cell));
                }
            });
            Ok((bytes, rows, guesses))
        };
        let runs = header.dialect.runs(&file, header.end);
        survey(runs, look, |(bytes, count, own)| {
            (guesses.iter_mut().zip(&own)).for_each(|(all, own)| all.merge(own));
            Chunk::add(&mut chunks, bytes, count);
            Ok(())
        })?;
        Ok(Self {
            file,
            header,
            chunks,
            guesses,
        })
    }
}

/// Types the files together, since a wider type may show up in any of them.
pub(crate) fn sources(surveys: Vec<Survey>, options: &ReadOptions) -> Result<Vec<Source>> {
    let mut guesses: HashMap<String, Guess> = HashMap::new();
    for survey in &surveys {
        for (name, own) in survey.header.names.iter().zip(&survey.guesses) {
            guesses.entry(name.clone()).or_insert(Guess::ANY).merge(own);
        }
    }
    let source = |Survey {
                      file,
                      mut header,
                      chunks,
                      ..
                  }| {
        let geometry = GeometryColumns::of(&header, options);
        header.sample.clear();
        let (mut fields, mut positions) = (Vec::new(), Vec::new());
        for (position, name) in header.names.iter().enumerate() {
            let data_type = guesses[name].data_type();
            fields.push(match geometry.texts.iter().find(|(own, _)| own == name) {
                Some((_, crs)) => GeometryType::planar(crs.clone()).to_field(name, DataType::Utf8),
                None if geometry.is_ordinate(name) => Field::new(name, DataType::Float64, true),
                None if data_type.is_null() && !header.is_named[position] => continue,
                None => Field::new(name, data_type, true),
            });
            positions.push(position);
        }
        let declared = Arc::new(mark_inferred(Schema::new(fields), Inferred::FromText));
        let has_points = geometry.points.is_some();
        let options = ReadOptions {
            point_columns: geometry.points,
            ..options.clone()
        };
        let schema = resolve_schema(&declared, &options).map_err(|error| error.at(file.name()))?;
        let decoder = Decoder {
            header,
            declared,
            positions,
            has_points,
        };
        let schema = Arc::new(schema);
        Ok(chunked_source(file, schema, chunks, decoder))
    };
    surveys.into_iter().map(source).collect()
}

struct Decoder {
    header: Header,
    declared: SchemaRef,
    /// For each column, the field that holds it.
    positions: Vec<usize>,
    has_points: bool,
}

impl ChunkDecoder for Decoder {
    fn decode(&self, file: &InputFile, chunk: &Chunk) -> Result<Rows> {
        let text = file.read(chunk.bytes.clone())?;
        let mut batch = BatchBuilder::new(&self.declared, chunk.row_count());
        self.header.dialect.for_each(&text, |record, at| {
            if let Err(cause) = self.header.check_width(record) {
                batch.refuse(cause);
            }
            // A spreadsheet's sums of longitudes and latitudes would pass for a point.
            let is_last = batch.rows() + 1 == chunk.row_count() && chunk.bytes.end == file.len();
            if self.has_points && is_last && record[0].trim_ascii().eq_ignore_ascii_case(b"total") {
                batch.refuse(Error::invalid("it is a row of totals; remove it"));
            }
            let fields = self.declared.fields().iter().zip(&self.positions);
            for (column, (field, &position)) in fields.enumerate() {
                let value = match (
                    record.get(position).map(|cell| &cell[..]),
                    field.data_type(),
                ) {
                    (None | Some(b""), _) => continue,
                    (Some(cell), DataType::Utf8) => Ok(Value::Text(cell)),
                    (Some(cell), data_type) => parse_cell(cell, data_type),
                };
                batch.set(column, value);
            }
            batch.quote(|| &text[at]);
            batch.end_row();
        });
        batch.finish()
    }
}
