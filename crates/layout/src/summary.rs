//! What a catalog needs to know about a written file to prune it without opening it.

use object_store::path::Path;
use quadlake_geometry::Bbox;

/// One written file.
#[derive(Clone, Debug, PartialEq)]
pub struct FileSummary {
    /// Where the file lies in the store, prefix included.
    pub path: Path,
    /// The size of the file.
    pub bytes: u64,
    /// The length of the file's tail: page indexes, footer and closing magic.
    pub footer_bytes: u64,
    /// The rows of all row groups.
    pub rows: u64,
    /// The row groups, in file order.
    pub row_groups: Vec<RowGroupSummary>,
}

/// One row group of a written file.
#[derive(Clone, Debug, PartialEq)]
pub struct RowGroupSummary {
    /// The number of rows, at least one.
    pub rows: u64,
    /// The size in the file, coverings included.
    pub bytes: u64,
    /// One entry for each field of the written schema, in its order.
    pub columns: Vec<ColumnSummary>,
}

/// One top-level column of one row group.
#[derive(Clone, Debug, PartialEq)]
pub struct ColumnSummary {
    /// The number of null rows.
    pub null_count: u64,
    /// About the size of the decoded values.
    pub uncompressed_bytes: u64,
    /// A lower and an upper bound of the values that are not null. Long text is cut short, so a
    /// bound need not be a value of the column. There is none for geometry, nested and interval
    /// types, for a column of nulls, and for floats among which is a NaN.
    pub range: Option<(Value, Value)>,
    /// Set for geometry columns.
    pub geometry: Option<GeometrySummary>,
}

/// The geometries of one column of one row group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GeometrySummary {
    /// The exact box of all vertices; empty if every geometry is null or empty.
    pub bbox: Bbox,
    /// The number of geometries that are empty but not null.
    pub empty_count: u64,
}

/// A bound of a column's values, in the column's own unit.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// For `Boolean`.
    Boolean(bool),
    /// For integers of either sign, dates, times, timestamps, durations, and the unscaled value of
    /// decimals of up to 128 bits.
    Integer(i128),
    /// For `Float32` and `Float64`.
    Float(f64),
    /// For strings.
    Text(String),
    /// For binary values.
    Bytes(Vec<u8>),
}
