//! Gathers maps from text to text, such as tags, with one copy for all of a row's keys and one for
//! its values. Arrow's kernels go entry by entry, and leave buffers up to twice too large.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, MapArray, StringArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

/// An array, and where one of its rows has its entries.
type Span = (usize, Range<usize>);

/// Whether an array is such a map, with no null anywhere.
pub(super) fn is_text_map(array: &dyn Array) -> bool {
    let is_text = |own: &ArrayRef| own.data_type() == &DataType::Utf8 && own.null_count() == 0;
    (array.as_map_opt())
        .is_some_and(|map| map.null_count() == 0 && map.entries().columns().iter().all(is_text))
}

/// Puts each source, which is an array and a row in it, in the row that its target names.
pub(super) fn gather(
    arrays: &[&dyn Array],
    sources: &[(usize, usize)],
    targets: &[u32],
) -> Result<ArrayRef, ArrowError> {
    let maps: Vec<&MapArray> = arrays.iter().map(|array| array.as_map()).collect();
    let span = |&(array, row): &(usize, usize)| {
        let offsets = maps[array].value_offsets();
        (array, offsets[row] as usize..offsets[row + 1] as usize)
    };
    let spans: Vec<Span> = sources.iter().map(span).collect();
    let rows = starts(spans.iter().map(|span| span.1.len()), targets)?;
    let texts = |column: usize| {
        let arrays = maps
            .iter()
            .map(|map| map.entries().column(column).as_string());
        gather_texts(&Vec::from_iter(arrays), &spans, targets, &rows)
    };
    let (field, _, entries, _, is_sorted) = maps[0].clone().into_parts();
    let entries = StructArray::try_new(entries.fields().clone(), vec![texts(0)?, texts(1)?], None)?;
    let rows = OffsetBuffer::new(rows.into());
    Ok(Arc::new(MapArray::try_new(
        field, rows, entries, None, is_sorted,
    )?))
}

fn gather_texts(
    arrays: &[&StringArray],
    spans: &[Span],
    targets: &[u32],
    rows: &[i32],
) -> Result<ArrayRef, ArrowError> {
    let parts = Vec::from_iter(
        arrays
            .iter()
            .map(|own| (own.value_offsets(), own.value_data())),
    );
    let offsets_of = |(array, entries): &Span| &parts[*array].0[entries.start..=entries.end];
    let bytes_of = |span: &Span| {
        let offsets = offsets_of(span);
        &parts[span.0].1[offsets[0] as usize..offsets[offsets.len() - 1] as usize]
    };
    let texts: Vec<&[u8]> = spans.iter().map(bytes_of).collect();
    let places = starts(texts.iter().map(|text| text.len()), targets)?;
    let mut bytes = vec![0; places[spans.len()] as usize];
    let mut offsets = vec![0; rows[spans.len()] as usize + 1];
    for ((span, text), &target) in spans.iter().zip(texts).zip(targets) {
        let (place, old) = (places[target as usize], offsets_of(span));
        bytes[place as usize..][..text.len()].copy_from_slice(text);
        for (new, own) in offsets[rows[target as usize] as usize..]
            .iter_mut()
            .zip(old)
        {
            *new = own - old[0] + place;
        }
    }
    let offsets = OffsetBuffer::new(offsets.into());
    Ok(Arc::new(StringArray::try_new(offsets, bytes.into(), None)?))
}

/// Where things of these lengths start once they are in the order of their targets, and their end.
fn starts(lengths: impl Iterator<Item = usize>, targets: &[u32]) -> Result<Vec<i32>, ArrowError> {
    let (mut starts, mut total) = (vec![0; targets.len() + 1], 0);
    for (length, &target) in lengths.zip(targets) {
        starts[target as usize + 1] = length as i32;
        total += length;
    }
    i32::try_from(total).map_err(|_| ArrowError::OffsetOverflowError(total))?;
    for row in 1..starts.len() {
        starts[row] += starts[row - 1];
    }
    Ok(starts)
}

#[cfg(test)]
mod tests {
    use arrow::array::{MapBuilder, StringBuilder};
    use arrow::compute::interleave;

    use super::*;

    #[test]
    fn the_rows_are_those_that_arrow_gathers() {
        let mut builder = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
        for row in 0..20 {
            for entry in 0..row % 4 {
                builder.keys().append_value(format!("k{entry}"));
                builder.values().append_value("é".repeat(row * entry));
            }
            builder.append(true).unwrap();
        }
        let whole = builder.finish();
        let arrays: [&dyn Array; 2] = [&whole, &whole.slice(5, 10)];
        assert!(arrays.iter().all(|array| is_text_map(*array)));
        let gathered = gather(&arrays, &[(0, 3), (0, 4), (1, 2), (1, 9)], &[2, 0, 3, 1]).unwrap();
        let expected = interleave(&arrays, &[(0, 4), (1, 9), (0, 3), (1, 2)]).unwrap();
        assert_eq!(&gathered, &expected);
    }
}
