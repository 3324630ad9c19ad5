//! A table's files as of one commit, and their rows.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Field, SchemaRef};
use futures::{Stream, StreamExt, stream};
use object_store::path::Path;
use quadlake_formats::Conformer;
use quadlake_layout::WriteOptions;
use quadlake_layout::read::StoredFile;
use quadlake_rpc::v1::{self, DataFile};
use quadlake_rpc::{Caller, Error, InPlaceFile, Location, Right, is_in_place};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::IngestService;
use crate::failure::Result;
use crate::input::Batches;
use crate::periods::Periods;

/// What this process keeps of a table whose files it rewrites.
#[derive(Default)]
pub(crate) struct TableSlot {
    /// Held from choosing the rows to remove until the commit. The catalog would refuse the second
    /// of two such writes anyway; this spares it the work.
    pub editing: Mutex<()>,
    latest: Mutex<Option<Arc<Snapshot>>>,
}

#[derive(Clone)]
pub(crate) struct Snapshot {
    pub table: v1::Table,
    pub schema: SchemaRef,
    pub files: BTreeMap<u64, Arc<DataFile>>,
}

impl Snapshot {
    pub fn periods(&self) -> Result<Option<Periods>> {
        Periods::of(
            &self.schema,
            &self.table.settings.clone().unwrap_or_default(),
        )
    }

    pub fn write_options(&self, service: &IngestService, lease: u64) -> WriteOptions {
        let settings = self.table.settings.clone().unwrap_or_default();
        service.write_options(self.table.sort_by.as_ref(), &settings, lease)
    }
}

pub(crate) fn stored_file(file: &DataFile) -> Result<StoredFile> {
    Ok(StoredFile {
        path: Path::parse(&file.path)?,
        bytes: file.bytes,
        footer_bytes: file.footer_length,
    })
}

/// Runs each piece of work on a task of its own, as many at once as there are cores, in order.
pub(crate) fn in_parallel<T: Send + 'static>(
    work: Vec<impl Future<Output = Result<T>> + Send + 'static>,
) -> impl Stream<Item = Result<T>> + Send + 'static {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let tasks = stream::iter(work)
        .map(tokio::spawn)
        .map(AbortOnDropHandle::new);
    tasks.buffered(cores + 1).map(|outcome| outcome?)
}

impl IngestService {
    pub(crate) fn slot(&self, table: &str) -> Arc<TableSlot> {
        Arc::clone(self.tables.lock().entry(table.into()).or_default())
    }

    /// The table as it is now, at the cost of what has changed since the last call.
    pub(crate) async fn latest(&self, table: &str) -> Result<Arc<Snapshot>> {
        let slot = self.slot(table);
        let mut known = slot.latest.lock().await;
        let since = known.as_ref().map_or(0, |known| known.table.snapshot);
        let changes = self.catalog.changes(table, since).await;
        if matches!(changes, Err(Error::NotFound(_))) {
            self.tables.lock().remove(table);
        }
        if let Some(changes) = changes? {
            let kept = known.take().filter(|_| !changes.from_scratch);
            let mut files = kept.map_or_else(BTreeMap::new, |old| Arc::unwrap_or_clone(old).files);
            for id in &changes.removed_file_ids {
                files.remove(id);
            }
            files.extend((changes.added_files.into_iter()).map(|file| (file.id, Arc::new(file))));
            *known = Some(Arc::new(Snapshot {
                schema: Arc::new(changes.table.arrow_schema()?),
                table: changes.table,
                files,
            }));
        }
        Ok((known.clone()).ok_or_else(|| Error::Internal("the catalog listed no files".into()))?)
    }

    /// Some columns of a row group: the rows of a mask, or else all.
    pub(crate) async fn read_columns(
        &self,
        file: &DataFile,
        row_group: usize,
        columns: &[&Field],
        mask: Option<BooleanBuffer>,
    ) -> Result<Vec<ArrayRef>> {
        let (stored, mapping) = (stored_file(file)?, file.mapping.clone().unwrap_or_default());
        let mut group = self.reader.open(&stored, row_group).await?;
        let mask = mask.unwrap_or_else(|| BooleanBuffer::new_set(group.rows()));
        let fields: Vec<_> = columns
            .iter()
            .filter_map(|column| mapping.stored(column))
            .collect();
        let arrays = group.read(&Vec::from_iter(&fields), &mask).await?;
        Ok(mapping.complete(columns, arrays, row_group, &mask)?)
    }

    /// The rows of some files in a table's columns. A row group with a mask gives only those rows.
    pub(crate) fn read_rows(
        &self,
        schema: &SchemaRef,
        files: &[Arc<DataFile>],
        masks: &BTreeMap<usize, BooleanBuffer>,
    ) -> Batches {
        let mut work = Vec::new();
        for file in files {
            for group in 0..file.row_groups as usize {
                let (service, schema, file) = (self.clone(), schema.clone(), file.clone());
                work.push(service.read_group(schema, file, group, masks.get(&group).cloned()));
            }
        }
        in_parallel(work).boxed()
    }

    pub(crate) async fn read_group(
        self,
        schema: SchemaRef,
        file: Arc<DataFile>,
        row_group: usize,
        mask: Option<BooleanBuffer>,
    ) -> Result<RecordBatch> {
        let fields: Vec<_> = schema.fields().iter().map(AsRef::as_ref).collect();
        let columns = self.read_columns(&file, row_group, &fields, mask).await?;
        let batch = RecordBatch::try_new(schema.clone(), columns)?;
        if !is_in_place(&file.path) {
            return Ok(batch);
        }
        // Its geometry has never been checked, and may be in another dialect of WKB.
        Ok(Conformer::new(&schema, schema.clone(), "the table")?.apply(&batch, 0)?)
    }

    pub(crate) async fn locations(
        &self,
        request: v1::ListFilesRequest,
    ) -> Result<v1::ListFilesResponse> {
        let table = &request.table;
        Caller::current().require(Right::Read, table)?;
        let files = match request.snapshot {
            Some(snapshot) => self.catalog.snapshot(table, snapshot).await?.added_files,
            None => {
                (self.catalog.changes(table, 0).await?).map_or(Vec::new(), |all| all.added_files)
            }
        };
        let root = match self.warehouse.location() {
            Location::Directory(folder) => std::path::absolute(folder)?.display().to_string(),
            Location::Remote(url) => url.to_string(),
        };
        let location = |file: &DataFile| match InPlaceFile::from_path(&file.path) {
            Some(outside) => outside.location,
            None => format!("{}/{}", root.trim_end_matches('/'), file.path),
        };
        let differs = |file: &&DataFile| file.mapping.is_some() && !is_in_place(&file.path);
        Ok(v1::ListFilesResponse {
            locations: files.iter().map(location).collect(),
            with_other_columns: files.iter().filter(differs).count() as u64,
        })
    }
}
