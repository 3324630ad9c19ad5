//! A limit for the functions that make a value as large as a number says.
//!
//! DataFusion allocates their results outside the memory pool, and an allocation that fails ends
//! the process, with everyone's queries.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::compute::kernels::length::length;
use arrow::datatypes::{DataType, Float64Type, IntervalMonthDayNanoType, TimeUnit};
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{
    ColumnarValue, Documentation, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};

/// For one batch of rows.
const MAX_OUTPUT_BYTES: f64 = (256 << 20) as f64;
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
}

impl Growth {
    /// About how large the results for these rows are.
    fn bytes(&self, args: &[ArrayRef]) -> Result<f64> {
        let all = |value| vec![value; args.first().map_or(0, |first| first.len())];
        let (counts, units) = match (self, args) {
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
        // A null makes nothing, and a step of zero is the function's own error.
        let rows = std::iter::zip(counts, units).map(|(count, unit)| count * unit);
        Ok(rows.filter(|bytes| bytes.is_finite() && *bytes > 0.0).sum())
    }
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
        let lengths = numbers(&length(array)?)?;
        return Ok(lengths.into_iter().map(|bytes| bytes.max(1.0)).collect());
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
        let bytes = (self.growth).bytes(&ColumnarValue::values_to_arrays(&call.args)?)?;
        if bytes > MAX_OUTPUT_BYTES {
            return exec_err!(
                "{} would make about {bytes:.0} bytes at once, and the limit is {MAX_OUTPUT_BYTES}",
                self.name()
            );
        }
        self.inner.invoke_with_args(call)
    }
}
