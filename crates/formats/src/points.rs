//! Points from a column of x and one of y.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryBuilder, Float64Array, RecordBatch};
use arrow::datatypes::{DataType, Float64Type};
use quadlake_geometry::Coord;
use quadlake_geometry::wkb::{POINT_LEN, point_bytes};

use crate::builder::Value;
use crate::guess::parse_cell;
use crate::rejects::Fault;
use crate::types::cast;
use crate::{Error, Result, find_column};

/// A row that lacks either ordinate has no point. Degrees are checked for their range, which
/// finds projected and many swapped coordinates.
pub(crate) fn points(
    batch: &RecordBatch,
    names: &[String; 2],
    are_degrees: bool,
    faults: &mut Vec<Fault>,
) -> Result<ArrayRef> {
    let xs = ordinates(batch, &names[0], faults)?;
    let ys = ordinates(batch, &names[1], faults)?;
    let mut points = BinaryBuilder::with_capacity(xs.len(), xs.len() * POINT_LEN);
    for (row, both) in xs.iter().zip(&ys).enumerate() {
        let point = both.0.zip(both.1);
        let Some((x, y)) = point.filter(|(x, y)| !x.is_nan() && !y.is_nan()) else {
            points.append_null();
            continue;
        };
        if are_degrees && (x.abs() > 360.0 || y.abs() > 90.0) {
            let cause = format!(
                "{x} and {y} are no longitude and latitude; check --lon and --lat, or give --crs"
            );
            faults.push(Fault::new(row, None, Error::Invalid(cause)));
        }
        points.append_value(point_bytes(Coord { x, y }));
    }
    Ok(Arc::new(points.finish()))
}

fn ordinates(batch: &RecordBatch, name: &str, faults: &mut Vec<Fault>) -> Result<Float64Array> {
    let column = &batch[find_column(batch.schema_ref(), name)?.name().as_str()];
    let in_column = |error: Error| error.in_column(name);
    if column.data_type().is_numeric() {
        let numbers = cast(column, &DataType::Float64).map_err(in_column)?;
        return Ok(numbers.as_primitive::<Float64Type>().clone());
    }
    let text = cast(column, &DataType::Utf8).map_err(in_column)?;
    let cells = text.as_string::<i32>().iter().enumerate();
    let numbers = cells.map(
        |(row, cell)| match parse_cell(cell?.as_bytes(), &DataType::Float64) {
            Ok(Value::Float(number)) => Some(number),
            Ok(_) => None,
            Err(cause) => {
                faults.push(Fault::new(row, Some(name), cause));
                None
            }
        },
    );
    Ok(numbers.collect())
}
