//! A file's metadata, fetched in one request and parsed as far as it is needed.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{Field, Fields};
use bytes::Bytes;
use object_store::{GetOptions, GetResultPayload, ObjectStore};
use parquet::DecodeResult;
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use parquet::file::metadata::{
    ColumnChunkMetaData, PageIndexPolicy, ParquetMetaData, ParquetMetaDataOptions,
    ParquetMetaDataPushDecoder, ParquetStatisticsPolicy, RowGroupMetaData,
};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::offset_index::{OffsetIndexMetaData, PageLocation};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};
use quadlake_geometry::native;
use quadlake_geometry::wkb::Kind;
use serde_json::Value;

use super::resident::LocalFile;
use super::{Cause, StoredFile};
use crate::{intervals, leaves};

/// About how much larger page indexes are once parsed.
const PARSED_GROWTH: usize = 4;

pub(super) struct Footer {
    /// The file's path, cheap to clone into a cache key.
    pub key: Arc<str>,
    /// Absent if each request for the file costs a round trip.
    pub local: Option<LocalFile>,
    /// Without page indexes.
    pub metadata: ParquetMetaData,
    pub roots: Vec<Root>,
    tail_range: Range<u64>,
    tail: Bytes,
    /// Parsed one row group at a time, since a window needs one of dozens.
    page_indexes: Vec<OnceLock<Arc<PageIndex>>>,
}

/// A top-level column of a file.
pub(super) struct Root {
    parquet_type: TypePtr,
    pub leaves: Range<usize>,
    /// The root that holds this one's bounding boxes.
    pub covering: Option<usize>,
    /// The kind of a geometry that is stored as x and y.
    pub native: Option<Kind>,
    levels: OnceLock<FieldLevels>,
}

/// The page index of one row group, by leaf column.
pub(super) struct PageIndex {
    pub values: Vec<ColumnIndexMetaData>,
    offsets: Vec<OffsetIndexMetaData>,
    /// For a foreign file, each whole chunk stands in for one page.
    pub is_made_up: bool,
}

impl PageIndex {
    fn of_whole_chunks(group: &RowGroupMetaData) -> Result<Self, Cause> {
        let whole = |chunk: &ColumnChunkMetaData| {
            let too_long = |_| Cause::Unexpected("a column chunk is over 2 GiB long".into());
            let page = PageLocation {
                offset: (chunk.dictionary_page_offset()).unwrap_or(chunk.data_page_offset()),
                compressed_page_size: chunk.compressed_size().try_into().map_err(too_long)?,
                first_row_index: 0,
            };
            Ok(OffsetIndexMetaData {
                page_locations: vec![page],
                unencoded_byte_array_data_bytes: None,
            })
        };
        Ok(Self {
            values: Vec::new(),
            offsets: group
                .columns()
                .iter()
                .map(whole)
                .collect::<Result<_, Cause>>()?,
            is_made_up: true,
        })
    }

    pub fn locations(&self, leaf: usize) -> &[PageLocation] {
        self.offsets[leaf].page_locations()
    }
}

impl Footer {
    pub async fn fetch(store: &dyn ObjectStore, file: &StoredFile) -> Result<Self, Cause> {
        let tail_range = file.bytes.saturating_sub(file.footer_bytes)..file.bytes;
        let range = GetOptions::new().with_range(Some(tail_range.clone()));
        let tail = store.get_opts(&file.path, range).await?;
        let local = match &tail.payload {
            GetResultPayload::File(file, path) => Some(LocalFile::new(file, path)),
            GetResultPayload::Stream(_) => None,
        };
        let tail = tail.bytes().await?;
        if tail.len() as u64 != tail_range.end - tail_range.start {
            let cause = format!(
                "it is shorter than the {} bytes that were written",
                file.bytes
            );
            return Err(Cause::Unexpected(cause));
        }
        // The catalog already has what these would say.
        let options = ParquetMetaDataOptions::new()
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let decoder = ParquetMetaDataPushDecoder::try_new(file.bytes)?
            .with_page_index_policy(PageIndexPolicy::Skip)
            .with_metadata_options(Some(Arc::new(options)));
        let metadata = decode(decoder, &tail_range, &tail)?;
        Ok(Self {
            key: file.path.as_ref().into(),
            local,
            roots: roots(&metadata),
            page_indexes: vec![OnceLock::new(); metadata.num_row_groups()],
            metadata,
            tail_range,
            tail,
        })
    }

    pub fn memory_size(&self) -> usize {
        self.metadata.memory_size() + self.tail.len() * (1 + PARSED_GROWTH)
    }

    /// The position among the roots of the column with this field's name.
    pub fn find(&self, column: &Field) -> Result<usize, Cause> {
        let name = column.name();
        let mut roots = self.roots.iter();
        let position = roots.position(|root| root.parquet_type.name() == name);
        position.ok_or_else(|| Cause::Unexpected(format!("it has no column {name:?}")))
    }

