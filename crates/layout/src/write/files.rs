//! Streams row groups into files of bounded size, and removes them all unless all are completed.

use std::sync::Arc;

use object_store::buffered::BufWriter;
use object_store::path::Path;
use object_store::{GetResultPayload, ObjectStore, ObjectStoreExt};
use parquet::arrow::add_encoded_arrow_schema_to_metadata;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{BloomFilterPosition, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use tokio::io::AsyncWriteExt;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::encode::EncodedGroup;
use super::error::{Result, WriteError};
use super::geo_metadata::geo_metadata;
use super::measure::Contents;
use super::schema::FileSchema;
use crate::{FileSummary, RowGroupSummary};

/// Bounds the footer, all of which the first query on a file reads.
pub(super) const ROW_GROUPS_PER_FILE: usize = 64;

/// A file is closed once it has passed this size, which bounds what changing one row copies.
const FILE_BYTES: usize = 16 << 20;

/// A file of up to this size goes up in one request, so that a writer which is killed leaves no
/// parts behind: a store does not list those.
const WHOLE_UPLOAD_BYTES: usize = 2 * FILE_BYTES;

/// The parts of a file of any size.
const PART_BYTES: usize = 10 << 20;
const PARTS_IN_FLIGHT: usize = 4;

/// Its methods, and dropping it after a row group, block: they belong on the writer's thread.
pub(super) struct FileSink {
    store: Arc<dyn ObjectStore>,
    prefix: Path,
    schema: Arc<FileSchema>,
    runtime: Handle,
    /// Whether there is to be exactly one file.
    pub one_file: bool,
    open: Option<OpenFile>,
    closed: Vec<FileSummary>,
    /// The last closed file's upload, which runs while the next file is written.
    completing: Option<JoinHandle<Result<()>>>,
}

struct OpenFile {
    path: Path,
    encoder: SerializedFileWriter<Vec<u8>>,
    upload: BufWriter,
    row_groups: Vec<RowGroupSummary>,
    contents: Vec<Contents>,
}

impl FileSink {
    pub fn new(store: Arc<dyn ObjectStore>, prefix: Path, schema: Arc<FileSchema>) -> Self {
        Self {
            store,
            prefix,
            schema,
            runtime: Handle::current(),
            one_file: false,
            open: None,
            closed: Vec::new(),
            completing: None,
        }
    }

    /// The row groups that follow have this schema, and so perhaps a file of their own.
    pub fn use_schema(&mut self, schema: &Arc<FileSchema>) -> Result<()> {
        if !Arc::ptr_eq(schema, &self.schema) {
            self.close_file()?;
            self.schema = Arc::clone(schema);
        }
        Ok(())
    }

    pub fn append(&mut self, group: EncodedGroup) -> Result<()> {
        self.append_with(group.summary, &group.contents, |writer| {
            let mut chunks = group.chunks.into_iter();
            chunks.try_for_each(|chunk| chunk.append_to(writer))
        })
    }

    /// Appends the row group whose column chunks `write` gives.
    pub fn append_with(
        &mut self,
        summary: RowGroupSummary,
        contents: &[Contents],
        write: impl FnOnce(&mut SerializedRowGroupWriter<Vec<u8>>) -> Result<()>,
    ) -> Result<()> {
        let file = match self.open.take() {
            Some(file) => file,
            None => self.new_file()?,
        };
        let file = self.open.insert(file);
        file.append(summary, contents, write)?;
        self.runtime.block_on(file.upload_encoded())?;
        let is_full = file.row_groups.len() == ROW_GROUPS_PER_FILE
            || file.encoder.bytes_written() > FILE_BYTES;
        if is_full && !self.one_file {
            self.close_file()?;
        }
        Ok(())
    }

    /// Makes all files durable, and hands them over unless nobody is left to take them.
    pub fn finish(mut self, is_cancelled: impl Fn() -> bool) -> Result<Vec<FileSummary>> {
        if self.one_file && self.open.is_none() {
            self.open = Some(self.new_file()?);
        }
        self.close_file()?;
        self.wait_for_completion()?;
        if is_cancelled() {
            return Err(WriteError::Cancelled);
        }
        Ok(std::mem::take(&mut self.closed))
    }

    fn new_file(&self) -> Result<OpenFile> {
        let part_bytes = match self.one_file {
            true => PART_BYTES,
            false => WHOLE_UPLOAD_BYTES,
        };
        OpenFile::new(&self.store, &self.prefix, &self.schema, part_bytes)
    }

    fn close_file(&mut self) -> Result<()> {
        self.wait_for_completion()?;
        let Some(file) = &mut self.open else {
            return Ok(());
        };
        let summary = file.write_footer(&self.schema)?;
        self.runtime.block_on(file.upload_encoded())?;
        self.closed.push(summary);
        // The folders of the prefix may be new, and a file is only as durable as the way to it.
        let folders = (!self.one_file).then(|| self.prefix.parts().count() + 1);
        let completion = self
            .open
            .take()
            .map(|file| file.complete(self.store.clone(), folders));
        self.completing = completion.map(|completion| self.runtime.spawn(completion));
        Ok(())
    }

    fn wait_for_completion(&mut self) -> Result<()> {
        match self.completing.take() {
            Some(task) => self.runtime.block_on(task)?,
            None => Ok(()),
        }
    }
}

impl Drop for FileSink {
    fn drop(&mut self) {
        // Whatever this fails with, the file is among the closed ones and is removed below.
        let _ = self.wait_for_completion();
        if let Some(mut file) = self.open.take()
            && let Err(error) = self.runtime.block_on(file.upload.abort())
        {
            tracing::warn!(path = %file.path, %error, "cannot abort the upload of a failed write");
        }
        for FileSummary { path, .. } in &self.closed {
            match self.runtime.block_on(self.store.delete(path)) {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => {
                    tracing::warn!(%path, %error, "cannot remove a file of a failed write")
                }
            }
        }
    }
}

impl OpenFile {
    fn new(
        store: &Arc<dyn ObjectStore>,
        prefix: &Path,
        schema: &FileSchema,
        part_bytes: usize,
    ) -> Result<Self> {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        let name = format!("{:016x}{:016x}.parquet", high ^ low, schema.name_tag);
        let path = prefix.clone().join(name);
        let mut properties = WriterProperties::builder()
            .set_bloom_filter_position(BloomFilterPosition::End)
            .build();
        add_encoded_arrow_schema_to_metadata(&schema.file, &mut properties);
        let root = schema.parquet.root_schema_ptr();
        Ok(Self {
            encoder: SerializedFileWriter::new(Vec::new(), root, Arc::new(properties))?,
            upload: BufWriter::with_capacity(store.clone(), path.clone(), part_bytes)
                .with_max_concurrency(PARTS_IN_FLIGHT),
            path,
            row_groups: Vec::new(),
            contents: vec![Contents::default(); schema.geometries.len()],
        })
    }

    fn append(
        &mut self,
        summary: RowGroupSummary,
        contents: &[Contents],
        write: impl FnOnce(&mut SerializedRowGroupWriter<Vec<u8>>) -> Result<()>,
    ) -> Result<()> {
        self.encoder
            .inner_mut()
            .reserve(summary.bytes as usize + b"PAR1".len());
        let mut writer = self.encoder.next_row_group()?;
        write(&mut writer)?;
        writer.close()?;
        self.encoder.flush()?;
        for (all, added) in self.contents.iter_mut().zip(contents) {
            all.merge(added);
        }
        self.row_groups.push(summary);
        Ok(())
    }

    async fn upload_encoded(&mut self) -> Result<()> {
        let encoded = std::mem::take(self.encoder.inner_mut());
        Ok(self.upload.put(encoded.into()).await?)
    }

    fn write_footer(&mut self, schema: &FileSchema) -> Result<FileSummary> {
        if let Some(geo) = geo_metadata(schema, &self.contents) {
            self.encoder
                .append_key_value_metadata(KeyValue::new("geo".into(), geo));
        }
        let groups_end = self.encoder.bytes_written() as u64;
        let metadata = self.encoder.finish()?;
        let chunks = metadata
            .row_groups()
            .iter()
            .flat_map(|group| group.columns());
        let filters = chunks.flat_map(|chunk| chunk.bloom_filter_length());
        let data_bytes = groups_end + filters.map(|length| length as u64).sum::<u64>();
        let bytes = self.encoder.bytes_written() as u64;
        Ok(FileSummary {
            path: self.path.clone(),
            bytes,
            footer_bytes: bytes - data_bytes,
            rows: self.row_groups.iter().map(|group| group.rows).sum(),
            row_groups: std::mem::take(&mut self.row_groups),
        })
    }

    /// Syncs the file and this many of the folders above it, if any.
    async fn complete(mut self, store: Arc<dyn ObjectStore>, folders: Option<usize>) -> Result<()> {
        self.upload.shutdown().await?;
        let Some(folders) = folders else {
            return Ok(());
        };
        // A remote store is durable once it has answered; the local one leaves that to the kernel.
        let first_byte = object_store::GetOptions::new().with_range(Some(0..1));
        let stored = store.get_opts(&self.path, first_byte).await?;
        if let GetResultPayload::File(file, path) = stored.payload {
            let sync = move || {
                file.sync_all()?;
                // A folder that cannot be opened is not one that this write has made.
                let folders = path.ancestors().skip(1).take(folders);
                folders
                    .flat_map(std::fs::File::open)
                    .try_for_each(|folder| folder.sync_all())
            };
            tokio::task::spawn_blocking(sync).await??;
        }
        Ok(())
    }
}
