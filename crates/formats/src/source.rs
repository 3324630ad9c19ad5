//! What each format's reader offers to a [`Dataset`](crate::Dataset).

use std::ops::Range;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::GeometryType;

use crate::rejects::Rows;
use crate::{InputFile, Result};

/// The size that readers aim their batches at.
pub(crate) const BATCH_BYTES: usize = 2 << 20;
pub(crate) const MAX_BATCH_ROWS: u64 = 16_384;
/// The longest row. As WKB it can be four times as long, and must fit in an Arrow array.
pub(crate) const MAX_ROW_BYTES: usize = 256 << 20;
/// The name of a geometry column that has none in its source.
pub(crate) const GEOMETRY_COLUMN: &str = "geometry";

/// A file whose schema is known, cut into parts that decode independently.
pub(crate) struct Source {
    pub file: InputFile,
    /// Resolved.
    pub schema: SchemaRef,
    pub rows: u64,
    pub parts: usize,
    pub decoder: Box<dyn PartDecoder>,
}

pub(crate) trait PartDecoder: Send + Sync {
    /// The index of a part's first row, and its batches, which may leave out the columns that are
    /// not wanted. Blocks.
    fn decode(&self, source: &Source, part: usize, is_wanted: Wanted) -> Result<(u64, Batches)>;
}

pub(crate) type Wanted<'a> = &'a dyn Fn(&str) -> bool;
pub(crate) type Batches = Box<dyn Iterator<Item = Result<Rows>>>;

/// Consecutive rows that make one batch, and where they lie in their file.
#[derive(Clone, Debug)]
pub(crate) struct Chunk {
    pub bytes: Range<u64>,
    pub rows: Range<u64>,
}

impl Chunk {
    /// Adds the next row to the last chunk if that has room, and else begins another.
    pub fn add_row(chunks: &mut Vec<Self>, row_bytes: Range<u64>, max_rows: u64) {
        let row = chunks.last().map_or(0, |chunk| chunk.rows.end);
        match chunks.last_mut() {
            Some(Self { bytes, rows })
                if bytes.end <= row_bytes.start
                    && row_bytes.end - bytes.start <= BATCH_BYTES as u64
                    && row - rows.start < max_rows =>
            {
                (bytes.end, rows.end) = (row_bytes.end, row + 1);
            }
            _ => chunks.push(Self {
                bytes: row_bytes,
                rows: row..row + 1,
            }),
        }
    }

    /// Adds a chunk of the next rows, if there are any.
    pub fn add(chunks: &mut Vec<Self>, bytes: Range<u64>, count: u64) {
        let first = chunks.last().map_or(0, |chunk| chunk.rows.end);
        let rows = first..first + count;
        chunks.extend((count > 0).then_some(Self { bytes, rows }));
    }

    pub fn row_count(&self) -> usize {
        (self.rows.end - self.rows.start) as usize
    }
}

/// Decodes one chunk of a file.
pub(crate) trait ChunkDecoder: Send + Sync {
    fn decode(&self, file: &InputFile, chunk: &Chunk) -> Result<Rows>;
}

/// The source of a format that is stored row by row. `schema` is resolved.
pub(crate) fn chunked_source(
    file: InputFile,
    schema: SchemaRef,
    chunks: Vec<Chunk>,
    decoder: impl ChunkDecoder + 'static,
) -> Source {
    Source {
        file,
        schema,
        rows: chunks.last().map_or(0, |chunk| chunk.rows.end),
        parts: chunks.len(),
        decoder: Box::new(Chunks { chunks, decoder }),
    }
}

struct Chunks<D> {
    chunks: Vec<Chunk>,
    decoder: D,
}

impl<D: ChunkDecoder> PartDecoder for Chunks<D> {
    fn decode(&self, source: &Source, part: usize, _: Wanted) -> Result<(u64, Batches)> {
        let chunk = &self.chunks[part];
        let rows = self.decoder.decode(&source.file, chunk);
        Ok((chunk.rows.start, Box::new(std::iter::once(rows))))
    }
}

/// `wanted`, or else the first of `wanted_2`, `wanted_3` and so on that is free.
pub(crate) fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{wanted}_{number}"));
    let mut names = [wanted.to_owned()].into_iter().chain(numbered);
    (names.find(|name| !is_taken(name))).expect("the numbers never end")
}

/// The attributes, renamed where they clash with each other or the geometry, and then the geometry.
pub(crate) fn feature_schema(
    attributes: Vec<Field>,
    geometry: Option<(&str, Option<Crs>)>,
) -> Schema {
    let geometry =
        geometry.map(|(name, crs)| GeometryType::planar(crs).to_field(name, DataType::Binary));
    let mut taken: std::collections::HashSet<_> =
        geometry.iter().map(|f| f.name().clone()).collect();
    let attributes = attributes.into_iter().map(|field| {
        let name = free_name(field.name(), |name| taken.contains(name));
        taken.insert(name.clone());
        field.with_name(name)
    });
    Schema::new(attributes.chain(geometry).collect::<Vec<_>>())
}
