//! Divides a server's memory limit among the writes that run at once.
//!
//! A load waits until the least that it needs is free, and takes two thirds of the rest with it.
//! Those whose client is still sending may never end, so they leave room for one whose rows are all
//! here. An upload that has waited for a while puts its rows on disk, and so becomes such a one.

use std::sync::Arc;
use std::time::Duration;

use quadlake_layout::WriteOptions;
use quadlake_rpc::{Error, telemetry, total_memory};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::IngestService;
use crate::failure::Result;
use crate::input::Batches;
use crate::spool::spooled;

/// Lets a burst of loads take turns. A client that feeds several streams in turn would wait for
/// itself without end.
const WAIT_FOR_PLACE: Duration = Duration::from_secs(30);

/// How long an upload holds its client back before it goes to disk.
const WAIT_FOR_MEMORY: Duration = Duration::from_secs(2);

/// By default queries have 60% of the memory, and loads one part in this many.
const DEFAULT_PART: u64 = 3;

/// Memory is counted in these.
const MIB: usize = 1 << 20;

/// What a load holds besides its sort: the rows on their way in, and the files on their way out.
const BUFFERS_MIB: usize = 64;
const LEAST_SORT_MIB: usize = 32;

pub(crate) struct Shares {
    places: Arc<Semaphore>,
    max_loads: usize,
    /// Each load that waits holds a clone.
    waiting: Arc<()>,
    memory: Arc<Semaphore>,
    /// The part of `memory` that loads may hold while they depend on a client.
    for_streams: Arc<Semaphore>,
    admits_streams: bool,
    least: usize,
    most: usize,
}

/// One write's memory, which it gives back when dropped.
pub(crate) struct Share {
    mebibytes: usize,
    _permits: Vec<OwnedSemaphorePermit>,
}

impl Shares {
    fn new(total_bytes: usize, largest_sort_bytes: usize, max_loads: usize) -> Self {
        let total = (total_bytes / MIB).max(1);
        let least = (BUFFERS_MIB + LEAST_SORT_MIB).min(total);
        Self {
            places: Arc::new(Semaphore::new(max_loads)),
            max_loads,
            waiting: Arc::default(),
            memory: Arc::new(Semaphore::new(total)),
            for_streams: Arc::new(Semaphore::new(total - least)),
            admits_streams: total >= 2 * least,
            least,
            most: (BUFFERS_MIB + largest_sort_bytes / MIB).clamp(least, u32::MAX as usize),
        }
    }

    async fn place(&self, patience: Duration) -> Result<OwnedSemaphorePermit> {
        let _waiting = Arc::clone(&self.waiting);
        let place = timeout(patience, Arc::clone(&self.places).acquire_owned()).await;
        place.ok().and_then(|place| place.ok()).ok_or_else(|| {
            Error::ResourceExhausted(format!(
                "the server has run its limit of {} loads at once (--max-loads) for {patience:?}; \
                 try again",
                self.max_loads
            ))
            .into()
        })
    }

    /// For a load whose rows are all here. It waits only for others of its kind.
    async fn for_rows_at_hand(&self) -> Share {
        self.wait_for(&[&self.memory]).await
    }

    async fn for_stream(&self) -> Share {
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
    fn at_once(&self) -> Share {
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
    fn sort_bytes(&self) -> usize {
        let least = self.mebibytes.min(LEAST_SORT_MIB);
        self.mebibytes.saturating_sub(BUFFERS_MIB).max(least) * MIB
    }
}

impl IngestService {
    /// For a server: at most `max_loads` large loads are under way, and all writes share the limit.
    pub fn sharing_memory(mut self, max_loads: usize) -> Self {
        let default = || (total_memory() / DEFAULT_PART) as usize;
        let total = self.config.memory_limit.unwrap_or_else(default);
        let shares = Shares::new(total, self.whole_limit(), max_loads.max(1));
        let waiting = Arc::downgrade(&shares.waiting);
        telemetry::register_gauge(
            "quadlake_waiting_loads",
            "Loads that wait for memory, or for one of the places of --max-loads",
            move || waiting.strong_count().saturating_sub(1) as f64,
        );
        self.shares = Some(Arc::new(shares));
        self
    }

    /// The service for one load, once that has a place of `--max-loads`. Its clones keep the place.
    pub(crate) async fn with_place(&self) -> Result<Self> {
        let mut service = self.clone();
        if let (Some(shares), None) = (&self.shares, &self.place) {
            service.place = Some(Arc::new(shares.place(WAIT_FOR_PLACE).await?));
        }
        Ok(service)
    }

    /// The service for a load that needs no more from its client, once it has a place and memory.
    pub(crate) async fn admitted(&self) -> Result<Self> {
        let mut service = self.with_place().await?;
        if let (Some(shares), None) = (&self.shares, &self.share) {
            service.share = Some(Arc::new(shares.for_rows_at_hand().await));
        }
        Ok(service)
    }

    /// The same for rows that may still be on their way, which it gives back.
    pub(crate) async fn admitted_with(&self, batches: Batches) -> Result<(Self, Batches)> {
        let mut service = self.with_place().await?;
        let (Some(shares), None) = (&self.shares, &self.share) else {
            return Ok((service, batches));
        };
        if shares.admits_streams
            && let Ok(share) = timeout(WAIT_FOR_MEMORY, shares.for_stream()).await
        {
            service.share = Some(Arc::new(share));
            return Ok((service, batches));
        }
        let batches = spooled(batches).await?;
        Ok((service.admitted().await?, batches))
    }

    /// The service for work that must not wait for clients: a compaction, or a group of small upserts.
    pub(crate) fn with_share(&self) -> Self {
        let share = (self.shares.as_ref()).map(|shares| Arc::new(shares.at_once()));
        Self {
            share,
            ..self.clone()
        }
    }

    /// The bytes that the sort of the write at hand may hold.
    pub(crate) fn memory_limit(&self) -> usize {
        (self.share.as_deref()).map_or_else(|| self.whole_limit(), Share::sort_bytes)
    }

    /// The limit for what cannot spill, so that whether a write fails does not depend on the others.
    pub(crate) fn whole_limit(&self) -> usize {
        (self.config.memory_limit).unwrap_or(WriteOptions::default().memory_limit)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::failure::Failure;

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
