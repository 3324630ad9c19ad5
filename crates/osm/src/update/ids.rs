//! The entities of one kind that an update is about.

use std::sync::Arc;

/// A set of ids. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Ids(pub(super) Arc<Vec<i64>>);

impl Ids {
    pub(super) fn new(mut ids: Vec<i64>) -> Self {
        ids.sort_unstable();
        ids.dedup();
        Self(Arc::new(ids))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn contains(&self, id: i64) -> bool {
        self.0.binary_search(&id).is_ok()
    }

    /// Those from `min` to `max`, rising.
    pub fn between(&self, min: i64, max: i64) -> &[i64] {
        let later = &self.0[self.0.partition_point(|&id| id < min)..];
        &later[..later.partition_point(|&id| id <= max)]
    }
}
