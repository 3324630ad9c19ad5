//! Finding the rows whose keys are equal.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericByteViewArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::{take, take_arrays};
use arrow::datatypes::{ByteViewType, DataType, SchemaRef};
use datafusion::common::Result;
use datafusion::common::hash_utils::{QualityRandomState, create_hashes};
use datafusion::physical_plan::aggregates::group_values::new_group_values;
use datafusion::physical_plan::aggregates::order::GroupOrdering;

/// It differs from the seeds of DataFusion's shuffles and tables, whose hashes must stay spread.
const HASHER: QualityRandomState = QualityRandomState::with_seed(0x6275_636b);
/// The rows that are looked at to tell whether a batch has runs.
const SAMPLE_ROWS: usize = 128;

/// Rows in groups, which are numbered in the order in which they appear.
pub struct Groups {
    pub of_row: Vec<usize>,
    /// A row for each group.
    pub keys: Vec<ArrayRef>,
}

pub fn hashes(keys: &[ArrayRef]) -> Result<Vec<u64>> {
    let mut hashes = vec![0; keys[0].len()];
    create_hashes(keys, &HASHER, &mut hashes)?;
    Ok(hashes)
}

/// The runs of equal keys, if there are at most half as many as rows. Joins and sorted tables give
/// their rows in runs.
pub fn runs(keys: &[ArrayRef]) -> Result<Option<Groups>> {
    let rows = keys[0].len();
    if rows < 2 || changes(keys, rows.min(SAMPLE_ROWS))?.is_none() {
        return Ok(None);
    }
    let Some(changes) = changes(keys, rows)? else {
        return Ok(None);
    };
    let mut run = 0;
    let later_rows = changes.iter().map(|changes| {
        run += usize::from(changes);
        run
    });
    let of_row = [0].into_iter().chain(later_rows).collect();
    let later_starts = changes.set_indices_u32().map(|row| row + 1);
    let starts = UInt32Array::from_iter_values([0].into_iter().chain(later_starts));
    let keys = take_arrays(keys, &starts, None)?;
    Ok(Some(Groups { of_row, keys }))
}

/// Which of the first `rows` differ from the next; `None` if half or more do.
fn changes(keys: &[ArrayRef], rows: usize) -> Result<Option<BooleanBuffer>> {
    let mut changes = BooleanBuffer::new_unset(rows - 1);
    for column in keys {
        let differ = match column.data_type() {
            DataType::Utf8View => views_differ(column.as_string_view(), rows - 1, |row| row + 1),
            DataType::BinaryView => views_differ(column.as_binary_view(), rows - 1, |row| row + 1),
            _ => (distinct(&column.slice(0, rows - 1), &column.slice(1, rows - 1))?.into_parts()).0,
        };
        changes = &changes | &differ;
        if changes.count_set_bits() >= rows / 2 {
            return Ok(None);
        }
    }
    Ok(Some(changes))
}

/// Groups rows by their hashes alone, and then checks a column at a time that this was right.
pub fn group(keys: &[ArrayRef], hashes: &[u64], schema: &SchemaRef) -> Result<Groups> {
    let (mut of_row, mut firsts) = number(hashes);
    if firsts.len() == hashes.len() {
        let keys = keys.to_vec();
        return Ok(Groups { of_row, keys });
    }
    let first_of_row = UInt32Array::from_iter_values(of_row.iter().map(|&group| firsts[group]));
    let first = |row: usize| first_of_row.value(row) as usize;
    for column in keys {
        let differ = match column.data_type() {
            DataType::Utf8View => views_differ(column.as_string_view(), column.len(), first),
            DataType::BinaryView => views_differ(column.as_binary_view(), column.len(), first),
            _ => (distinct(column, &take(column, &first_of_row, None)?)?.into_parts()).0,
        };
        if differ.count_set_bits() > 0 {
            let mut table = new_group_values(Arc::clone(schema), &GroupOrdering::None)?;
            table.intern(keys, &mut of_row)?;
            // DataFusion numbers its groups in no promised order.
            let perfect: Vec<u64> = of_row.iter().map(|&group| (group as u64) << 32).collect();
            (of_row, firsts) = number(&perfect);
            break;
        }
    }
    let keys = take_arrays(keys, &UInt32Array::from(firsts), None)?;
    Ok(Groups { of_row, keys })
}

/// Numbers the different hashes as they appear: the number of each row, and each one's first row.
fn number(hashes: &[u64]) -> (Vec<usize>, Vec<u32>) {
    const FREE: u32 = u32::MAX;
    let mask = (hashes.len() * 2).next_power_of_two() - 1;
    let mut slots = vec![FREE; mask + 1];
    let mut group_hashes = Vec::with_capacity(hashes.len());
    let mut firsts = Vec::with_capacity(hashes.len());
    let of_row = hashes.iter().enumerate().map(|(row, &hash)| {
        // The low bits chose the bucket.
        let mut slot = (hash >> 32) as usize & mask;
        while slots[slot] != FREE && group_hashes[slots[slot] as usize] != hash {
            slot = (slot + 1) & mask;
        }
        if slots[slot] == FREE {
            slots[slot] = firsts.len() as u32;
            group_hashes.push(hash);
            firsts.push(row as u32);
        }
        slots[slot] as usize
    });
    (of_row.collect(), firsts)
}

/// Whether each of the first `rows` differs from its `other` row. Values that a join has repeated
/// lie at one address, so their bytes are not read.
fn views_differ<T: ByteViewType>(
    array: &GenericByteViewArray<T>,
    rows: usize,
    other: impl Fn(usize) -> usize,
) -> BooleanBuffer {
    let bytes = |row| -> &[u8] { array.value(row).as_ref() };
    BooleanBuffer::collect_bool(rows, |row| {
        let other = other(row);
        if array.is_null(row) || array.is_null(other) {
            return array.is_null(row) != array.is_null(other);
        }
        array.views()[row] != array.views()[other]
            && !std::ptr::eq(bytes(row), bytes(other))
            && bytes(row) != bytes(other)
    })
}

#[cfg(test)]
mod tests {
    use arrow::array::{Int32Array, RecordBatch, StringViewArray};

    use super::*;

    #[test]
    fn keys_with_one_hash_stay_apart() {
        let numbers: ArrayRef = Arc::new(Int32Array::from(vec![Some(0), None, Some(0), Some(2)]));
        let texts = StringViewArray::from(vec![Some(""), None, Some(""), Some("a longer string")]);
        for column in [numbers, Arc::new(texts)] {
            let batch = RecordBatch::try_from_iter([("key", column)]).unwrap();
            let groups = group(batch.columns(), &[7; 4], batch.schema_ref()).unwrap();
            assert_eq!((groups.of_row, groups.keys[0].len()), (vec![0, 1, 0, 2], 3));
        }
    }
}
