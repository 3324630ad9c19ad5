//! How a table's files are written: what a load asks for, and what the table has kept.

use arrow::datatypes::Schema;
use quadlake_formats::find_column;
use quadlake_geometry::field::is_geometry;
use quadlake_layout::{Codec, GeoParquetVersion, SortBy, WriteOptions, can_be_key};
use quadlake_rpc::v1::{self, CommitMode, LoadOptions, TableSettings};

use crate::IngestService;
use crate::failure::{Failure, Result};
use crate::periods::Periods;

const MAX_ROW_GROUP_ROWS: u64 = 1_000_000_000;

/// The settings for the files of a load into a table with these columns.
pub(crate) fn settle(
    options: &LoadOptions,
    schema: &Schema,
    existing: Option<&v1::Table>,
) -> Result<TableSettings> {
    let spelled = |name: &str| Ok::<_, Failure>(find_column(schema, name)?.name().clone());
    let key = options.key.as_deref().map(spelled).transpose()?;
    let mut partitioning = options.partitioning.clone();
    if let Some(partitioning) = &mut partitioning {
        partitioning.column = spelled(&partitioning.column)?;
    }
    if (options.row_group_rows).is_some_and(|rows| !(1..=MAX_ROW_GROUP_ROWS).contains(&rows)) {
        return Err(Failure::invalid(format!(
            "the row group size must be from 1 to {MAX_ROW_GROUP_ROWS} rows"
        )));
    }
    let kept = existing
        .and_then(|table| table.settings.clone())
        .unwrap_or_default();
    if let Some(table) = existing {
        let refuse = |what: &str| Err(Failure::invalid(format!("table {:?} {what}", table.name)));
        if partitioning.is_some() && partitioning != kept.partitioning {
            return refuse("is not partitioned in this way, which only a replace can change");
        }
        if key.is_some() && key != kept.key && options.mode() != CommitMode::Upsert {
            return refuse("does not have this key, which only an upsert or a replace can change");
        }
    }
    let settings = TableSettings {
        key: key.or(kept.key),
        partitioning: partitioning.or(kept.partitioning),
        row_group_rows: options.row_group_rows.or(kept.row_group_rows),
        no_covering: options.no_covering || kept.no_covering,
        geoparquet_1_1: options.geoparquet_1_1 || kept.geoparquet_1_1,
        encoding: options.encoding.clone().or(kept.encoding),
        codec: options.codec.clone().or(kept.codec),
        osm: kept.osm,
    };
    settings
        .codec
        .as_deref()
        .map(str::parse::<Codec>)
        .transpose()?;
    if !matches!(settings.encoding.as_deref(), None | Some("wkb" | "native")) {
        return Err(Failure::invalid("the encoding must be wkb or native"));
    }
    Periods::of(schema, &settings)?;
    if let Some(key) = &settings.key {
        let field = find_column(schema, key)?;
        if is_geometry(field) || !can_be_key(field.data_type()) {
            return Err(Failure::invalid(format!(
                "column {key:?}: a key must be an integer, text or plain binary"
            )));
        }
    }
    Ok(settings)
}

impl IngestService {
    pub(crate) fn write_options(
        &self,
        sort_by: Option<&String>,
        settings: &TableSettings,
        lease: u64,
    ) -> WriteOptions {
        let default = WriteOptions::default();
        WriteOptions {
            key: settings.key.clone(),
            name_tag: lease,
            sort_by: sort_by.cloned().map_or(SortBy::None, SortBy::Column),
            row_group_rows: (settings.row_group_rows)
                .map_or(default.row_group_rows, |n| n as usize),
            memory_limit: self.memory_limit(),
            covering: !settings.no_covering,
            version: match settings.geoparquet_1_1 {
                true => GeoParquetVersion::V1_1,
                false => GeoParquetVersion::V2_0,
            },
            native: settings.encoding() == "native",
            codec: settings.codec().parse().unwrap_or(default.codec),
            ..default
        }
    }
}
