//! Lossy storage: floats rounded to a multiple of a power of two, so that their low bits are zero.
//!
//! A rounded value rounds to itself, so rewriting a file any number of times adds no error.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray};
use arrow::datatypes::{DataType, Field, Float32Type, Float64Type, Schema};
use quadlake_geometry::field::is_geometry;
use quadlake_geometry::wkb::{Position, Wkb, map_vertices};

use crate::WriteError;

/// In a field's metadata: how far a stored value may lie from the one that was given.
pub const MAX_ERROR_KEY: &str = "quadlake:max_error";

/// The bound that a field records.
pub fn max_error(field: &Field) -> Option<f64> {
    let bound: f64 = field.metadata().get(MAX_ERROR_KEY)?.parse().ok()?;
    (bound.is_normal() && bound > 0.0).then_some(bound)
}

/// The schema with a bound recorded for a column, which every write of it then applies.
pub fn with_max_error(schema: Schema, column: &str, bound: f64) -> Result<Schema, WriteError> {
    let invalid = |why| WriteError::InvalidInput(format!("--max-error of {column:?}: {why}"));
    let (index, field) = schema
        .column_with_name(column)
        .ok_or_else(|| invalid("there is no such column"))?;
    let is_float = matches!(field.data_type(), DataType::Float32 | DataType::Float64);
    // Tiles take their bound as they are cut.
    let is_raster = |field: &Field| field.extension_type_name() == Some("quadlake.raster");
    if is_geometry(field) && schema.fields().iter().any(|field| is_raster(field)) {
        return Err(invalid("the footprints of tiles must stay on their pixels"));
    }
    if !is_geometry(field) && !is_float && !is_raster(field) {
        return Err(invalid(
            "only floats, geometries and rasters can be rounded",
        ));
    }
    let mut field = field.clone();
    (field.metadata_mut()).insert(MAX_ERROR_KEY.into(), format!("{bound:?}"));
    max_error(&field).ok_or_else(|| invalid("the bound must be a positive number"))?;
    let mut fields = schema.fields().to_vec();
    fields[index] = Arc::new(field);
    Ok(Schema::new_with_metadata(fields, schema.metadata))
}

/// Rounds to within a bound.
#[derive(Clone, Copy, Debug)]
pub struct Rounding {
    /// The largest power of two that is at most twice the bound.
    step: f64,
}

impl Rounding {
    /// `bound` must be a positive, normal number.
    pub fn new(bound: f64) -> Self {
        let without_mantissa = f64::from_bits(bound.to_bits() >> 52 << 52);
        let step = without_mantissa.min(2f64.powi(1022)) * 2.0;
        Self { step }
    }

    /// NaN and the infinities stay, and so does a value that would round to infinity.
    #[inline]
    pub fn apply(self, value: f64) -> f64 {
        let rounded = (value / self.step).round_ties_even() * self.step;
        // Adding zero takes the sign off a zero, which SQL would tell from the other.
        if rounded.is_finite() {
            rounded + 0.0
        } else {
            value
        }
    }

    /// A multiple of the step that lies nearest to a single is a single too, or out of range.
    #[inline]
    pub fn apply_single(self, value: f32) -> f32 {
        let rounded = self.apply(value.into()) as f32;
        if rounded.is_finite() { rounded } else { value }
    }

    /// Rounds floats, or the x and y of little-endian WKB.
    pub(crate) fn apply_to(self, column: &ArrayRef) -> ArrayRef {
        match column.data_type() {
            DataType::Float64 => {
                let values = column.as_primitive::<Float64Type>();
                Arc::new(values.unary::<_, Float64Type>(|value| self.apply(value)))
            }
            DataType::Float32 => {
                let values = column.as_primitive::<Float32Type>();
                Arc::new(values.unary::<_, Float32Type>(|value| self.apply_single(value)))
            }
            DataType::Binary => Arc::new(self.apply_to_geometries(column.as_binary())),
            _ => Arc::clone(column),
        }
    }

    fn apply_to_geometries(self, geometries: &BinaryArray) -> BinaryArray {
        let round = |bytes: &[u8]| {
            // What is not plain WKB is refused afterwards, with its row.
            let Some(geometry) = Wkb::parse(bytes).ok().filter(Wkb::is_normalized) else {
                return bytes.to_vec();
            };
            let mut rounded = Vec::with_capacity(bytes.len());
            map_vertices(
                &geometry,
                geometry.dimensions(),
                &mut rounded,
                &mut |vertex| Position {
                    x: self.apply(vertex.x),
                    y: self.apply(vertex.y),
                    ..vertex
                },
            );
            rounded
        };
        geometries.iter().map(|bytes| bytes.map(round)).collect()
    }
}
