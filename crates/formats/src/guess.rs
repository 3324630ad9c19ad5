//! The narrowest type that holds every cell of a column of text, and the cells as that type.

use arrow::datatypes::{DataType, TimeUnit};

use crate::builder::Value;
use crate::time::{DAY, parse_time};
use crate::{Error, Result};

const BOOLEAN: u16 = 1;
const SIGNED: u16 = 1 << 1;
const UNSIGNED: u16 = 1 << 2;
const FLOAT: u16 = 1 << 3;
const COMMA_FLOAT: u16 = 1 << 4;
const DATE: u16 = 1 << 5;
const LOCAL_TIME: u16 = 1 << 6;
const ZONED_TIME: u16 = 1 << 7;

/// The digits that a float keeps. Its shortest exact form has no more.
const FLOAT_DIGITS: usize = 17;

/// What has been seen of a column.
#[derive(Clone, Copy)]
pub(crate) struct Guess {
    /// The types that hold every value so far.
    possible: u16,
    has_value: bool,
    /// A cell such as `NA`, which is NULL among numbers and text among text.
    has_marker: bool,
    /// A comma that cannot be one between thousands.
    has_decimal_comma: bool,
}

impl Guess {
    pub const ANY: Self = Self::among(u16::MAX);
    pub const NO_DECIMAL_COMMA: Self = Self::among(!COMMA_FLOAT);
    pub const TIME: Self = Self::among(DATE | LOCAL_TIME | ZONED_TIME);

    const fn among(possible: u16) -> Self {
        Self {
            possible,
            has_value: false,
            has_marker: false,
            has_decimal_comma: false,
        }
    }

    pub fn is_text(&self) -> bool {
        self.possible == 0
    }

    #[inline]
    pub fn observe(&mut self, cell: &[u8]) {
        if self.is_text() {
            return;
        }
        let cell = cell.trim_ascii();
        if is_missing(cell) {
            self.has_marker |= !cell.is_empty();
            return;
        }
        self.has_value = true;
        let types = number_types(cell).unwrap_or_else(|| other_types(cell));
        self.possible &= types;
        if types == COMMA_FLOAT {
            let unsigned = cell.strip_prefix(b"-").unwrap_or(cell);
            let is_thousands = matches!(unsigned, [b'1'..=b'9', .., b',', _, _, _]);
            self.has_decimal_comma |= !is_thousands || unsigned.len() > 7;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.possible &= other.possible;
        self.has_value |= other.has_value;
        self.has_marker |= other.has_marker;
        self.has_decimal_comma |= other.has_decimal_comma;
    }

    /// The type of a column that is declared to hold times.
    pub fn time_type(&self) -> DataType {
        match self.has_value {
            true => self.data_type(),
            false => utc_timestamp(),
        }
    }

    /// `Null` if every cell is empty.
    pub fn data_type(&self) -> DataType {
        let can_be = |kind| self.has_value && self.possible & kind != 0;
        match () {
            () if !self.has_value && !self.has_marker => DataType::Null,
            () if can_be(BOOLEAN) => DataType::Boolean,
            () if can_be(SIGNED) => DataType::Int64,
            () if can_be(UNSIGNED) => DataType::UInt64,
            () if can_be(FLOAT) => DataType::Float64,
            () if can_be(COMMA_FLOAT) && self.has_decimal_comma => DataType::Float64,
            () if can_be(DATE) => DataType::Date32,
            () if can_be(LOCAL_TIME) => DataType::Timestamp(TimeUnit::Microsecond, None),
            () if can_be(ZONED_TIME) => utc_timestamp(),
            () => DataType::Utf8,
        }
    }
}

fn utc_timestamp() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
}

#[inline]
fn is_missing(trimmed: &[u8]) -> bool {
    matches!(
        trimmed,
        b"" | b"NA" | b"N/A" | b"n/a" | b"#N/A" | b"NULL" | b"null" | b"\\N"
    )
}

