//! Sorts small and overlapping files together, when a user asks and in the background.

mod plan;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use quadlake_rpc::v1::{self, CommitMode, CompactResponse};
use quadlake_rpc::{Caller, Error, Right};

use crate::IngestService;
use crate::failure::{Failure, Result};
use crate::snapshot::Snapshot;
use crate::write::{pause_after_conflict, rows_of};
use plan::{Files, Policy};

/// How often the background looks at the tables.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A table that nothing has written to for this long is idle.
const IDLE_AFTER: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Busy,
    Idle,
    Asked,
    Full,
}

/// What the background knows of a table.
struct Watched {
    snapshot: u64,
    since: Instant,
    /// The goal that this snapshot is known to meet.
    meets: Option<Goal>,
    not_before: Instant,
}

impl IngestService {
    pub(crate) async fn run_compact(self, request: v1::CompactRequest) -> Result<CompactResponse> {
        Caller::current().require(Right::Admin, &request.table)?;
        let goal = if request.full {
            Goal::Full
        } else {
            Goal::Asked
        };
        self.compact_table(&request.table, goal).await
    }

    /// Keeps all tables compacted, whoever writes to them. Never returns.
    pub async fn compact_in_background(self) {
        let mut watched = HashMap::new();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let Ok(tables) = self.catalog.tables().await else {
                continue;
            };
            let mut known: HashMap<u64, Watched> = std::mem::take(&mut watched);
            for table in tables.iter().filter(|table| table.files > 1) {
                let watch = self.tend(table, known.remove(&table.id)).await;
                watched.insert(table.id, watch);
            }
        }
    }

    async fn tend(&self, table: &v1::Table, known: Option<Watched>) -> Watched {
        let now = Instant::now();
        let changed = Watched {
            snapshot: table.snapshot,
            since: now,
            meets: None,
            not_before: known.as_ref().map_or(now, |known| known.not_before),
        };
        let mut watch = known
            .filter(|known| known.snapshot == table.snapshot)
            .unwrap_or(changed);
        let goal = if now - watch.since < IDLE_AFTER {
            Goal::Busy
        } else {
            Goal::Idle
        };
        if watch.meets == Some(goal) || now < watch.not_before {
            return watch;
        }
        let (service, name) = (self.clone(), table.name.clone());
        // On a task of its own, a panic does not end the background.
        let task = tokio::spawn(async move { service.compact_table(&name, goal).await });
        match task.await.unwrap_or_else(|panic| Err(panic.into())) {
            Ok(_) | Err(Failure(Error::NotFound(_))) => watch.meets = Some(goal),
            Err(Failure(error)) => {
                tracing::warn!(table = table.name, %error, "cannot compact");
                watch.not_before = Instant::now() + PAUSE_AFTER_FAILURE;
            }
        }
        watch
    }

    async fn compact_table(&self, table: &str, goal: Goal) -> Result<CompactResponse> {
        let mut report = CompactResponse::default();
        let (slot, mut attempt) = (self.slot(table), 0);
        loop {
            // Upserts and deletes go first once. After that they wait, or compaction might never end.
            let _editing = match attempt {
                0 => None,
                _ => Some(slot.editing.lock().await),
            };
            let snapshot = self.latest(table).await?;
            match self.merge_all(&snapshot, goal, &mut report).await {
                Ok(()) => return Ok(report),
                Err(failure) => pause_after_conflict(failure, &mut attempt).await?,
            }
        }
    }

    async fn merge_all(
        &self,
        snapshot: &Snapshot,
        goal: Goal,
        report: &mut CompactResponse,
    ) -> Result<()> {
        let sort_by = snapshot.table.sort_by.as_ref();
        let sort_column = sort_by.and_then(|name| snapshot.schema.index_of(name).ok());
        let newest = snapshot.files.keys().next_back().copied();
        for mut files in plan::partitions(snapshot.files.values(), snapshot.periods()?) {
            let policy = match goal {
                Goal::Full => {
                    self.merge(snapshot, &files, report).await?;
                    continue;
                }
                Goal::Asked => Policy::ASKED,
                // Writes have moved on from the other periods.
                Goal::Busy if files.last().map(|file| file.id) == newest => Policy::BUSY,
                Goal::Busy | Goal::Idle => Policy::IDLE,
            };
            while let Some(chosen) = plan::choose(&files, sort_column, policy) {
                self.merge(snapshot, &chosen, report).await?;
                files.retain(|file| chosen.binary_search_by_key(&file.id, |c| c.id).is_err());
            }
        }
        Ok(())
    }

    async fn merge(
        &self,
        snapshot: &Snapshot,
        old: &Files,
        report: &mut CompactResponse,
    ) -> Result<()> {
        let Snapshot { table, schema, .. } = snapshot;
        let lease = self.lease(&table.name).await?;
        let outcome = async {
            let rows = self.read_rows(schema, old, &Default::default());
            let service = self.with_share();
            let options = snapshot.write_options(&service, lease.id);
            let mut files =
                (self.write_files(&lease, schema, snapshot.periods()?, options, rows)).await?;
            if rows_of(&files) != old.iter().map(|file| file.rows).sum::<u64>() {
                let cause = "the files hold another number of rows than the catalog says";
                return Err(Error::Internal(format!("cannot compact: {cause}")).into());
            }
            files
                .iter_mut()
                .for_each(|file| file.schema_id = table.schema_id());
            let written = (
                files.len() as u64,
                files.iter().map(|file| file.bytes).sum::<u64>(),
            );
            let write = v1::TableWrite {
                name: table.name.clone(),
                mode: CommitMode::Compact.into(),
                base_snapshot: table.snapshot,
                removed_file_ids: old.iter().map(|file| file.id).collect(),
                files,
                ..Default::default()
            };
            lease.commit(write).await.map(|_| written)
        };
        let outcome = outcome.await;
        let (files, bytes) = lease.end(outcome).await?;
        report.files_read += old.len() as u64;
        report.files_written += files;
        report.bytes_written += bytes;
        Ok(())
    }
}
