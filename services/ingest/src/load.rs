//! The steps of one load.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};
use quadlake_formats::{Dataset, InputFile, Room, find_files};
use quadlake_layout::ProgressCallback;
use quadlake_rpc::v1::load_request::Step;
use quadlake_rpc::v1::{
    self, CommitMode, LoadOptions, LoadProgress, LoadRequest, LoadStart, LoadSummary,
};
use quadlake_rpc::{Caller, Error, Right, open_url, validate_request_id, validate_table_name};
use tokio::sync::watch;
use tonic::Streaming;

use crate::columns::complete;
use crate::failure::{Failure, Result};
use crate::input::{Batches, Input};
use crate::target::{Target, existing_table};
use crate::write::batch_bytes;
use crate::{IngestService, read_options};

/// An append or an upsert of up to this size shares a commit with those that arrive with it.
const SMALL_BYTES: usize = 1 << 20;

/// The client of a load, which has hung up once nothing receives its progress.
#[derive(Clone)]
pub(crate) struct Client(watch::Sender<LoadProgress>);

impl Client {
    /// Gives `work` up if the client hangs up first.
    pub async fn waits_for<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            outcome = work => outcome,
            () = self.0.closed() => Err(Error::Cancelled("the client hung up".into()).into()),
        }
    }

    /// Tells the client of the rows that are written.
    pub fn callback(&self) -> ProgressCallback {
        let progress = self.0.clone();
        Arc::new(move |so_far| progress.send_modify(|own| own.rows_written = so_far.rows_written))
    }

    /// Tells the client how many rows have been read so far.
    pub fn has_read(&self, rows: u64) {
        self.0.send_modify(|own| own.rows_read = rows);
    }

    fn counting(&self, batches: Batches, total_rows: Option<u64>) -> Batches {
        let progress = self.0.clone();
        let count = move |batch: &RecordBatch| {
            progress.send_modify(|own| {
                own.rows_read += batch.num_rows() as u64;
                own.total_rows = total_rows;
            });
        };
        batches.inspect_ok(count).boxed()
    }
}

pub(crate) fn receipt(request_id: Option<&String>, rows: u64) -> Option<v1::Receipt> {
    Some(v1::Receipt {
        request_id: request_id?.clone(),
        rows,
        snapshot: 0,
    })
}

impl IngestService {
    pub(crate) async fn run_load(
        self,
        mut requests: Streaming<LoadRequest>,
        progress: watch::Sender<LoadProgress>,
    ) -> Result<LoadSummary> {
        let first = requests.message().await.map_err(Error::from)?;
        let Some(Step::Start(LoadStart { options, sources })) = first.and_then(|first| first.step)
        else {
            return Err(Failure::invalid("a load must begin with `start`"));
        };
        let options = options.unwrap_or_default();
        validate_table_name(&options.table)?;
        let right = match options.mode() {
            CommitMode::Replace => Right::Admin,
            _ => Right::Write,
        };
        Caller::current().require(right, &options.table)?;
        if let Some(summary) = self.first_time(&options).await? {
            // Some clients take an answer that comes before their last row for a failure.
            let is_more = |request: LoadRequest| !matches!(request.step, Some(Step::End(_)));
            while sources.is_empty() && requests.message().await.ok().flatten().is_some_and(is_more)
            {
            }
            return Ok(summary);
        }
        match self
            .load_once(&options, sources, requests, Client(progress))
            .await
        {
            // The load may have lost a race with its own twin.
            Err(failure) => (self.first_time(&options).await.ok().flatten()).ok_or(failure),
            summary => summary,
        }
    }

    /// What came of an earlier load with this request id, if there was one.
    async fn first_time(&self, options: &LoadOptions) -> Result<Option<LoadSummary>> {
        let Some(id) = &options.request_id else {
            return Ok(None);
        };
        validate_request_id(id)?;
        let Some(receipt) = self.catalog.receipt(&options.table, id).await? else {
            return Ok(None);
        };
        Ok(Some(LoadSummary {
            table: self.catalog.table(&options.table).await?,
            rows: receipt.rows,
            snapshot: receipt.snapshot,
            already_committed: true,
            ..Default::default()
        }))
    }

    async fn load_once(
        &self,
        options: &LoadOptions,
        sources: Vec<String>,
        requests: Streaming<LoadRequest>,
        client: Client,
    ) -> Result<LoadSummary> {
        let find = async { Ok(find_files(&sources, &self.config.access, open_url).await?) };
        let files = client.waits_for(find).await?;
        if crate::osm::is_wanted(options, &files) {
            let service = client.waits_for(self.with_place()).await?;
            return Box::pin(service.load_osm(options, files, requests, &client)).await;
        }
        let existing = existing_table(&self.catalog, options).await?;
        if options.in_place {
            return self
                .load_in_place(options, existing, &sources, &client)
                .await;
        }
        let input = client.waits_for(async {
            match sources.is_empty() {
                true => Ok((self.clone(), Input::from_client(requests, options).await?)),
                false => self.open_files(files, options).await,
            }
        });
        let (service, input) = input.await?;
        let (target, read_as) = Target::new(options, existing.as_ref(), input.schema())?;
        let total_rows = input.rows();
        let batches = client.counting(input.read(&read_as, &target.whose())?, total_rows);
        if matches!(target.mode, CommitMode::Update | CommitMode::Delete) {
            let (service, batches) = client.waits_for(service.admitted_with(batches)).await?;
            return service
                .change_rows(options, &target, batches, &client)
                .await;
        }
        let schema = Arc::clone(&target.schema);
        let mut batches = batches.map(move |batch| complete(&batch?, &schema)).boxed();

        let mut first = Vec::new();
        if matches!(target.mode, CommitMode::Append | CommitMode::Upsert)
            && client
                .waits_for(read_if_small(&mut batches, &mut first))
                .await?
        {
            let shared = self.write_in_group(target, first, options.request_id.as_ref());
            return client.waits_for(shared).await;
        }
        let batches = stream::iter(first).map(Ok).chain(batches).boxed();
        let (service, batches) = client.waits_for(service.admitted_with(batches)).await?;
        let lease = self.lease(&target.name).await?;
        let outcome = async {
            let staged = service.stage(&lease, &target, batches, Some(client.callback()));
            let staged = client.waits_for(staged).await?;
            let receipts = Vec::from_iter(receipt(options.request_id.as_ref(), staged.rows()));
            service.publish(&lease, &target, staged, receipts).await
        };
        let outcome = outcome.await;
        lease.end(outcome).await
    }

    /// Large files take memory from their first read on, so their load is admitted before it.
    async fn open_files(
        &self,
        files: Vec<InputFile>,
        options: &LoadOptions,
    ) -> Result<(Self, Input)> {
        let mut reading = read_options(options)?;
        let service = match files.iter().map(InputFile::len).sum::<u64>() > SMALL_BYTES as u64 {
            true => self.admitted().await?,
            false => self.clone(),
        };
        reading.room = Room::before_sort(service.memory_limit());
        Ok((service, Input::Files(Dataset::open(files, &reading).await?)))
    }
}

/// Moves batches to `first` until they are too many for a small load, and says if that was all.
async fn read_if_small(batches: &mut Batches, first: &mut Vec<RecordBatch>) -> Result<bool> {
    let mut bytes = 0;
    while bytes <= SMALL_BYTES {
        let Some(batch) = batches.try_next().await? else {
            return Ok(true);
        };
        bytes += batch_bytes(&batch);
        first.push(batch);
    }
    Ok(false)
}
