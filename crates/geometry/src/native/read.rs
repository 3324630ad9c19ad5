//! Nested coordinates to WKB.

use std::ops::Range;

use arrow::array::{Array, AsArray, BinaryArray, StructArray};
use arrow::buffer::{OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType, Float64Type};
use arrow_schema::ArrowError;

use crate::wkb::{Dimensions, Kind, Position, Writer};

/// Reads GeoArrow's lists of separated or interleaved coordinates, and GeoMesa's pair of lists.
pub fn to_wkb(array: &dyn Array, kind: Kind) -> Result<BinaryArray, ArrowError> {
    let invalid = ArrowError::InvalidArgumentError;
    let nested = Nested::new(array).filter(|nested| nested.levels.len() == super::depth(kind));
    let nested = nested.ok_or_else(|| {
        let own = array.data_type();
        invalid(format!(
            "its values are not the coordinates of a {kind}: {own}"
        ))
    })?;
    let vertices = (nested.levels.iter()).fold(0..array.len(), |span, offsets| {
        offsets[span.start]..offsets[span.end]
    });
    let headers = array.len() * (5 + 4 * nested.levels.len());
    let mut bytes = Vec::with_capacity(headers + vertices.len() * 8 * nested.dimensions.size());
    let mut offsets = Vec::with_capacity(array.len() + 1);
    offsets.push(0);
    for row in 0..array.len() {
        if array.is_valid(row) {
            let mut writer = Writer::new(&mut bytes, nested.dimensions);
            nested.write(kind, 0, row, &mut writer);
        }
        let too_long = |_| invalid("one batch holds over 2 GiB of geometry".into());
        offsets.push(i32::try_from(bytes.len()).map_err(too_long)?);
    }
    let offsets = OffsetBuffer::new(offsets.into());
    BinaryArray::try_new(offsets, bytes.into(), array.nulls().cloned())
}

struct Nested {
    /// The offsets of each list, from the outside in.
    levels: Vec<Vec<usize>>,
    dimensions: Dimensions,
    /// One for each dimension.
    ordinates: Vec<ScalarBuffer<f64>>,
    /// From one vertex to the next, within an ordinate.
    stride: usize,
}

impl Nested {
    fn new(array: &dyn Array) -> Option<Self> {
        let (levels, inner) = unwrap_lists(array);
        if let Some(members) = inner.as_struct_opt() {
            return Self::separated(levels, members);
        }
        let DataType::FixedSizeList(item, size) = inner.data_type() else {
            return None;
        };
        let dimensions = match (size, item.name().as_str()) {
            (2, _) => Dimensions::Xy,
            (3, "xym") => Dimensions::Xym,
            (3, _) => Dimensions::Xyz,
            (4, _) => Dimensions::Xyzm,
            _ => return None,
        };
        let values = doubles(inner.as_fixed_size_list().values())?;
        let from = |first: usize| {
            let first = first.min(values.len());
            values.slice(first, values.len() - first)
        };
        Some(Self {
            levels,
            dimensions,
            ordinates: (0..dimensions.size()).map(from).collect(),
            stride: dimensions.size(),
        })
    }

    fn separated(mut levels: Vec<Vec<usize>>, members: &StructArray) -> Option<Self> {
        let member = |name| members.column_by_name(name);
        let (z, m) = (member("z"), member("m"));
        let (inner_levels, _) = unwrap_lists(member("x")?);
        let ordinates = [member("x")?, member("y")?].into_iter().chain(z).chain(m);
        let ordinates = ordinates.map(|ordinate| {
            let (own_levels, values) = unwrap_lists(ordinate);
            doubles(values).filter(|_| own_levels == inner_levels)
        });
        let ordinates = ordinates.collect::<Option<_>>()?;
        levels.extend(inner_levels);
        Some(Self {
            levels,
            dimensions: Dimensions::new(z.is_some(), m.is_some()),
            ordinates,
            stride: 1,
        })
    }

    fn write(&self, kind: Kind, level: usize, index: usize, writer: &mut Writer) {
        writer.header(kind);
        match kind {
            Kind::Point => writer.vertex(self.vertex(index)),
            Kind::LineString => self.write_line(level, index, writer),
            _ => {
                let items = self.span(level, index);
                writer.count(items.len());
                for item in items {
                    match kind.part_kind() {
                        Some(part) => self.write(part, level + 1, item, writer),
                        None => self.write_line(level + 1, item, writer),
                    }
                }
            }
        }
    }

    fn write_line(&self, level: usize, index: usize, writer: &mut Writer) {
        writer.ring(self.span(level, index).map(|vertex| self.vertex(vertex)));
    }

    fn span(&self, level: usize, index: usize) -> Range<usize> {
        self.levels[level][index]..self.levels[level][index + 1]
    }

    /// Of Z and M, the writer takes only those that there are.
    #[inline]
    fn vertex(&self, index: usize) -> Position {
        let last = self.ordinates.len() - 1;
        let ordinate = |which: usize| self.ordinates[which][index * self.stride];
        Position {
            x: ordinate(0),
            y: ordinate(1),
            z: ordinate(last.min(2)),
            m: ordinate(last),
        }
    }
}

/// The offsets of the lists, and what they hold. Old Parquet lists wrap their items in a struct.
fn unwrap_lists(mut array: &dyn Array) -> (Vec<Vec<usize>>, &dyn Array) {
    fn widen(offsets: &[impl ArrowNativeType]) -> Vec<usize> {
        offsets.iter().map(|offset| offset.as_usize()).collect()
    }
    let mut levels = Vec::new();
    loop {
        array = match array.data_type() {
            DataType::List(_) => {
                levels.push(widen(array.as_list::<i32>().offsets()));
                array.as_list::<i32>().values()
            }
            DataType::LargeList(_) => {
                levels.push(widen(array.as_list::<i64>().offsets()));
                array.as_list::<i64>().values()
            }
            DataType::Struct(members) if members.len() == 1 => array.as_struct().column(0),
            _ => return (levels, array),
        }
    }
}

fn doubles(array: &dyn Array) -> Option<ScalarBuffer<f64>> {
    Some(array.as_primitive_opt::<Float64Type>()?.values().clone())
}
