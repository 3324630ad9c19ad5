//! A batch of arguments, and the loops that turn it into a result.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryViewArray, BinaryViewBuilder, BooleanArray,
    NullBufferBuilder, PrimitiveArray, StringViewBuilder,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::cast;
use arrow::datatypes::{Float64Type, Int32Type, Int64Type};
use datafusion::common::Result;
use datafusion::logical_expr::ColumnarValue;
use quadlake_geometry::wkb::Wkb;

use super::{Outcome, Parameter};

/// The arguments of one call. Its `map` methods skip the rows in which any argument is null.
pub(crate) struct Rows {
    /// A constant is an array of one value.
    arguments: Vec<ArrayRef>,
    count: usize,
    nulls: Option<NullBuffer>,
}

impl Rows {
    /// `None` if an argument is a constant NULL.
    pub(super) fn new(
        values: &[ColumnarValue],
        kinds: impl Iterator<Item = Parameter>,
    ) -> Result<Option<Self>> {
        let mut rows = Self {
            arguments: Vec::with_capacity(values.len()),
            count: 1,
            nulls: None,
        };
        for (value, kind) in values.iter().zip(kinds) {
            let array = match value {
                ColumnarValue::Scalar(scalar) if scalar.is_null() => return Ok(None),
                ColumnarValue::Scalar(scalar) => scalar.to_array()?,
                ColumnarValue::Array(array) => {
                    rows.count = array.len();
                    let nulls = array.logical_nulls();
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

    pub fn argument_count(&self) -> usize {
        self.arguments.len()
    }

    /// The first argument as the result, for functions that change only its type.
    pub fn unchanged(&self) -> Outcome<ArrayRef> {
        Ok(Arc::clone(&self.arguments[0]))
    }

    /// Whether an argument is one value for all rows.
    pub fn is_constant(&self, argument: usize) -> bool {
        self.arguments[argument].len() == 1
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
        move |row| array.value(row & mask)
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

    /// An optional integer argument, by row.
    pub fn integer_or(&self, argument: usize, default: i64) -> impl Fn(usize) -> i64 + Copy {
        let given = self.arguments.get(argument).map(|array| {
            let values: &[i64] = array.as_primitive::<Int64Type>().values();
            (values, self.row_mask(argument))
        });
        move |row| given.map_or(default, |(values, mask)| values[row & mask])
    }

    #[inline]
    fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    pub fn map_booleans(&self, mut test: impl FnMut(usize) -> Outcome<bool>) -> Outcome<ArrayRef> {
        let mut failure = None;
        let values = BooleanBuffer::collect_bool(self.count, |row| {
            self.is_valid(row)
                && test(row).unwrap_or_else(|error| {
                    failure.get_or_insert(error);
                    false
                })
        });
        match failure {
            Some(error) => Err(error),
            None => Ok(Arc::new(BooleanArray::new(values, self.nulls.clone()))),
        }
    }

    pub fn map_doubles(&self, f: impl FnMut(usize) -> Outcome<Option<f64>>) -> Outcome<ArrayRef> {
        self.map_numbers::<Float64Type>(f)
    }

    pub fn map_integers(&self, f: impl FnMut(usize) -> Outcome<Option<i32>>) -> Outcome<ArrayRef> {
        self.map_numbers::<Int32Type>(f)
    }

    fn map_numbers<T: ArrowPrimitiveType>(
        &self,
        mut compute: impl FnMut(usize) -> Outcome<Option<T::Native>>,
    ) -> Outcome<ArrayRef> {
        let mut values = vec![T::Native::default(); self.count];
        let mut nulls = NullBufferBuilder::new(self.count);
        for (row, value) in values.iter_mut().enumerate() {
            if self.is_valid(row)
                && let Some(number) = compute(row)?
            {
                *value = number;
            } else {
                nulls.append_n_non_nulls(row - nulls.len());
                nulls.append_null();
            }
        }
        nulls.append_n_non_nulls(self.count - nulls.len());
        let array = PrimitiveArray::<T>::new(values.into(), nulls.finish());
        Ok(Arc::new(array))
    }

    /// `write` appends each row's WKB to an empty buffer.
    pub fn map_geometries(
        &self,
        mut write: impl FnMut(usize, &mut Vec<u8>) -> Outcome<()>,
    ) -> Outcome<ArrayRef> {
        let mut writer = ViewWriter::new(self.count);
        for row in 0..self.count {
            match self.is_valid(row) {
                true => writer.append(|out| write(row, out))?,
                false => writer.append_null(),
            }
        }
        Ok(Arc::new(writer.finish()))
    }

    /// Like [`Self::map_geometries`], for functions of their first argument alone.
    pub fn transform(
        &self,
        mut write: impl FnMut(&Wkb<'_>, &mut Vec<u8>) -> Outcome<()>,
    ) -> Outcome<ArrayRef> {
        let bytes = self.bytes(0);
        self.map_geometries(|row, out| write(&Wkb::parse(bytes(row))?, out))
    }

    /// `write` appends the text of each row's first argument to an empty string.
    pub fn describe(
        &self,
        mut write: impl FnMut(&Wkb<'_>, &mut String) -> Outcome<()>,
    ) -> Outcome<ArrayRef> {
        let bytes = self.bytes(0);
        let mut builder = StringViewBuilder::with_capacity(self.count);
        let mut text = String::new();
        for row in 0..self.count {
            if self.is_valid(row) {
                text.clear();
                write(&Wkb::parse(bytes(row))?, &mut text)?;
                builder.try_append_value(&text)?;
            } else {
                builder.append_null();
            }
        }
        Ok(Arc::new(builder.finish()))
    }
}

/// Builds a geometry column from values that are written piece by piece.
pub(crate) struct ViewWriter {
    builder: BinaryViewBuilder,
    value: Vec<u8>,
}

impl ViewWriter {
    pub fn new(rows: usize) -> Self {
        Self {
            builder: BinaryViewBuilder::with_capacity(rows),
            value: Vec::new(),
        }
    }

    #[inline]
    pub fn append(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Outcome<()>) -> Outcome<()> {
        self.value.clear();
        write(&mut self.value)?;
        Ok(self.builder.try_append_value(&self.value)?)
    }

    pub fn append_null(&mut self) {
        self.builder.append_null();
    }

    pub fn finish(mut self) -> BinaryViewArray {
        self.builder.finish()
    }
}
