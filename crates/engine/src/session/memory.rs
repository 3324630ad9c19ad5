//! The memory that the queries of one process share.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use quadlake_rpc::total_memory;

/// The rest is for batches in flight, loads and the operating system's page cache.
const DEFAULT_SHARE: f64 = 0.6;

/// A runtime whose operators spill to the temporary directory past what the caches leave of
/// `memory_limit` bytes.
///
/// The default limit is a share of the machine's memory, or of its container's.
pub fn runtime(memory_limit: Option<usize>) -> Result<Arc<RuntimeEnv>> {
    let limit = limit(memory_limit);
    quadlake_functions::limit_tile_cache(tile_bytes(limit));
    quadlake_functions::limit_call_memory(limit / 2);
    let pool = FairSpillPool::new(limit - cache_bytes(Some(limit)) - tile_bytes(limit));
    RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(pool))
        .build_arc()
}

/// The part of `memory_limit` that is for the cache of footers and pages.
pub fn cache_bytes(memory_limit: Option<usize>) -> usize {
    let limit = limit(memory_limit);
    limit / 4 - tile_bytes(limit)
}

/// The part of a limit that is for decoded raster tiles, which the whole process shares.
fn tile_bytes(limit: usize) -> usize {
    limit / 32
}

fn limit(memory_limit: Option<usize>) -> usize {
    memory_limit.unwrap_or_else(|| (total_memory() as f64 * DEFAULT_SHARE) as usize)
}