    /// Whether another program wrote the file. The catalog's tail of such a file is its footer
    /// alone, and neither its page index nor its coverings nor its bloom filters are used.
    pub fn is_foreign(&self) -> bool {
        let first = self.metadata.row_groups().first();
        let offset = first.and_then(|group| group.columns().first()?.offset_index_offset());
        !offset.is_some_and(|offset| self.tail_range.contains(&(offset as u64)))
    }

    pub fn page_index(&self, row_group: usize) -> Result<Arc<PageIndex>, Cause> {
        let cell = self.page_indexes.get(row_group);
        let cell =
            cell.ok_or_else(|| Cause::Unexpected(format!("it has no row group {row_group}")))?;
        if let Some(index) = cell.get() {
            return Ok(Arc::clone(index));
        }
        if self.is_foreign() {
            let index = PageIndex::of_whole_chunks(self.metadata.row_group(row_group))?;
            return Ok(Arc::clone(cell.get_or_init(|| Arc::new(index))));
        }
        let alone = ParquetMetaData::new(
            self.metadata.file_metadata().clone(),
            vec![self.metadata.row_group(row_group).clone()],
        );
        let decoder =
            ParquetMetaDataPushDecoder::try_new_with_metadata(self.tail_range.end, alone)?
                .with_page_index_policy(PageIndexPolicy::Optional);
        let mut parsed = decode(decoder, &self.tail_range, &self.tail)?.into_builder();
        let values = parsed.take_column_index().and_then(|mut all| all.pop());
        let offsets = parsed.take_offset_index().and_then(|mut all| all.pop());
        let index = PageIndex {
            is_made_up: false,
            values: values.unwrap_or_default(),
            offsets: offsets.ok_or_else(|| Cause::Unexpected("it has no page index".into()))?,
        };
        Ok(Arc::clone(cell.get_or_init(|| Arc::new(index))))
    }
}

impl Root {
    /// How to decode this column by itself, as `field` if that is given.
    pub fn levels(&self, field: Option<&Field>) -> Result<&FieldLevels, Cause> {
        if let Some(levels) = self.levels.get() {
            return Ok(levels);
        }
        let field = field.filter(|_| self.native.is_none());
        let mut own_leaves = field.into_iter().flat_map(leaves::of_arrow);
        let is_whole = || {
            own_leaves
                .next()
                .is_some_and(|leaf| *leaf.data_type() == intervals::WHOLE)
        };
        let alone = Type::group_type_builder("schema")
            .with_fields(vec![intervals::type_as_bytes(
                &self.parquet_type,
                is_whole,
            )?])
            .build()?;
        let levels = parquet_to_arrow_field_levels(
            &SchemaDescriptor::new(Arc::new(alone)),
            ProjectionMask::all(),
            field
                .map(|field| Fields::from(vec![intervals::field_as_bytes(field)]))
                .as_ref(),
        )?;
        Ok(self.levels.get_or_init(|| levels))
    }
}

fn decode(
    mut decoder: ParquetMetaDataPushDecoder,
    tail_range: &Range<u64>,
    tail: &Bytes,
) -> Result<ParquetMetaData, Cause> {
    decoder.push_range(tail_range.clone(), tail.clone())?;
    match decoder.try_decode()? {
        DecodeResult::Data(metadata) => Ok(metadata),
        _ => Err(Cause::Unexpected(
            "its footer is longer than the catalog says".into(),
        )),
    }
}

fn roots(metadata: &ParquetMetaData) -> Vec<Root> {
    let schema = metadata.file_metadata().schema_descr();
    let pairs = metadata.file_metadata().key_value_metadata();
    let geo = pairs.into_iter().flatten().find(|pair| pair.key == "geo");
    let geo: Value = geo
        .and_then(|pair| serde_json::from_str(pair.value.as_deref()?).ok())
        .unwrap_or_default();
    let types = schema.root_schema().get_fields();
    let mut next_leaf = 0;
    let root = |(position, parquet_type): (usize, &TypePtr)| {
        let first_leaf = next_leaf;
        while next_leaf < schema.num_columns() && schema.get_column_root_idx(next_leaf) == position
        {
            next_leaf += 1;
        }
        let covering = geo["columns"][parquet_type.name()]["covering"]["bbox"]["xmin"][0].as_str();
        Root {
            parquet_type: Arc::clone(parquet_type),
            leaves: first_leaf..next_leaf,
            covering: covering.and_then(|name| types.iter().position(|t| t.name() == name)),
            native: (geo["columns"][parquet_type.name()]["encoding"].as_str())
                .and_then(native::kind_named),
            levels: OnceLock::new(),
        }
    };
    types.iter().enumerate().map(root).collect()
}
