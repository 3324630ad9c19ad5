//! What the header and the index of a file of features need to know of its geometries.

use std::collections::BTreeSet;

use quadlake_geometry::Bbox;
use quadlake_geometry::curve::hilbert;
use quadlake_geometry::wkb::{Dimensions, Kind, Wkb};

#[derive(Default)]
pub(crate) struct Extent {
    pub bbox: Bbox,
    pub kinds: BTreeSet<Kind>,
    pub dimensions: BTreeSet<Dimensions>,
}

impl Extent {
    /// Gives the geometry's box.
    pub fn add(&mut self, geometry: &Wkb) -> Bbox {
        let bbox = geometry.bbox();
        self.bbox = self.bbox.union(&bbox);
        self.kinds.insert(geometry.kind());
        self.dimensions.insert(geometry.dimensions());
        bbox
    }

    pub fn merge(&mut self, other: Self) {
        self.bbox = self.bbox.union(&other.bbox);
        self.kinds.extend(other.kinds);
        self.dimensions.extend(other.dimensions);
    }

    /// The kind that all geometries have.
    pub fn only_kind(&self) -> Option<Kind> {
        self.kinds
            .first()
            .copied()
            .filter(|_| self.kinds.len() == 1)
    }

    /// A box's place along a Hilbert curve through the extent. Empty ones come last.
    pub fn rank(&self, bbox: &Bbox) -> u64 {
        if bbox.is_empty() {
            return u64::MAX;
        }
        let cell = |offset: f64, span: f64| (offset / span * f64::from(u32::MAX)) as u32;
        let (centre, all) = (bbox.centre(), &self.bbox);
        hilbert(
            cell(centre.x - all.xmin, all.width()),
            cell(centre.y - all.ymin, all.height()),
        )
    }
}
