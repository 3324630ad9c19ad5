//! The inner loops of a spatial join: which rows of two columns of geometry pair up.
//!
//! One column is indexed once, as a [`ShapeIndex`] that threads share. The other arrives in
//! batches of [`Probes`], which are grouped into runs of nearby rows: one descent of the index
//! serves a whole run, and a run inside a polygon needs no test at all.

mod geometries;
mod index;
mod lanes;
mod matches;
mod metric;
mod nearest;
mod probes;
#[cfg(test)]
mod tests;

pub use geometries::Geometries;
pub use index::ShapeIndex;
pub use matches::{Matches, Test, Wanted};
pub use metric::{Measured, Metric, Planar};
pub use nearest::{Neighbours, TieBreak};
pub use probes::Probes;

/// Row numbers that pair up, as parallel lists.
#[derive(Debug, Default)]
pub struct Pairs {
    pub indexed: Vec<u32>,
    pub probes: Vec<u32>,
    /// Filled by nearest-neighbour searches only.
    pub distances: Vec<f64>,
}

impl Pairs {
    #[inline]
    fn push(&mut self, indexed: u32, probe: u32) {
        self.indexed.push(indexed);
        self.probes.push(probe);
    }

    fn truncate(&mut self, pairs: usize) {
        self.indexed.truncate(pairs);
        self.probes.truncate(pairs);
        self.distances.truncate(pairs);
    }
}
