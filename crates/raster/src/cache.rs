//! The planes that this process has decoded last.
//!
//! A join may give the pairs of one tile in several batches, and two aggregates may read it.

use std::sync::{Arc, LazyLock};

use lru::LruCache;
use parking_lot::Mutex;

use crate::codec::Plane;
use crate::{Pixels, Result};

const MAX_BYTES: usize = 64 << 20;
/// What an entry takes besides its key and its pixels.
const ENTRY_BYTES: usize = 160;

struct Cache {
    /// By their encoded bytes.
    planes: LruCache<Box<[u8]>, Arc<Pixels>>,
    bytes: usize,
}

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(|| {
    let planes = LruCache::unbounded();
    Mutex::new(Cache { planes, bytes: 0 })
});

fn weight(encoded: &[u8], pixels: &Pixels) -> usize {
    ENTRY_BYTES + encoded.len() + pixels.view::<u8>().len()
}

pub(crate) fn decoded(plane: Plane<'_>) -> Result<Arc<Pixels>> {
    if let Some(pixels) = CACHE.lock().planes.get(plane.bytes()) {
        return Ok(Arc::clone(pixels));
    }
    let pixels = Arc::new(plane.decode()?);
    let (key, mut cache) = (plane.bytes().into(), CACHE.lock());
    if cache.planes.put(key, Arc::clone(&pixels)).is_none() {
        cache.bytes += weight(plane.bytes(), &pixels);
    }
    while cache.bytes > MAX_BYTES
        && let Some((encoded, oldest)) = cache.planes.pop_lru()
    {
        cache.bytes -= weight(&encoded, &oldest);
    }
    Ok(pixels)
}
