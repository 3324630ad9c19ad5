//! GeoJSON. It has no schema, so every feature is read once for its types before any becomes a row.

mod columns;
mod document;
mod feature;
mod geometry;
mod inference;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryBuilder, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::GeometryType;
use rayon::prelude::*;

use crate::dataset::{Batches, Source, for_each_file};
use crate::schema::INFERRED_KEY;
use crate::{Error, InputFile, ReadOptions, Result, resolve_schema};
use document::{Chunk, Document};
use inference::{Inference, Keys};

const GEOMETRY_COLUMN: &str = "geometry";

pub(crate) struct GeoJsonFile {
    file: InputFile,
    chunks: Vec<Chunk>,
    columns: Arc<Columns>,
    schema: SchemaRef,
}

/// The columns of all files of a load: the id if any feature has one, properties, geometry.
struct Columns {
    has_id: bool,
    keys: Vec<String>,
    /// With the geometry not yet marked.
    schema: SchemaRef,
}

/// Opens files together, since a key or a wider type may show up in any of them.
pub(crate) async fn open(files: Vec<InputFile>, options: &ReadOptions) -> Result<Vec<GeoJsonFile>> {
    let surveys = for_each_file(files.clone(), |file| survey(&file)).await?;
    let mut all = Inference::default();
    let mut opened = Vec::new();
    for (file, (chunks, mut inference)) in files.into_iter().zip(surveys) {
        let crs = inference.crs.take();
        all.merge(inference).map_err(|e| e.at(file.name()))?;
        opened.push((file, chunks, crs));
    }
    let columns = Arc::new(Columns::new(&all));
    let files = opened.into_iter().map(|(file, chunks, crs)| {
        // RFC 7946 has no `crs` member, so its absence does not overrule the user.
        let crs = crs.or(options.crs.clone()).unwrap_or(Crs::WGS84);
        let schema = resolve_schema(&columns.declared_schema(crs), options);
        Ok(GeoJsonFile {
            schema: Arc::new(schema.map_err(|error| error.at(file.name()))?),
            columns: columns.clone(),
            file,
            chunks,
        })
    });
    files.collect()
}

fn survey(file: &InputFile) -> Result<(Vec<Chunk>, Inference)> {
    let Document { chunks, crs } = Document::scan(file)?;
    let mut whole = Inference::default();
    whole.observe_crs(crs.as_ref())?;
    // In waves, so that a bad row is reported soon and always the first one.
    for wave in chunks.chunks(4 * rayon::current_num_threads()) {
        let surveys = wave.par_iter().map(|chunk| {
            let mut inference = Inference::default();
            chunk.for_each_feature(file, |feature| inference.observe(feature))?;
            Ok(inference)
        });
        for inference in surveys.collect::<Vec<Result<_>>>() {
            whole.merge(inference?)?;
        }
    }
    Ok((chunks, whole))
}

impl Columns {
    fn new(inference: &Inference) -> Self {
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
            has_id: inference.id.is_some(),
            keys: properties.iter().map(|(key, _)| key.to_owned()).collect(),
            schema: Arc::new(Schema::new(fields.collect::<Vec<_>>())),
        }
    }

    fn declared_schema(&self, crs: Crs) -> Schema {
        let mut fields = self.schema.fields().to_vec();
        let geometry = GeometryType::planar(Some(crs)).to_field(GEOMETRY_COLUMN, DataType::Binary);
        fields.pop();
        fields.push(Arc::new(geometry));
        Schema::new_with_metadata(
            fields,
            HashMap::from([(INFERRED_KEY.into(), String::new())]),
        )
    }
}

impl Source for GeoJsonFile {
    fn file(&self) -> &InputFile {
        &self.file
    }

    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn rows(&self) -> u64 {
        self.chunks.last().map_or(0, |chunk| chunk.rows.end)
    }

    fn parts(&self) -> usize {
        self.chunks.len()
    }

    fn decode(&self, part: usize) -> Result<(u64, Batches)> {
        let chunk = &self.chunks[part];
        let (mut ids, mut properties) = (Vec::new(), Vec::new());
        let mut geometries = BinaryBuilder::new();
        let mut encoder = geometry::Encoder::default();
        chunk.for_each_feature(&self.file, |feature| {
            let wkb = feature.geometry.map(|geometry| encoder.encode(&geometry));
            geometries.append_option(wkb.transpose()?);
            ids.push(feature.id);
            properties.push(feature.properties);
            Ok(())
        })?;

        let Columns {
            has_id,
            keys,
            schema,
        } = &*self.columns;
        let id_values = has_id.then(|| ids.iter().collect());
        let key_values = (keys.iter()).map(|key| properties.iter().map(|all| &all[key]).collect());
        let values = id_values.into_iter().chain(key_values).zip(schema.fields());
        let mut arrays: Vec<ArrayRef> = values
            .map(|(values, field): (Vec<_>, _)| columns::build(&values, field.data_type()))
            .collect();
        arrays.push(Arc::new(geometries.finish()));
        let batch = RecordBatch::try_new(schema.clone(), arrays).map_err(Error::from);
        Ok((chunk.rows.start, Box::new(std::iter::once(batch))))
    }
}
