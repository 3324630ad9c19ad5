//! Sorting rows into a few coloured classes by one column.

use std::collections::HashMap;

use anyhow::Result;
use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use arrow::util::display::ArrayFormatter;

use super::canvas::short;

/// From the viridis scale, which also reads in grey and with colour blindness.
pub(super) const RAMP: [&str; 6] = [
    "#fde725", "#7ad151", "#22a884", "#2a788e", "#414487", "#440154",
];
/// Paul Tol's muted scheme.
pub(super) const DISTINCT: [&str; 9] = [
    "#332288", "#cc6677", "#117733", "#ddcc77", "#88ccee", "#882255", "#44aa99", "#999933",
    "#aa4499",
];
const OTHER: &str = "#999999";
const MISSING: &str = "#dddddd";

pub(super) struct Class {
    pub label: String,
    pub colour: &'static str,
    /// Counted through all batches.
    pub rows: Vec<usize>,
}

/// Numbers go into ranges that hold about as many rows each; of other values, the commonest get a
/// class each.
pub(super) fn classify(column: &[ArrayRef]) -> Result<Vec<Class>> {
    let mut missing = Class {
        label: "no value".into(),
        colour: MISSING,
        rows: Vec::new(),
    };
    let mut classes = match column.iter().all(|array| array.data_type().is_numeric()) {
        true => ranges(column, &mut missing.rows)?,
        false => categories(column, &mut missing.rows)?,
    };
    classes.push(missing);
    classes.retain(|class| !class.rows.is_empty());
    Ok(classes)
}

fn ranges(column: &[ArrayRef], missing: &mut Vec<usize>) -> Result<Vec<Class>> {
    let mut values = Vec::new();
    for array in column {
        for value in cast(array, &DataType::Float64)?.as_primitive::<Float64Type>() {
            let row = values.len() + missing.len();
            match value.filter(|value| !value.is_nan()) {
                Some(value) => values.push((value, row)),
                None => missing.push(row),
            }
        }
    }
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut ranges, mut rest) = (Vec::new(), &values[..]);
    while !rest.is_empty() {
        // Equal values stay together.
        let last = rest[(rest.len() - 1) / (RAMP.len() - ranges.len())].0;
        let range;
        (range, rest) = rest.split_at(rest.partition_point(|(value, _)| *value <= last));
        ranges.push(range);
    }
    let classes = ranges.iter().enumerate().map(|(index, range)| {
        let (low, high) = (short(range[0].0), short(range[range.len() - 1].0));
        Class {
            label: if low == high {
                low
            } else {
                format!("{low} – {high}")
            },
            colour: RAMP[index * (RAMP.len() - 1) / (ranges.len() - 1).max(1)],
            rows: range.iter().map(|(_, row)| *row).collect(),
        }
    });
    Ok(classes.collect())
}

fn categories(column: &[ArrayRef], missing: &mut Vec<usize>) -> Result<Vec<Class>> {
    let (mut rows_of, mut row) = (HashMap::<String, Vec<usize>>::new(), 0);
    for array in column {
        let (formatter, nulls) = (
            ArrayFormatter::try_new(array, &Default::default())?,
            array.logical_nulls(),
        );
        for index in 0..array.len() {
            match nulls.as_ref().is_some_and(|nulls| nulls.is_null(index)) {
                true => missing.push(row),
                false => rows_of
                    .entry(formatter.value(index).try_to_string()?)
                    .or_default()
                    .push(row),
            }
            row += 1;
        }
    }
    let mut values: Vec<_> = rows_of.into_iter().collect();
    values.sort_by(|a, b| b.1.len().cmp(&a.1.len()).then_with(|| a.0.cmp(&b.0)));
    let rare = values.split_off(values.len().min(DISTINCT.len()));
    let other = Class {
        label: format!("{} others", rare.len()),
        colour: OTHER,
        rows: rare.into_iter().flat_map(|(_, rows)| rows).collect(),
    };
    let common = values
        .into_iter()
        .zip(DISTINCT)
        .map(|((label, rows), colour)| Class {
            label,
            colour,
            rows,
        });
    Ok(common.chain([other]).collect())
}
