//! What each aggregate keeps of a group's pixels, and what it makes of that.

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, ListArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Fields};
use quadlake_geometry::Region;
use quadlake_raster::{BandReader, Bin, Coverage, Histogram, Rule, Statistics};

use crate::framework::Outcome;

/// `None` stands for all pixels.
pub(super) type Zone<'a> = Option<(&'a Region, Rule)>;

/// Its partial state is a series of doubles.
pub(super) trait Tally: Clone + Debug + Default + Send + Sync + 'static {
    fn data_type() -> DataType;
    fn add_pixels(
        &mut self,
        band: &BandReader<'_>,
        zone: Zone<'_>,
        coverage: &mut Coverage,
    ) -> Outcome<()>;
    fn add_state(&mut self, state: &[f64]) -> Outcome<()>;
    fn write_state(&mut self, state: &mut Vec<f64>) -> Outcome<()>;
    fn heap_bytes(&self) -> usize;
    fn results(tallies: &mut [Self]) -> Outcome<ArrayRef>;
}

const STATISTICS: [&str; 6] = ["count", "sum", "mean", "min", "max", "stddev"];
const BIN: [&str; 3] = ["value", "count", "area"];

impl Tally for Statistics {
    fn data_type() -> DataType {
        DataType::Struct(doubles(&STATISTICS))
    }

    fn add_pixels(
        &mut self,
        band: &BandReader<'_>,
        zone: Zone<'_>,
        coverage: &mut Coverage,
    ) -> Outcome<()> {
        self.merge(&band.statistics(zone, coverage)?);
        Ok(())
    }

    fn add_state(&mut self, state: &[f64]) -> Outcome<()> {
        let [count, sum, squares, min, max] = state.try_into()?;
        self.merge(&Self {
            count,
            sum,
            squares,
            min,
            max,
        });
        Ok(())
    }

    fn write_state(&mut self, state: &mut Vec<f64>) -> Outcome<()> {
        state.extend([self.count, self.sum, self.squares, self.min, self.max]);
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        0
    }

    fn results(tallies: &mut [Self]) -> Outcome<ArrayRef> {
        structs(STATISTICS, tallies, |own| {
            let [mean, min, max, deviation] =
                [own.mean(), own.min, own.max, own.standard_deviation()]
                    .map(|number| (own.count > 0.0).then_some(number));
            [Some(own.count), Some(own.sum), mean, min, max, deviation]
        })
    }
}

impl Tally for Histogram {
    fn data_type() -> DataType {
        DataType::new_list(DataType::Struct(doubles(&BIN)), true)
    }

    fn add_pixels(
        &mut self,
        band: &BandReader<'_>,
        zone: Zone<'_>,
        coverage: &mut Coverage,
    ) -> Outcome<()> {
        Ok(band.add_to_histogram(zone, coverage, self)?)
    }

    fn add_state(&mut self, state: &[f64]) -> Outcome<()> {
        let bins = state.as_chunks().0.iter();
        Ok(self.add(bins.map(|&[value, count, area]| Bin { value, count, area }))?)
    }

    fn write_state(&mut self, state: &mut Vec<f64>) -> Outcome<()> {
        state.extend(
            self.bins()?
                .iter()
                .flat_map(|bin| [bin.value, bin.count, bin.area]),
        );
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        self.heap_bytes()
    }

    fn results(tallies: &mut [Self]) -> Outcome<ArrayRef> {
        let (mut bins, mut offsets) = (Vec::new(), vec![0]);
        for histogram in tallies {
            bins.extend_from_slice(histogram.bins()?);
            offsets.push(i32::try_from(bins.len())?);
        }
        let items = structs(BIN, &bins, |bin| {
            [
                Some(bin.value),
                Some(bin.count),
                (!bin.area.is_nan()).then_some(bin.area),
            ]
        })?;
        let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
        Ok(Arc::new(ListArray::try_new(
            item,
            OffsetBuffer::new(offsets.into()),
            items,
            None,
        )?))
    }
}

fn doubles(names: &[&str]) -> Fields {
    names
        .iter()
        .map(|&name| Field::new(name, DataType::Float64, true))
        .collect()
}

fn structs<T, const N: usize>(
    names: [&str; N],
    rows: &[T],
    numbers: impl Fn(&T) -> [Option<f64>; N],
) -> Outcome<ArrayRef> {
    let column = |index| {
        Arc::new(Float64Array::from_iter(
            rows.iter().map(|row| numbers(row)[index]),
        )) as _
    };
    Ok(Arc::new(StructArray::try_new(
        doubles(&names),
        (0..N).map(column).collect(),
        None,
    )?))
}
