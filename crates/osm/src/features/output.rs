//! Collects the features and problems of one block, as far as they are selected.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanBufferBuilder, Int64Array, RecordBatch, StringArray,
};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use quadlake_geometry::Bbox;

use super::{Problem, Task};
use crate::block::{Block, Tags};
use crate::columns::copy_tags;
use crate::store::NewPages;
use crate::{Error, Ids, Result, Table};

/// What comes of a block.
pub(crate) struct Built {
    pub block: Block,
    /// The rows that the filters and the box let through, with a feature or not.
    pub selected: BooleanBuffer,
    pub features: RecordBatch,
    pub problems: RecordBatch,
    /// Whether a way gave the location of a node that the data lacks.
    pub lacks_nodes: bool,
    pub(super) pages: NewPages,
}

/// A geometry has been written, with or without a problem, or there is only a problem.
pub(super) type Outcome = std::result::Result<Option<Problem>, Problem>;

/// Takes rows in rising order.
pub(super) struct Output<'a> {
    task: &'a Task,
    block: &'a Block,
    tags: Tags<'a>,
    flawed: Vec<usize>,
    selected: BooleanBufferBuilder,
    /// The rows with a feature.
    rows: Vec<usize>,
    ends: Vec<usize>,
    geometries: Vec<u8>,
    problems: Vec<(usize, Problem)>,
}

impl<'a> Output<'a> {
    pub fn new(task: &'a Task, block: &'a Block) -> Self {
        let mut selected = BooleanBufferBuilder::new(block.len());
        selected.append_n(block.len(), false);
        Self {
            task,
            block,
            tags: block.tags(),
            flawed: block.flawed_rows(),
            selected,
            rows: Vec::new(),
            ends: vec![0],
            geometries: Vec::new(),
            problems: Vec::new(),
        }
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.geometries.reserve(bytes);
    }

    pub fn deleted_rows(&self) -> impl Iterator<Item = usize> {
        self.flawed
            .iter()
            .copied()
            .filter(|&row| self.block.is_deleted(row))
    }

    /// Whether a row is selected, but for the box.
    #[inline]
    pub fn matches(&self, row: usize) -> bool {
        let is_listed =
            |only: &[Ids; 3]| only[self.block.kind as usize].contains(self.block.ids()[row]);
        self.task.selection.matches(self.tags, row) && self.task.only.as_ref().is_none_or(is_listed)
    }

    /// Whether to build a row. If so, it counts as selected unless its feature misses the box.
    #[inline]
    pub fn wants(&mut self, row: usize, extent: impl FnOnce() -> Bbox) -> bool {
        if !self.matches(row) || !self.task.selection.meets_extent(extent) {
            return false;
        }
        if self.flawed.binary_search(&row).is_ok() {
            if self.block.is_deleted(row) {
                self.problem(row, Problem::Deleted);
                return false;
            }
            self.problem(
                row,
                Problem::RepeatedKey(self.block.repeated_key(row).into()),
            );
        }
        self.selected.set_bit(row, true);
        true
    }

    pub fn problem(&mut self, row: usize, problem: Problem) {
        self.problems.push((row, problem));
    }

    /// `write` appends the row's geometry, or else nothing.
    #[inline]
    pub fn add(&mut self, row: usize, write: impl FnOnce(&mut Vec<u8>) -> Outcome) {
        let start = self.geometries.len();
        match write(&mut self.geometries) {
            Err(problem) => self.problem(row, problem),
            Ok(problem)
                if self
                    .task
                    .selection
                    .meets_geometry(&self.geometries[start..]) =>
            {
                self.rows.push(row);
                self.ends.push(self.geometries.len());
                self.problems.extend(problem.map(|problem| (row, problem)));
            }
            Ok(_) => {
                self.geometries.truncate(start);
                self.selected.set_bit(row, false);
                while self.problems.pop_if(|last| last.0 == row).is_some() {}
            }
        }
    }

    pub fn finish(mut self, pages: NewPages) -> Result<Built> {
        Ok(Built {
            features: self.features()?,
            problems: self.problems()?,
            block: self.block.clone(),
            selected: self.selected.finish(),
            lacks_nodes: false,
            pages,
        })
    }

    /// The first two columns of both tables.
    fn identities(&self, rows: impl ExactSizeIterator<Item = usize>) -> Vec<ArrayRef> {
        let (kinds, ids) = (
            StringArray::new_repeated(self.block.kind.name(), rows.len()),
            self.block.ids(),
        );
        vec![
            Arc::new(kinds),
            Arc::new(Int64Array::from_iter_values(rows.map(|row| ids[row]))),
        ]
    }

    fn features(&mut self) -> Result<RecordBatch> {
        let keys = self.task.selection.tag_columns();
        let mut columns = self.identities(self.rows.iter().copied());
        for key in keys {
            let values = self.rows.iter().map(|&row| self.tags.get(row, key));
            columns.push(Arc::new(StringArray::from_iter(values)));
        }
        columns.push(copy_tags(self.tags.map, &self.rows)?);

        let ends = self.ends.iter().map(|&end| i32::try_from(end));
        let too_large = |_| Error::invalid("the geometries of one block take more than 2 GiB");
        let ends = ends.collect::<Result<Vec<_>, _>>().map_err(too_large)?;
        let mut bytes = std::mem::take(&mut self.geometries);
        bytes.shrink_to_fit();
        columns.push(Arc::new(BinaryArray::try_new(
            OffsetBuffer::new(ends.into()),
            bytes.into(),
            None,
        )?));
        Ok(RecordBatch::try_new(Table::Features.schema(keys), columns)?)
    }

    fn problems(&self) -> Result<RecordBatch> {
        let mut columns = self.identities(self.problems.iter().map(|own| own.0));
        let (names, reasons): (Vec<_>, Vec<_>) =
            self.problems.iter().map(|own| own.1.describe()).unzip();
        columns.push(Arc::new(StringArray::from(names)));
        columns.push(Arc::new(StringArray::from(reasons)));
        Ok(RecordBatch::try_new(Table::Problems.schema(&[]), columns)?)
    }
}
