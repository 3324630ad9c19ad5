//! What the user says about the input.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use quadlake_geometry::crs::Crs;

use crate::Rejects;

/// What the input leaves open, and what is to be made of it.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    /// Columns of WKB or WKT that the input does not mark as geometry.
    pub geometry_columns: Vec<String>,
    /// The columns of x and of y, from which a column of points is made.
    pub point_columns: Option<[String; 2]>,
    /// The CRS of geometry that names none. It is an error if the input names another.
    pub crs: Option<Crs>,
    /// The CRS to transform all geometry into.
    pub to_crs: Option<Crs>,
    /// The layer of a GeoPackage or zip archive.
    pub layer: Option<String>,
    /// The character set of text and DBF files.
    pub charset: Option<String>,
    /// What separates the fields of a CSV file.
    pub delimiter: Option<u8>,
    /// The side of a GeoTIFF's tiles, in pixels.
    pub tile_size: Option<usize>,
    /// How far the values of a GeoTIFF's float bands may change.
    pub raster_tolerance: Option<f64>,
    /// Where rows that cannot be read go. Without it, the first is an error.
    pub rejects: Option<Rejects>,
    /// For the rows of the pass that finds GeoJSON's types. Those that fit are not read again.
    pub room: Room,
}

/// Memory that the files of a load share. By default there is none.
#[derive(Debug, Clone, Default)]
pub struct Room(Arc<AtomicUsize>);

impl Room {
    /// For rows that a sort with this limit is going to hold anyway.
    pub fn before_sort(memory_limit: usize) -> Self {
        Self(Arc::new(AtomicUsize::new(memory_limit / 2)))
    }

    pub(crate) fn is_left(&self) -> bool {
        self.0.load(Ordering::Relaxed) > 0
    }

    pub(crate) fn take(&self, bytes: usize) {
        let less = |left: usize| left.saturating_sub(bytes);
        self.0.update(Ordering::Relaxed, Ordering::Relaxed, less);
    }
}
