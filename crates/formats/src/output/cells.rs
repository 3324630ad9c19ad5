//! A batch as the features of FlatGeobuf and GeoPackage: one geometry, and attributes of few types.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type, Schema, UInt64Type};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::{WkbArray, is_geometry};
use quadlake_geometry::wkb::Wkb;

use super::text::column_text;
use crate::builder::Value;
use crate::schema::geometry_type;
use crate::types::{cast, plain_field};
use crate::{Error, Result};

/// What a column becomes.
#[derive(Clone, PartialEq)]
pub(crate) enum Attribute {
    /// A boolean, an integer, a float of 32 or 64 bits, text or bytes.
    Plain(DataType),
    /// These three are text.
    Date,
    Timestamp,
    Json,
}

impl Attribute {
    pub fn of(field: &Field) -> Self {
        use DataType::*;
        Self::Plain(match plain_field(field).data_type() {
            _ if is_geometry(field) => Utf8,
            _ if field.extension_type_name() == Some("arrow.json") => return Self::Json,
            _ if field.extension_type_name() == Some("arrow.uuid") => Utf8,
            nested if nested.is_nested() => return Self::Json,
            Date32 => return Self::Date,
            Timestamp(..) | Date64 => return Self::Timestamp,
            Float16 => Float32,
            // A double gives back any 15 digits.
            Decimal32(..) | Decimal64(..=15, _) | Decimal128(..=15, _) => Float64,
            FixedSizeBinary(_) => Binary,
            own @ (Boolean | Binary | Float32 | Float64) => own.clone(),
            own if own.is_integer() => own.clone(),
            _ => Utf8,
        })
    }
}

/// The position of the geometry of a schema's features. Other geometries are attributes, as WKT.
pub(crate) fn main_geometry(schema: &Schema) -> Option<usize> {
    schema.fields().iter().position(|field| is_geometry(field))
}

pub(crate) fn main_crs(schema: &Schema) -> Result<Option<Crs>> {
    let geometry = main_geometry(schema).map(|index| geometry_type(schema.field(index)));
    Ok(geometry.transpose()?.flatten().and_then(|own| own.crs))
}

/// As WKT. An EPSG code is enough without one.
pub(crate) fn definition(crs: &Crs) -> Result<Option<String>> {
    match (crs.to_wkt(), crs.epsg()) {
        (None, None) => Err(Error::Invalid(format!(
            "{crs} cannot be written as WKT; write GeoParquet, or transform it"
        ))),
        (wkt, _) => Ok(wkt),
    }
}

/// The other columns, with their positions.
pub(crate) fn attributes(schema: &Schema) -> impl Iterator<Item = (usize, &Field)> {
    let geometry = main_geometry(schema);
    let fields = schema.fields().iter().map(AsRef::as_ref).enumerate();
    fields.filter(move |(index, _)| Some(*index) != geometry)
}

/// The geometry of each row.
pub(crate) fn geometries(batch: &RecordBatch) -> Result<Vec<Option<Wkb<'_>>>> {
    let Some(column) = main_geometry(batch.schema_ref()) else {
        return Ok(vec![None; batch.num_rows()]);
    };
    let values = WkbArray::new(batch.column(column)).map_err(Error::invalid)?;
    let parsed = values.iter().map(|bytes| bytes.map(Wkb::parse).transpose());
    parsed.collect::<Result<_, _>>().map_err(Error::invalid)
}

/// The values of one attribute, in the widest type of its family.
pub(crate) struct Cells(ArrayRef);

impl Cells {
    pub fn of_attributes(batch: &RecordBatch) -> Result<Vec<Self>> {
        let cells = attributes(batch.schema_ref()).map(|(index, field)| {
            Self::new(field, batch.column(index)).map_err(|error| error.in_column(field.name()))
        });
        cells.collect()
    }

    fn new(field: &Field, column: &ArrayRef) -> Result<Self> {
        let wide = match Attribute::of(field) {
            Attribute::Plain(own) if own.is_floating() => DataType::Float64,
            Attribute::Plain(own @ (DataType::Boolean | DataType::Binary | DataType::UInt64)) => {
                own
            }
            Attribute::Plain(own) if own.is_integer() => DataType::Int64,
            _ => {
                let column = match *column.data_type() {
                    DataType::Timestamp(unit, Some(_)) => {
                        cast(column, &DataType::Timestamp(unit, Some("+00:00".into())))?
                    }
                    _ => column.clone(),
                };
                return Ok(Self(std::sync::Arc::new(column_text(
                    &field.clone().into(),
                    &column,
                )?)));
            }
        };
        cast(column, &wide).map(Self)
    }

    #[inline]
    pub fn get(&self, row: usize) -> Value<'_> {
        let column = self.0.as_ref();
        match column.data_type() {
            _ if column.is_null(row) => Value::Null,
            DataType::Boolean => Value::Boolean(column.as_boolean().value(row)),
            DataType::Int64 => Value::Integer(column.as_primitive::<Int64Type>().value(row)),
            DataType::UInt64 => Value::Unsigned(column.as_primitive::<UInt64Type>().value(row)),
            DataType::Float64 => Value::Float(column.as_primitive::<Float64Type>().value(row)),
            DataType::Binary => Value::Bytes(column.as_binary::<i32>().value(row)),
            _ => Value::Text(column.as_string::<i64>().value(row).as_bytes()),
        }
    }
}
