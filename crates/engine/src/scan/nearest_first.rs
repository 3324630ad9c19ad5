//! The order of row groups for `ORDER BY distance LIMIT k`.
//!
//! The sort tells the scan how far its last row is so far. With the nearest row groups read first,
//! that distance soon rules out all the others.

use std::sync::Arc;

use datafusion::physical_expr::PhysicalExprRef;
use quadlake_geometry::Bbox;

use super::{Spec, by_file};
use crate::catalog::StoredRowGroup;
use crate::prune::distance_origin;

/// The column and the place that a sort by distance measures from, given its dynamic filters.
pub(super) fn origin(filters: &[PhysicalExprRef]) -> Option<(usize, Bbox)> {
    let mut first_keys = filters
        .iter()
        .filter_map(|filter| filter.children().first().copied());
    first_keys.find_map(distance_origin)
}

impl Spec {
    /// Orders the files, and the row groups within each, by their distance from `origin`.
    pub(super) fn read_nearest_first(&mut self, (column, origin): (usize, Bbox)) {
        // Numbers that are not negative order as their bits do. Of the boxes that hold the origin,
        // the smallest is the likeliest to hold its neighbours.
        let rank = |group: &Arc<StoredRowGroup>| {
            let bbox = group
                .stats()
                .boxes(column)
                .map_or(Bbox::PLANE, |boxes| boxes.bbox);
            [bbox.distance(&origin), bbox.width() + bbox.height()].map(f64::to_bits)
        };
        let mut files: Vec<_> = by_file(&self.groups).map(<[_]>::to_vec).collect();
        files
            .iter_mut()
            .for_each(|groups| groups.sort_by_cached_key(rank));
        files.sort_by_cached_key(|groups| rank(&groups[0]));
        self.groups = files.concat().into();
    }
}
