//! GeoJSON. It has no schema, so every feature is read for its types before any becomes a row. As far
//! as there is room, that pass keeps what it has read.

mod columns;
mod document;
mod feature;
mod inference;
mod lines;
mod properties;
mod rows;
mod scanner;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::GeometryType;

use crate::rejects::Rows;
use crate::schema::mark_inferred;
use crate::source::{Chunk, ChunkDecoder, GEOMETRY_COLUMN, Source, chunked_source};
use crate::survey::{Run, survey};
use crate::types::Inferred;
use crate::{Error, InputFile, ReadOptions, Result, resolve_schema};
use document::{Document, for_each_feature};
use inference::{Inference, Keys};
use rows::{Arrays, Cells};

/// What one pass over a file has found.
pub(crate) struct Survey {
    file: InputFile,
    document: Document,
    inference: Inference,
    kept: Kept,
}

/// The rows of some chunks, by where they start in the file.
type Kept = HashMap<u64, Arrays>;

struct Decoder {
    columns: Arc<Columns>,
    separator: Option<u8>,
    kept: Mutex<Kept>,
}

/// The columns of all files of a load: the id if any feature has one, properties, geometry.
struct Columns {
    types: Inference,
    /// With the geometry not yet marked.
    schema: SchemaRef,
}

impl Survey {
    pub fn of(file: InputFile, has_lines: bool, options: &ReadOptions) -> Result<Self> {
        let mut document = Document::scan(&file, has_lines)?;
        let mut whole = Inference::default();
        whole.observe_crs(document.crs.as_ref())?;
        let look = |run: Result<Run>| {
            let (bytes, text) = run?;
            let (mut inference, mut count, mut outcome) = (Inference::default(), 0, Ok(()));
            let mut cells = options.room.is_left().then(|| Cells::new(&text));
            for_each_feature(&text, document.separator, |feature, text| {
                if outcome.is_ok() {
                    outcome = match feature {
                        Err(error) if options.rejects.is_none() => Err(error),
                        feature => {
                            let observed =
                                feature.iter().try_for_each(|own| inference.observe(own));
                            if let Some(cells) = &mut cells {
                                cells.push(feature, text, &inference.properties);
                            }
                            observed
                        }
                    }
                    .map_err(|error| (error, count));
                }
                count += 1;
            });
            let arrays = cells
                .filter(|_| outcome.is_ok())
                .map(|cells| cells.finish(&inference));
            let arrays = arrays
                .transpose()?
                .inspect(|own| options.room.take(own.bytes()));
            Ok((bytes, count, outcome.map(|()| inference), arrays))
        };
        let (mut chunks, mut kept) = (Vec::<Chunk>::new(), HashMap::new());
        survey(
            document.runs(&file),
            look,
            |(bytes, count, outcome, arrays)| {
                let first = chunks.last().map_or(0, |chunk| chunk.rows.end);
                kept.extend(arrays.map(|arrays| (bytes.start, arrays)));
                Chunk::add(&mut chunks, bytes, count);
                whole.merge(outcome.map_err(|(error, row)| error.in_row(first + row))?)
            },
        )?;
        document.chunks = chunks;
        Ok(Self {
            file,
            document,
            inference: whole,
            kept,
        })
    }
}

/// Types the files together, since a key or a wider type may show up in any of them.
pub(crate) fn sources(mut surveys: Vec<Survey>, options: &ReadOptions) -> Result<Vec<Source>> {
    let (mut all, mut crss) = (Inference::default(), Vec::new());
    for survey in &mut surveys {
        let mut inference = std::mem::take(&mut survey.inference);
        crss.push(inference.crs.take());
        all.merge(inference).map_err(|e| e.at(survey.file.name()))?;
    }
    let columns = Arc::new(Columns::new(all));
    let files = surveys.into_iter().zip(crss).map(|(survey, crs)| {
        let Survey {
            file,
            document,
            kept,
            ..
        } = survey;
        // RFC 7946 has no `crs` member, so its absence does not overrule the user.
        let crs = crs.or(options.crs.clone()).unwrap_or(Crs::WGS84);
        let schema = resolve_schema(&columns.declared_schema(crs), options);
        let schema = Arc::new(schema.map_err(|error| error.at(file.name()))?);
        let decoder = Decoder {
            columns: columns.clone(),
            separator: document.separator,
            kept: kept.into(),
        };
        Ok(chunked_source(file, schema, document.chunks, decoder))
    });
    files.collect()
}

impl Columns {
    fn new(inference: Inference) -> Self {
        let properties: &Keys = &inference.properties;
        // Properties keep their names, except that the geometry comes first to its own.
        let free_name = |wanted: &str, otherwise: &str| {
            let numbered = (2..).map(|number| format!("{otherwise}_{number}"));
            let mut names = [wanted, otherwise]
                .map(String::from)
                .into_iter()
                .chain(numbered);
            let is_free = |name: &String| name != GEOMETRY_COLUMN && !properties.contains(name);
            names.find(is_free).expect("the numbers never end")
        };
        let id = inference.id.as_ref();
        let id = id.map(|id| Field::new(free_name("id", "feature_id"), id.data_type(), true));
        let property_fields = properties.iter().map(|(key, kind)| {
            let name = match key {
                GEOMETRY_COLUMN => free_name(key, "geometry_property"),
                _ => key.to_owned(),
            };
            Field::new(name, kind.data_type(), true)
        });
        let geometry = Field::new(GEOMETRY_COLUMN, DataType::Binary, true);
        let fields = id.into_iter().chain(property_fields).chain([geometry]);
        Self {
            schema: Arc::new(Schema::new(fields.collect::<Vec<_>>())),
            types: inference,
        }
    }

    fn declared_schema(&self, crs: Crs) -> Schema {
        let mut fields = self.schema.fields().to_vec();
        let geometry = GeometryType::planar(Some(crs)).to_field(GEOMETRY_COLUMN, DataType::Binary);
        fields.pop();
        fields.push(Arc::new(geometry));
        mark_inferred(Schema::new(fields), Inferred::FromJson)
    }
}

impl ChunkDecoder for Decoder {
    fn decode(&self, file: &InputFile, chunk: &Chunk) -> Result<Rows> {
        let Columns { types, schema } = &*self.columns;
        let widened = |arrays: Arrays| Some((arrays.widened(types)?, arrays.faults));
        let kept =
            (self.kept.lock().unwrap_or_else(PoisonError::into_inner)).remove(&chunk.bytes.start);
        let (columns, faults) = match kept.and_then(widened) {
            Some(both) => both,
            None => {
                let text = file.read(chunk.bytes.clone())?;
                let mut cells = Cells::new(&text);
                for_each_feature(&text, self.separator, |feature, text| {
                    cells.push(feature, text, &types.properties);
                });
                let changed = || Error::invalid("it changed while it was being read");
                widened(cells.finish(types)?).ok_or_else(changed)?
            }
        };
        let batch = RecordBatch::try_new(schema.clone(), columns)?;
        Ok(Rows { batch, faults })
    }
}
