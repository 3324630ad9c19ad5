//! What a load makes of its table: the mode, the columns and the sort key.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use quadlake_formats::{find_column, table_schema};
use quadlake_geometry::field::is_geometry;
use quadlake_rpc::v1::load_options::Sort;
use quadlake_rpc::v1::{CommitMode, LoadOptions, Table};
use quadlake_rpc::{CatalogClient, Error};

use crate::failure::{Failure, Result};
use crate::input::Input;

pub(crate) struct Target {
    pub name: String,
    pub mode: CommitMode,
    pub schema: SchemaRef,
    pub sort_by: Option<String>,
}

/// The table that a load appends to, if it does. Refuses early what the commit would refuse.
pub(crate) async fn existing_table(
    catalog: &CatalogClient,
    options: &LoadOptions,
) -> Result<Option<Table>> {
    match (mode(options)?, catalog.table(&options.table).await?) {
        (CommitMode::Create, Some(table)) => Err(Failure(Error::AlreadyExists(format!(
            "table {:?} already exists; use --mode append or --mode replace",
            table.name
        )))),
        (CommitMode::Append, table) => Ok(table),
        _ => Ok(None),
    }
}

fn mode(options: &LoadOptions) -> Result<CommitMode> {
    match CommitMode::try_from(options.mode).map_err(Failure::invalid)? {
        CommitMode::Unspecified => Ok(CommitMode::Create),
        mode => Ok(mode),
    }
}

impl Target {
    pub fn new(options: &LoadOptions, existing: Option<Table>, input: &Input) -> Result<Self> {
        let schema = match &existing {
            Some(table) => table.arrow_schema()?,
            None => table_schema(input.schema()),
        };
        let lossy = crate::with_max_errors(schema.clone(), &options.max_errors)?;
        if existing.is_some() && lossy != schema {
            return Err(Failure::invalid(
                "only a replace can change a table's --max-error",
            ));
        }
        let schema = lossy;
        quadlake_layout::check_schema(&schema)?;
        let asked = match &options.sort {
            Some(Sort::Column(name)) => Some(Some(find_column(&schema, name)?.name().clone())),
            Some(Sort::Unsorted(true)) => Some(None),
            Some(Sort::Unsorted(false)) | None => None,
        };
        let sort_by = match (existing, asked) {
            (Some(table), Some(asked)) if asked != table.sort_by => {
                return Err(Failure::invalid(format!(
                    "table {:?} has --sort-by {}, which only a replace can change",
                    table.name,
                    table.sort_by.as_deref().unwrap_or("none")
                )));
            }
            (Some(table), _) => table.sort_by,
            (None, Some(asked)) => asked,
            (None, None) => main_geometry(&schema, options, input.primary_geometry()),
        };
        Ok(Self {
            name: options.table.clone(),
            mode: mode(options)?,
            schema: Arc::new(schema),
            sort_by,
        })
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
