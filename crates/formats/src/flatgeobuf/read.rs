//! Finds the features by their lengths, so that runs of them decode independently.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, SchemaRef};
use flatgeobuf::packed_r_tree::PackedRTree;
use flatgeobuf::{
    Column, ColumnType, Feature, GeometryType, Header, size_prefixed_root_as_feature,
    size_prefixed_root_as_header,
};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::wkb::Dimensions;

use super::{MAGIC, geometry, properties};
use crate::builder::{BatchBuilder, Value};
use crate::guess::Guess;
use crate::rejects::Rows;
use crate::source::{
    Chunk, ChunkDecoder, GEOMETRY_COLUMN, MAX_BATCH_ROWS, MAX_ROW_BYTES, Source, chunked_source,
    feature_schema,
};
use crate::survey::{Run, runs, survey};
use crate::types::with_extension;
use crate::{Error, InputFile, ReadOptions, Result, resolve_schema};

const MAX_HEADER_BYTES: u64 = 10 << 20;

pub(crate) fn open(file: InputFile, options: &ReadOptions) -> Result<Source> {
    let start = file.reader().array_at::<12>(0)?.ok_or_else(cut_short)?;
    if start[3] != MAGIC[3] {
        let version = start[3];
        return Err(Error::Invalid(format!(
            "it is FlatGeobuf version {version}; only 3 is read"
        )));
    }
    let header_len = u64::from(u32::from_le_bytes(start.as_chunks().0[2]));
    let bytes = file.read(8..12 + header_len.min(MAX_HEADER_BYTES))?;
    let header = size_prefixed_root_as_header(&bytes);
    let header = header.map_err(|_| Error::invalid("its header is damaged"))?;
    let index_len = match (header.features_count(), header.index_node_size()) {
        (0, _) | (_, 0) => 0,
        (count, size @ 2..) if count < file.len() => PackedRTree::index_size(count as usize, size),
        _ => return Err(Error::invalid("its header is damaged")),
    };
    let columns: Vec<Column> = header.columns().into_iter().flatten().collect();
    let types: Vec<_> = columns.iter().map(Column::type_).collect();
    let (chunks, times) = cut(&file, 12 + header_len + index_len as u64, &types)?;
    let rows = chunks.last().map_or(0, |chunk| chunk.rows.end);
    if ![0, rows].contains(&header.features_count()) {
        let stated = header.features_count();
        return Err(Error::Invalid(format!(
            "it has {rows} features, but its header says {stated}"
        )));
    }

    let fields = columns.iter().zip(times).map(|(column, time)| {
        let shared = properties::TYPES
            .into_iter()
            .find(|(own, _)| *own == column.type_());
        match (column.type_(), shared) {
            (_, Some((_, data_type))) => Ok(Field::new(column.name(), data_type, true)),
            (ColumnType::Json, _) => {
                let text = Field::new(column.name(), DataType::Utf8, true);
                Ok(with_extension(text, "arrow.json", String::new()))
            }
            (ColumnType::DateTime, _) => Ok(Field::new(column.name(), time.time_type(), true)),
            _ => Err(Error::invalid("its type is unknown").in_column(column.name())),
        }
    });
    let geometry = Some((GEOMETRY_COLUMN, crs(&header)?));
    let declared = Arc::new(feature_schema(fields.collect::<Result<_>>()?, geometry));
    let schema = Arc::new(resolve_schema(&declared, options)?);
    let decoder = Decoder {
        declared,
        types,
        geometry_type: header.geometry_type(),
        dimensions: Dimensions::new(header.has_z(), header.has_m()),
    };
    Ok(chunked_source(file, schema, chunks, decoder))
}

fn crs(header: &Header) -> Result<Option<Crs>> {
    let Some(crs) = header.crs() else {
        return Ok(None);
    };
    let code = crs.code_string().map(String::from);
    let code = code.or((crs.code() > 0).then(|| crs.code().to_string()));
    let named = code.map(|code| format!("{}:{code}", crs.org().unwrap_or("EPSG")));
    crate::schema::crs_of(named.as_deref(), crs.wkt())
}

