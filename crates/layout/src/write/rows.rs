//! Rows in memory. They stay where they arrived; only small references to them are sorted.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, OffsetSizeTrait, RecordBatch};
use arrow::datatypes::DataType;
use quadlake_geometry::{Bbox, curve};

use super::error::Result;
use super::gather::{Gather, reorder};
use super::measure;
use super::order::Order;

/// A reference has 16 bits for the chunk, and 16 for the row within it.
pub(super) const MAX_CHUNK_ROWS: usize = 1 << 16;
pub(super) const MAX_CHUNKS: usize = 1 << 16;

/// The size at which [`Batches::gather_chunks`] starts another batch.
const GATHERED_BYTES: usize = 2 << 20;

/// So many rows in a row tell whether a batch is in a spatial order.
const RUN_ROWS: usize = 64;

/// A row's address, and all that the sort needs to know about it, in 16 bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct RowRef {
    /// The centre of the row's box, as integers that order like the coordinates.
    pub centre: [i32; 2],
    pub address: u32,
    /// The longer side of the row's box.
    pub extent: Rough,
    bytes: Rough,
}

/// The upper half of an `f32` that is not negative: any magnitude, to within one percent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rough(u16);

impl Rough {
    pub fn new(value: f32) -> Self {
        Self((value.abs().to_bits() >> 16) as u16)
    }

    pub fn get(self) -> f32 {
        f32::from_bits(u32::from(self.0) << 16)
    }
}

/// Maps a float's bits to an integer of the same order, and back.
fn flip_negative(bits: i32) -> i32 {
    bits ^ ((bits >> 31) & i32::MAX)
}

/// The coordinate that a member of [`RowRef::centre`] stands for.
pub(super) fn coordinate(key: i32) -> f64 {
    f32::from_bits(flip_negative(key) as u32).into()
}

impl RowRef {
    const NOWHERE: [i32; 2] = [i32::MAX; 2];

    fn place(&mut self, bbox: &Bbox) {
        if bbox.is_empty() {
            return;
        }
        let middle = |low: f64, high: f64| {
            let middle = ((low + high) * 0.5) as f32;
            let finite = if middle.is_finite() { middle } else { f32::MAX };
            flip_negative(finite.to_bits() as i32)
        };
        self.centre = [middle(bbox.xmin, bbox.xmax), middle(bbox.ymin, bbox.ymax)];
        self.extent = Rough::new((bbox.xmax - bbox.xmin).max(bbox.ymax - bbox.ymin) as f32);
    }

    /// False for null and empty geometries.
    pub fn has_box(&self) -> bool {
        self.centre[0] != Self::NOWHERE[0]
    }

    /// The chunk, and the row within it.
    pub fn position(&self) -> (usize, usize) {
        let address = self.address as usize;
        (address / MAX_CHUNK_ROWS, address % MAX_CHUNK_ROWS)
    }

    /// About the size of the row's values.
    pub fn bytes(&self) -> usize {
        self.bytes.get() as u32 as usize
    }
}

/// About the size of the rows' values.
pub(super) fn total_bytes(refs: &[RowRef]) -> usize {
    refs.iter().map(RowRef::bytes).sum()
}

/// A batch of at most [`MAX_CHUNK_ROWS`] rows, with their sort keys.
pub(super) struct Chunk {
    batch: RecordBatch,
    refs: Vec<RowRef>,
    values: Option<arrow::row::Rows>,
}

impl Chunk {
    /// `rows_before` numbers the row in the error for a bad geometry.
    pub fn new(batch: RecordBatch, order: &Order, rows_before: u64) -> Result<Self> {
        let mut sizes = vec![0; batch.num_rows()];
        for column in batch.columns() {
            add_sizes(column, &mut sizes);
        }
        let new_ref = |(address, size)| RowRef {
            centre: RowRef::NOWHERE,
            address,
            extent: Rough::default(),
            bytes: Rough::new(size as f32),
        };
        let mut refs: Vec<RowRef> = (0..).zip(sizes).map(new_ref).collect();
        let mut values = None;
        match order {
            Order::Arrival => {}
            Order::Space { column } => {
                measure::visit(&batch, *column, rows_before, |row, measured| {
                    refs[row].place(&measured.bbox)
                })?;
            }
            Order::Value { column, converter } => {
                values = Some(converter.convert_columns(&[batch.column(*column).clone()])?);
            }
        }
        Ok(Self {
            batch,
            refs,
            values,
        })
    }

    /// The same rows with neighbours in space next to each other, if they are not yet. Copying
    /// them while they are in the processor's cache spares the sort a miss for each value.
    pub fn clustered(mut self) -> Result<Self> {
        let centre = |row: &RowRef| {
            let [x, y] = row.centre.map(coordinate);
            if row.has_box() {
                Bbox::point(x, y)
            } else {
                Bbox::EMPTY
            }
        };
        let boxes: Vec<Bbox> = self.refs.iter().map(centre).collect();
        let runs: Vec<Bbox> = boxes.chunks(RUN_ROWS).map(Bbox::around).collect();
        let extent = Bbox::around(&runs);
        if !curve::is_scattered(&runs, &extent) {
            return Ok(self);
        }
        let mut order: Vec<u32> = (0..boxes.len() as u32).collect();
        curve::sort(&mut order, &boxes, &extent);
        let moved = |(address, &row): (u32, &u32)| RowRef {
            address,
            ..self.refs[row as usize]
        };
        self.refs = (0..).zip(&order).map(moved).collect();
        self.batch = reorder(&self.batch, order)?;
        Ok(self)
    }
}

