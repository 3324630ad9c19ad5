//! Turns the rows of one row group into Parquet column chunks.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::Schema;
use bytes::Bytes;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves,
};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::Type;
use quadlake_geometry::native;

use super::codec::Codec;
use super::encodings::Encodings;
use super::error::{Result, WriteError};
use super::measure::{self, Contents};
use super::schema::FileSchema;
use super::{direct, statistics};
use crate::{RowGroupSummary, intervals};

/// A row group that only needs copying into a file.
pub(super) struct EncodedGroup {
    /// One for each leaf column.
    pub chunks: Vec<ColumnChunk>,
    /// One for each geometry column.
    pub contents: Vec<Contents>,
    pub summary: RowGroupSummary,
}

pub(super) enum ColumnChunk {
    Arrow(ArrowColumnChunk),
    Direct(Bytes, ColumnCloseResult),
}

impl ColumnChunk {
    pub fn close_mut(&mut self) -> &mut ColumnCloseResult {
        match self {
            Self::Arrow(chunk) => chunk.close_mut(),
            Self::Direct(_, close) => close,
        }
    }

    pub fn append_to(self, writer: &mut SerializedRowGroupWriter<Vec<u8>>) -> Result<()> {
        match self {
            Self::Arrow(chunk) => Ok(chunk.append_to_row_group(writer)?),
            Self::Direct(bytes, close) => Ok(writer.append_column(&bytes, close)?),
        }
    }
}

pub(super) fn encode_row_group(
    schema: &FileSchema,
    batch: &RecordBatch,
    encodings: &Encodings,
    page_rows: usize,
) -> Result<EncodedGroup> {
    let (columns, contents) = with_coverings(schema, batch)?;
    let mut chunks = encode_columns(schema, &columns, encodings.properties(schema, page_rows))?;
    let summary = statistics::complete(schema, batch, &contents, &mut chunks)?;
    add_bloom_filter(schema, batch, &mut chunks)?;
    Ok(EncodedGroup {
        chunks,
        contents,
        summary,
    })
}

/// All columns of the file, and what each geometry column holds.
pub(super) fn with_coverings(
    schema: &FileSchema,
    batch: &RecordBatch,
) -> Result<(Vec<ArrayRef>, Vec<Contents>)> {
    let mut columns = batch.columns().to_vec();
    let mut all_contents = Vec::new();
    for geometry in &schema.geometries {
        let contents = if geometry.covering.is_some() {
            let (covering, contents) = measure::covering(batch, geometry.index)?;
            columns.push(covering);
            contents
        } else {
            measure::contents(batch, geometry.index, |_, _| ())?
        };
        if let Some((kind, has_z)) = geometry.native {
            columns[geometry.index] =
                native::from_wkb(columns[geometry.index].as_binary(), kind, has_z)?;
        }
        all_contents.push(contents);
    }
    for (column, field) in columns.iter_mut().zip(schema.file.fields()) {
        let invalid =
            |error| WriteError::InvalidInput(format!("column \"{}\": {error}", field.name()));
        *column = intervals::convert(column, field.data_type()).map_err(invalid)?;
    }
    Ok((columns, all_contents))
}

pub(super) fn encode_columns(
    schema: &FileSchema,
    columns: &[ArrayRef],
    properties: WriterProperties,
) -> Result<Vec<ColumnChunk>> {
    let (page_rows, properties) = (properties.data_page_row_count_limit(), Arc::new(properties));
    let mut chunks = Vec::with_capacity(schema.parquet.num_columns());
    for (index, (field, column)) in schema.file.fields().iter().zip(columns).enumerate() {
        let leaves = (chunks.len()..schema.parquet.num_columns())
            .take_while(|&leaf| schema.parquet.get_column_root_idx(leaf) == index);
        let leaves = Vec::from_iter(leaves.map(|leaf| schema.parquet.column(leaf)));
        let done = if schema.codec != Codec::default() {
            leaves.iter().map(|_| None).collect()
        } else if schema.is_wkb(index) {
            let leaf = leaves[0].clone();
            vec![Some(direct::wkb::encode(
                column.as_binary(),
                leaf,
                page_rows,
            )?)]
        } else {
            direct::encode(field, column, &leaves, &properties)?
        };
        if done.iter().all(Option::is_some) {
            chunks.extend(done.into_iter().flatten());
            continue;
        }
        let mut writers = column_writers(schema, index, &properties)?;
        // A page at a time, so that the pages of lists also end at these rows.
        for start in (0..column.len()).step_by(page_rows) {
            let page = column.slice(start, page_rows.min(column.len() - start));
            let leaves = writers.iter_mut().zip(compute_leaves(field, &page)?);
            for ((writer, leaf), _) in leaves.zip(&done).filter(|own| own.1.is_none()) {
                writer.write(&leaf)?;
            }
        }
        for (writer, done) in writers.into_iter().zip(done) {
            chunks.push(done.map_or_else(|| writer.close().map(ColumnChunk::Arrow), Ok)?);
        }
    }
    Ok(chunks)
}

/// Parquet's own writers for the leaves of one column. Each may take a megabyte before its first
/// value, so those of a wide table must not all be there at once.
fn column_writers(
    schema: &FileSchema,
    column: usize,
    properties: &Arc<WriterProperties>,
) -> Result<Vec<ArrowColumnWriter>> {
    let root = schema.parquet.root_schema();
    let root = Type::group_type_builder(root.name())
        .with_fields(vec![root.get_fields()[column].clone()])
        .build()?;
    // They take their properties from a file, and ours differ between row groups.
    let stand_in = SerializedFileWriter::new(std::io::sink(), root.into(), properties.clone())?;
    let only = Schema::new([schema.file.fields()[column].clone()]);
    Ok(ArrowRowGroupWriterFactory::new(&stand_in, only.into()).create_column_writers(0)?)
}

fn add_bloom_filter(
    schema: &FileSchema,
    batch: &RecordBatch,
    chunks: &mut [ColumnChunk],
) -> Result<()> {
    for (leaf, chunk) in chunks.iter_mut().enumerate() {
        let column = schema.parquet.get_column_root_idx(leaf);
        if schema.key == Some(column) && crate::can_be_key(batch.column(column).data_type()) {
            let stored_as = schema.parquet.column(leaf).physical_type();
            let filter = crate::keys::bloom_filter(batch.column(column), stored_as)?;
            chunk.close_mut().bloom_filter = Some(filter);
        }
    }
    Ok(())
}
