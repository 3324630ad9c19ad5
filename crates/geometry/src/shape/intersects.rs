//! Whether two shapes share a point.

use super::{Location, Shape, edge_pairs, stop_if};

impl Shape {
    /// The general test, for shapes that their boxes do not tell apart.
    pub(crate) fn meets(&self, other: &Self) -> bool {
        let window = self.bbox.intersection(&other.bbox);
        let edges_meet = || {
            edge_pairs(
                self,
                other,
                &window,
                |_, _| true,
                |a, b| stop_if(a.segment().meets(&b.segment())),
            )
            .is_break()
        };
        self.holds_a_path_start(other) || other.holds_a_path_start(self) || edges_meet()
    }

    /// Unless edges meet, each path is wholly inside or outside, and one vertex tells which.
    fn holds_a_path_start(&self, other: &Self) -> bool {
        self.dimension == 2
            && other
                .paths_meeting(&self.bbox, |path| {
                    stop_if(self.locate(other.vertices(path)[0]) != Location::Exterior)
                })
                .is_break()
    }
}
