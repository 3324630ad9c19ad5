//! Turns the caller's batches, of any size, into checked chunks of a workable size.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options, concat_batches};

use super::error::{Result, WriteError};
use super::measure;
use super::order::Order;
use super::rows::{Chunk, MAX_CHUNK_ROWS};
use super::schema::FileSchema;
use crate::lossy::{Rounding, max_error};

/// Smaller batches are joined, because every gather pays for each batch that it might draw from.
const MIN_ROWS: usize = 2048;
const MIN_BYTES: usize = 1 << 20;

/// A table of fewer rows stays in the processor's caches, in whatever order they are.
const CACHED_ROWS: u64 = 100_000;

pub(super) struct Intake<'a> {
    schema: &'a FileSchema,
    order: &'a Order,
    pending: Vec<RecordBatch>,
    pending_rows: usize,
    pending_bytes: usize,
    rows_taken: u64,
}

impl<'a> Intake<'a> {
    pub fn new(schema: &'a FileSchema, order: &'a Order) -> Self {
        Self {
            schema,
            order,
            pending: Vec::new(),
            pending_rows: 0,
            pending_bytes: 0,
            rows_taken: 0,
        }
    }

    /// Takes a batch, and returns the chunks that are complete.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<Vec<Chunk>> {
        let batch = self.conform(batch)?;
        let mut chunks = Vec::new();
        if batch.num_rows() >= MIN_ROWS {
            chunks = self.flush()?;
        }
        self.pending_rows += batch.num_rows();
        self.pending_bytes += batch.get_array_memory_size();
        self.pending.push(batch);
        if self.pending_rows >= MIN_ROWS || self.pending_bytes >= MIN_BYTES {
            chunks.extend(self.flush()?);
        }
        Ok(chunks)
    }

    /// Returns the rows that were held back.
    pub fn flush(&mut self) -> Result<Vec<Chunk>> {
        let batch = match std::mem::take(&mut self.pending).as_slice() {
            [] => return Ok(Vec::new()),
            [only] => only.clone(),
            many => concat_batches(&self.schema.rows, many)?,
        };
        (self.pending_rows, self.pending_bytes) = (0, 0);
        let rows = batch.num_rows();
        (0..rows)
            .step_by(MAX_CHUNK_ROWS)
            .map(|start| self.check(batch.slice(start, MAX_CHUNK_ROWS.min(rows - start))))
            .collect()
    }

    /// Finds bad geometries now, while their row numbers are known.
    fn check(&mut self, batch: RecordBatch) -> Result<Chunk> {
        let rows_before = self.rows_taken;
        self.rows_taken += batch.num_rows() as u64;
        for geometry in &self.schema.geometries {
            // Making the chunk reads the column that it is sorted by.
            if !matches!(self.order, Order::Space { column } if *column == geometry.index) {
                measure::visit(&batch, geometry.index, rows_before, |_, _| ())?;
            }
        }
        let chunk = Chunk::new(batch, self.order, rows_before)?;
        match self.order {
            Order::Space { .. } if rows_before >= CACHED_ROWS => chunk.clustered(),
            _ => Ok(chunk),
        }
    }

    /// The batch in the types and to the precision that are stored.
    fn conform(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let fields = self.schema.rows.fields();
        if batch.num_columns() != fields.len() {
            let (found, expected) = (batch.num_columns(), fields.len());
            let reason = format!("a batch has {found} columns, but the schema has {expected}");
            return Err(WriteError::InvalidInput(reason));
        }
        let strict = CastOptions {
            safe: false,
            ..CastOptions::default()
        };
        let columns = fields.iter().zip(batch.columns()).map(|(field, column)| {
            if column.data_type() == field.data_type() {
                return Ok(column.clone());
            }
            cast_with_options(column, field.data_type(), &strict).map_err(|error| {
                WriteError::InvalidInput(format!("column \"{}\": {error}", field.name()))
            })
        });
        let mut columns: Vec<ArrayRef> = columns.collect::<Result<_>>()?;
        for (column, field) in columns.iter_mut().zip(fields) {
            if let Some(bound) = max_error(field) {
                *column = Rounding::new(bound).apply_to(column);
            }
        }
        RecordBatch::try_new(self.schema.rows.clone(), columns)
            .map_err(|error| WriteError::InvalidInput(error.to_string()))
    }
}
