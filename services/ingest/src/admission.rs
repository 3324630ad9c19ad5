//! When a write may begin, and with how much memory.
//!
//! An upload that has waited for memory for a while puts its rows on disk. It then no longer depends
//! on its client, and can have the room that uploads must leave.

use std::sync::Arc;
use std::time::Duration;

use quadlake_layout::WriteOptions;
use quadlake_rpc::{telemetry, total_memory};
use tokio::time::timeout;

use crate::IngestService;
use crate::failure::Result;
use crate::input::Batches;
use crate::shares::{Share, Shares};
use crate::spool::spooled;

/// How long the queue for the places may stand still. A client that feeds several streams in turn
/// would wait for itself without end.
const WAIT_FOR_PLACE: Duration = Duration::from_secs(30);

/// How long an upload holds its client back before it goes to disk.
const WAIT_FOR_MEMORY: Duration = Duration::from_secs(2);

/// By default queries have 60% of the memory, and loads one part in this many.
const DEFAULT_PART: u64 = 3;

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
