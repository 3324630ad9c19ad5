//! Reads the catalog's statistics.

use quadlake_geometry::Bbox;
use quadlake_layout::read::Bound;
use quadlake_rpc::v1::{self, bound::Value};

/// The size of a WKB point with Z and M, and of its length.
const POINT_BYTES: u64 = 41;

/// What the catalog knows of a file or a row group.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stats<'a> {
    rows: u64,
    columns: &'a [v1::ColumnStats],
}

/// What is known of a column's values in some rows.
#[derive(Debug, Clone, Copy)]
pub(super) struct Values<'a> {
    pub rows: u64,
    pub null_count: Option<u64>,
    /// Holds for every value that is not null.
    pub range: Option<(Bound<'a>, Bound<'a>)>,
}

/// What is known of a column's geometries in some rows.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Boxes {
    pub bbox: Bbox,
    /// Whether no geometry is null or empty.
    pub complete: bool,
}

impl Boxes {
    /// From a row's covering, which a null or empty geometry lacks.
    #[inline]
    pub(super) fn of_row(bbox: Option<Bbox>) -> Self {
        Self {
            bbox: bbox.unwrap_or(Bbox::EMPTY),
            complete: bbox.is_some(),
        }
    }
}

impl<'a> Stats<'a> {
    pub fn of_file(file: &'a v1::DataFile) -> Self {
        Self {
            rows: file.rows,
            columns: &file.columns,
        }
    }

    pub fn of_row_group(group: &'a v1::RowGroup) -> Self {
        Self {
            rows: group.rows,
            columns: &group.columns,
        }
    }

    pub fn null_count(self, column: usize) -> Option<u64> {
        self.columns.get(column)?.null_count
    }

    pub fn uncompressed_bytes(self, column: usize) -> u64 {
        self.columns.get(column).map_or(0, |c| c.uncompressed_bytes)
    }

    pub(super) fn values(self, column: usize) -> Values<'a> {
        let range = |stats: &'a v1::ColumnStats| Some((bound(&stats.min)?, bound(&stats.max)?));
        Values {
            rows: self.rows,
            null_count: self.null_count(column),
            range: self.columns.get(column).and_then(range),
        }
    }

    pub fn integers(self, column: usize) -> Option<(i128, i128)> {
        match self.values(column).range? {
            (Bound::Integer(min), Bound::Integer(max)) => Some((min, max)),
            _ => None,
        }
    }

    pub fn boxes(self, column: usize) -> Option<Boxes> {
        let stats = self.columns.get(column)?;
        let geometry = stats.geometry.as_ref()?;
        let bbox = |b: v1::BoundingBox| Bbox::new(b.xmin, b.ymin, b.xmax, b.ymax);
        Some(Boxes {
            bbox: geometry.bbox.map_or(Bbox::EMPTY, bbox),
            complete: stats.null_count == Some(0) && geometry.empty_count == 0,
        })
    }

    /// Whether a column's covering is cheaper to read than its geometries. That of points is not.
    pub(super) fn covering_pays(self, column: usize) -> bool {
        self.uncompressed_bytes(column) > self.rows * POINT_BYTES
    }
}

fn bound(bound: &Option<v1::Bound>) -> Option<Bound<'_>> {
    Some(match bound.as_ref()?.value.as_ref()? {
        Value::Boolean(value) => Bound::Integer((*value).into()),
        Value::Signed(value) => Bound::Integer((*value).into()),
        Value::Unsigned(value) => Bound::Integer((*value).into()),
        Value::Decimal(bytes) => Bound::Integer(i128::from_le_bytes(bytes[..].try_into().ok()?)),
        Value::Float(value) if value.is_nan() => return None,
        Value::Float(value) => Bound::Float(*value),
        Value::Bytes(bytes) => Bound::Bytes(bytes),
    })
}
