//! A limit for the functions that can make a value far larger than their arguments.
//!
//! DataFusion allocates their results outside the memory pool, and an allocation that fails ends
//! the process, with everyone's queries.

mod replacing;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::compute::kernels::length::length;
use arrow::datatypes::{DataType, Float64Type, IntervalMonthDayNanoType, TimeUnit};
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{
    ColumnarValue, Documentation, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};

/// For one batch of rows, unless the memory limit allows less.
const MAX_OUTPUT_BYTES: usize = 256 << 20;
const NUMBER_BYTES: f64 = 8.0;
const DAY_NANOSECONDS: f64 = 86_400e9;

/// Puts the limit on those of `functions` that need it.
pub(super) fn apply(functions: &mut [Arc<ScalarUDF>]) {
    for function in functions {
        let growth = match function.name() {
            "repeat" | "array_repeat" => Growth::Copies,
            "lpad" | "rpad" => Growth::Padding,
            "array_resize" => Growth::Filling,
            "range" | "generate_series" => Growth::Steps,
            "replace" | "regexp_replace" => Growth::Replacing,
            _ => continue,
        };
        let inner = Arc::clone(function);
        *function = Arc::new(ScalarUDF::new_from_impl(Limited { inner, growth }));
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Growth {
    /// `(value, count)`
    Copies,
    /// `(text, length, ...)`
    Padding,
    /// `(list, length[, value])`
    Filling,
    /// `(stop)` or `(start, stop[, step])`
    Steps,
    /// `(text, pattern, replacement, ...)`
    Replacing,
}

impl Growth {
    /// About how large the results are; for replacing, how large they could be at most.
    fn bytes(&self, call: &ScalarFunctionArgs) -> Result<f64> {
        let rows = row_count(call);
        let all = |value| vec![value; rows];
        let numbers = |value| by_row(value, rows, numbers);
        let sizes = |value| by_row(value, rows, sizes);
        let (counts, units) = match (self, &call.args[..]) {
            (Self::Replacing, [text, _, replacement, ..]) => {
                let places = sizes(text)?.into_iter().map(|bytes| bytes + 1.0);
                (places.collect(), sizes(replacement)?)
            }
            (Self::Copies, [value, count]) | (Self::Filling, [_, count, value]) => {
                (numbers(count)?, sizes(value)?)
            }
            (Self::Padding, [_, count, ..]) => (numbers(count)?, all(1.0)),
            (Self::Filling, [_, count]) | (Self::Steps, [count]) => {
                (numbers(count)?, all(NUMBER_BYTES))
            }
            (Self::Steps, [start, stop, rest @ ..]) => {
                let steps = rest.first().map_or(Ok(all(1.0)), numbers)?;
                let spans = std::iter::zip(numbers(start)?, numbers(stop)?);
                let counts = (spans.zip(steps)).map(|((start, stop), step)| (stop - start) / step);
                (counts.collect(), all(NUMBER_BYTES))
            }
            _ => return Ok(0.0),
        };
        Ok(total(
            std::iter::zip(counts, units).map(|(count, unit)| count * unit),
        ))
    }
}

/// A null makes nothing, and a step of zero is the function's own error.
fn total(rows: impl Iterator<Item = f64>) -> f64 {
    rows.filter(|bytes| bytes.is_finite() && *bytes > 0.0).sum()
}

fn row_count(call: &ScalarFunctionArgs) -> usize {
    let is_constant = |value| matches!(value, &ColumnarValue::Scalar(_));
    if call.args.iter().all(is_constant) {
        1
    } else {
        call.number_rows
    }
}

/// A constant is measured once, and not copied for each row.
fn by_row(
    value: &ColumnarValue,
    rows: usize,
    measure: fn(&ArrayRef) -> Result<Vec<f64>>,
) -> Result<Vec<f64>> {
    match value {
        ColumnarValue::Array(array) => measure(array),
        ColumnarValue::Scalar(scalar) => Ok(measure(&scalar.to_array()?)?.repeat(rows)),
    }
}

fn lengths(texts: &ArrayRef) -> Result<Vec<f64>> {
    numbers(&length(texts)?)
}

/// Times and intervals are in nanoseconds, and a null is NaN.
fn numbers(array: &ArrayRef) -> Result<Vec<f64>> {
    if let Some(intervals) = array.as_primitive_opt::<IntervalMonthDayNanoType>() {
        let lengths = intervals.iter().map(|interval| {
            interval.map_or(f64::NAN, |interval| {
                let days = f64::from(interval.months) * 30.0 + f64::from(interval.days);
                days * DAY_NANOSECONDS + interval.nanoseconds as f64
            })
        });
        return Ok(lengths.collect());
    }
    let unit = match array.data_type() {
        DataType::Date32 => DAY_NANOSECONDS,
        DataType::Timestamp(TimeUnit::Second, _) => 1e9,
        DataType::Timestamp(TimeUnit::Millisecond, _) | DataType::Date64 => 1e6,
        DataType::Timestamp(TimeUnit::Microsecond, _) => 1e3,
        _ => 1.0,
    };
    let numbers = cast(&cast(array, &DataType::Int64)?, &DataType::Float64)?;
    let numbers = numbers.as_primitive::<Float64Type>().iter();
    Ok(numbers.map(|n| n.unwrap_or(f64::NAN) * unit).collect())
}

fn sizes(array: &ArrayRef) -> Result<Vec<f64>> {
    if array.data_type().is_string() {
        return Ok(lengths(array)?
            .into_iter()
            .map(|bytes| bytes.max(1.0))
            .collect());
    }
    let mean = array.to_data().get_slice_memory_size()? / array.len().max(1);
    Ok(vec![mean.max(1) as f64; array.len()])
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Limited {
    inner: Arc<ScalarUDF>,
    growth: Growth,
}

impl ScalarUDFImpl for Limited {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn aliases(&self) -> &[String] {
        self.inner.aliases()
    }

    fn signature(&self) -> &Signature {
        self.inner.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.inner.return_type(arguments)
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.inner.documentation()
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let limit = MAX_OUTPUT_BYTES.min(quadlake_functions::call_memory()) as f64;
        let mut bytes = self.growth.bytes(&call)?;
        if bytes > limit && self.growth == Growth::Replacing {
            bytes = match self.name() {
                "replace" => replacing::added_by_text(&call, limit)?,
                _ => replacing::added_by_pattern(&self.inner, &call)?,
            };
        }
        if bytes > limit {
            return exec_err!(
                "{} would make about {bytes:.0} bytes or more at once, and the limit is {limit}",
                self.name()
            );
        }
        self.inner.invoke_with_args(call)
    }
}
