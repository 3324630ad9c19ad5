//! Columns of geometry in any encoding to valid, little-endian ISO WKB.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, NullBufferBuilder};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field};
use quadlake_geometry::crs::{Crs, Transform};
use quadlake_geometry::wkb::{self, Wkb, WkbError};
use quadlake_geometry::wkt;

use crate::builder::check_room;
use crate::curves::straightened;
use crate::source::BATCH_BYTES;
use crate::types::{cast, plain_field};
use crate::{Error, Result};

/// Told of each value that is no geometry, with its row. The value becomes null.
pub(crate) type OnFault<'a> = &'a mut dyn FnMut(usize, Error);

/// From WKB, EWKB, WKT, EWKT or hexadecimal WKB.
pub(crate) fn to_wkb(column: &ArrayRef, crs: Option<&Crs>, on_fault: OnFault) -> Result<ArrayRef> {
    let plain = plain_field(&Field::new("", column.data_type().clone(), true));
    let mut srids = SridCheck { crs, accepted: 0 };
    if plain.data_type() == &DataType::Utf8 {
        let text = cast(column, &DataType::Utf8)?;
        // Spreadsheets and CSV files have no other way to say NULL.
        let values =
            (text.as_string::<i32>().iter()).map(|v| v.filter(|v| !v.trim_start().is_empty()));
        return Ok(rewrite(values, on_fault, |text, out| {
            srids.check(parse_text(text, out)?)
        }));
    }
    let column = cast(column, &DataType::Binary)?;
    let values: &BinaryArray = column.as_binary();
    let is_clean = |bytes| {
        wkb::point_xy(bytes).is_some() || Wkb::parse(bytes).is_ok_and(|wkb| wkb.is_normalized())
    };
    if values.iter().flatten().all(is_clean) {
        return Ok(column);
    }
    Ok(rewrite(values.iter(), on_fault, |bytes, out| {
        srids.check(normalize(bytes, out)?)
    }))
}

/// Takes WKB.
pub(crate) fn transform(column: &ArrayRef, by: &Transform, on_fault: OnFault) -> Result<ArrayRef> {
    let column = cast(column, &DataType::Binary)?;
    Ok(rewrite(
        column.as_binary::<i32>().iter(),
        on_fault,
        |bytes, out| {
            let geometry = Wkb::parse(bytes).map_err(Error::invalid)?;
            by.wkb(&geometry, 0.0, out).map_err(Error::invalid)
        },
    ))
}

/// Appends the WKB of WKT, or of WKB in hexadecimal as PostGIS prints it, and gives its SRID.
pub(crate) fn parse_text(text: &str, out: &mut Vec<u8>) -> Result<Option<i32>> {
    let trimmed = text.trim();
    let digits = trimmed.strip_prefix("\\x").unwrap_or(trimmed);
    if !digits.starts_with('0') {
        return wkt::parse(text, out).map_err(Error::invalid);
    }
    let byte = |pair: &[u8]| {
        let digit = |index| char::from(*pair.get(index)?).to_digit(16);
        Some((digit(0)? * 16 + digit(1)?) as u8)
    };
    let bytes: Option<Vec<u8>> = digits.as_bytes().chunks(2).map(byte).collect();
    normalize(
        &bytes.ok_or_else(|| Error::invalid("it is neither WKT nor hexadecimal WKB"))?,
        out,
    )
}

fn normalize(bytes: &[u8], out: &mut Vec<u8>) -> Result<Option<i32>> {
    let mut parsed = Wkb::parse(bytes);
    let straight = match parsed {
        Err(WkbError::UnsupportedType(_)) => straightened(bytes)?,
        _ => None,
    };
    if let Some(straight) = &straight {
        parsed = Wkb::parse(straight);
    }
    let geometry = parsed.map_err(Error::invalid)?;
    wkb::normalize(&geometry, out);
    Ok(geometry.srid())
}

/// `write_wkb` appends.
fn rewrite<T>(
    values: impl Iterator<Item = Option<T>>,
    on_fault: OnFault,
    mut write_wkb: impl FnMut(T, &mut Vec<u8>) -> Result<()>,
) -> ArrayRef {
    let rows = values.size_hint().0;
    let (mut ends, mut nulls) = (Vec::with_capacity(rows + 1), NullBufferBuilder::new(rows));
    let mut bytes = Vec::with_capacity((rows * 256).min(BATCH_BYTES));
    ends.push(0);
    for (row, value) in values.enumerate() {
        let start = bytes.len();
        let written = value.map(|value| {
            write_wkb(value, &mut bytes)?;
            check_room(&bytes, &[])
        });
        nulls.append(matches!(written, Some(Ok(()))));
        if let Some(Err(cause)) = written {
            on_fault(row, cause);
            bytes.truncate(start);
        }
        ends.push(bytes.len() as i32);
    }
    // A copy has no unused room, which a sort would hold on to.
    let (ends, bytes) = (OffsetBuffer::new(ends.into()), bytes.as_slice().into());
    Arc::new(BinaryArray::new(ends, bytes, nulls.finish()))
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

/// The CRS that a geometry, in any encoding, names by an SRID.
pub(crate) fn embedded_crs(value: &[u8]) -> Option<Crs> {
    let srid = match Wkb::parse(value) {
        Ok(geometry) => geometry.srid(),
        Err(_) => parse_text(str::from_utf8(value).ok()?, &mut Vec::new()).ok()?,
    };
    Crs::from_epsg(srid?.try_into().ok()?).ok()
}

/// The CRS that the first geometry of a column names by an SRID.
pub(crate) fn first_embedded_crs(column: &dyn Array) -> Option<Crs> {
    let values = arrow::compute::cast(column, &DataType::Binary).ok()?;
    embedded_crs(values.as_binary::<i32>().iter().flatten().next()?)
}
