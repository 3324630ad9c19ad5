//! WKB to GeoParquet's lists of separated coordinates.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray, Float64Array, ListArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields};

use crate::wkb::{Coords, Kind, Wkb};

/// The type of the arrays that [`from_wkb`] makes.
pub fn data_type(kind: Kind, has_z: bool) -> DataType {
    let vertex = DataType::Struct(ordinate_fields(has_z));
    (0..super::depth(kind)).fold(vertex, |inner, _| DataType::List(item(inner)))
}

/// Every geometry must be of this kind, and have Z as said. An empty point is NaN.
pub fn from_wkb(values: &BinaryArray, kind: Kind, has_z: bool) -> Result<ArrayRef, ArrowError> {
    let room = values.value_data().len() / 16;
    let mut lists = Lists {
        levels: vec![vec![0]; super::depth(kind)],
        ordinates: (0..2 + usize::from(has_z))
            .map(|_| Vec::with_capacity(room))
            .collect(),
    };
    for bytes in values {
        let geometry = bytes.map(Wkb::parse).transpose();
        match geometry.map_err(|error| ArrowError::ExternalError(error.into()))? {
            Some(geometry) if geometry.kind() == kind => lists.push(&geometry, 0),
            Some(other) => {
                let cause = format!("a {} is not a {kind}", other.kind());
                return Err(ArrowError::InvalidArgumentError(cause));
            }
            None if kind == Kind::Point => lists.push_no_vertex(),
            None => lists.close(0, 0),
        }
    }

    let nulls = |is_outermost: bool| values.nulls().filter(|_| is_outermost).cloned();
    let ordinates = lists.ordinates.into_iter();
    let ordinates = ordinates.map(|values| Arc::new(Float64Array::from(values)) as ArrayRef);
    let mut array: ArrayRef = Arc::new(StructArray::try_new(
        ordinate_fields(has_z),
        ordinates.collect(),
        nulls(kind == Kind::Point),
    )?);
    for (level, offsets) in lists.levels.into_iter().enumerate().rev() {
        let (item, offsets) = (item(array.data_type().clone()), offsets.into());
        let list = ListArray::try_new(item, OffsetBuffer::new(offsets), array, nulls(level == 0));
        array = Arc::new(list?);
    }
    Ok(array)
}

fn ordinate_fields(has_z: bool) -> Fields {
    let names = ["x", "y", "z"].into_iter().take(2 + usize::from(has_z));
    names
        .map(|name| Field::new(name, DataType::Float64, false))
        .collect()
}

fn item(data_type: DataType) -> FieldRef {
    Arc::new(Field::new("element", data_type, false))
}

struct Lists {
    /// The offsets of each list, from the outside in.
    levels: Vec<Vec<i32>>,
    ordinates: Vec<Vec<f64>>,
}

impl Lists {
    fn push(&mut self, geometry: &Wkb, level: usize) {
        match geometry.kind() {
            Kind::Point if geometry.coords().is_empty() => self.push_no_vertex(),
            Kind::Point => self.push_vertices(&geometry.coords()),
            Kind::LineString => self.push_line(&geometry.coords(), level),
            Kind::Polygon => {
                (geometry.rings()).for_each(|ring| self.push_line(&ring, level + 1));
                self.close(level, geometry.rings().len());
            }
            _ => {
                (geometry.parts()).for_each(|part| self.push(&part, level + 1));
                self.close(level, geometry.parts().len());
            }
        }
    }

    fn push_line(&mut self, line: &Coords, level: usize) {
        self.push_vertices(line);
        self.close(level, line.len());
    }

    fn push_vertices(&mut self, vertices: &Coords) {
        for vertex in vertices.positions() {
            let values = [vertex.x, vertex.y, vertex.z];
            for (ordinate, value) in self.ordinates.iter_mut().zip(values) {
                ordinate.push(value);
            }
        }
    }

    fn push_no_vertex(&mut self) {
        (self.ordinates.iter_mut()).for_each(|ordinate| ordinate.push(f64::NAN));
    }

    fn close(&mut self, level: usize, items: usize) {
        let offsets = &mut self.levels[level];
        offsets.push(offsets[offsets.len() - 1] + items as i32);
    }
}
