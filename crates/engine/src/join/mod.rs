//! Spatial joins: how they are recognised in a plan (`plan`), run (`run`), and kept within the
//! memory limit (`spill`).

mod exec;
mod plan;
mod run;
mod spec;
mod spill;
#[cfg(test)]
mod tests;

use datafusion::common::config::ConfigExtension;
use datafusion::common::extensions_options;

pub use exec::SpatialJoinExec;
pub(crate) use plan::origin;
pub use plan::{NearestJoinPlanner, PushBoxFilters, register};
pub use spec::{Condition, JoinKey, JoinSpec, OutputColumn, Reach};
pub(crate) use spill::{bytes_used, compact_if_sparse};

extensions_options! {
    /// Settings of spatial joins.
    pub struct JoinOptions {
        /// The most memory that a join takes before it cuts its inputs into cells on disk. It never
        /// takes more than half of the memory limit.
        pub memory_bytes: usize, default = usize::MAX
    }
}

impl ConfigExtension for JoinOptions {
    const PREFIX: &'static str = "spatial_join";
}
