//! A batch of arguments.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{Float64Type, Int64Type};
use datafusion::common::Result;
use datafusion::logical_expr::ColumnarValue;
use quadlake_geometry::wkb::{Dimensions, Kind, Wkb};

use super::{Declaration, Outcome, Parameter};

/// The arguments of one call.
pub(crate) struct Rows {
    /// A constant is an array of one value.
    arguments: Vec<ArrayRef>,
    are_constant: Vec<bool>,
    pub(super) count: usize,
    pub(super) nulls: Option<NullBuffer>,
}

impl Rows {
    /// `None` if an argument is a constant NULL.
    pub(super) fn new(values: &[ColumnarValue], declaration: &Declaration) -> Result<Option<Self>> {
        let mut rows = Self {
            arguments: Vec::with_capacity(values.len()),
            are_constant: (values.iter())
                .map(|value| matches!(value, ColumnarValue::Scalar(_)))
                .collect(),
            count: 1,
            nulls: None,
        };
        for (value, kind) in values.iter().zip(declaration.kinds()) {
            let array = match value {
                ColumnarValue::Scalar(scalar) if scalar.is_null() && !declaration.takes_nulls => {
                    return Ok(None);
                }
                ColumnarValue::Scalar(scalar) => scalar.to_array()?,
                ColumnarValue::Array(array) => {
                    rows.count = array.len();
                    let nulls = array.logical_nulls().filter(|_| !declaration.takes_nulls);
                    rows.nulls = NullBuffer::union(rows.nulls.as_ref(), nulls.as_ref());
                    Arc::clone(array)
                }
            };
            let as_it_is = kind == Parameter::Srid || *array.data_type() == kind.data_type();
            rows.arguments.push(match as_it_is {
                true => array,
                false => cast(&array, &kind.data_type())?,
            });
        }
        Ok(Some(rows))
    }

    pub(super) fn len(&self) -> usize {
        self.count
    }

    pub(super) fn slice(&self, Range { start, end }: Range<usize>) -> Self {
        let count = end - start;
        let arguments = self.arguments.iter().zip(&self.are_constant);
        let arguments = arguments.map(|(array, is_constant)| match is_constant {
            true => Arc::clone(array),
            false => array.slice(start, count),
        });
        Self {
            arguments: arguments.collect(),
            are_constant: self.are_constant.clone(),
            count,
            nulls: self.nulls.as_ref().map(|nulls| nulls.slice(start, count)),
        }
    }

    pub fn argument_count(&self) -> usize {
        self.arguments.len()
    }

    /// The first argument as the result, for functions that change only its type.
    pub fn unchanged(&self) -> Outcome<ArrayRef> {
        Ok(Arc::clone(&self.arguments[0]))
    }

    /// Whether an argument is one value for all rows.
    pub fn is_constant(&self, argument: usize) -> bool {
        self.are_constant[argument]
    }

    /// Turns a row number into an index of the argument's array.
    fn row_mask(&self, argument: usize) -> usize {
        match self.is_constant(argument) {
            true => 0,
            false => usize::MAX,
        }
    }

    /// A geometry or binary argument, by row.
    pub fn bytes<'a>(&'a self, argument: usize) -> impl Fn(usize) -> &'a [u8] + Copy {
        let (array, mask) = (&self.arguments[argument], self.row_mask(argument));
        let array = array.as_binary_view();
        #[inline(always)]
        move |row| array.value(row & mask)
    }

    /// The kind and dimensions of the first argument, by row. They are in the value's view, so its
    /// bytes are not fetched.
    pub fn types(&self) -> impl Fn(usize) -> Outcome<(Kind, Dimensions)> + Copy {
        let array = self.arguments[0].as_binary_view();
        let (views, mask): (&[u128], _) = (array.views(), self.row_mask(0));
        #[inline(always)]
        move |row| match ((views[row & mask] >> 32) as u32).to_le_bytes() {
            [1, kind @ 1..=7, 0, 0] => Ok((Kind::ALL[usize::from(kind) - 1], Dimensions::Xy)),
            _ => Ok(Wkb::parse(array.value(row & mask)).map(|wkb| (wkb.kind(), wkb.dimensions()))?),
        }
    }

    pub fn text<'a>(&'a self, argument: usize) -> impl Fn(usize) -> &'a str + Copy {
        let (array, mask) = (&self.arguments[argument], self.row_mask(argument));
        let array = array.as_string_view();
        move |row| array.value(row & mask)
    }

    pub fn double(&self, argument: usize) -> impl Fn(usize) -> f64 + Copy {
        let (array, mask) = (&self.arguments[argument], self.row_mask(argument));
        let values: &[f64] = array.as_primitive::<Float64Type>().values();
        move |row| values[row & mask]
    }

    /// An optional number, by row.
    pub fn double_or(&self, argument: usize, default: f64) -> impl Fn(usize) -> f64 + Copy {
        let given = (argument < self.arguments.len()).then(|| self.double(argument));
        move |row| given.map_or(default, |given| given(row))
    }

    /// An optional boolean, by row.
    pub fn boolean_or(&self, argument: usize, default: bool) -> impl Fn(usize) -> bool + Copy {
        let given = (self.arguments.get(argument))
            .map(|array| (array.as_boolean(), self.row_mask(argument)));
        move |row| given.map_or(default, |(array, mask)| array.value(row & mask))
    }

    /// For functions that take nulls.
    pub fn is_null(&self, argument: usize, row: usize) -> bool {
        self.arguments[argument].is_null(row & self.row_mask(argument))
    }

    pub fn has_nulls(&self, argument: usize) -> bool {
        self.arguments[argument].null_count() > 0
    }

    /// An optional integer argument, by row.
    pub fn integer_or(&self, argument: usize, default: i64) -> impl Fn(usize) -> i64 + Copy {
        let given = self.arguments.get(argument).map(|array| {
            let values: &[i64] = array.as_primitive::<Int64Type>().values();
            (values, self.row_mask(argument))
        });
        move |row| given.map_or(default, |(values, mask)| values[row & mask])
    }

    #[inline]
    pub(super) fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    /// Whether the result may be [`Self::unchanged`]: all rows pass, and the first argument has all
    /// the nulls.
    pub fn all(&self, test: impl Fn(usize) -> bool) -> bool {
        (0..self.count).all(|row| match self.is_valid(row) {
            true => test(row),
            false => self.is_null(0, row),
        }) && self.arguments[0].len() == self.count
    }

    /// Where the first argument is, by row, for [`ViewWriter::append_or_share`].
    pub fn source<'a>(&'a self) -> impl Fn(usize) -> (&'a BinaryViewArray, usize) + Copy {
        let (array, mask) = (self.arguments[0].as_binary_view(), self.row_mask(0));
        move |row| (array, row & mask)
    }
}
