//! Which Arrow types count as one and the same column type.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use quadlake_layout::intervals::WHOLE_KEY;
use quadlake_layout::lossy::MAX_ERROR_KEY;

use crate::{Error, Result};

/// Whether a source's types were inferred from its values, and so are only the narrowest that
/// hold them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Inferred {
    No,
    FromJson,
    FromText,
}

/// The field with each type replaced by its plainest twin: text of any width is `Utf8`, a
/// dictionary is its values, and so on. What its source noted of its storage is dropped:
/// a new table is not lossy because its input was.
pub(crate) fn plain_field(field: &Field) -> Field {
    let mut plain = field.clone().with_data_type(plain_type(field.data_type()));
    for key in [PARQUET_FIELD_ID_META_KEY, MAX_ERROR_KEY, WHOLE_KEY] {
        plain.metadata_mut().remove(key);
    }
    plain
}

fn plain_type(data_type: &DataType) -> DataType {
    use DataType::*;
    let child = |field: &FieldRef| Arc::new(plain_field(field));
    match data_type {
        LargeUtf8 | Utf8View => Utf8,
        LargeBinary | BinaryView => Binary,
        Dictionary(_, values) => plain_type(values),
        RunEndEncoded(_, values) => plain_type(values.data_type()),
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => List(child(item)),
        FixedSizeList(item, size) => FixedSizeList(child(item), *size),
        Map(entries, sorted) => Map(child(entries), *sorted),
        Struct(fields) => Struct(fields.iter().map(child).collect()),
        other => other.clone(),
    }
}

/// Whether values of the plain type `source` can go into a column of the plain type `target`.
///
/// Writers differ in what they call the items of lists and maps, and in what they let be null.
pub(crate) fn fits(source: &DataType, target: &DataType, inferred: Inferred) -> bool {
    use DataType::*;
    let child = |a: &FieldRef, b: &FieldRef| fits(a.data_type(), b.data_type(), inferred);
    match (source, target) {
        (Null, _) => true,
        (Int64, Float64) => inferred != Inferred::No,
        (Int64, _) if target.is_integer() && inferred != Inferred::No => true,
        // Only text that these would give back was taken for them.
        (Int64 | UInt64 | Date32, Utf8) => inferred == Inferred::FromText,
        (List(a), List(b)) => child(a, b),
        (FixedSizeList(a, m), FixedSizeList(b, n)) => m == n && child(a, b),
        (Map(a, _), Map(b, _)) => match (a.data_type(), b.data_type()) {
            (Struct(a), Struct(b)) => a.iter().zip(b).all(|(a, b)| child(a, b)),
            _ => false,
        },
        (Struct(a), Struct(b)) => {
            let has_twin = |a: &FieldRef| b.find(a.name()).is_some_and(|(_, b)| child(a, b));
            a.len() == b.len() && a.iter().all(has_twin)
        }
        (Timestamp(a, Some(zone_a)), Timestamp(b, Some(zone_b))) => {
            let is_utc = |zone: &str| matches!(zone, "UTC" | "Etc/UTC" | "+00:00");
            a == b && (zone_a == zone_b || is_utc(zone_a) && is_utc(zone_b))
        }
        _ => source == target,
    }
}

/// Fails where a value would change.
pub(crate) fn cast(column: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    if column.data_type() == data_type {
        return Ok(Arc::clone(column));
    }
    // Views can repeat one large value in every row, and Arrow's cast would panic.
    let viewed = column.as_binary_view_opt().map(|views| views.lengths());
    let bytes: u64 = viewed.into_iter().flatten().map(u64::from).sum();
    if *data_type == DataType::Binary && i32::try_from(bytes).is_err() {
        return Err(Error::invalid("one batch of its values takes over 2 GB"));
    }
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

/// The field as one of an Arrow extension type.
pub(crate) fn with_extension(mut field: Field, name: &str, details: String) -> Field {
    field.metadata_mut().extend([
        ("ARROW:extension:name".into(), name.into()),
        ("ARROW:extension:metadata".into(), details),
    ]);
    field
}

/// The field with text in place of the types that no value gave a hint of.
pub(crate) fn null_as_text(field: &Field) -> Field {
    let data_type = match field.data_type() {
        DataType::Null => DataType::Utf8,
        DataType::List(item) => DataType::List(Arc::new(null_as_text(item))),
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| null_as_text(field)).collect())
        }
        other => other.clone(),
    };
    field.clone().with_data_type(data_type)
}
