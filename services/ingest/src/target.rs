//! What a load makes of its table: the mode, the columns, the sort key and the settings.

use arrow::datatypes::{Schema, SchemaRef};
use quadlake_formats::{find_column, primary_geometry};
use quadlake_geometry::field::is_geometry;
use quadlake_rpc::v1::load_options::Sort;
use quadlake_rpc::v1::{self, CommitMode, LoadOptions};
use quadlake_rpc::{CatalogClient, Error, FILE_COLUMN, POSITION_COLUMN, encode_schema};

use crate::columns::{Columns, refuse_renamed_geometry};
use crate::failure::{Failure, Result};
use crate::{settings, with_max_errors};

/// Loads with equal targets can share their files.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Target {
    pub name: String,
    pub mode: CommitMode,
    pub schema: SchemaRef,
    pub sort_by: Option<String>,
    pub settings: v1::TableSettings,
    /// The id of the columns that the table had, or 0.
    pub base_schema_id: u64,
}

/// The table whose rows a load keeps, if it does. Refuses early what the commit would refuse.
pub(crate) async fn existing_table(
    catalog: &CatalogClient,
    options: &LoadOptions,
) -> Result<Option<v1::Table>> {
    let name = &options.table;
    match (mode(options)?, catalog.table(name).await?) {
        (CommitMode::Create, Some(_)) => Err(Failure(Error::AlreadyExists(format!(
            "table {name:?} already exists; use --mode append, upsert or replace"
        )))),
        (CommitMode::Create | CommitMode::Replace, _) => Ok(None),
        (CommitMode::Append | CommitMode::Upsert, None) if options.base_snapshot == 0 => Ok(None),
        (_, None) => Err(Failure(Error::NotFound(format!(
            "there is no table {name:?}"
        )))),
        (_, table) => Ok(table),
    }
}

fn mode(options: &LoadOptions) -> Result<CommitMode> {
    use CommitMode::*;
    match CommitMode::try_from(options.mode).map_err(Failure::invalid)? {
        Unspecified => Ok(Create),
        mode @ (Create | Append | Replace | Upsert | Update | Delete) => Ok(mode),
        other => Err(Failure::invalid(format!(
            "{other:?} is not a mode of a load"
        ))),
    }
}

pub(crate) fn refuse_reserved(name: &str) -> Result<()> {
    match name {
        FILE_COLUMN | POSITION_COLUMN => Err(Failure::invalid(format!(
            "column {name:?}: Quadlake keeps this name for itself"
        ))),
        _ => Ok(()),
    }
}

impl Target {
    /// The target for an input with this resolved schema, and the columns to read that as.
    pub fn new(
        options: &LoadOptions,
        existing: Option<&v1::Table>,
        input: &Schema,
    ) -> Result<(Self, SchemaRef)> {
        let (name, mode) = (&options.table, mode(options)?);
        let columns = match existing.map(v1::Table::arrow_schema).transpose()? {
            None => Columns::of_new_table(input),
            Some(old) if matches!(mode, CommitMode::Update | CommitMode::Delete) => {
                crate::addresses::columns(input, old, mode)?
            }
            Some(old) => {
                let columns = Columns::of_append(input, &old, name)?;
                // An INSERT was planned with the table's columns, so one that is new has been lost.
                if options.base_snapshot != 0
                    && let Some(lost) = columns.table.fields().get(old.fields().len())
                {
                    return Err(Failure(Error::Conflict(format!(
                        "table {name:?} no longer has the column {:?}; nothing was written",
                        lost.name()
                    ))));
                }
                refuse_renamed_geometry(&columns, &old, name)?;
                columns
            }
        };
        let Columns {
            read,
            table: schema,
        } = columns;
        let lossy = with_max_errors(Schema::clone(&schema), &options.max_errors)?;
        if existing.is_some() && lossy != *schema {
            return Err(Failure::invalid(
                "only a replace can change a table's --max-error",
            ));
        }
        let schema = SchemaRef::new(lossy);
        quadlake_layout::check_schema(&schema)?;
        (schema.fields().iter()).try_for_each(|field| refuse_reserved(field.name()))?;
        let settings = settings::settle(options, &schema, existing)?;
        match (mode, &settings.key) {
            (CommitMode::Upsert, None) => {
                return Err(Failure::invalid(format!(
                    "an upsert needs --key, since table {name:?} has none yet"
                )));
            }
            (CommitMode::Upsert, Some(key)) => find_column(&read, key).map(drop)?,
            _ => {}
        }
        let target = Self {
            name: name.clone(),
            mode,
            sort_by: sort_key(options, existing, &schema, primary_geometry(input))?,
            schema,
            settings,
            base_schema_id: existing.map_or(0, v1::Table::schema_id),
        };
        Ok((target, read))
    }

    /// For messages.
    pub fn whose(&self) -> String {
        format!("table {:?}", self.name)
    }

    pub fn table_write(
        &self,
        files: Vec<v1::NewFile>,
        receipts: Vec<v1::Receipt>,
    ) -> Result<v1::TableWrite> {
        Ok(v1::TableWrite {
            name: self.name.clone(),
            mode: self.mode.into(),
            arrow_ipc_schema: encode_schema(&self.schema)?,
            sort_by: self.sort_by.clone(),
            settings: Some(self.settings.clone()),
            base_schema_id: self.base_schema_id,
            files,
            receipts,
            ..Default::default()
        })
    }
}

fn sort_key(
    options: &LoadOptions,
    existing: Option<&v1::Table>,
    schema: &Schema,
    primary: Option<&str>,
) -> Result<Option<String>> {
    let asked = match &options.sort {
        Some(Sort::Column(name)) => Some(Some(find_column(schema, name)?.name().clone())),
        Some(Sort::Unsorted(true)) => Some(None),
        Some(Sort::Unsorted(false)) | None => None,
    };
    match (existing, asked) {
        (Some(table), Some(asked)) if asked != table.sort_by => Err(Failure::invalid(format!(
            "table {:?} has --sort-by {}, which only a replace can change",
            table.name,
            table.sort_by.as_deref().unwrap_or("none")
        ))),
        (Some(table), _) => Ok(table.sort_by.clone()),
        (None, Some(asked)) => Ok(asked),
        (None, None) => Ok(main_geometry(schema, options, primary)),
    }
}

fn main_geometry(schema: &Schema, options: &LoadOptions, primary: Option<&str>) -> Option<String> {
    let first_marked = options.geometry_columns.first().map(String::as_str);
    let named = (first_marked.or(primary)).and_then(|name| find_column(schema, name).ok());
    let mut fields = named
        .into_iter()
        .chain(schema.fields().iter().map(AsRef::as_ref));
    fields
        .find(|field| is_geometry(field))
        .map(|field| field.name().clone())
}
