//! The planes that this process has decoded last.
//!
//! A join may give the pairs of one tile in several batches, and two aggregates may read it. One
//! pass over a raster gains nothing from more room, so the cache grows only as planes come again.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};

use foldhash::HashSet;
use foldhash::fast::FixedState;
use lru::LruCache;
use parking_lot::Mutex;

use crate::codec::{Plane, Runs};
use crate::sample::Sample;
use crate::{Pixels, Result};

/// The room at first. It is also the limit of a process that runs no queries, and so sets none.
const FIRST_BYTES: usize = 16 << 20;
/// The key of a dropped plane is remembered for so many bytes of the limit.
const BYTES_PER_KEY: usize = 4096;
/// What an entry takes besides its encoded and its decoded bytes.
const ENTRY_BYTES: usize = 320;
/// A plane is looked up by so many bytes from its middle and from its end, and then compared whole.
const HASHED_BYTES: usize = 64;

/// A plane in which a word can be looked up.
#[derive(Clone)]
pub(crate) enum Decoded {
    Pixels(Arc<Pixels>),
    Runs(Arc<Runs>),
}

impl Decoded {
    /// The word of so many bytes at a pixel.
    #[inline]
    pub fn bits(&self, word_size: usize, pixel: usize) -> u64 {
        with_word!(word_size, W => match self {
            Self::Pixels(pixels) => pixels.view::<W>()[pixel],
            Self::Runs(runs) => runs.word::<W>(pixel),
        }
        .bits())
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Pixels(pixels) => pixels.view::<u8>().len(),
            Self::Runs(runs) => runs.bytes(),
        }
    }
}

struct Entry {
    encoded: Box<[u8]>,
    decoded: Decoded,
}

impl Entry {
    fn bytes(&self) -> usize {
        ENTRY_BYTES + self.encoded.len() + self.decoded.bytes()
    }
}

struct Cache {
    entries: LruCache<u64, Entry>,
    dropped: HashSet<u64>,
    bytes: usize,
    room: usize,
    limit: usize,
}

impl Cache {
    fn new(limit: usize) -> Self {
        Self {
            entries: LruCache::unbounded(),
            dropped: HashSet::default(),
            bytes: 0,
            room: FIRST_BYTES,
            limit,
        }
    }

    fn get(&mut self, encoded: &[u8]) -> Option<Decoded> {
        let entry = self.entries.get(&key(encoded))?;
        (*entry.encoded == *encoded).then(|| entry.decoded.clone())
    }

    fn put(&mut self, entry: Entry) {
        self.bytes += entry.bytes();
        let key = key(&entry.encoded);
        if self.dropped.remove(&key) {
            self.room = self.limit.min(self.room + entry.bytes());
        }
        let replaced = self.entries.put(key, entry);
        self.bytes -= replaced.map_or(0, |old| old.bytes());
        self.trim();
    }

    fn trim(&mut self) {
        while self.bytes > self.room.min(self.limit)
            && let Some((key, oldest)) = self.entries.pop_lru()
        {
            self.bytes -= oldest.bytes();
            if self.dropped.len() > self.limit / BYTES_PER_KEY {
                self.dropped.clear();
            }
            self.dropped.insert(key);
        }
    }
}

fn key(encoded: &[u8]) -> u64 {
    let before = |end: usize| &encoded[end.saturating_sub(HASHED_BYTES)..end];
    let len = encoded.len();
    FixedState::default().hash_one((len, before(len / 2), before(len)))
}

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(|| Mutex::new(Cache::new(FIRST_BYTES)));

/// Sets the most that this process keeps of decoded tiles.
pub fn limit_tile_cache(bytes: usize) {
    let mut cache = CACHE.lock();
    cache.limit = bytes;
    cache.trim();
}

fn keep(plane: Plane<'_>, decoded: Decoded) {
    let encoded = plane.bytes().into();
    CACHE.lock().put(Entry { encoded, decoded });
}

/// All pixels of a plane.
pub(crate) fn pixels(plane: Plane<'_>) -> Result<Arc<Pixels>> {
    if let Some(Decoded::Pixels(pixels)) = CACHE.lock().get(plane.bytes()) {
        return Ok(pixels);
    }
    let pixels = Arc::new(plane.decode()?);
    keep(plane, Decoded::Pixels(Arc::clone(&pixels)));
    Ok(pixels)
}

/// As little as it takes to look up some pixels.
pub(crate) fn for_look_ups(plane: Plane<'_>) -> Result<Decoded> {
    let known = CACHE.lock().get(plane.bytes());
    if let Some(decoded) = known {
        if let Decoded::Runs(runs) = &decoded {
            runs.fetch();
        }
        return Ok(decoded);
    }
    let decoded = match plane.runs()? {
        Some(runs) => Decoded::Runs(Arc::new(runs)),
        None => Decoded::Pixels(Arc::new(plane.decode()?)),
    };
    keep(plane, decoded.clone());
    Ok(decoded)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(encoded: &[u8]) -> Entry {
        Entry {
            encoded: encoded.into(),
            decoded: Decoded::Pixels(Arc::new(Pixels::zeroed(1000))),
        }
    }

    #[test]
    fn it_keeps_the_latest_that_fit_in_its_limit() {
        let mut cache = Cache::new(3 * entry(&[0]).bytes());
        for byte in [1, 2, 2, 3, 4] {
            cache.put(entry(&[byte]));
        }
        let kept = [1, 2, 3, 4].map(|byte| cache.get(&[byte]).is_some());
        assert_eq!(kept, [false, true, true, true]);
        cache.limit = 100;
        cache.trim();
        assert_eq!((cache.bytes, cache.entries.len()), (0, 0));
    }

    #[test]
    fn it_grows_only_for_planes_that_come_again() {
        let mut cache = Cache::new(FIRST_BYTES);
        cache.room = 2 * entry(&[0]).bytes();
        for expected in [2, 10] {
            for byte in 0..10 {
                if cache.get(&[byte]).is_none() {
                    cache.put(entry(&[byte]));
                }
            }
            assert_eq!(cache.entries.len(), expected);
        }
    }

    #[test]
    fn planes_with_one_key_are_told_apart() {
        let (mut cache, mut other) = (Cache::new(FIRST_BYTES), [0; 1000]);
        other[0] = 1;
        assert_eq!(key(&other), key(&[0; 1000]));
        cache.put(entry(&[0; 1000]));
        assert!(cache.get(&other).is_none());
    }
}
