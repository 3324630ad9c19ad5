//! Some entities of one kind, as Arrow columns.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListArray, MapArray, RecordBatch, StringArray,
    UInt32Array, new_null_array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{concat_batches, filter_record_batch, take_record_batch};
use arrow::datatypes::{
    DataType, Field, Int32Type, Int64Type, Schema, SchemaRef, TimestampMillisecondType,
};
use quadlake_geometry::wkb;

use crate::location::Location;
use crate::schema::item;
use crate::{Kind, Result};

const ID: usize = 0;
const TAGS: usize = 1;
const VERSION: usize = 2;
/// Where the tables of entities have their times.
pub const TIME_COLUMN: usize = 3;
pub(crate) const SHAPE: usize = 7;

// These follow the table's columns, and hold what only a file says.
const IS_DELETED: usize = 8;
const REPEATED_KEY: usize = 9;
const WAY_LOCATIONS: usize = 10;

static SCHEMAS: LazyLock<[SchemaRef; 3]> = LazyLock::new(|| {
    Kind::ALL.map(|kind| {
        let mut fields = kind.fields();
        fields.extend([
            Field::new("is_deleted", DataType::Boolean, true),
            Field::new("repeated_key", DataType::Utf8, true),
            Field::new_list("locations", item(DataType::Int64), true),
        ]);
        Arc::new(Schema::new(fields))
    })
});

#[derive(Clone)]
pub(crate) struct Block {
    pub kind: Kind,
    pub rows: RecordBatch,
}

impl Block {
    /// Columns that are left off the end are null, so those of a table will do.
    pub fn new(kind: Kind, mut columns: Vec<ArrayRef>) -> Result<Self> {
        let (schema, rows) = (SCHEMAS[kind as usize].clone(), columns[ID].len());
        let absent = &schema.fields()[columns.len()..];
        columns.extend(
            absent
                .iter()
                .map(|field| new_null_array(field.data_type(), rows)),
        );
        let rows = RecordBatch::try_new(schema, columns)?;
        Ok(Self { kind, rows })
    }

    pub fn concat(kind: Kind, blocks: &[Self]) -> Result<Self> {
        let rows = concat_batches(&SCHEMAS[kind as usize], blocks.iter().map(|own| &own.rows))?;
        Ok(Self { kind, rows })
    }

    pub fn filter(&self, mask: BooleanBuffer) -> Result<Self> {
        let rows = filter_record_batch(&self.rows, &mask.into())?;
        Ok(Self { rows, ..*self })
    }

    pub fn take(&self, rows: &[u32]) -> Result<Self> {
        let rows = take_record_batch(&self.rows, &UInt32Array::from(rows.to_vec()))?;
        Ok(Self { rows, ..*self })
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let rows = self.rows.slice(rows.start, rows.len());
        Self { rows, ..*self }
    }

    /// The rows for its table, which are those that are not deleted.
    pub fn table_rows(&self) -> Result<RecordBatch> {
        let rows = self.rows.project(&Vec::from_iter(0..=SHAPE))?;
        match self.deleted().has_true() {
            true => Ok(filter_record_batch(
                &rows,
                &arrow::compute::not(self.deleted())?,
            )?),
            false => Ok(rows),
        }
    }

    pub fn len(&self) -> usize {
        self.rows.num_rows()
    }

    pub fn bytes(&self) -> usize {
        self.rows.get_array_memory_size()
    }

    pub fn ids(&self) -> &[i64] {
        self.rows.column(ID).as_primitive::<Int64Type>().values()
    }

    pub fn version(&self, row: usize) -> Option<i32> {
        let versions = self.rows.column(VERSION).as_primitive::<Int32Type>();
        versions.is_valid(row).then(|| versions.value(row))
    }

    /// In milliseconds.
    pub fn latest_time(&self) -> Option<i64> {
        let times = self.rows.column(TIME_COLUMN);
        arrow::compute::max(times.as_primitive::<TimestampMillisecondType>())
    }

    fn deleted(&self) -> &BooleanArray {
        self.rows.column(IS_DELETED).as_boolean()
    }

    pub fn is_deleted(&self, row: usize) -> bool {
        self.deleted().is_valid(row) && self.deleted().value(row)
    }

    /// The rows that a reader has something to say about.
    pub fn flawed_rows(&self) -> Vec<usize> {
        let repeated = self.rows.column(REPEATED_KEY);
        if !self.deleted().has_true() && repeated.null_count() == self.len() {
            return Vec::new();
        }
        let is_flawed = |&row: &usize| self.is_deleted(row) || repeated.is_valid(row);
        (0..self.len()).filter(is_flawed).collect()
    }

