//! The loops that turn a batch of arguments into a result. They skip the rows in which any
//! argument is null.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, ListArray, PrimitiveArray, StringViewArray,
    StringViewBuilder,
};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use arrow::compute::{nullif, take};
use arrow::datatypes::{DataType, Field, Float64Type, Int32Type};

use super::nulls::Nulls;
use super::views::of_one_length;
use super::{Outcome, Rows, ViewWriter};
use crate::algorithm::memory::check_memory;

impl Rows {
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
        let (mut text, mut bytes) = (String::new(), 0);
        for row in 0..self.count {
            text.clear();
            match self.is_valid(row) && write(row, &mut text)? {
                true => builder.try_append_value(&text)?,
                false => builder.append_null(),
            }
            bytes += text.len();
            check_memory(bytes)?;
        }
        Ok(Arc::new(builder.finish()))
    }
}
