//! Makes written files part of their table, or removes them.

use arrow::datatypes::{DataType, Schema};
use object_store::ObjectStoreExt;
use quadlake_layout::{ColumnSummary, FileSummary, RowGroupSummary, Value};
use quadlake_rpc::v1::{self, bound};
use quadlake_rpc::{Error, encode_schema};

use crate::IngestService;
use crate::failure::Result;
use crate::target::Target;

impl IngestService {
    pub(crate) async fn commit(
        &self,
        target: Target,
        files: Vec<FileSummary>,
    ) -> Result<v1::LoadSummary> {
        let committed = async {
            self.catalog
                .commit(vec![table_write(target, &files)?])
                .await
        };
        match committed.await {
            Ok(mut response) => Ok(v1::LoadSummary {
                table: response.tables.pop(),
                rows: files.iter().map(|file| file.rows).sum(),
                files: files.len() as u64,
                row_groups: files.iter().map(|file| file.row_groups.len() as u64).sum(),
                bytes: files.iter().map(|file| file.bytes).sum(),
            }),
            // The commit may have happened all the same, and then the table needs the files.
            Err(error @ (Error::Unavailable(_) | Error::Cancelled(_) | Error::Internal(_))) => {
                Err(error.into())
            }
            Err(refusal) => {
                for file in &files {
                    if let Err(error) = self.warehouse.store().delete(&file.path).await {
                        tracing::warn!(%error, "cannot remove a file of a refused load");
                    }
                }
                Err(refusal.into())
            }
        }
    }
}

fn table_write(target: Target, files: &[FileSummary]) -> quadlake_rpc::Result<v1::TableWrite> {
    Ok(v1::TableWrite {
        files: files
            .iter()
            .map(|file| new_file(file, &target.schema))
            .collect(),
        arrow_ipc_schema: encode_schema(&target.schema)?,
        name: target.name,
        mode: target.mode.into(),
        sort_by: target.sort_by,
        ..Default::default()
    })
}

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

fn bound(value: &Value, data_type: &DataType) -> Option<v1::Bound> {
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
