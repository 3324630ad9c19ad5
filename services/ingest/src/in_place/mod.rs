//! Catalogs GeoParquet where it lies, from its footers alone.

mod hive;
mod statistics;

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{Schema, SchemaRef};
use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use object_store::path::Path;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{FooterTail, ParquetMetaDataReader};
use quadlake_formats::{Conformer, Dataset, find_files};
use quadlake_rpc::v1::mapped_column::Source;
use quadlake_rpc::v1::{self, CommitMode, LoadOptions, LoadSummary};
use quadlake_rpc::{InPlaceFile, open_url};

use crate::IngestService;
use crate::failure::{Failure, Result};
use crate::load::{Client, receipt};
use crate::read_options;
use crate::snapshot::in_parallel;
use crate::target::Target;
use crate::write::{rows_of, summary};
use statistics::Footer;

impl IngestService {
    pub(crate) async fn load_in_place(
        &self,
        options: &LoadOptions,
        existing: Option<v1::Table>,
        sources: &[String],
        client: &Client,
    ) -> Result<LoadSummary> {
        use CommitMode::*;
        if sources.is_empty() || !matches!(options.mode(), Unspecified | Create | Append | Replace)
        {
            return Err(Failure::invalid(
                "--in-place takes files that the server can read, in the mode create, append or replace",
            ));
        }
        let (target, files) = client
            .waits_for(self.describe_all(options, existing, sources))
            .await?;
        let receipts = Vec::from_iter(receipt(options.request_id.as_ref(), rows_of(&files)));
        let (summary, write) = (summary(&files), target.table_write(files, receipts)?);
        let lease = self.lease(&target.name).await?;
        let outcome = lease.commit(write).await;
        lease.end(outcome).await.map(summary)
    }

    async fn describe_all(
        &self,
        options: &LoadOptions,
        existing: Option<v1::Table>,
        sources: &[String],
    ) -> Result<(Target, Vec<v1::NewFile>)> {
        let read_options = read_options(options)?;
        if read_options.to_crs.is_some()
            || read_options.point_columns.is_some()
            || !options.max_errors.is_empty()
        {
            return Err(Failure::invalid(
                "--in-place writes nothing, so it cannot transform, round or make geometry",
            ));
        }
        let found = find_files(sources, &self.config.access, open_url).await?;
        let names: Vec<String> = found.iter().map(|file| file.name().into()).collect();
        let stored = Dataset::open(found, &read_options).await?.schema().clone();
        let old = existing.as_ref().map(v1::Table::arrow_schema).transpose()?;
        let keys = hive::columns(names.iter().map(String::as_str), &stored, old.as_ref());
        let fields = stored
            .fields()
            .iter()
            .cloned()
            .chain(keys.into_iter().map(Arc::new));
        let input = Schema::new_with_metadata(Vec::from_iter(fields), stored.metadata().clone());
        let (target, read_as) = Target::new(options, existing.as_ref(), &input)?;
        Conformer::new(&input, read_as.clone(), &target.whose())?;
        if target.settings.partitioning.is_some() {
            return Err(Failure::invalid(
                "a table that is partitioned by time takes no files in place",
            ));
        }
        // A column that an append has narrower stays so in its files, and the catalog widens it.
        let target = Target {
            schema: read_as,
            ..target
        };
        let stored_columns = stored.fields().len();
        let describe = |name| {
            self.clone()
                .describe(name, target.schema.clone(), stored_columns)
        };
        let mut files: Vec<_> = in_parallel(names.into_iter().map(describe).collect())
            .try_collect()
            .await?;
        files.retain(|file| file.row_groups.iter().any(|group| group.rows > 0));
        if existing.is_some() {
            self.refuse_known(&target.name, &files).await?;
        }
        Ok((target, files))
    }

    async fn refuse_known(&self, table: &str, files: &[v1::NewFile]) -> Result<()> {
        let location = |path: &str| InPlaceFile::from_path(path).map(|file| file.location);
        let snapshot = self.latest(table).await?;
        let known: std::collections::HashSet<_> = snapshot
            .files
            .values()
            .filter_map(|file| location(&file.path))
            .collect();
        match (files.iter().filter_map(|file| location(&file.path))).find(|new| known.contains(new))
        {
            None => Ok(()),
            Some(twice) => Err(Failure::invalid(format!(
                "{twice}: table {table:?} has this file already; --mode replace catalogs all anew"
            ))),
        }
    }

    /// The first `stored_columns` of the schema are in the file, and the others in its path.
    async fn describe(
        self,
        name: String,
        schema: SchemaRef,
        stored_columns: usize,
    ) -> Result<v1::NewFile> {
        let refuse = |cause: String| Failure::invalid(format!("{name}: {cause}"));
        let (file, bytes) = self.warehouse.find_in_place(location(&name)?).await?;
        let path = file.to_path();
        let read = self.read_footer(&path, bytes).await;
        let (footer, footer_length) = read.map_err(|Failure(error)| refuse(error.to_string()))?;
        let (stored, keyed) = schema.fields().split_at(stored_columns);
        for field in stored {
            if let Some(obstacle) = footer.obstacle(field) {
                return Err(refuse(format!("column {:?}: {obstacle}", field.name())));
            }
        }
        let (keys, mut mapping) = (hive::keys(&name), v1::FileMapping::default());
        let mut constants: Vec<ArrayRef> = Vec::new();
        for field in keyed {
            let text = keys.iter().rfind(|(key, _)| key == field.name());
            let text = text.and_then(|(_, value)| value.clone());
            constants.push(cast(
                &StringArray::from(vec![text.clone()]),
                field.data_type(),
            )?);
            mapping.push(
                field.name(),
                text.map_or(Source::Missing(true), Source::Constant),
            );
        }
        let row_groups = footer.metadata.row_groups().iter().map(|group| {
            let rows = group.num_rows() as u64;
            let columns = stored.iter().map(|field| footer.column(group, field));
            let constants = constants
                .iter()
                .map(|value| statistics::of_constant(value, rows));
            v1::RowGroup {
                rows,
                bytes: group.compressed_size() as u64,
                columns: columns.chain(constants).collect(),
            }
        });
        Ok(v1::NewFile {
            row_groups: row_groups.collect(),
            path,
            bytes,
            footer_length,
            mapping: Some(mapping),
            ..Default::default()
        })
    }

    async fn read_footer(&self, path: &str, bytes: u64) -> Result<(Footer, u64)> {
        let (store, path) = (self.warehouse.store(), Path::parse(path)?);
        let not_parquet = |_| Failure::invalid("only Parquet can be cataloged in place");
        let last = |length: u64| store.get_range(&path, bytes.saturating_sub(length)..bytes);
        let tail =
            FooterTail::try_from(&last(FOOTER_SIZE as u64).await?[..]).map_err(not_parquet)?;
        let length = (tail.metadata_length() + FOOTER_SIZE) as u64;
        let metadata = ParquetMetaDataReader::decode_metadata(&last(length).await?);
        Ok((Footer::new(metadata.map_err(Failure::invalid)?), length))
    }
}

/// The absolute path, or the URL with its path escaped, of a file that was found under this name.
fn location(name: &str) -> Result<String> {
    if name.contains("://") {
        return Ok(name
            .replace('%', "%25")
            .replace('#', "%23")
            .replace('?', "%3F"));
    }
    let path = std::fs::canonicalize(name)?.into_os_string().into_string();
    path.map_err(|_| Failure::invalid(format!("{name}: the path is not UTF-8")))
}