/// `None` if it does not look like a number. One that a number would not give back, such as
/// `007` or `+49301234`, has no type.
#[inline]
fn number_types(cell: &[u8]) -> Option<u16> {
    let digits = |bytes: &[u8]| bytes.iter().take_while(|b| b.is_ascii_digit()).count();
    let unsigned = cell.strip_prefix(b"-").unwrap_or(cell);
    let (whole, rest) = unsigned.split_at(digits(unsigned));
    let (mark, fraction, exponent) = match rest {
        [mark @ (b'.' | b','), rest @ ..] => {
            (Some(*mark), &rest[..digits(rest)], &rest[digits(rest)..])
        }
        _ => (None, &[][..], rest),
    };
    match exponent {
        _ if whole.is_empty() && fraction.is_empty() => return None,
        _ if matches!(whole, [b'0', _, ..]) => return exponent.is_empty().then_some(0),
        [] => {}
        // Without a point or a sign, `12E3` is more often a code.
        [b'e' | b'E', b'0'..=b'9', ..] if mark.is_none() && whole.len() > 1 => return Some(0),
        [b'e' | b'E', ..] if parse_float(cell).is_some_and(f64::is_finite) => {}
        _ => return None,
    }
    if mark.is_none() && exponent.is_empty() {
        return Some(integer_types(cell, whole.len()));
    }
    Some(match mark {
        _ if whole.len() > FLOAT_DIGITS => 0,
        Some(b',') => COMMA_FLOAT,
        Some(_) => FLOAT,
        None => FLOAT | COMMA_FLOAT,
    })
}

fn integer_types(cell: &[u8], digits: usize) -> u16 {
    let unsigned = if cell[0] == b'-' { 0 } else { UNSIGNED };
    if digits <= 15 {
        return SIGNED | unsigned | FLOAT | COMMA_FLOAT;
    }
    let Some(value) = parse::<i128>(cell) else {
        return 0;
    };
    let when = |holds: bool, types| if holds { types } else { 0 };
    when(i64::try_from(value).is_ok(), SIGNED)
        | when(u64::try_from(value).is_ok(), UNSIGNED)
        | when(value.unsigned_abs() <= 1 << 53, FLOAT | COMMA_FLOAT)
}

fn other_types(cell: &[u8]) -> u16 {
    match cell {
        _ if parse_boolean(cell).is_some() => BOOLEAN,
        b"NaN" | b"nan" | b"inf" | b"-inf" | b"Inf" | b"-Inf" | b"Infinity" | b"-Infinity" => {
            FLOAT | COMMA_FLOAT
        }
        _ if parse_time(cell).is_none() => 0,
        _ if cell.len() == 10 => DATE | LOCAL_TIME,
        _ if cell[11..].iter().any(|b| b"Zz+-".contains(b)) => ZONED_TIME,
        _ => LOCAL_TIME,
    }
}

/// A cell of a column of numbers, booleans or times.
#[inline]
pub(crate) fn parse_cell(cell: &[u8], data_type: &DataType) -> Result<Value<'static>> {
    let cell = cell.trim_ascii();
    if is_missing(cell) {
        return Ok(Value::Null);
    }
    let (value, kind) = match data_type {
        DataType::Boolean => (parse_boolean(cell).map(Value::Boolean), "true or false"),
        DataType::UInt64 => (parse(cell).map(Value::Unsigned), "a whole number"),
        DataType::Float64 => (parse_float(cell).map(Value::Float), "a number"),
        DataType::Date32 => {
            let days = parse_time(cell).filter(|micros| micros % DAY == 0);
            (days.map(|micros| Value::Integer(micros / DAY)), "a date")
        }
        DataType::Timestamp(..) => (parse_time(cell).map(Value::Integer), "a time"),
        _ => (parse(cell).map(Value::Integer), "a whole number"),
    };
    let text = || String::from_utf8_lossy(&cell[..cell.len().min(40)]);
    value.ok_or_else(|| Error::Invalid(format!("{:?} is not {kind}", text())))
}

#[inline]
fn parse<T: lexical_core::FromLexical>(cell: &[u8]) -> Option<T> {
    lexical_core::parse(cell).ok()
}

/// With a decimal point or comma.
#[inline]
pub(crate) fn parse_float(cell: &[u8]) -> Option<f64> {
    parse(cell).or_else(|| {
        let text = str::from_utf8(cell).ok()?;
        parse(text.replacen(',', ".", 1).replacen('−', "-", 1).as_bytes())
    })
}

fn parse_boolean(cell: &[u8]) -> Option<bool> {
    let is = |word: &str| cell.eq_ignore_ascii_case(word.as_bytes());
    (is("true") || is("false")).then(|| is("true"))
}
