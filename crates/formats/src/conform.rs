//! Fits batches to a table's columns, and validates their geometry on the way.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BinaryBuilder, RecordBatch, new_null_array,
};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::GeometryType;
use quadlake_geometry::wkb::{self, Wkb};
use quadlake_geometry::wkt;

use crate::schema::{can_be_geometry, geometry_type, is_inferred};
use crate::types::{fits, plain_field};
use crate::{Error, Result};

/// Turns the batches of one source into batches of a target schema, matching columns by name.
#[derive(Debug)]
pub struct Conformer {
    target: SchemaRef,
    /// For each column of the target, its type if it is geometry.
    geometries: Vec<Option<GeometryType>>,
}

impl Conformer {
    /// Fails, naming the column, unless a source with this [resolved](crate::resolve_schema)
    /// schema has the columns of `target`. `whose` says where `target` comes from.
    pub fn new(source: &Schema, target: SchemaRef, whose: &str) -> Result<Self> {
        let inferred = is_inferred(source);
        let mut own_fields = source.fields().iter();
        if let Some(extra) = own_fields.find(|f| target.fields().find(f.name()).is_none()) {
            return Err(
                Error::Invalid(format!("{whose} has no such column")).in_column(extra.name())
            );
        }
        let check = |field: &Field| {
            match source.fields().find(field.name()) {
                Some((_, own)) => check_column(own, field, inferred, whose)?,
                None if inferred => {}
                None => return Err(Error::Invalid(format!("it is missing, but {whose} has it"))),
            }
            geometry_type(field)
        };
        let geometries = (target.fields().iter())
            .map(|field| check(field).map_err(|error| error.in_column(field.name())))
            .collect::<Result<_>>()?;
        Ok(Self { target, geometries })
    }

    /// Geometry comes out as little-endian ISO WKB. `first_row` is the batch's place in its
    /// source, from 0, for errors.
    pub fn apply(&self, batch: &RecordBatch, first_row: u64) -> Result<RecordBatch> {
        let columns = (self.target.fields().iter().zip(&self.geometries))
            .map(|(field, geometry)| {
                let Some(column) = batch.column_by_name(field.name()) else {
                    return Ok(new_null_array(field.data_type(), batch.num_rows()));
                };
                match geometry {
                    Some(geometry) => to_wkb(column, geometry.crs.as_ref(), first_row),
                    None => cast(column, field.data_type()),
                }
                .map_err(|error| error.in_column(field.name()))
            })
            .collect::<Result<_>>()?;
        Ok(RecordBatch::try_new(self.target.clone(), columns)?)
    }
}

fn check_column(own: &Field, target: &Field, inferred: bool, whose: &str) -> Result<()> {
    let (own_geometry, target_geometry) = (geometry_type(own)?, geometry_type(target)?);
    let agree = match (&own_geometry, &target_geometry) {
        (None, None) => fits(own.data_type(), target.data_type(), inferred),
        (None, Some(_)) => can_be_geometry(own.data_type()),
        (Some(_), None) => false,
        (Some(own), Some(target)) => own.unify(target).is_ok_and(|both| both == *target),
    };
    if agree {
        return Ok(());
    }
    let describe = |field: &Field, geometry: Option<GeometryType>| match geometry {
        Some(geometry) if geometry.crs.is_none() => format!("{geometry} with no CRS"),
        Some(geometry) => geometry.to_string(),
        None => field.data_type().to_string(),
    };
    Err(Error::Invalid(format!(
        "it is {}, but {} in {whose}",
        describe(own, own_geometry),
        describe(target, target_geometry)
    )))
}

fn cast(column: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    let fail_on_loss = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let converted = cast_with_options(column, data_type, &fail_on_loss)?;
    if (column.data_type(), data_type) == (&DataType::Int64, &DataType::Float64)
        && cast(&converted, &DataType::Int64)? != column.clone()
    {
        return Err(Error::invalid("it holds integers that Float64 would round"));
    }
    Ok(converted)
}

fn to_wkb(column: &ArrayRef, crs: Option<&Crs>, first_row: u64) -> Result<ArrayRef> {
    let plain = plain_field(&Field::new("", column.data_type().clone(), true));
    let mut srids = SridCheck { crs, accepted: 0 };
    if plain.data_type() == &DataType::Utf8 {
        let text = cast(column, &DataType::Utf8)?;
        // Spreadsheets and CSV files have no other way to say NULL.
        let values = (text.as_string::<i32>().iter()).map(|v| v.filter(|v| !v.trim().is_empty()));
        return rewrite(values, first_row, |text, out| {
            srids.check(wkt::parse(text, out).map_err(Error::invalid)?)
        });
    }
    let column = cast(column, &DataType::Binary)?;
    let values: &BinaryArray = column.as_binary();
    let is_clean = |bytes| {
        wkb::point_xy(bytes).is_some() || Wkb::parse(bytes).is_ok_and(|wkb| wkb.is_normalized())
    };
    if values.iter().flatten().all(is_clean) {
        return Ok(column);
    }
    rewrite(values.iter(), first_row, |bytes, out| {
        let geometry = Wkb::parse(bytes).map_err(Error::invalid)?;
        wkb::normalize(&geometry, out);
        srids.check(geometry.srid())
    })
}

fn rewrite<T>(
    values: impl Iterator<Item = Option<T>>,
    first_row: u64,
    mut write_wkb: impl FnMut(T, &mut Vec<u8>) -> Result<()>,
) -> Result<ArrayRef> {
    let mut builder = BinaryBuilder::new();
    let mut bytes = Vec::new();
    for (row, value) in (first_row..).zip(values) {
        let Some(value) = value else {
            builder.append_null();
            continue;
        };
        bytes.clear();
        write_wkb(value, &mut bytes).map_err(|error| error.in_row(row))?;
        if builder.values_slice().len() + bytes.len() > i32::MAX as usize {
            return Err(Error::invalid("one batch holds over 2 GiB of geometry").in_row(row));
        }
        builder.append_value(&bytes);
    }
    Ok(Arc::new(builder.finish()))
}

/// A CRS belongs to a column, so the SRID of EWKB or EWKT can only repeat it.
struct SridCheck<'a> {
    crs: Option<&'a Crs>,
    accepted: i32,
}

impl SridCheck<'_> {
    fn check(&mut self, srid: Option<i32>) -> Result<()> {
        let Some(srid) = srid.filter(|&srid| srid > 0 && srid != self.accepted) else {
            return Ok(());
        };
        let own = Crs::from_epsg(srid.cast_unsigned());
        let cause = match (self.crs, own) {
            (Some(crs), Ok(own)) if own != *crs => format!("but the column's CRS is {crs}"),
            (None, _) => "but the column has no CRS; give it one with --crs".to_owned(),
            // A code outside the registry is one of the source database's own.
            _ => {
                self.accepted = srid;
                return Ok(());
            }
        };
        Err(Error::Invalid(format!("the SRID is {srid}, {cause}")))
    }
}

/// The CRS that the first geometry of a column names by an SRID.
pub(crate) fn embedded_crs(column: &ArrayRef) -> Option<Crs> {
    let values = cast(column, &DataType::Binary).ok()?;
    let first = values.as_binary::<i32>().iter().flatten().next()?;
    let srid = match Wkb::parse(first) {
        Ok(geometry) => geometry.srid(),
        Err(_) => wkt::parse(str::from_utf8(first).ok()?, &mut Vec::new()).ok()?,
    };
    Crs::from_epsg(srid?.try_into().ok()?).ok()
}
