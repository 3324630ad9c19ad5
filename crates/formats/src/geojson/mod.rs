//! GeoJSON. It has no schema, so every feature is read once for its types before any becomes a row.

mod columns;
mod document;
mod feature;
mod inference;
mod lines;
mod properties;

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryBuilder, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::GeometryType;
use quadlake_geometry::geojson::Encoder;

use crate::rejects::{Fault, Rows};
use crate::schema::mark_inferred;
use crate::source::{Chunk, ChunkDecoder, GEOMETRY_COLUMN, Source, chunked_source};
use crate::survey::{Run, survey};
use crate::types::Inferred;
use crate::{InputFile, ReadOptions, Result, resolve_schema};
use document::{Document, for_each_feature};
use inference::{Inference, Keys};
use properties::Property;

/// What one pass over a file has found.
pub(crate) struct Survey {
    file: InputFile,
    document: Document,
    inference: Inference,
}

struct Decoder {
    columns: Arc<Columns>,
    separator: Option<u8>,
}

/// The columns of all files of a load: the id if any feature has one, properties, geometry.
struct Columns {
    has_id: bool,
    keys: Keys,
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
            for_each_feature(&text, document.separator, |feature, _| {
                if outcome.is_ok() && (feature.is_ok() || options.rejects.is_none()) {
                    let observed = feature.and_then(|feature| inference.observe(feature));
                    outcome = observed.map_err(|error| (error, count));
                }
                count += 1;
            });
            Ok((bytes, count, outcome.map(|()| inference)))
        };
        let mut chunks: Vec<Chunk> = Vec::new();
        survey(document.runs(&file), look, |(bytes, count, outcome)| {
            let first = chunks.last().map_or(0, |chunk| chunk.rows.end);
            Chunk::add(&mut chunks, bytes, count);
            whole.merge(outcome.map_err(|(error, row)| error.in_row(first + row))?)
        })?;
        document.chunks = chunks;
        Ok(Self {
            file,
            document,
            inference: whole,
        })
    }
}

/// Types the files together, since a key or a wider type may show up in any of them.
pub(crate) fn sources(surveys: Vec<Survey>, options: &ReadOptions) -> Result<Vec<Arc<dyn Source>>> {
    let mut all = Inference::default();
    let mut opened = Vec::new();
    for Survey {
        file,
        document,
        mut inference,
    } in surveys
    {
        let crs = inference.crs.take();
        all.merge(inference).map_err(|e| e.at(file.name()))?;
        opened.push((file, document, crs));
    }
    let columns = Arc::new(Columns::new(all));
    let files = opened.into_iter().map(
        |(
            file,
            Document {
                chunks, separator, ..
            },
            crs,
        )| {
            // RFC 7946 has no `crs` member, so its absence does not overrule the user.
            let crs = crs.or(options.crs.clone()).unwrap_or(Crs::WGS84);
            let schema = resolve_schema(&columns.declared_schema(crs), options);
            let schema = Arc::new(schema.map_err(|error| error.at(file.name()))?);
            let decoder = Decoder {
                columns: columns.clone(),
                separator,
            };
            Ok(chunked_source(file, schema, chunks, decoder))
        },
    );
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
            has_id: inference.id.is_some(),
            keys: inference.properties,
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
        let Columns {
            has_id,
            keys,
            schema,
        } = &*self.columns;
        let text = file.read(chunk.bytes.clone())?;
        let mut properties = vec![vec![Property::Null; chunk.row_count()]; keys.iter().count()];
        let (mut ids, mut faults) = (Vec::new(), Vec::new());
        let mut geometries = BinaryBuilder::with_capacity(chunk.row_count(), text.len() / 2);
        let mut encoder = Encoder::default();
        for_each_feature(&text, self.separator, |feature, text| {
            let cells = feature.and_then(|feature| {
                let wkb = feature.geometry.map(|geometry| encoder.encode(&geometry));
                Ok((feature.id, feature.properties, wkb.transpose()?))
            });
            let (id, own, wkb) = cells.unwrap_or_else(|cause| {
                let text = Some(String::from_utf8_lossy(text.trim_ascii()).into_owned());
                faults.push(Fault {
                    text,
                    ..Fault::new(ids.len(), None, cause)
                });
                (Property::Null, Vec::new(), None)
            });
            for (position, (key, value)) in own.into_iter().enumerate() {
                if let Some(column) = keys.find(&key, position) {
                    properties[column][ids.len()] = value;
                }
            }
            geometries.append_option(wkb);
            ids.push(id);
        });

        let mut arrays: Vec<ArrayRef> = Vec::new();
        if *has_id {
            arrays.push(columns::build_property(&ids, schema.field(0).data_type())?);
        }
        for (cells, field) in properties.iter().zip(&schema.fields()[arrays.len()..]) {
            arrays.push(columns::build_property(cells, field.data_type())?);
        }
        arrays.push(Arc::new(geometries.finish_cloned()));
        let batch = RecordBatch::try_new(schema.clone(), arrays)?;
        Ok(Rows { batch, faults })
    }
}
