//! The statistics of a row group, for its file and for the catalog.

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::geospatial::bounding_box::BoundingBox;
use parquet::geospatial::statistics::GeospatialStatistics;

use super::encode::ColumnChunk;
use super::error::Result;
use super::measure::Contents;
use super::options::GeoParquetVersion;
use super::rows::array_bytes;
use super::schema::{FileSchema, GeometryColumn};
use crate::{ColumnSummary, GeometrySummary, RowGroupSummary, Value};

/// Adds the statistics of the geometry columns to their chunks, and sums up the row group.
pub(super) fn complete(
    schema: &FileSchema,
    batch: &RecordBatch,
    contents: &[Contents],
    chunks: &mut [ColumnChunk],
) -> Result<RowGroupSummary> {
    let mut columns: Vec<ColumnSummary> = batch.columns().iter().map(summarize).collect();
    let mut bytes = 0;
    for (leaf, chunk) in chunks.iter_mut().enumerate() {
        let metadata = &mut chunk.close_mut().metadata;
        bytes += metadata.compressed_size() as u64;
        let index = schema.parquet.get_column_root_idx(leaf);
        let Some(summary) = columns.get_mut(index) else {
            continue;
        };
        let mut geometries = schema.geometries.iter().zip(contents);
        if let Some((geometry, contents)) = geometries.find(|(g, _)| g.index == index) {
            summary.geometry = Some(GeometrySummary {
                bbox: contents.bbox,
                empty_count: contents.empty_count,
            });
            if geometry.native.is_some() {
                continue;
            }
            let nulls = Statistics::byte_array(None, None, None, Some(summary.null_count), false);
            let mut builder = metadata.clone().into_builder().set_statistics(nulls);
            if schema.version == GeoParquetVersion::V2_0 {
                builder = builder.set_geo_statistics(Box::new(geospatial(geometry, contents)));
            }
            *metadata = builder.build()?;
        } else if let Some(statistics) = metadata.statistics() {
            summary.range = range(batch.column(index), statistics);
        }
    }
    Ok(RowGroupSummary {
        rows: batch.num_rows() as u64,
        bytes,
        columns,
    })
}

fn summarize(column: &ArrayRef) -> ColumnSummary {
    ColumnSummary {
        null_count: column.logical_null_count() as u64,
        uncompressed_bytes: array_bytes(column) as u64,
        range: None,
        geometry: None,
    }
}

fn geospatial(geometry: &GeometryColumn, contents: &Contents) -> GeospatialStatistics {
    let bbox = contents.bounds(geometry.geometry_type.edges);
    let types = contents.types;
    let flat = bbox.map(|bbox| BoundingBox::new(bbox.xmin, bbox.xmax, bbox.ymin, bbox.ymax));
    GeospatialStatistics::new(
        match contents.height_range() {
            Some([zmin, zmax]) => flat.map(|flat| flat.with_zrange(zmin, zmax)),
            None => flat,
        },
        (!types.is_empty()).then(|| types.iso_codes().collect()),
    )
}

/// The bounds that the encoder found, as values of the column's type.
fn range(column: &ArrayRef, statistics: &Statistics) -> Option<(Value, Value)> {
    fn both<T>(
        statistics: &ValueStatistics<T>,
        convert: impl Fn(&T) -> Option<Value>,
    ) -> Option<(Value, Value)> {
        Some((
            convert(statistics.min_opt()?)?,
            convert(statistics.max_opt()?)?,
        ))
    }
    let integer = |value: i128| Some(Value::Integer(value));
    use DataType::*;
    match (column.data_type(), statistics) {
        (nested, _) if nested.is_nested() => None,
        (Decimal256(..), _) => None,
        (_, Statistics::Boolean(s)) => both(s, |&value| Some(Value::Boolean(value))),
        (UInt32, Statistics::Int32(s)) => both(s, |value| integer(value.cast_unsigned().into())),
        (UInt64, Statistics::Int64(s)) => both(s, |value| integer(value.cast_unsigned().into())),
        (_, Statistics::Int32(s)) => both(s, |&value| integer(value.into())),
        (_, Statistics::Int64(s)) => both(s, |&value| integer(value.into())),
        // Parquet's bounds leave out NaN, which SQL orders beyond every number.
        (_, Statistics::Float(_) | Statistics::Double(_)) if has_nan(column) => None,
        (_, Statistics::Float(s)) => both(s, |&value| Some(Value::Float(value.into()))),
        (_, Statistics::Double(s)) => both(s, |&value| Some(Value::Float(value))),
        (Utf8 | LargeUtf8, Statistics::ByteArray(s)) => {
            both(s, |value| Some(Value::Text(value.as_utf8().ok()?.into())))
        }
        (_, Statistics::ByteArray(s)) => both(s, |value| Some(Value::Bytes(value.data().into()))),
        (Decimal128(..), Statistics::FixedLenByteArray(s)) => both(s, |value| {
            let bytes = value.data();
            let mut extended = [if *bytes.first()? < 0x80 { 0 } else { 0xff }; 16];
            extended[16 - bytes.len()..].copy_from_slice(bytes);
            integer(i128::from_be_bytes(extended))
        }),
        _ => None,
    }
}

fn has_nan(column: &ArrayRef) -> bool {
    let singles = column.as_primitive_opt::<Float32Type>();
    let doubles = column.as_primitive_opt::<Float64Type>();
    singles.is_some_and(|floats| floats.iter().flatten().any(f32::is_nan))
        || doubles.is_some_and(|floats| floats.iter().flatten().any(f64::is_nan))
}
