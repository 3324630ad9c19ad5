//! The choices that a caller has when writing.

use std::sync::Arc;

use super::codec::Codec;

/// How [`write_table`](crate::write_table) lays out its files.
#[derive(Clone)]
pub struct WriteOptions {
    /// The column that gets bloom filters.
    pub key: Option<String>,
    /// Ends the name of each file, so that it can be traced to its writer.
    pub name_tag: u64,
    /// The order of the rows.
    pub sort_by: SortBy,
    /// The most rows in a row group. Groups of large rows hold fewer.
    pub row_group_rows: usize,
    /// The most rows in a page. Pages of large rows hold fewer.
    pub page_rows: usize,
    /// The bytes that the write may hold in memory; past them it spills to the temporary directory.
    pub memory_limit: usize,
    /// Whether each geometry column gets a column of bounding boxes.
    pub covering: bool,
    /// The version of GeoParquet to write.
    pub version: GeoParquetVersion,
    /// Whether a column of one type of geometry is stored as x and y, in GeoParquet 1.1.
    pub native: bool,
    /// How pages are compressed.
    pub codec: Codec,
    /// Whether all rows go into exactly one file, however many or few they are. The caller is to
    /// give it its name and to sync it.
    pub one_file: bool,
    /// Told how far the write has come.
    pub progress: Option<ProgressCallback>,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            key: None,
            name_tag: 0,
            sort_by: SortBy::FirstGeometry,
            row_group_rows: 16_384,
            page_rows: 1024,
            memory_limit: 2 << 30,
            covering: true,
            version: GeoParquetVersion::V2_0,
            native: false,
            codec: Codec::default(),
            one_file: false,
            progress: None,
        }
    }
}

/// The order of the written rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SortBy {
    /// In space by the first geometry column, or as they come if there is none.
    FirstGeometry,
    /// By the column of exactly this name: in space for a geometry, else rising with nulls last.
    Column(String),
    /// As they come.
    None,
}

/// A version of the GeoParquet specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GeoParquetVersion {
    /// WKB in plain binary columns, for older readers.
    V1_1,
    /// WKB in columns of Parquet's GEOMETRY or GEOGRAPHY type, with their statistics.
    V2_0,
    /// 1.1, unless the geometry has M, which only 2.0 can declare.
    Oldest,
}

/// How far a write has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Rows taken from the input so far.
    pub rows_read: u64,
    /// Rows put into files so far.
    pub rows_written: u64,
}

/// Called on the writer's thread after each batch read and each row group written.
pub type ProgressCallback = Arc<dyn Fn(Progress) + Send + Sync>;
