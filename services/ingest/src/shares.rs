//! Divides a server's memory limit among the writes that run at once.
//!
//! A load waits until the least that it needs is free, and takes two thirds of the rest with it.
//! Those whose client is still sending may never end, so they leave room for one whose rows are all
//! here.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use quadlake_rpc::Error;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::failure::{Failure, Result};

/// Memory is counted in these.
const MIB: usize = 1 << 20;

/// What a load holds besides its sort: the rows on their way in, and the files on their way out.
const BUFFERS_MIB: usize = 64;
const LEAST_SORT_MIB: usize = 32;

pub(crate) struct Shares {
    places: Arc<Semaphore>,
    max_loads: usize,
    /// How many loads have got a place.
    turns: AtomicU64,
    /// Each load that waits holds a clone.
    pub waiting: Arc<()>,
    memory: Arc<Semaphore>,
    /// The part of `memory` that loads may hold while they depend on a client.
    for_streams: Arc<Semaphore>,
    pub admits_streams: bool,
    least: usize,
    most: usize,
}

/// One write's memory, which it gives back when dropped.
pub(crate) struct Share {
    mebibytes: usize,
    _permits: Vec<OwnedSemaphorePermit>,
}

impl Shares {
    pub fn new(total_bytes: usize, largest_sort_bytes: usize, max_loads: usize) -> Self {
        let total = (total_bytes / MIB).max(1);
        let least = (BUFFERS_MIB + LEAST_SORT_MIB).min(total);
        Self {
            places: Arc::new(Semaphore::new(max_loads)),
            max_loads,
            turns: AtomicU64::new(0),
            waiting: Arc::default(),
            memory: Arc::new(Semaphore::new(total)),
            for_streams: Arc::new(Semaphore::new(total - least)),
            admits_streams: total >= 2 * least,
            least,
            most: (BUFFERS_MIB + largest_sort_bytes / MIB).clamp(least, u32::MAX as usize),
        }
    }

    pub async fn place(&self, patience: Duration) -> Result<OwnedSemaphorePermit> {
        let _waiting = Arc::clone(&self.waiting);
        let mut acquire = pin!(Arc::clone(&self.places).acquire_owned());
        loop {
            let turns = self.turns.load(Ordering::Relaxed);
            match timeout(patience, &mut acquire).await {
                Ok(Ok(place)) => {
                    self.turns.fetch_add(1, Ordering::Relaxed);
                    return Ok(place);
                }
                Err(_) if self.turns.load(Ordering::Relaxed) != turns => {}
                _ => {
                    return Err(Failure(Error::ResourceExhausted(format!(
                        "the server has run its limit of {} loads at once (--max-loads) for \
                         {patience:?}; try again",
                        self.max_loads
                    ))));
                }
            }
        }
    }

    /// For a load whose rows are all here. It waits only for others of its kind.
    pub async fn for_rows_at_hand(&self) -> Share {
        self.wait_for(&[&self.memory]).await
    }

    pub async fn for_stream(&self) -> Share {
        self.wait_for(&[&self.for_streams, &self.memory]).await
    }

    async fn wait_for(&self, pools: &[&Arc<Semaphore>]) -> Share {
        let _waiting = Arc::clone(&self.waiting);
        let mut permits = Vec::new();
        for pool in pools {
            permits.extend(Arc::clone(pool).acquire_many_owned(self.least as u32).await);
        }
        self.enlarged(permits, pools)
    }

    /// Goes past the limit if the least is not free.
    pub fn at_once(&self) -> Share {
        let least = take(&self.memory, self.least);
        self.enlarged(Vec::from_iter(least), &[&self.memory])
    }

    fn enlarged(&self, mut permits: Vec<OwnedSemaphorePermit>, pools: &[&Arc<Semaphore>]) -> Share {
        let free = pools.iter().map(|pool| pool.available_permits()).min();
        let wanted = (free.unwrap_or(0) * 2 / 3).min(self.most - self.least);
        let more: Option<Vec<_>> = pools.iter().map(|pool| take(pool, wanted)).collect();
        let mebibytes = self.least + more.as_ref().map_or(0, |_| wanted);
        permits.extend(more.into_iter().flatten());
        Share {
            mebibytes,
            _permits: permits,
        }
    }
}

fn take(pool: &Arc<Semaphore>, mebibytes: usize) -> Option<OwnedSemaphorePermit> {
    let taken = Arc::clone(pool).try_acquire_many_owned(mebibytes as u32);
    taken.ok()
}

impl Share {
    pub fn sort_bytes(&self) -> usize {
        let least = self.mebibytes.min(LEAST_SORT_MIB);
        self.mebibytes.saturating_sub(BUFFERS_MIB).max(least) * MIB
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn loads_stay_within_the_limit_and_streams_leave_room_for_another() {
        let mut rng = StdRng::seed_from_u64(1);
        for total in [1, 50, 100, 256, 1000, 8000] {
            let shares = Shares::new(total * MIB, (2 << 30).min(total * MIB), 16);
            let mut held = Vec::<(Share, bool)>::new();
            for _ in 0..1000 {
                if !held.is_empty() && rng.random_bool(0.3) {
                    held.swap_remove(rng.random_range(0..held.len()));
                } else if rng.random_bool(0.7) {
                    held.extend(shares.for_stream().now_or_never().zip(Some(true)));
                } else {
                    let share = shares.for_rows_at_hand().now_or_never();
                    assert!(share.is_some() || held.iter().any(|(_, is_stream)| !is_stream));
                    held.extend(share.zip(Some(false)));
                }
                let each = || held.iter().map(|(share, _)| share);
                assert!(each().map(|share| share.mebibytes).sum::<usize>() <= total);
                assert!(each().all(|share| share.sort_bytes() >= total.min(32) * MIB));
            }
        }
    }

    #[tokio::test]
    async fn a_load_past_the_places_is_refused() {
        let shares = Shares::new(MIB, MIB, 1);
        let first = shares.place(Duration::ZERO).await.unwrap();
        let second = shares.place(Duration::ZERO).await;
        assert!(matches!(second, Err(Failure(Error::ResourceExhausted(_)))));
        drop(first);
        assert!(shares.place(Duration::ZERO).await.is_ok());
    }
}
