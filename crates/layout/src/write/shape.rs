//! Settles how geometry is stored, which depends on the types that the rows turn out to have.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use quadlake_geometry::field::WkbArray;

use super::error::{Result, WriteError};
use super::measure::TypeSet;
use super::options::{GeoParquetVersion, WriteOptions};
use super::schema::FileSchema;

/// A sort has seen every row before it writes one, so that all its files have one shape.
pub(super) struct Shaper {
    /// That of the rows that are being written.
    schema: Arc<FileSchema>,
    /// For each geometry column. Empty if the shape does not depend on them.
    types: Vec<TypeSet>,
    is_settled: bool,
    has_written: bool,
}

impl Shaper {
    pub fn new(schema: Arc<FileSchema>, options: &WriteOptions) -> Self {
        let is_open = options.native || options.version == GeoParquetVersion::Oldest;
        Self {
            types: vec![TypeSet::default(); if is_open { schema.geometries.len() } else { 0 }],
            schema,
            is_settled: true,
            has_written: false,
        }
    }

    pub fn observe(&mut self, batch: &RecordBatch) {
        for (geometry, types) in self.schema.geometries.iter().zip(&mut self.types) {
            let column = batch.columns().get(geometry.index);
            let values = column.and_then(|column| WkbArray::new(column).ok());
            let before = *types;
            (values.iter().flat_map(WkbArray::iter).flatten()).for_each(|wkb| types.add(wkb));
            self.is_settled &= *types == before;
        }
    }

    /// A schema that holds all rows so far. It is the same `Arc` for as long as it is the same.
    pub fn schema(&mut self, options: &WriteOptions) -> Result<Arc<FileSchema>> {
        if !std::mem::replace(&mut self.is_settled, true) {
            let rows: &Schema = &self.schema.rows;
            let fitting = FileSchema::for_types(rows, options, &self.types)?;
            let is_bound = options.one_file && self.has_written;
            if is_bound && fitting.file != self.schema.file && options.native {
                let cause = "the type of geometry changes after the first rows; \
                             sort the rows, or use --encoding wkb";
                return Err(WriteError::InvalidInput(cause.into()));
            }
            if !is_bound && fitting.parquet != self.schema.parquet {
                self.schema = Arc::new(fitting);
            }
        }
        self.has_written = true;
        Ok(Arc::clone(&self.schema))
    }
}