    /// A key that the file gave more than once.
    pub fn repeated_key(&self, row: usize) -> &str {
        self.rows.column(REPEATED_KEY).as_string::<i32>().value(row)
    }

    pub fn tags(&self) -> Tags<'_> {
        let map = self.rows.column(TAGS).as_map();
        Tags {
            map,
            keys: map.keys().as_string(),
            values: map.values().as_string(),
        }
    }

    /// Whether two rows are equal in these columns.
    pub fn agrees(
        &self,
        row: usize,
        other: &Self,
        other_row: usize,
        columns: Range<usize>,
    ) -> bool {
        let cell = |block: &Self, column, row| block.rows.column(column).slice(row, 1);
        columns
            .into_iter()
            .all(|column| cell(self, column, row) == cell(other, column, other_row))
    }

    /// Where each node is.
    pub fn points(&self) -> Vec<Location> {
        let points = self.rows.column(SHAPE).as_binary::<i32>().iter();
        let points = points.map(|point| point.and_then(wkb::point_xy));
        points
            .map(|point| point.map_or(Location::UNKNOWN, Location::from_degrees))
            .collect()
    }

    /// The nodes of ways.
    pub fn node_ids(&self) -> Numbers<'_> {
        Numbers::new(self.rows.column(SHAPE))
    }

    /// The bits of the locations that ways carry themselves: for each, all or none.
    pub fn way_locations(&self) -> Numbers<'_> {
        Numbers::new(self.rows.column(WAY_LOCATIONS))
    }

    pub fn members(&self) -> Members<'_> {
        Members::new(self.rows.column(SHAPE))
    }
}

/// Where the items of some rows lie.
fn span(offsets: &[i32], rows: Range<usize>) -> Range<usize> {
    offsets[rows.start] as usize..offsets[rows.end] as usize
}

#[derive(Clone, Copy)]
pub(crate) struct Tags<'a> {
    pub map: &'a MapArray,
    keys: &'a StringArray,
    values: &'a StringArray,
}

impl<'a> Tags<'a> {
    #[inline]
    pub fn of(self, row: usize) -> impl ExactSizeIterator<Item = (&'a str, &'a str)> {
        span(self.map.offsets(), row..row + 1)
            .map(move |tag| (self.keys.value(tag), self.values.value(tag)))
    }

    #[inline]
    pub fn get(self, row: usize, key: &str) -> Option<&'a str> {
        self.of(row).find(|tag| tag.0 == key).map(|tag| tag.1)
    }
}

/// A list of integers in each row.
#[derive(Clone, Copy)]
pub(crate) struct Numbers<'a> {
    offsets: &'a [i32],
    values: &'a [i64],
}

impl<'a> Numbers<'a> {
    pub fn new(column: &'a ArrayRef) -> Self {
        let list = column.as_list::<i32>();
        Self {
            offsets: list.offsets(),
            values: list.values().as_primitive::<Int64Type>().values(),
        }
    }

    #[inline]
    pub fn of(self, row: usize) -> &'a [i64] {
        &self.values[span(self.offsets, row..row + 1)]
    }

    /// Those of all rows, in order.
    pub fn all(self) -> &'a [i64] {
        &self.values[span(self.offsets, 0..self.offsets.len() - 1)]
    }
}

/// The members of relations.
#[derive(Clone, Copy)]
pub(crate) struct Members<'a> {
    list: &'a ListArray,
    kinds: &'a StringArray,
    ids: &'a [i64],
    roles: &'a StringArray,
}

impl<'a> Members<'a> {
    pub fn new(column: &'a ArrayRef) -> Self {
        let list = column.as_list::<i32>();
        let members = list.values().as_struct();
        Self {
            list,
            kinds: members.column(0).as_string(),
            ids: members.column(1).as_primitive::<Int64Type>().values(),
            roles: members.column(2).as_string(),
        }
    }

    pub fn count(self, row: usize) -> usize {
        self.list.value_length(row) as usize
    }

    /// The ids and roles of a relation's members of one kind.
    pub fn of(self, row: usize, kind: Kind) -> impl Iterator<Item = (i64, &'a str)> {
        span(self.list.offsets(), row..row + 1)
            .filter(move |&member| self.kinds.value(member) == kind.name())
            .map(move |member| (self.ids[member], self.roles.value(member)))
    }

    pub fn ids(self, row: usize, kind: Kind) -> impl Iterator<Item = i64> {
        self.of(row, kind).map(|(id, _)| id)
    }
}
