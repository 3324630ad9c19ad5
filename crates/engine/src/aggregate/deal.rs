//! Puts rows in the order of their buckets.
//!
//! Values are read in their own order and each is written to its bucket's next place. Fetching them
//! in the new order would wait for memory at nearly every one.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, ByteView, GenericByteViewArray, MAX_INLINE_VIEW_LEN,
    UInt32Array, make_array,
};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::compute::take;
use arrow::datatypes::{ArrowNativeType, BinaryViewType, ByteViewType, DataType, StringViewType};
use datafusion::common::Result;

use super::columns::{SharedBuffers, compact, concat};

pub const BUCKETS: usize = 1 << u8::BITS;

/// Where each bucket starts, and where the last one ends.
pub type Starts = [u32; BUCKETS + 1];

pub struct Deal {
    bucket_of_row: Vec<u8>,
    pub starts: Starts,
}

impl Deal {
    pub fn new(hashes: &[u64]) -> Self {
        let bucket_of_row: Vec<u8> = hashes.iter().map(|&hash| hash as u8).collect();
        Self {
            starts: starts(&bucket_of_row, std::iter::repeat(1)),
            bucket_of_row,
        }
    }

    /// Takes a value for each row.
    pub fn values<T: Copy + Default>(&self, values: impl Iterator<Item = T>) -> Vec<T> {
        let mut dealt = vec![T::default(); self.bucket_of_row.len()];
        let mut next = self.starts;
        values.enumerate().for_each(|(row, value)| {
            let place = &mut next[usize::from(self.bucket_of_row[row])];
            dealt[*place as usize] = value;
            *place += 1;
        });
        dealt
    }

    /// Takes the parts of a column, which have all the rows between them.
    pub fn column(&self, parts: &[&ArrayRef]) -> Result<ArrayRef> {
        let data_type = parts[0].data_type();
        let dealt = match (data_type, data_type.primitive_width()) {
            (DataType::Utf8View, _) => self.views::<StringViewType>(parts),
            (DataType::BinaryView, _) => self.views::<BinaryViewType>(parts),
            (_, Some(4)) => Some(self.numbers::<u32>(parts)?),
            (_, Some(8)) => Some(self.numbers::<u64>(parts)?),
            _ => None,
        };
        if let Some(dealt) = dealt {
            return Ok(dealt);
        }
        let order = UInt32Array::from(self.values(0..self.starts[BUCKETS]));
        let whole = concat(parts.iter().copied())?;
        Ok(compact(&take(&whole, &order, None)?))
    }

    fn nulls(&self, parts: &[&ArrayRef]) -> Option<NullBuffer> {
        let valid =
            |part: &&ArrayRef| Vec::from_iter((0..part.len()).map(|row| part.is_valid(row)));
        (parts.iter().any(|part| part.null_count() > 0))
            .then(|| self.values(parts.iter().flat_map(valid)).into())
    }

    /// For any type whose values have the size of `T`.
    fn numbers<T: ArrowNativeType>(&self, parts: &[&ArrayRef]) -> Result<ArrayRef> {
        let data = Vec::from_iter(parts.iter().map(|part| part.to_data()));
        let values = (data.iter()).flat_map(|data| &data.buffer::<T>(0)[..data.len()]);
        let dealt = ArrayData::builder(parts[0].data_type().clone())
            .len(self.bucket_of_row.len())
            .add_buffer(self.values(values.copied()).into())
            .nulls(self.nulls(parts));
        Ok(make_array(dealt.build()?))
    }

    /// The bytes behind the views are dealt too, except where a join has repeated them, and they take
    /// less room as they are. `None` if they are too many for one buffer.
    fn views<T: ByteViewType>(&self, parts: &[&ArrayRef]) -> Option<ArrayRef> {
        let arrays = Vec::from_iter(parts.iter().map(|part| part.as_byte_view::<T>()));
        let used: usize = (arrays.iter().map(|array| array.total_buffer_bytes_used())).sum();
        let shared = SharedBuffers::new(&arrays);
        let (views, buffers) = if shared.bytes_held() < used {
            (self.values(shared.views()), shared.buffers)
        } else {
            i32::try_from(used).ok()?;
            let (views, bytes) = self.views_and_bytes(&arrays);
            (views, vec![bytes])
        };
        // SAFETY: each view is one of a valid array, and points to the same bytes or to their copy.
        #[allow(unsafe_code)]
        let dealt = unsafe {
            GenericByteViewArray::<T>::new_unchecked(views.into(), buffers, self.nulls(parts))
        };
        Some(Arc::new(dealt))
    }

