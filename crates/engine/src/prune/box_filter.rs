//! What a join tells the scan of its other side.

use std::sync::{Arc, OnceLock};

use quadlake_geometry::{Bbox, RTree};

use super::Verdict;

/// Boxes that a join learns while it runs. Once they are set, a scan may drop any row whose
/// geometry meets none of them, null and empty ones too.
#[derive(Debug, Default)]
pub struct BoxFilter(OnceLock<Arc<RTree>>);

impl BoxFilter {
    /// Sets the boxes. Only the first call counts.
    pub fn set(&self, boxes: impl Into<Arc<RTree>>) {
        self.0.get_or_init(|| boxes.into());
    }

    #[inline]
    pub(super) fn verdict(&self, bbox: &Bbox) -> Verdict {
        match self.0.get() {
            None => Verdict::All,
            Some(boxes) if boxes.any_intersects(bbox) => Verdict::Unknown,
            Some(_) => Verdict::None,
        }
    }
}
