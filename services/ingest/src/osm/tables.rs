//! Writes five tables side by side, and commits them together.

use std::num::NonZero;

use arrow::array::RecordBatch;
use futures::StreamExt;
use futures::future::{join, join_all};
use quadlake_layout::SortBy;
use quadlake_osm::{Error as OsmError, Sink, Table};
use quadlake_rpc::v1::{self, LoadOptions, LoadSummary};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use crate::IngestService;
use crate::failure::Result;
use crate::lease::Lease;
use crate::load::{Client, receipt};
use crate::target::Target;
use crate::write::{rows_of, summary};

/// About what decoding, building and the other writers hold, which the sort of features must leave.
const WORKING_BYTES: usize = 384 << 20;

const PASSING_BYTES_PER_CORE: usize = 20 << 20;

/// A look-up by id hardly notices the size of its page, and small ones are slow to compress.
const ENTITY_PAGE_ROWS: usize = 8192;

/// Hands rows from the load's own thread to the writers.
struct Channels {
    writers: Vec<mpsc::Sender<Result<RecordBatch>>>,
    client: Client,
    entities: u64,
}

impl Sink for Channels {
    fn progress(&mut self, entities: usize) -> quadlake_osm::Result<()> {
        if entities > 0 {
            self.entities += entities as u64;
            self.client.has_read(self.entities);
        }
        match self.writers.iter().any(mpsc::Sender::is_closed) {
            true => Err(OsmError::Stopped),
            false => Ok(()),
        }
    }

    fn rows(&mut self, table: Table, rows: RecordBatch) -> quadlake_osm::Result<()> {
        self.writers[table as usize]
            .blocking_send(Ok(rows))
            .map_err(|_| OsmError::Stopped)
    }
}

impl IngestService {
    /// They must be [ended](end_all).
    pub(super) async fn leases(&self, features: &str) -> Result<Vec<Lease>> {
        let mut leases = Vec::new();
        for table in Table::ALL {
            match self.lease(&table.name(features)).await {
                Ok(lease) => leases.push(lease),
                Err(failure) => return end_all(leases, Err(failure)).await,
            }
        }
        Ok(leases)
    }

    /// Writes the rows that `produce` gives, on a thread of its own. Its error is the inner one.
    pub(super) async fn write_tables<T: Send + 'static>(
        &self,
        leases: &[Lease],
        targets: &[Target],
        client: &Client,
        produce: impl FnOnce(&mut dyn Sink) -> quadlake_osm::Result<T> + Send + 'static,
    ) -> Result<quadlake_osm::Result<(Vec<Vec<v1::NewFile>>, T)>> {
        let mut channels = Channels {
            writers: Vec::new(),
            client: client.clone(),
            entities: 0,
        };
        let mut writers = Vec::new();
        for ((table, lease), target) in Table::ALL.into_iter().zip(leases).zip(targets) {
            let mut options =
                self.write_options(target.sort_by.as_ref(), &target.settings, lease.id);
            if table == Table::Features {
                let left = options.memory_limit.saturating_sub(WORKING_BYTES) / 8 * 7;
                options.memory_limit = left.max(options.memory_limit / 4);
            } else {
                // These rows come in their order, and only pass through.
                let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
                options.memory_limit =
                    (options.memory_limit / 8).min(cores * PASSING_BYTES_PER_CORE);
                (options.sort_by, options.page_rows) = (SortBy::None, ENTITY_PAGE_ROWS);
            }
            let (sender, receiver) = mpsc::channel(1);
            channels.writers.push(sender);
            let rows = ReceiverStream::new(receiver).boxed();
            writers.push(self.write_files(lease, &target.schema, None, options, rows));
        }
        let producer = tokio::task::spawn_blocking(move || {
            produce(&mut channels).inspect_err(|_| {
                // Otherwise the writers would take the end of their rows for the end of the data.
                for writer in &channels.writers {
                    let _ = writer.blocking_send(Err(OsmError::Stopped.into()));
                }
            })
        });
        let (produced, mut written) = join(producer, join_all(writers)).await;
        match produced? {
            Ok(produced) => Ok(Ok((written.into_iter().collect::<Result<_>>()?, produced))),
            Err(OsmError::Stopped) => {
                written.retain(|own| {
                    !own.as_ref()
                        .is_err_and(|failure| failure.0.code() == tonic::Code::Cancelled)
                });
                written.into_iter().try_for_each(|own| own.map(drop))?;
                Ok(Err(OsmError::Stopped))
            }
            Err(error) => Ok(Err(error)),
        }
    }
}

pub(super) async fn end_all<T>(leases: Vec<Lease>, outcome: Result<T>) -> Result<T> {
    join_all(leases.into_iter().map(|lease| lease.end(Ok(())))).await;
    outcome
}

/// What the new files of some writes hold.
pub(super) fn summarize(writes: &[v1::TableWrite]) -> LoadSummary {
    let rows = |table: Table| rows_of(&writes[table as usize].files);
    let files = Vec::from_iter(writes.iter().flat_map(|write| write.files.clone()));
    LoadSummary {
        rows: rows(Table::Features),
        osm: Some(v1::OsmSummary {
            nodes: rows(Table::Nodes),
            ways: rows(Table::Ways),
            relations: rows(Table::Relations),
            problems: rows(Table::Problems),
            is_change: false,
        }),
        ..summary(&files)(v1::Table::default())
    }
}

/// Commits the writes, and gives the summary the table of features.
pub(super) async fn commit(
    leases: &[Lease],
    mut writes: Vec<v1::TableWrite>,
    summary: LoadSummary,
    options: &LoadOptions,
) -> Result<LoadSummary> {
    writes[0]
        .receipts
        .extend(receipt(options.request_id.as_ref(), summary.rows));
    let table = leases[0]
        .commit_with(&leases[1..], writes)
        .await?
        .into_iter()
        .next();
    let snapshot = table.as_ref().map_or(0, |table| table.snapshot);
    Ok(LoadSummary {
        table,
        snapshot,
        ..summary
    })
}
