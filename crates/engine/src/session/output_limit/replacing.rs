//! How many bytes the replacements of a call add up to.

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF};

use super::{by_row, lengths, row_count, total};

/// For `replace`. The count stops once it is past `limit`.
pub(super) fn added_by_text(call: &ScalarFunctionArgs, limit: f64) -> Result<f64> {
    let texts = |index: usize| match &call.args[index] {
        ColumnarValue::Array(array) => as_views(array),
        ColumnarValue::Scalar(scalar) => as_views(&scalar.to_array()?),
    };
    let (arguments, mut bytes) = ([texts(0)?, texts(1)?, texts(2)?], 0.0);
    for row in 0..row_count(call) {
        // A constant has one row.
        let values = (arguments.each_ref()).map(|texts| {
            let row = row % texts.len();
            texts.is_valid(row).then(|| texts.value(row))
        });
        if let [Some(text), Some(old), Some(new)] = values
            && !old.is_empty()
            && bytes <= limit
        {
            let most = limit as usize / new.len().max(1) + 1;
            bytes += (text.matches(old).take(most).count() * new.len()) as f64;
        }
    }
    Ok(bytes)
}

/// For `regexp_replace`, whose matches are counted by replacing each with nothing, and with a byte.
pub(super) fn added_by_pattern(function: &ScalarUDF, call: &ScalarFunctionArgs) -> Result<f64> {
    let rows = row_count(call);
    let lengths_with = |replacement: &str| {
        let mut trial = call.clone();
        let replacement = ScalarValue::from(replacement).cast_to(&call.args[2].data_type())?;
        trial.args[2] = ColumnarValue::Scalar(replacement);
        by_row(&function.invoke_with_args(trial)?, rows, lengths)
    };
    let (rest, marked) = (lengths_with("")?, lengths_with("x")?);
    let whole = by_row(&call.args[0], rows, lengths)?;
    let replacement = by_row(&call.args[2], rows, lengths)?;
    let copies = by_row(&call.args[2], rows, references)?;
    Ok(total((0..rows).map(|row| {
        let (matches, matched) = (marked[row] - rest[row], whole[row] - rest[row]);
        matches * replacement[row] + copies[row] * matched
    })))
}

/// At most how many groups of its pattern each replacement names.
fn references(replacements: &ArrayRef) -> Result<Vec<f64>> {
    let count = |text: Option<&str>| text.unwrap_or_default().matches(['\\', '$']).count() as f64;
    Ok(as_views(replacements)?.iter().map(count).collect())
}

fn as_views(texts: &ArrayRef) -> Result<StringViewArray> {
    Ok(cast(texts, &DataType::Utf8View)?.as_string_view().clone())
}
