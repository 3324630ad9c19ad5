//! The steps of one load.

use std::sync::Arc;

use quadlake_layout::{FileSummary, GeoParquetVersion, SortBy, WriteOptions, write_table};
use quadlake_rpc::v1::load_request::Step;
use quadlake_rpc::v1::{CommitMode, LoadOptions, LoadProgress, LoadRequest, LoadSummary};
use quadlake_rpc::{Caller, Error, Right, table_prefix};
use tokio::sync::watch;
use tonic::Streaming;

use crate::IngestService;
use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::target::{Target, existing_table};

const MAX_ROW_GROUP_ROWS: u64 = 1_000_000_000;

impl IngestService {
    /// The client has hung up once nothing receives `progress`.
    pub(crate) async fn run(
        self,
        requests: Streaming<LoadRequest>,
        progress: watch::Sender<LoadProgress>,
    ) -> Result<LoadSummary> {
        let (target, files) = tokio::select! {
            written = self.write(requests, progress.clone()) => written?,
            () = progress.closed() => {
                return Err(Error::Cancelled("the client hung up".into()).into());
            }
        };
        self.commit(target, files).await
    }

    async fn write(
        &self,
        mut requests: Streaming<LoadRequest>,
        progress: watch::Sender<LoadProgress>,
    ) -> Result<(Target, Vec<FileSummary>)> {
        let first = requests.message().await.map_err(Error::from)?;
        let Some(Step::Start(start)) = first.and_then(|request| request.step) else {
            return Err(Failure::invalid("a load must begin with `start`"));
        };
        let options = start.options.unwrap_or_default();
        let prefix = table_prefix(&options.table)?;
        let right = match options.mode() {
            CommitMode::Replace => Right::Admin,
            _ => Right::Write,
        };
        Caller::current().require(right, &options.table)?;
        let existing = existing_table(&self.catalog, &options).await?;
        let input = match start.sources.is_empty() {
            true => Input::from_client(requests, &options).await?,
            false => {
                Input::from_sources(&start.sources, &self.config.access, &options, None).await?
            }
        };
        let target = Target::new(&options, existing, &input)?;

        let total_rows = input.rows();
        let mut write_options = self.write_options(&options, &target)?;
        write_options.progress = Some(Arc::new(move |so_far| {
            progress.send_replace(LoadProgress {
                rows_read: so_far.rows_read,
                rows_written: so_far.rows_written,
                total_rows,
            });
        }));
        let batches = input.read(&target.schema, &format!("table {:?}", target.name))?;
        let (store, schema) = (self.warehouse.store(), target.schema.clone());
        let files = write_table(store, &prefix, schema, batches, write_options).await?;
        Ok((target, files))
    }

    fn write_options(&self, options: &LoadOptions, target: &Target) -> Result<WriteOptions> {
        let default = WriteOptions::default();
        Ok(WriteOptions {
            sort_by: target.sort_by.clone().map_or(SortBy::None, SortBy::Column),
            row_group_rows: match options.row_group_rows {
                None => default.row_group_rows,
                Some(rows @ 1..=MAX_ROW_GROUP_ROWS) => rows as usize,
                Some(_) => {
                    return Err(Failure::invalid(format!(
                        "the row group size must be from 1 to {MAX_ROW_GROUP_ROWS} rows"
                    )));
                }
            },
            memory_limit: self.config.memory_limit.unwrap_or(default.memory_limit),
            covering: !options.no_covering,
            version: match options.geoparquet_1_1 {
                true => GeoParquetVersion::V1_1,
                false => GeoParquetVersion::V2_0,
            },
            native: options.encoding() == "native",
            codec: (options.codec.as_deref()).map_or(Ok(default.codec), str::parse)?,
            ..default
        })
    }
}
