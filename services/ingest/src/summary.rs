//! Written files as the catalog describes them.

use arrow::datatypes::{DataType, Schema};
use quadlake_layout::read::Bound;
use quadlake_layout::{ColumnSummary, FileSummary, RowGroupSummary, Value};
use quadlake_rpc::v1::{self, bound};

/// The catalog's entry for a file that was written with this schema.
pub fn new_file(file: &FileSummary, schema: &Schema) -> v1::NewFile {
    let row_group = |group: &RowGroupSummary| v1::RowGroup {
        rows: group.rows,
        bytes: group.bytes,
        columns: (group.columns.iter().zip(schema.fields()))
            .map(|(column, field)| column_stats(column, field.data_type()))
            .collect(),
    };
    v1::NewFile {
        path: file.path.to_string(),
        bytes: file.bytes,
        footer_length: file.footer_bytes,
        row_groups: file.row_groups.iter().map(row_group).collect(),
        ..Default::default()
    }
}

fn column_stats(column: &ColumnSummary, data_type: &DataType) -> v1::ColumnStats {
    let range = column.range.as_ref();
    let range = range.and_then(|(min, max)| bound(min, data_type).zip(bound(max, data_type)));
    let (min, max) = range.unzip();
    v1::ColumnStats {
        null_count: Some(column.null_count),
        uncompressed_bytes: column.uncompressed_bytes,
        min,
        max,
        geometry: column.geometry.map(|geometry| v1::GeometryStats {
            bbox: (!geometry.bbox.is_empty()).then_some(v1::BoundingBox {
                xmin: geometry.bbox.xmin,
                ymin: geometry.bbox.ymin,
                xmax: geometry.bbox.xmax,
                ymax: geometry.bbox.ymax,
            }),
            empty_count: geometry.empty_count,
        }),
    }
}

pub(crate) fn bound(value: &Value, data_type: &DataType) -> Option<v1::Bound> {
    let value = match value {
        Value::Boolean(value) => bound::Value::Boolean(*value),
        Value::Integer(value) if data_type.is_decimal() => {
            bound::Value::Decimal(value.to_le_bytes().to_vec().into())
        }
        Value::Integer(value) if data_type.is_unsigned_integer() => {
            bound::Value::Unsigned((*value).try_into().ok()?)
        }
        Value::Integer(value) => bound::Value::Signed((*value).try_into().ok()?),
        Value::Float(value) => bound::Value::Float(*value),
        Value::Text(text) => bound::Value::Bytes(text.clone().into()),
        Value::Bytes(bytes) => bound::Value::Bytes(bytes.clone().into()),
    };
    Some(v1::Bound { value: Some(value) })
}

/// The bounds of a column of numbers, times or text, if they are known.
pub(crate) fn range(stats: &v1::ColumnStats) -> Option<(Bound<'_>, Bound<'_>)> {
    fn read(bound: &Option<v1::Bound>) -> Option<Bound<'_>> {
        match bound.as_ref()?.value.as_ref()? {
            bound::Value::Signed(value) => Some(Bound::Integer((*value).into())),
            bound::Value::Unsigned(value) => Some(Bound::Integer((*value).into())),
            bound::Value::Float(value) => Some(Bound::Float(*value)),
            bound::Value::Bytes(bytes) => Some(Bound::Bytes(bytes)),
            bound::Value::Boolean(_) | bound::Value::Decimal(_) => None,
        }
    }
    read(&stats.min).zip(read(&stats.max))
}
