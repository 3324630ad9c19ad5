//! The memory that the queries of one process share.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use quadlake_rpc::total_memory;

/// The rest is for batches in flight, loads and the operating system's page cache.
const DEFAULT_SHARE: f64 = 0.6;

/// A runtime whose operators spill to the temporary directory past what the cache leaves of
/// `memory_limit` bytes.
///
/// The default limit is a share of the machine's memory, or of its container's.
pub fn runtime(memory_limit: Option<usize>) -> Result<Arc<RuntimeEnv>> {
    let limit = limit(memory_limit);
    let pool = FairSpillPool::new(limit - cache_bytes(Some(limit)));
    RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(pool))
        .build_arc()
}

/// The part of `memory_limit` that is for the cache of footers and pages.
pub fn cache_bytes(memory_limit: Option<usize>) -> usize {
    limit(memory_limit) / 4
}

fn limit(memory_limit: Option<usize>) -> usize {
    memory_limit.unwrap_or_else(|| (total_memory() as f64 * DEFAULT_SHARE) as usize)
}
