//! Writes a file again without some of its rows. Row groups that lose none are copied as they are.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Schema;
use bytes::Bytes;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use parquet::bloom_filter::Sbbf;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use rayon::prelude::*;
use serde_json::Value;
use tokio::runtime::Handle;

use super::encode::{EncodedGroup, encode_row_group};
use super::encodings::Encodings;
use super::error::Result;
use super::files::FileSink;
use super::groups::rows_per_page;
use super::measure::Contents;
use super::options::WriteOptions;
use super::rows::array_bytes;
use super::schema::{FileSchema, GeometryColumn};
use crate::read::{Reader, StoredFile};
use crate::{FileSummary, RowGroupSummary};

/// Room for the footer of the one file that is read.
const CACHE_BYTES: usize = 64 << 20;

/// Writes a copy of `source`, which has the columns of `schema`, under `prefix`. Of the row groups
/// in `kept`, only the rows of their masks stay, in their order.
///
/// The summary of a row group that was copied has no columns. Gives `None`, and writes nothing, if
/// `options` call for another Parquet schema than the source has.
pub async fn rewrite_file(
    store: Arc<dyn ObjectStore>,
    prefix: &Path,
    schema: &Schema,
    source: &StoredFile,
    kept: BTreeMap<usize, BooleanBuffer>,
    options: WriteOptions,
) -> Result<Option<Vec<FileSummary>>> {
    let schema = Arc::new(FileSchema::new(schema, &options)?);
    let bytes = store.get_range(&source.path, 0..source.bytes).await?;
    let metadata = ParquetMetaDataReader::new()
        .with_page_index_policy(PageIndexPolicy::Optional)
        .parse_and_finish(&bytes)?;
    if metadata.file_metadata().schema_descr().columns() != schema.parquet.columns() {
        return Ok(None);
    }
    let fetched = InMemory::new();
    fetched.put(&source.path, bytes.clone().into()).await?;
    let files = FileSink::new(store, prefix.clone(), schema.clone());
    let rewrite = Rewrite {
        reader: Reader::new(Arc::new(fetched), CACHE_BYTES),
        runtime: Handle::current(),
        source: source.clone(),
        page_rows: options.page_rows,
        bytes,
        metadata,
        schema,
        kept,
    };
    (tokio::task::spawn_blocking(move || rewrite.run(files)).await?).map(Some)
}

struct Rewrite {
    reader: Reader,
    runtime: Handle,
    source: StoredFile,
    bytes: Bytes,
    metadata: ParquetMetaData,
    schema: Arc<FileSchema>,
    kept: BTreeMap<usize, BooleanBuffer>,
    page_rows: usize,
}

impl Rewrite {
    fn run(mut self, mut files: FileSink) -> Result<Vec<FileSummary>> {
        let mut groups: Vec<_> = (0..self.metadata.num_row_groups()).collect();
        groups.retain(|group| self.kept.get(group).is_none_or(BooleanBuffer::has_true));
        self.kept.retain(|_, mask| mask.has_true());
        let mut encoded = self.encode_changed()?;
        let contents = self.contents();
        for group in groups {
            match encoded.remove(&group) {
                Some(encoded) => files.append(encoded)?,
                None => self.copy(group, &self.group_contents(group, &contents), &mut files)?,
            }
        }
        files.finish(|| false)
    }

    fn encode_changed(&self) -> Result<BTreeMap<usize, EncodedGroup>> {
        let Some((&first, mask)) = self.kept.first_key_value() else {
            return Ok(BTreeMap::new());
        };
        let end = mask
            .set_indices()
            .nth(Encodings::SAMPLE)
            .unwrap_or(mask.len());
        let sampled = mask & &BooleanBuffer::collect_bool(mask.len(), |row| row < end);
        let (sample, page_rows) = self.read(first, &sampled)?;
        let encodings = Encodings::by_trial(&self.schema, &sample, page_rows)?;
        let encode = |(&group, mask)| {
            let (batch, page_rows) = self.read(group, mask)?;
            Ok((
                group,
                encode_row_group(&self.schema, &batch, &encodings, page_rows)?,
            ))
        };
        self.kept.par_iter().map(encode).collect()
    }

    /// The masked rows of a row group, and how many of them a page holds.
    fn read(&self, group: usize, mask: &BooleanBuffer) -> Result<(RecordBatch, usize)> {
        let fields: Vec<_> = self
            .schema
            .rows
            .fields()
            .iter()
            .map(AsRef::as_ref)
            .collect();
        let read = async {
            (self
                .reader
                .open(&self.source, group)
                .await?
                .read(&fields, mask))
            .await
        };
        let columns = self.runtime.block_on(read)?;
        let bytes = columns.iter().map(array_bytes).sum();
        let batch = RecordBatch::try_new(self.schema.rows.clone(), columns)?;
        let page_rows = rows_per_page(bytes, batch.num_rows(), self.page_rows);
        Ok((batch, page_rows))
    }

    /// What the whole source says that it holds, which is also true of any of its row groups.
    fn contents(&self) -> Vec<Contents> {
        let pairs = self.metadata.file_metadata().key_value_metadata();
        let geo = pairs.into_iter().flatten().find(|pair| pair.key == "geo");
        let geo: Option<Value> = geo.and_then(|geo| serde_json::from_str(geo.value.as_ref()?).ok());
        let columns = &geo.unwrap_or_default()["columns"];
        let names = (self.schema.geometries.iter()).map(|g| self.schema.rows.field(g.index).name());
        names
            .map(|name| Contents::declared(&columns[name]))
            .collect()
    }

    /// Version 2.0 says what each row group holds. `whole` stands in where it does not.
    fn group_contents(&self, group: usize, whole: &[Contents]) -> Vec<Contents> {
        let chunks = self.metadata.row_group(group).columns();
        let own = |geometry: &GeometryColumn| {
            let is_own =
                |&leaf: &usize| self.schema.parquet.get_column_root_idx(leaf) == geometry.index;
            let leaf = (0..chunks.len()).find(is_own)?;
            Contents::of_statistics(chunks[leaf].geo_statistics()?)
        };
        (self.schema.geometries.iter().zip(whole))
            .map(|(geometry, whole)| own(geometry).unwrap_or(*whole))
            .collect()
    }

    fn copy(&self, index: usize, contents: &[Contents], files: &mut FileSink) -> Result<()> {
        let group = self.metadata.row_group(index);
        let summary = RowGroupSummary {
            rows: group.num_rows() as u64,
            bytes: group.compressed_size() as u64,
            columns: Vec::new(),
        };
        let (values, offsets) = (self.metadata.column_index(), self.metadata.offset_index());
        files.append_with(summary, contents, |writer| {
            for (leaf, chunk) in group.columns().iter().enumerate() {
                let values = values.map(|all| &all[index][leaf]);
                let chunk = ColumnCloseResult {
                    bytes_written: chunk.compressed_size() as u64,
                    rows_written: group.num_rows() as u64,
                    metadata: chunk.clone(),
                    bloom_filter: Sbbf::read_from_column_chunk(chunk, &self.bytes)?,
                    column_index: values
                        .filter(|v| !matches!(v, ColumnIndexMetaData::NONE))
                        .cloned(),
                    offset_index: offsets.map(|all| all[index][leaf].clone()),
                };
                writer.append_column(&self.bytes, chunk)?;
            }
            Ok(())
        })
    }
}
