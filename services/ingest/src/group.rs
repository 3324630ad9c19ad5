//! Small loads that arrive together share their files and their commit.
//!
//! Nothing waits for company: the loads that arrive while one group is written are the next group.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};

use arrow::array::RecordBatch;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use quadlake_rpc::Error;
use quadlake_rpc::v1::{self, CommitMode, LoadSummary};
use tokio::sync::oneshot;

use crate::IngestService;
use crate::failure::{Failure, Result};
use crate::lease::Lease;
use crate::load::receipt;
use crate::target::Target;

/// Each is small, so this bounds a group's memory too.
const MAX_MEMBERS: usize = 256;

/// A table and a mode. Appends do not queue behind upserts, which may have to wait.
type Lane = (String, CommitMode);

/// The loads that wait. A lane is here for as long as a task is writing its groups.
#[derive(Default)]
pub(crate) struct Queues(Mutex<HashMap<Lane, VecDeque<Member>>>);

struct Member {
    target: Target,
    batches: Vec<RecordBatch>,
    rows: u64,
    receipt: Option<v1::Receipt>,
    reply: oneshot::Sender<Result<LoadSummary>>,
}

impl Queues {
    /// The first load, and those behind it that can share its files.
    fn take(&self, lane: &Lane) -> Vec<Member> {
        let mut queues = self.0.lock();
        let Some(queue) = queues.get_mut(lane) else {
            return Vec::new();
        };
        let mut group: Vec<Member> = Vec::new();
        for member in std::mem::take(queue) {
            let fits = group
                .first()
                .is_none_or(|first| first.target == member.target);
            match fits && group.len() < MAX_MEMBERS {
                _ if member.reply.is_closed() => {}
                true => group.push(member),
                false => queue.push_back(member),
            }
        }
        group
    }

    fn close_if_empty(&self, lane: &Lane) -> bool {
        let mut queues = self.0.lock();
        queues.get(lane).is_none_or(VecDeque::is_empty) && queues.remove(lane).is_some()
    }
}

impl IngestService {
    pub(crate) async fn write_in_group(
        &self,
        target: Target,
        batches: Vec<RecordBatch>,
        request_id: Option<&String>,
    ) -> Result<LoadSummary> {
        let lane = (target.name.clone(), target.mode);
        let rows = batches.iter().map(|batch| batch.num_rows() as u64).sum();
        let (reply, outcome) = oneshot::channel();
        let member = Member {
            receipt: receipt(request_id, rows),
            target,
            batches,
            rows,
            reply,
        };
        match self.queues.0.lock().entry(lane.clone()) {
            Entry::Occupied(mut queue) => queue.get_mut().push_back(member),
            Entry::Vacant(queue) => {
                queue.insert([member].into());
                tokio::spawn(self.clone().serve_lane(lane));
            }
        }
        let stopped = || Failure(Error::Internal("the write stopped".into()));
        outcome.await.unwrap_or_else(|_| Err(stopped()))
    }

    async fn serve_lane(self, lane: Lane) {
        while !self.queues.close_if_empty(&lane) {
            // An append needs little more than the rows that are here already.
            let service = match lane.1 {
                CommitMode::Upsert => self.with_share(),
                _ => self.clone(),
            };
            // On a task of its own, a group that panics fails alone.
            let _ = tokio::spawn(service.write_next_group(lane.clone())).await;
        }
    }

    async fn write_next_group(self, lane: Lane) {
        // The lease comes first, so that those who were just answered have time to join.
        let lease = self.lease(&lane.0).await;
        let group = self.queues.take(&lane);
        let outcome = self.write_group(lease, &group).await;
        let is_refused = matches!(
            outcome,
            Err(Failure(
                Error::InvalidArgument(_) | Error::AlreadyExists(_) | Error::ResourceExhausted(_)
            ))
        );
        // A repeated request id or key is one member's fault, or nobody's once they take turns.
        let take_turns = is_refused && group.len() > 1;
        for member in group {
            let outcome = match take_turns {
                true => {
                    self.write_group(self.lease(&lane.0).await, std::slice::from_ref(&member))
                        .await
                }
                false => outcome.clone(),
            };
            let rows = member.rows;
            let _ = (member.reply).send(outcome.map(|summary| LoadSummary { rows, ..summary }));
        }
    }

    async fn write_group(&self, lease: Result<Lease>, group: &[Member]) -> Result<LoadSummary> {
        let lease = lease?;
        let outcome = async {
            let gone = || Error::Cancelled("the client hung up".into());
            let target = &group.first().ok_or_else(gone)?.target;
            let batches: Vec<_> = group.iter().flat_map(|m| m.batches.clone()).collect();
            let batches = stream::iter(batches).map(Ok).boxed();
            let staged = self.stage(&lease, target, batches, None).await?;
            let receipts = group.iter().flat_map(|m| m.receipt.clone()).collect();
            self.publish(&lease, target, staged, receipts).await
        };
        let outcome = outcome.await;
        lease.end(outcome).await
    }
}
