//! A batch of arguments, and the loops that turn it into a result.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryViewArray, BooleanArray, ListArray,
    PrimitiveArray, StringViewArray, StringViewBuilder,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::{cast, nullif, take};
use arrow::datatypes::{DataType, Field, Float64Type, Int32Type, Int64Type};
use datafusion::common::Result;
use datafusion::logical_expr::ColumnarValue;
use quadlake_geometry::wkb::{Dimensions, Kind, Wkb};

use super::nulls::Nulls;
use super::read_ahead::{CACHE_LINE, ROWS_AHEAD, read_ahead};
use super::views::of_one_length;
use super::{Declaration, Outcome, Parameter, ViewWriter};

/// The arguments of one call. Its `map` methods skip the rows in which any argument is null.
pub(crate) struct Rows {
    /// A constant is an array of one value.
    arguments: Vec<ArrayRef>,
    are_constant: Vec<bool>,
    count: usize,
    nulls: Option<NullBuffer>,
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
        move |row| {
            let bytes = array.value(row & mask);
            if bytes.len() > CACHE_LINE {
                read_ahead(array, (row & mask) + ROWS_AHEAD);
            }
            bytes
        }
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
    fn is_valid(&self, row: usize) -> bool {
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
        let mut nulls = Nulls::default();
        for (row, value) in values.iter_mut().enumerate() {
            if self.is_valid(row)
                && let Some(number) = compute(row)?
            {
                *value = number;
            } else {
                nulls.set(row);
            }
        }
        let array = PrimitiveArray::<T>::new(values.into(), nulls.finish(self.count));
        Ok(Arc::new(array))
    }

    /// `write` appends each row's WKB to that of earlier rows, or nothing for NULL.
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

    /// Like [`Self::map_geometries`], but in place of writing, `write` may give some bytes of the
    /// row's first argument, which are not copied.
    pub fn map_parts<'a>(
        &'a self,
        mut write: impl FnMut(usize, &mut Vec<u8>) -> Outcome<Option<&'a [u8]>>,
    ) -> Outcome<ArrayRef> {
        let (mut writer, source) = (ViewWriter::new(self.count), self.source());
        for row in 0..self.count {
            match self.is_valid(row) {
                true => writer.append_or_share(source(row), |out| write(row, out))?,
                false => writer.append_null(),
            }
        }
        Ok(Arc::new(writer.finish()))
    }

    /// Where the first argument is, by row, for [`ViewWriter::append_or_share`].
    pub fn source<'a>(&'a self) -> impl Fn(usize) -> (&'a BinaryViewArray, usize) + Copy {
        let (array, mask) = (self.arguments[0].as_binary_view(), self.row_mask(0));
        move |row| (array, row & mask)
    }

    /// For WKB of one length, which `make` also makes for the rows that are null.
    pub fn map_arrays<const N: usize>(&self, make: impl Fn(usize) -> [u8; N]) -> Outcome<ArrayRef> {
        let array = of_one_length((0..self.count).map(make).collect())?;
        Ok(match &self.nulls {
            None => Arc::new(array),
            Some(nulls) => nullif(&array, &BooleanArray::new(!nulls.inner(), None))?,
        })
    }

    /// `pick` gives the position of each row's text among a few.
    pub fn map_choices(
        &self,
        texts: impl IntoIterator<Item = String>,
        mut pick: impl FnMut(usize) -> Outcome<usize>,
    ) -> Outcome<ArrayRef> {
        let picks = self.map_integers(|row| Ok(Some(pick(row)? as i32)))?;
        Ok(take(
            &StringViewArray::from_iter_values(texts),
            &picks,
            None,
        )?)
    }

    /// `write` appends each row's geometries.
    pub fn map_lists(
        &self,
        mut write: impl FnMut(usize, &mut ViewWriter) -> Outcome<()>,
    ) -> Outcome<ArrayRef> {
        let mut items = ViewWriter::new(self.count);
        let mut offsets = Vec::with_capacity(self.count + 1);
        offsets.push(0);
        for row in 0..self.count {
            if self.is_valid(row) {
                write(row, &mut items)?;
            }
            offsets.push(i32::try_from(items.len())?);
        }
        let item = Arc::new(Field::new_list_field(DataType::BinaryView, true));
        let (offsets, items) = (OffsetBuffer::new(offsets.into()), Arc::new(items.finish()));
        Ok(Arc::new(ListArray::try_new(
            item,
            offsets,
            items,
            self.nulls.clone(),
        )?))
    }

    /// `write` appends each row's text to an empty string, and gives false for NULL.
    pub fn map_texts(
        &self,
        mut write: impl FnMut(usize, &mut String) -> Outcome<bool>,
    ) -> Outcome<ArrayRef> {
        let mut builder = StringViewBuilder::with_capacity(self.count);
        let mut text = String::new();
        for row in 0..self.count {
            text.clear();
            match self.is_valid(row) && write(row, &mut text)? {
                true => builder.try_append_value(&text)?,
                false => builder.append_null(),
            }
        }
        Ok(Arc::new(builder.finish()))
    }
}