fn cut_short() -> Error {
    Error::invalid("the file is cut short")
}

/// The chunks, and what each `DateTime` holds: a date, or a time with or without a zone.
fn cut(file: &InputFile, start: u64, types: &[ColumnType]) -> Result<(Vec<Chunk>, Vec<Guess>)> {
    if start > file.len() {
        return Err(cut_short());
    }
    let measure =
        |bytes: &[u8], start, _| match bytes.first_chunk().copied().map(u32::from_le_bytes) {
            Some(len) if len as usize > MAX_ROW_BYTES => Err(Error::Invalid(format!(
                "the feature at byte {start} is damaged"
            ))),
            _ => Ok(split(bytes)
                .take(MAX_BATCH_ROWS as usize)
                .map(<[u8]>::len)
                .sum()),
        };
    let is_time = |column: &ColumnType| *column == ColumnType::DateTime;
    let look = |run: Result<Run>| {
        let ((place, bytes), mut guesses) = (run?, vec![Guess::TIME; types.len()]);
        let timed = if types.iter().any(is_time) {
            &bytes[..]
        } else {
            &[]
        };
        for (feature, _) in features(timed).flatten() {
            // Decoding finds the damage again.
            let _ = properties::for_each(own_properties(&feature), types, |column, value| {
                if let Value::Text(text) = value {
                    guesses[column].observe(text);
                }
            });
        }
        Ok((place, split(&bytes).count() as u64, guesses))
    };
    let (mut chunks, mut all) = (Vec::new(), vec![Guess::TIME; types.len()]);
    survey(runs(file, start, measure), look, |(place, count, own)| {
        (all.iter_mut().zip(&own)).for_each(|(all, own)| all.merge(own));
        Chunk::add(&mut chunks, place, count);
        Ok(())
    })?;
    Ok((chunks, all))
}

/// The bytes of each whole feature.
fn split(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let len = 4 + u32::from_le_bytes(*bytes.first_chunk()?) as usize;
        bytes.split_off(..len)
    })
}

/// Each with its length.
fn features(bytes: &[u8]) -> impl Iterator<Item = Result<(Feature<'_>, usize)>> {
    split(bytes).map(|own| match size_prefixed_root_as_feature(own) {
        Ok(feature) => Ok((feature, own.len())),
        Err(_) => Err(Error::invalid("it is damaged")),
    })
}

fn own_properties<'a>(feature: &Feature<'a>) -> &'a [u8] {
    feature.properties().map_or(&[], |bytes| bytes.bytes())
}

struct Decoder {
    declared: SchemaRef,
    types: Vec<ColumnType>,
    geometry_type: GeometryType,
    dimensions: Dimensions,
}

impl ChunkDecoder for Decoder {
    fn decode(&self, file: &InputFile, chunk: &Chunk) -> Result<Rows> {
        let bytes = file.read(chunk.bytes.clone())?;
        let mut batch = BatchBuilder::new(&self.declared, chunk.row_count());
        let mut wkb = Vec::new();
        for feature in features(&bytes) {
            if let Err(cause) =
                feature.and_then(|(own, len)| self.add(&own, len, &mut batch, &mut wkb))
            {
                batch.refuse(cause);
            }
            batch.end_row();
        }
        batch.finish()
    }
}

impl Decoder {
    fn add(
        &self,
        feature: &Feature,
        len: usize,
        batch: &mut BatchBuilder,
        wkb: &mut Vec<u8>,
    ) -> Result<()> {
        if feature.columns().is_some_and(|own| !own.is_empty()) {
            return Err(Error::invalid(
                "features with columns of their own are not supported",
            ));
        }
        if let Some(own) = feature.geometry() {
            wkb.clear();
            if (own.type_(), self.geometry_type) != (GeometryType::Unknown, GeometryType::Unknown) {
                let written =
                    geometry::to_wkb(&own, self.geometry_type, self.dimensions, wkb, 4 * len);
                batch.set(self.types.len(), written.map(|()| Value::Bytes(wkb)));
            }
        }
        properties::for_each(own_properties(feature), &self.types, |column, value| {
            batch.set(column, Ok(value));
        })
    }
}
