//! What another program's footer says of its row groups, as far as that can be trusted.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int64Type};
use parquet::basic::{ConvertedType, SortOrder, Type as PhysicalType};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::statistics::Statistics;
use quadlake_geometry::field::is_geometry;
use quadlake_layout::Value;
use quadlake_rpc::v1;

use crate::summary::bound;

const UNBOUNDED: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

/// The degrees of longitude that a box across the antimeridian is taken to leave out, at least.
const WRAPPED_GAP: f64 = 90.0;

pub(super) struct Footer {
    pub metadata: ParquetMetaData,
    geo: serde_json::Value,
}

impl Footer {
    pub fn new(metadata: ParquetMetaData) -> Self {
        let pairs = metadata.file_metadata().key_value_metadata();
        let geo = pairs.into_iter().flatten().find(|pair| pair.key == "geo");
        let geo = geo.and_then(|pair| serde_json::from_str(pair.value.as_ref()?).ok());
        let geo = geo.unwrap_or_default();
        Self { metadata, geo }
    }

    /// Why a column cannot be read where it lies, if it cannot.
    pub fn obstacle(&self, field: &Field) -> Option<&'static str> {
        let root = self.metadata.file_metadata().schema_descr().root_schema();
        let mut columns = root.get_fields().iter();
        let Some(column) = columns.find(|column| column.name() == field.name()) else {
            return Some("the file lacks it");
        };
        let is_binary = column.is_primitive()
            && column.get_physical_type() == PhysicalType::BYTE_ARRAY
            && column.get_basic_info().converted_type() != ConvertedType::UTF8;
        (is_geometry(field) && !is_binary).then_some("geometry in place must be WKB")
    }

    pub fn column(&self, group: &RowGroupMetaData, field: &Field) -> v1::ColumnStats {
        let is_own = |chunk: &&ColumnChunkMetaData| {
            chunk.column_path().parts().first() == Some(field.name())
        };
        let bytes = group.columns().iter().filter(is_own).map(|chunk| {
            let plain = chunk
                .num_values()
                .saturating_mul(field.data_type().primitive_width().unwrap_or(4) as i64);
            chunk
                .unencoded_byte_array_data_bytes()
                .unwrap_or(chunk.uncompressed_size())
                .max(plain) as u64
        });
        let chunk = leaf(group, &[field.name()]).filter(|_| !field.data_type().is_nested());
        let range = chunk
            .filter(|_| !is_geometry(field))
            .and_then(|chunk| range(chunk, field.data_type()));
        let (min, max) = range.unzip();
        v1::ColumnStats {
            null_count: chunk.and_then(|chunk| chunk.statistics()?.null_count_opt()),
            uncompressed_bytes: bytes.fold(0, u64::saturating_add),
            min,
            max,
            geometry: is_geometry(field).then(|| self.geometry(group, field.name())),
        }
    }

    fn geometry(&self, group: &RowGroupMetaData, name: &str) -> v1::GeometryStats {
        let own = leaf(group, &[name]).and_then(|chunk| chunk.geo_statistics()?.bounding_box());
        let [(xmin, xmax), (ymin, ymax)] = match own {
            Some(b) => [(b.get_xmin(), b.get_xmax()), (b.get_ymin(), b.get_ymax())],
            None => [["xmin", "xmax"], ["ymin", "ymax"]]
                .map(|ends| self.covered(group, name, ends).unwrap_or(UNBOUNDED)),
        }
        // An interval that is backwards wraps around the antimeridian, and NaN says nothing.
        .map(|(low, high)| if low <= high { (low, high) } else { UNBOUNDED });
        v1::GeometryStats {
            bbox: Some(v1::BoundingBox {
                xmin,
                ymin,
                xmax,
                ymax,
            }),
            empty_count: group.num_rows() as u64,
        }
    }

    /// What a geometry's covering spans between two of its members.
    fn covered(&self, group: &RowGroupMetaData, name: &str, ends: [&str; 2]) -> Option<(f64, f64)> {
        let member = |end: &str| {
            let path = self.geo["columns"][name]["covering"]["bbox"][end].as_array()?;
            let path: Vec<_> = path
                .iter()
                .map(|part| part.as_str())
                .collect::<Option<_>>()?;
            match leaf(group, &path)?.statistics()? {
                Statistics::Double(s) => Some((*s.min_opt()?, *s.max_opt()?)),
                // Not every writer rounds outward.
                Statistics::Float(s) => Some((
                    s.min_opt()?.next_down().into(),
                    s.max_opt()?.next_up().into(),
                )),
                _ => None,
            }
        };
        let (low, high) = (member(ends[0])?, member(ends[1])?);
        let is_backwards = !(low.0 <= high.0 && low.1 <= high.1);
        // A row's box across the antimeridian starts far east of its end. Among other rows, all
        // that shows of it is the gap between the last start and the first end.
        let are_longitudes = ends[0] == "xmin" && low.1.max(-high.0) < 181.0;
        let may_wrap = are_longitudes && low.1 - high.0 >= WRAPPED_GAP;
        (!is_backwards && !may_wrap).then_some((low.0, high.1))
    }
}

fn leaf<'a>(group: &'a RowGroupMetaData, path: &[&str]) -> Option<&'a ColumnChunkMetaData> {
    (group.columns().iter()).find(|chunk| chunk.column_path().parts() == path)
}

/// Floats get none, since a footer does not say whether they include NaN.
fn range(chunk: &ColumnChunkMetaData, data_type: &DataType) -> Option<(v1::Bound, v1::Bound)> {
    let statistics = chunk.statistics()?;
    let is_signed = chunk.column_descr().sort_order() == SortOrder::SIGNED;
    let has_integers = data_type.is_signed_integer()
        || matches!(data_type, DataType::Date32 | DataType::Timestamp(..));
    let both = |min: Value, max: Value| bound(&min, data_type).zip(bound(&max, data_type));
    let integers = |min: i128, max: i128| both(Value::Integer(min), Value::Integer(max));
    match statistics {
        Statistics::Int32(s) if has_integers && is_signed => {
            integers((*s.min_opt()?).into(), (*s.max_opt()?).into())
        }
        Statistics::Int64(s) if has_integers && is_signed => {
            integers((*s.min_opt()?).into(), (*s.max_opt()?).into())
        }
        // The old fields are in signed order, which is wrong for text.
        Statistics::ByteArray(s)
            if data_type.is_string() && !statistics.is_min_max_deprecated() =>
        {
            both(
                Value::Bytes(s.min_opt()?.data().into()),
                Value::Bytes(s.max_opt()?.data().into()),
            )
        }
        _ => None,
    }
}

/// The statistics of `rows` rows that all have the one value of an array.
pub(super) fn of_constant(value: &ArrayRef, rows: u64) -> v1::ColumnStats {
    let data_type = value.data_type();
    let own = match data_type {
        _ if value.is_null(0) => None,
        DataType::Utf8 => Some(Value::Text(value.as_string::<i32>().value(0).into())),
        DataType::Int32 | DataType::Int64 | DataType::Date32 => (cast(value, &DataType::Int64)
            .ok())
        .map(|integer| Value::Integer(integer.as_primitive::<Int64Type>().value(0).into())),
        _ => None,
    };
    let own = own.and_then(|own| bound(&own, data_type));
    v1::ColumnStats {
        null_count: Some(if value.is_null(0) { rows } else { 0 }),
        uncompressed_bytes: rows.saturating_mul(8),
        min: own.clone(),
        max: own,
        geometry: None,
    }
}
