//! Rows that cannot be read: the first ends the read, unless they are to be set aside.

use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use serde_json::json;

use crate::output::row_as_json;
use crate::{Error, Result};

/// What is wrong with one row of a batch.
#[derive(Debug)]
pub(crate) struct Fault {
    pub row: usize,
    pub column: Option<String>,
    pub cause: Error,
    /// The row as it stands in a text file.
    pub text: Option<String>,
}

impl Fault {
    pub fn new(row: usize, column: Option<&str>, cause: Error) -> Self {
        Self {
            row,
            column: column.map(String::from),
            cause,
            text: None,
        }
    }

    fn in_column(column: Option<&str>, error: Error) -> Error {
        match column {
            Some(name) => error.in_column(name),
            None => error,
        }
    }
}

/// A batch that has a row, of nulls if need be, for each row of its source, and so keeps their
/// numbers.
pub(crate) struct Rows {
    pub batch: RecordBatch,
    pub faults: Vec<Fault>,
}

impl From<RecordBatch> for Rows {
    fn from(batch: RecordBatch) -> Self {
        let faults = Vec::new();
        Self { batch, faults }
    }
}

impl Rows {
    /// The batch, or its first fault. `first_row` is its place in its source, from 0.
    pub fn whole(self, first_row: u64) -> Result<RecordBatch> {
        match self.faults.into_iter().min_by_key(|fault| fault.row) {
            None => Ok(self.batch),
            Some(fault) => {
                let cause = fault.cause.in_row(first_row + fault.row as u64);
                Err(Fault::in_column(fault.column.as_deref(), cause))
            }
        }
    }

    /// The good rows, and a line of JSON for each other one. `source` holds the rows as they came.
    pub fn split(
        mut self,
        source: &RecordBatch,
        file: &str,
        first_row: u64,
    ) -> Result<(RecordBatch, Vec<String>)> {
        if self.faults.is_empty() {
            return Ok((self.batch, Vec::new()));
        }
        self.faults.sort_by_key(|fault| fault.row);
        self.faults.dedup_by_key(|fault| fault.row);
        let mut is_good = vec![true; self.batch.num_rows()];
        let lines = self.faults.into_iter().map(|fault| {
            is_good[fault.row] = false;
            let reason = Fault::in_column(fault.column.as_deref(), fault.cause).to_string();
            let record = match fault.text {
                Some(text) => text.into(),
                None => row_as_json(source, fault.row),
            };
            let row = first_row + fault.row as u64 + 1;
            json!({"file": file, "row": row, "reason": reason, "record": record}).to_string()
        });
        let lines = lines.collect();
        let good = filter_record_batch(&self.batch, &BooleanArray::from(is_good))?;
        Ok((good, lines))
    }
}

/// Takes the rows that a read skips, in their order, as lines of JSON. Cheap to clone.
#[derive(Clone)]
pub struct Rejects(Arc<Mutex<(u64, Box<dyn Write + Send>)>>);

impl Rejects {
    pub fn new(out: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new((0, Box::new(out)))))
    }

    /// The number of rows so far.
    pub fn count(&self) -> u64 {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).0
    }

    pub(crate) fn add(&self, lines: &[String]) -> Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        let (count, out) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *count += lines.len() as u64;
        let written = out.write_all((lines.join("\n") + "\n").as_bytes());
        written.map_err(|error| Error::Io(error).at("the file of skipped rows"))
    }
}

impl std::fmt::Debug for Rejects {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Rejects({})", self.count())
    }
}
