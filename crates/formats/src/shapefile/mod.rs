//! Shapefiles: shapes in a `.shp`, attributes in a `.dbf`, and the CRS in a `.prj`.

mod dbase;
mod rings;
mod shape;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use quadlake_geometry::crs::Crs;

use crate::builder::{BatchBuilder, Value};
use crate::rejects::Rows;
use crate::schema::crs_of;
use crate::source::{
    BATCH_BYTES, Chunk, ChunkDecoder, GEOMETRY_COLUMN, MAX_BATCH_ROWS, MAX_ROW_BYTES, Source,
    chunked_source, feature_schema,
};
use crate::{Error, InputFile, ReadOptions, Result, resolve_schema};
use dbase::Table;

const HEADER_BYTES: u64 = 100;
const MAX_SIDECAR_BYTES: u64 = 1 << 20;

pub(crate) fn open(file: InputFile, options: &ReadOptions) -> Result<Source> {
    let missing = || Error::invalid("its .dbf file is missing; a Shapefile is several files");
    let attributes = file.sidecar("dbf")?.ok_or_else(missing)?;
    let table =
        Table::open(attributes.clone(), &file, options).map_err(|e| e.at(attributes.name()))?;
    let index = file.sidecar("shx")?;
    let chunks = cut(
        &file,
        index.as_ref(),
        table.rows_in(BATCH_BYTES).min(MAX_BATCH_ROWS),
    )?;
    let shapes = chunks.last().map_or(0, |chunk| chunk.rows.end);
    if shapes != table.rows {
        let rows = table.rows;
        return Err(Error::Invalid(format!(
            "it has {shapes} shapes, but its .dbf has {rows} rows"
        )));
    }
    let geometry = Some((GEOMETRY_COLUMN, crs(&file, options)?));
    let declared = Arc::new(feature_schema(table.fields(), geometry));
    let schema = Arc::new(resolve_schema(&declared, options)?);
    let decoder = Decoder {
        declared,
        table,
        index,
        has_shapes: true,
    };
    Ok(chunked_source(file, schema, chunks, decoder))
}

/// A `.dbf` by itself.
pub(crate) fn open_table(file: InputFile, options: &ReadOptions) -> Result<Source> {
    let table = Table::open(file.clone(), &file, options)?;
    let step = table.rows_in(BATCH_BYTES);
    let chunk = |first: u64| Chunk {
        bytes: 0..0,
        rows: first..table.rows.min(first + step),
    };
    let chunks = (0..table.rows).step_by(step as usize).map(chunk).collect();
    let declared = Arc::new(feature_schema(table.fields(), None));
    let schema = Arc::new(resolve_schema(&declared, options)?);
    let decoder = Decoder {
        declared,
        table,
        index: None,
        has_shapes: false,
    };
    Ok(chunked_source(file, schema, chunks, decoder))
}

/// The text of a `.prj` or `.cpg`, unless it is missing or blank.
fn sidecar_text(file: &InputFile, extension: &str) -> Result<Option<String>> {
    let bytes = file
        .sidecar(extension)?
        .map(|own| own.read(0..MAX_SIDECAR_BYTES))
        .transpose()?;
    let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}' || c == '\0');
    Ok((!text.is_empty()).then(|| text.to_owned()))
}

/// `--crs` stands in for a `.prj` that cannot be read.
fn crs(file: &InputFile, options: &ReadOptions) -> Result<Option<Crs>> {
    match crs_of(None, sidecar_text(file, "prj")?.as_deref()) {
        Err(_) if options.crs.is_some() => Ok(None),
        crs => crs.map_err(|error| error.at("its .prj, for which --crs can stand in")),
    }
}

/// Offsets and lengths are big-endian, in words of two bytes.
fn words(bytes: [u8; 4]) -> u64 {
    2 * u64::from(u32::from_be_bytes(bytes))
}

/// Editors leave shapes out of order, and gaps between them, which only the index knows.
fn cut(file: &InputFile, index: Option<&InputFile>, max_rows: u64) -> Result<Vec<Chunk>> {
    let listing = index.unwrap_or(file);
    let (mut reader, mut position, mut chunks) =
        (listing.reader(), HEADER_BYTES, Vec::<Chunk>::new());
    while let Some(entry) = reader.array_at::<8>(position)? {
        let [offset, len] = [0, 1].map(|half| words(entry.as_chunks().0[half]));
        let start = if index.is_some() { offset } else { position };
        let end = start + 8 + len;
        if end > file.len() || len > MAX_ROW_BYTES as u64 {
            let row = chunks.last().map_or(0, |chunk| chunk.rows.end);
            return Err(Error::invalid("the file is cut short or damaged").in_row(row));
        }
        Chunk::add_row(&mut chunks, start..end, max_rows);
        position = if index.is_some() { position + 8 } else { end };
    }
    Ok(chunks)
}

struct Decoder {
    declared: SchemaRef,
    table: Table,
    index: Option<InputFile>,
    has_shapes: bool,
}

impl ChunkDecoder for Decoder {
    fn decode(&self, file: &InputFile, chunk: &Chunk) -> Result<Rows> {
        let entries = HEADER_BYTES + 8 * chunk.rows.start..HEADER_BYTES + 8 * chunk.rows.end;
        let entries = self
            .index
            .as_ref()
            .map(|index| index.read(entries))
            .transpose()?;
        let (shapes, records) = (
            file.read(chunk.bytes.clone())?,
            self.table.read(&chunk.rows)?,
        );
        let mut batch = BatchBuilder::new(&self.declared, chunk.row_count());
        let (mut decoder, mut start) = (shape::Decoder::default(), 0);
        for (row, record) in records.chunks_exact(self.table.record_len).enumerate() {
            let mut content: &[u8] = &[];
            if self.has_shapes {
                let entry = match &entries {
                    Some(entries) => entries[8 * row..].as_chunks().0,
                    None => shapes[start..].as_chunks().0,
                };
                if entries.is_some() {
                    start = (words(entry[0]) - chunk.bytes.start) as usize;
                }
                content = &shapes[start + 8..][..words(entry[1]) as usize];
                start += 8 + content.len();
            }
            if Table::is_deleted(record) {
                continue;
            }
            self.table.decode(record, &mut batch);
            if self.has_shapes {
                let wkb = decoder
                    .decode(content)
                    .map(|wkb| wkb.map_or(Value::Null, Value::Bytes));
                batch.set(self.declared.fields().len() - 1, wkb);
            }
            batch.end_row();
        }
        batch.finish()
    }
}
