//! Conditions that a column's range of values can answer.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use quadlake_layout::read::Bound;

use super::stats::Values;
use super::{Expression, Verdict};

/// A test of one column against constants.
#[derive(Debug)]
pub(crate) struct Attribute {
    pub(super) column: usize,
    pub(super) test: Test,
    /// The same test, for the rows that ranges leave open. It also says if the test is negated.
    pub(super) expression: Expression,
}

#[derive(Debug)]
pub(super) enum Test {
    IsNull,
    IsNotNull,
    Compare(Operator, ScalarValue),
    /// None of the values is null.
    In {
        values: Vec<ScalarValue>,
        negated: bool,
    },
}

impl Attribute {
    pub(super) fn verdict(&self, values: Values) -> Verdict {
        let negated = self.expression.is_negated();
        let all_null = values.null_count == Some(values.rows);
        let none_null = values.null_count == Some(0);
        let answer = match &self.test {
            Test::IsNull | Test::IsNotNull => {
                let wants_null = matches!(self.test, Test::IsNull) != negated;
                let answer = (all_null || none_null).then_some(all_null == wants_null);
                return Verdict::of(answer, true);
            }
            _ if all_null => return Verdict::None,
            Test::Compare(op, value) => values.range.and_then(|range| compare(range, *op, value)),
            Test::In {
                values: list,
                negated,
            } => values.range.and_then(|range| {
                let mut answers = list.iter().map(|value| compare(range, Operator::Eq, value));
                let found = answers.find(|answer| *answer != Some(false));
                Some(found.unwrap_or(Some(false))? != *negated)
            }),
        };
        Verdict::of(answer.map(|answer| answer != negated), none_null)
    }
}

/// The answer to `x op value`, if it is the same for every x of the range.
fn compare((min, max): (Bound, Bound), op: Operator, value: &ScalarValue) -> Option<bool> {
    let value = bound(value)?;
    let equal = (min == value && max == value, value < min || value > max);
    let (always, never) = match op {
        Operator::Lt => (max < value, min >= value),
        Operator::LtEq => (max <= value, min > value),
        Operator::Gt => (min > value, max <= value),
        Operator::GtEq => (min >= value, max < value),
        Operator::Eq => equal,
        Operator::NotEq => (equal.1, equal.0),
        _ => return None,
    };
    (always || never).then_some(always)
}

/// A value in the terms of ranges, if its type has them.
pub(super) fn bound(value: &ScalarValue) -> Option<Bound<'_>> {
    use ScalarValue::*;
    fn integer(value: &Option<impl Into<i128> + Copy>) -> Option<Bound<'static>> {
        value.map(|value| Bound::Integer(value.into()))
    }
    match value {
        Boolean(v) => integer(v),
        Int8(v) => integer(v),
        Int16(v) => integer(v),
        Int32(v) | Date32(v) | Time32Second(v) | Time32Millisecond(v) | Decimal32(v, ..) => {
            integer(v)
        }
        Int64(v)
        | Date64(v)
        | Time64Microsecond(v)
        | Time64Nanosecond(v)
        | TimestampSecond(v, _)
        | TimestampMillisecond(v, _)
        | TimestampMicrosecond(v, _)
        | TimestampNanosecond(v, _)
        | DurationSecond(v)
        | DurationMillisecond(v)
        | DurationMicrosecond(v)
        | DurationNanosecond(v)
        | Decimal64(v, ..) => integer(v),
        UInt8(v) => integer(v),
        UInt16(v) => integer(v),
        UInt32(v) => integer(v),
        UInt64(v) => integer(v),
        Decimal128(v, ..) => integer(v),
        Float32(v) => v.map(|v| Bound::Float(v.into())),
        Float64(v) => v.map(Bound::Float),
        Utf8(v) | Utf8View(v) | LargeUtf8(v) => v.as_deref().map(|v| Bound::Bytes(v.as_bytes())),
        Binary(v) | BinaryView(v) | LargeBinary(v) => v.as_deref().map(Bound::Bytes),
        _ => None,
    }
}