    fn views_and_bytes<T: ByteViewType>(
        &self,
        arrays: &[&GenericByteViewArray<T>],
    ) -> (Vec<u128>, Buffer) {
        let stored = |view: u128| Some(view as u32).filter(|&length| length > MAX_INLINE_VIEW_LEN);
        let views = arrays.iter().flat_map(|array| array.views());
        let lengths = views.map(|&view| stored(view).unwrap_or(0));
        let mut next = starts(&self.bucket_of_row, lengths);
        let mut bytes = vec![0; next[BUCKETS] as usize];
        let views = (arrays.iter()).flat_map(|array| {
            array
                .views()
                .iter()
                .map(|&view| (view, array.data_buffers()))
        });
        let moved = views.enumerate().map(|(row, (view, buffers))| {
            let Some(length) = stored(view) else {
                return view;
            };
            let view = ByteView::from(view);
            let value = &buffers[view.buffer_index as usize][view.offset as usize..];
            let place = &mut next[usize::from(self.bucket_of_row[row])];
            let offset = std::mem::replace(place, *place + length);
            bytes[offset as usize..*place as usize].copy_from_slice(&value[..length as usize]);
            view.with_buffer_index(0).with_offset(offset).as_u128()
        });
        (self.values(moved), Buffer::from_vec(bytes))
    }
}

fn starts(bucket_of_row: &[u8], sizes: impl Iterator<Item = u32>) -> Starts {
    let mut starts = [0; BUCKETS + 1];
    let sizes = sizes.take(bucket_of_row.len()).enumerate();
    sizes.for_each(|(row, size)| starts[usize::from(bucket_of_row[row]) + 1] += size);
    for bucket in 0..BUCKETS {
        starts[bucket + 1] += starts[bucket];
    }
    starts
}

#[cfg(test)]
mod tests {
    use arrow::array::{BooleanArray, Date32Array, Float64Array, StringViewArray};
    use arrow::compute::cast;
    use rand::prelude::*;

    use super::*;

    #[test]
    fn gives_what_a_stable_sort_by_bucket_gives() {
        let mut random = StdRng::seed_from_u64(5);
        let values = Vec::from_iter((0..900).map(|n| random.random_bool(0.9).then_some(n)));
        let hashes = Vec::from_iter((0..850).map(|_| random.random::<u64>()));
        let mut order = Vec::from_iter(0..hashes.len() as u32);
        order.sort_by_key(|&row| hashes[row as usize] % BUCKETS as u64);

        let values = || values.iter().copied();
        let text = |n: i32| n.to_string().repeat(n as usize % 9);
        let texts = StringViewArray::from_iter(values().map(|n| n.map(text)));
        let few = texts.slice(0, 20).gc();
        let repeats = UInt32Array::from_iter_values((0..900).map(|row| row % 20));
        let columns: [ArrayRef; 6] = [
            Arc::new(Date32Array::from_iter(values())),
            Arc::new(Float64Array::from_iter(values().map(|n| n.map(f64::from)))),
            Arc::new(BooleanArray::from_iter(
                values().map(|n| n.map(|n| n % 3 == 0)),
            )),
            cast(&texts, &DataType::BinaryView).unwrap(),
            take(&few, &repeats, None).unwrap(),
            Arc::new(texts),
        ];
        for column in columns {
            let with_own_buffers = compact(&column.slice(400, 20));
            let parts = [
                &column.slice(50, 350),
                &with_own_buffers,
                &column.slice(420, 480),
            ];
            let dealt = Deal::new(&hashes).column(&parts).unwrap();
            dealt.to_data().validate_full().unwrap();
            let whole = column.slice(50, 850);
            assert_eq!(
                &dealt,
                &take(&whole, &UInt32Array::from(order.clone()), None).unwrap()
            );
            assert_eq!(&concat(parts.into_iter()).unwrap(), &whole);
        }
    }
}
