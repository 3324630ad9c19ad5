//! Arrow IPC, as a file (Feather) or a stream.

mod check;
mod messages;
mod write;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, Field, SchemaRef};
use arrow::ipc::reader::{read_dictionary, read_record_batch};
use arrow::ipc::root_as_message;

use crate::source::{BATCH_BYTES, Batches, MAX_BATCH_ROWS, PartDecoder, Source, Wanted};
use crate::{Error, InputFile, ReadOptions, Result, resolve_schema};
use messages::Place;
pub(crate) use write::ArrowWriter;

struct ArrowFile {
    declared: SchemaRef,
    parts: Vec<Part>,
}

/// Messages that decode without the others.
struct Part {
    places: Vec<Place>,
    rows: Range<u64>,
}

pub(crate) fn open(file: InputFile, options: &ReadOptions) -> Result<Source> {
    let (declared, places) = messages::find(&file)?;
    // A dictionary holds for the batches that follow it.
    let is_one_part = places.iter().any(|place| place.is_dictionary);
    let mut parts: Vec<Part> = Vec::new();
    for place in places {
        let row = parts.last().map_or(0, |part| part.rows.end);
        let has_room = |part: &Part| {
            is_one_part
                || place.body.end.abs_diff(part.places[0].header.start) <= BATCH_BYTES as u64
        };
        let end = row + place.rows;
        match parts.last_mut() {
            Some(part) if has_room(part) => {
                part.places.push(place);
                part.rows.end = end;
            }
            _ => parts.push(Part {
                places: vec![place],
                rows: row..end,
            }),
        }
    }
    Ok(Source {
        file,
        schema: Arc::new(resolve_schema(&declared, options)?),
        rows: parts.last().map_or(0, |part| part.rows.end),
        parts: parts.len(),
        decoder: Box::new(ArrowFile {
            declared: Arc::new(declared),
            parts,
        }),
    })
}

impl PartDecoder for ArrowFile {
    fn decode(&self, source: &Source, part: usize, _: Wanted) -> Result<(u64, Batches)> {
        let Part { places, rows } = &self.parts[part];
        let end = places.iter().map(|place| place.body.end).max();
        let mut decoder = Decoder {
            file: source.file.clone(),
            end: end.unwrap_or_default(),
            held: Default::default(),
            declared: self.declared.clone(),
            dictionaries: HashMap::new(),
        };
        let batches = places.clone().into_iter();
        let batches = batches.filter_map(move |place| decoder.decode(&place).transpose());
        let slices = batches.flat_map(|batch| match batch {
            Ok(batch) => {
                let (rows, most) = (batch.num_rows(), MAX_BATCH_ROWS as usize);
                let slice = move |start| Ok(batch.slice(start, most.min(rows - start)).into());
                Box::new((0..rows).step_by(most).map(slice)) as Batches
            }
            Err(error) => Box::new(std::iter::once(Err(error))),
        });
        Ok((rows.start, Box::new(slices)))
    }
}

struct Decoder {
    file: InputFile,
    /// Where the part ends.
    end: u64,
    /// The bytes last read, which the batches share, and where they start.
    held: (u64, Buffer),
    declared: SchemaRef,
    dictionaries: HashMap<i64, ArrayRef>,
}

impl Decoder {
    /// `None` for a dictionary.
    fn decode(&mut self, place: &Place) -> Result<Option<RecordBatch>> {
        let start = place.header.start;
        if start < self.held.0 || place.body.end > self.held.0 + self.held.1.len() as u64 {
            let ahead = self.end.min(start + BATCH_BYTES as u64);
            self.held = (
                start,
                self.file.read(start..place.body.end.max(ahead))?.into(),
            );
        }
        let bytes = |range: &Range<u64>| {
            let (offset, len) = (range.start - self.held.0, range.end - range.start);
            self.held.1.slice_with_length(offset as usize, len as usize)
        };
        let (header, body) = (bytes(&place.header), bytes(&place.body));
        let message = root_as_message(&header).map_err(|_| damaged())?;
        let (version, schema) = (message.version(), self.declared.clone());
        if let Some(batch) = message.header_as_record_batch() {
            check::batch(
                batch,
                &body,
                schema.fields().iter().map(|own| own.data_type()),
            )?;
            let read = read_record_batch(&body, batch, schema, &self.dictionaries, None, &version);
            return Ok(Some(read?));
        }
        let dictionary = message.header_as_dictionary_batch().ok_or_else(damaged)?;
        #[expect(
            deprecated,
            reason = "the library finds a dictionary's column this way too"
        )]
        let fields = schema.fields_with_dict_id(dictionary.id());
        let (Some(DataType::Dictionary(_, values)), Some(batch)) = (
            fields.first().copied().map(Field::data_type),
            dictionary.data(),
        ) else {
            return Err(damaged());
        };
        check::batch(batch, &body, [&**values])?;
        read_dictionary(&body, dictionary, &schema, &mut self.dictionaries, &version)?;
        Ok(None)
    }
}

fn damaged() -> Error {
    Error::invalid("the Arrow data is damaged or cut short")
}