/// Adds each row's size in `array` to `sizes`.
fn add_sizes(array: &ArrayRef, sizes: &mut [u32]) {
    fn add_spans<O: OffsetSizeTrait>(
        offsets: &[O],
        sizes: &mut [u32],
        size_of_span: impl Fn(Range<usize>) -> usize,
    ) {
        for (size, span) in sizes.iter_mut().zip(offsets.windows(2)) {
            let bytes = size_of_span(span[0].as_usize()..span[1].as_usize()) + size_of::<O>();
            *size = size.saturating_add(bytes as u32);
        }
    }
    fn add_lists<O: OffsetSizeTrait>(offsets: &[O], items: &dyn Array, sizes: &mut [u32]) {
        let (first, last) = (offsets[0].as_usize(), offsets[sizes.len()].as_usize());
        let mut item_sizes = vec![0; last - first];
        add_sizes(&items.slice(first, last - first), &mut item_sizes);
        add_spans(offsets, sizes, |span| {
            let items = &item_sizes[span.start - first..span.end - first];
            items.iter().map(|&size| size as usize).sum()
        });
    }
    let length = |span: Range<usize>| span.len();
    match array.data_type() {
        DataType::Utf8 => add_spans(array.as_string::<i32>().offsets(), sizes, length),
        DataType::LargeUtf8 => add_spans(array.as_string::<i64>().offsets(), sizes, length),
        DataType::Binary => add_spans(array.as_binary::<i32>().offsets(), sizes, length),
        DataType::LargeBinary => add_spans(array.as_binary::<i64>().offsets(), sizes, length),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            add_lists(list.offsets(), list.values(), sizes);
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            add_lists(list.offsets(), list.values(), sizes);
        }
        DataType::Map(..) => add_lists(array.as_map().offsets(), array.as_map().entries(), sizes),
        DataType::FixedSizeList(_, items) => {
            let offsets: Vec<i64> = (0..=sizes.len() as i64)
                .map(|row| row * i64::from(*items))
                .collect();
            add_lists(&offsets, array.as_fixed_size_list().values(), sizes);
        }
        DataType::Struct(_) => {
            for member in array.as_struct().columns() {
                add_sizes(member, sizes);
            }
        }
        fixed => {
            let width = match fixed {
                DataType::FixedSizeBinary(width) => *width as u32,
                other => other.primitive_width().unwrap_or(1) as u32,
            };
            for size in sizes {
                *size = size.saturating_add(width);
            }
        }
    }
}

/// The size of the values of `array`, not counting what it is a slice of.
pub(super) fn array_bytes(array: &ArrayRef) -> usize {
    let size = array.to_data().get_slice_memory_size();
    size.unwrap_or_else(|_| array.get_buffer_memory_size())
}

/// Many chunks, held to be sorted together.
#[derive(Default)]
pub(super) struct Rows {
    pub batches: Batches,
    pub refs: Vec<RowRef>,
    /// For an order by value, each chunk's values in a form that compares as bytes.
    pub values: Vec<arrow::row::Rows>,
    /// About the memory that all this takes.
    pub bytes: usize,
}

impl Rows {
    pub fn push(&mut self, chunk: Chunk) {
        let base = (self.chunk_count() * MAX_CHUNK_ROWS) as u32;
        self.bytes += total_bytes(&chunk.refs) + size_of_val(chunk.refs.as_slice());
        self.bytes += chunk.values.as_ref().map_or(0, |values| values.size());
        self.refs.extend(chunk.refs.into_iter().map(|row| RowRef {
            address: base + row.address,
            ..row
        }));
        self.values.extend(chunk.values);
        self.batches.0.push(chunk.batch);
    }

    pub fn chunk_count(&self) -> usize {
        self.batches.0.len()
    }
}

/// The batches that references point into.
#[derive(Default)]
pub(super) struct Batches(Vec<RecordBatch>);

impl Batches {
    /// Copies the rows, of which there is at least one, into a batch.
    pub fn gather(&self, refs: &[RowRef]) -> Result<RecordBatch> {
        let gather = Gather::new(refs);
        let schema = self.0[0].schema();
        let columns = (0..schema.fields().len()).map(|index| {
            let arrays: Vec<&dyn Array> = self.0.iter().map(|b| b.column(index).as_ref()).collect();
            gather.column(&arrays)
        });
        let columns = columns.collect::<Result<_, _>>()?;
        Ok(RecordBatch::try_new(schema, columns)?)
    }

    /// Copies any number of rows into batches that each can become a chunk.
    pub fn gather_chunks(&self, mut refs: &[RowRef]) -> impl Iterator<Item = Result<RecordBatch>> {
        std::iter::from_fn(move || {
            let mut bytes = 0;
            let fitting = refs.iter().take(MAX_CHUNK_ROWS).take_while(|row| {
                let has_room = bytes < GATHERED_BYTES;
                bytes += row.bytes();
                has_room
            });
            let taken = refs.split_off(..fitting.count())?;
            (!taken.is_empty()).then(|| self.gather(taken))
        })
    }
}
