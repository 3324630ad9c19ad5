//! Divides a server's memory limit among the writes that run at once.
//!
//! A quarter of it is set aside in equal parts for the places of `--max-loads`. A write gets such a
//! part and two thirds of what is free of the rest, and its sort spills to disk past that.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use quadlake_layout::WriteOptions;
use quadlake_rpc::{Error, telemetry, total_memory};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::IngestService;
use crate::failure::Result;

/// Lets a burst of loads take turns. A client that feeds several streams in turn would wait for
/// itself without end.
const WAIT_FOR_PLACE: Duration = Duration::from_secs(30);

/// By default queries have 60% of the memory, and loads one part in this many.
const DEFAULT_PART: u64 = 3;

pub(crate) struct Shares {
    places: Arc<Semaphore>,
    /// Each load that waits for a place holds a clone.
    waiting: Arc<()>,
    max_loads: usize,
    least: usize,
    most: usize,
    free: Mutex<usize>,
}

/// One write's memory, which it gives back when dropped.
pub(crate) struct Share {
    of: Arc<Shares>,
    above_least: usize,
    _place: Option<OwnedSemaphorePermit>,
}

impl Shares {
    fn new(total: usize, most: usize, max_loads: usize) -> Arc<Self> {
        let least = (total / 4 / max_loads).min(most);
        Arc::new(Self {
            places: Arc::new(Semaphore::new(max_loads)),
            waiting: Arc::default(),
            max_loads,
            least,
            most,
            free: Mutex::new(total - least * max_loads),
        })
    }

    fn take(self: &Arc<Self>, place: Option<OwnedSemaphorePermit>) -> Share {
        let mut free = self.free.lock();
        let above_least = (*free / 3 * 2).min(self.most - self.least);
        *free -= above_least;
        Share {
            of: Arc::clone(self),
            above_least,
            _place: place,
        }
    }

    async fn take_place(self: &Arc<Self>, patience: Duration) -> Result<Share> {
        let _waiting = Arc::clone(&self.waiting);
        let place = tokio::time::timeout(patience, Arc::clone(&self.places).acquire_owned());
        let Ok(Ok(place)) = place.await else {
            return Err(Error::ResourceExhausted(format!(
                "the server has run its limit of {} loads at once (--max-loads) for {patience:?}; \
                 try again",
                self.max_loads
            ))
            .into());
        };
        Ok(self.take(Some(place)))
    }
}

impl Share {
    fn bytes(&self) -> usize {
        self.of.least + self.above_least
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        *self.of.free.lock() += self.above_least;
    }
}

impl IngestService {
    /// For a server: at most `max_loads` large loads run at once, and all writes share the limit.
    pub fn sharing_memory(mut self, max_loads: usize) -> Self {
        let default = || (total_memory() / DEFAULT_PART) as usize;
        let total = self.config.memory_limit.unwrap_or_else(default);
        let shares = Shares::new(total, self.whole_limit(), max_loads.max(1));
        let waiting = Arc::downgrade(&shares.waiting);
        telemetry::register_gauge(
            "quadlake_waiting_loads",
            "Loads that wait for one of the places of --max-loads",
            move || waiting.strong_count().saturating_sub(1) as f64,
        );
        self.shares = Some(shares);
        self
    }

    /// The service for one client's load, once that has a place. Its clones keep the place.
    pub(crate) async fn admitted(&self) -> Result<Self> {
        let Some(shares) = &self.shares else {
            return Ok(self.clone());
        };
        let share = Some(Arc::new(shares.take_place(WAIT_FOR_PLACE).await?));
        Ok(Self {
            share,
            ..self.clone()
        })
    }

    /// The service for work that must not wait for clients: a compaction, or a group of small upserts.
    pub(crate) fn with_share(&self) -> Self {
        let share = (self.shares.as_ref()).map(|shares| Arc::new(shares.take(None)));
        Self {
            share,
            ..self.clone()
        }
    }

    /// The bytes that the write at hand may hold.
    pub(crate) fn memory_limit(&self) -> usize {
        (self.share.as_deref()).map_or_else(|| self.whole_limit(), Share::bytes)
    }

    /// The limit for what cannot spill, so that whether a write fails does not depend on the others.
    pub(crate) fn whole_limit(&self) -> usize {
        (self.config.memory_limit).unwrap_or(WriteOptions::default().memory_limit)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::failure::Failure;

    #[tokio::test]
    async fn loads_never_hold_more_than_the_limit_together() {
        let (total, places) = (1_000_000, 5);
        let shares = Shares::new(total, total, places);
        let (mut rng, mut held) = (StdRng::seed_from_u64(1), Vec::<Share>::new());
        for _ in 0..1000 {
            if !held.is_empty() && rng.random_bool(0.45) {
                held.swap_remove(rng.random_range(0..held.len()));
                continue;
            }
            let is_full = held.len() == places;
            match shares.take_place(Duration::ZERO).await {
                Ok(share) if !is_full => held.push(share),
                Err(Failure(Error::ResourceExhausted(_))) if is_full => {}
                _ => panic!("the wrong answer with {} places taken", held.len()),
            }
            assert!(held.iter().map(Share::bytes).sum::<usize>() <= total);
            assert!(held.iter().all(|share| share.bytes() >= total / 4 / places));
        }
        held.clear();
        assert!(shares.take(None).bytes() >= total / 2);
    }
}
