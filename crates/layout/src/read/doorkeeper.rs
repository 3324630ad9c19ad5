//! Tells pages that are used again from those that are used once.
//!
//! Keeping a decoded page costs fresh memory, which the kernel can take longer to hand out than
//! the page takes to decode. So a page is kept only from its second use on.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::atomic::{AtomicU32, Ordering};

/// The table has a slot for this many bytes of cache, so it remembers about as much as fits.
const BYTES_PER_SLOT: usize = 4 << 10;
const MAX_SLOTS: usize = 1 << 22;

/// A fixed table of fingerprints, in which a new page overwrites an old one.
pub(super) struct Doorkeeper {
    slots: Box<[AtomicU32]>,
    hasher: BuildHasherDefault<DefaultHasher>,
}

impl Doorkeeper {
    pub fn new(cache_bytes: usize) -> Self {
        let slots = (cache_bytes / BYTES_PER_SLOT).clamp(1, MAX_SLOTS);
        Self {
            slots: (0..slots).map(|_| AtomicU32::new(0)).collect(),
            hasher: BuildHasherDefault::new(),
        }
    }

    /// Notes a use of these pages, and says whether at least half of them were used lately.
    pub fn admits(&self, pages: impl Iterator<Item = impl Hash>) -> bool {
        let (mut all, mut seen) = (0, 0);
        for page in pages {
            let hash = self.hasher.hash_one(page);
            let fingerprint = (hash >> 32) as u32;
            // With one slot, two pages that share it would shut each other out for ever.
            let slots =
                [hash as u32, fingerprint].map(|at| &self.slots[at as usize % self.slots.len()]);
            let before = slots.map(|slot| slot.load(Ordering::Relaxed));
            for slot in slots {
                slot.store(fingerprint, Ordering::Relaxed);
            }
            all += 1;
            seen += usize::from(before.contains(&fingerprint));
        }
        2 * seen >= all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn admits_what_came_lately_and_forgets_what_came_long_ago() {
        let doorkeeper = Doorkeeper::new(1000 * BYTES_PER_SLOT);
        assert!(!doorkeeper.admits(0..20));
        assert!(doorkeeper.admits(0..20));
        assert!(!doorkeeper.admits(20..20_000));
        assert!(!doorkeeper.admits(0..20));
    }
}
