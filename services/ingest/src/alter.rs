//! Changes that touch only the catalog: a table's name, its columns, and which version it is.

use std::sync::Arc;

use arrow::datatypes::{Field, FieldRef, Schema};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::GeometryType;
use quadlake_rpc::v1::alter_request::Change;
use quadlake_rpc::v1::{self, CommitMode, column_change};
use quadlake_rpc::{Caller, Error, Right, encode_schema};

use crate::IngestService;
use crate::failure::{Failure, Result};
use crate::target::refuse_reserved;
use crate::write::pause_after_conflict;

impl IngestService {
    pub(crate) async fn run_alter(self, request: v1::AlterRequest) -> Result<v1::Table> {
        let name = request.table;
        Caller::current().require(Right::Admin, &name)?;
        let mut write = v1::TableWrite {
            name: name.clone(),
            ..Default::default()
        };
        match request.change {
            Some(Change::Drop(true)) => write.set_mode(CommitMode::Drop),
            Some(Change::Restore(snapshot)) => {
                write.set_mode(CommitMode::Restore);
                write.base_snapshot = snapshot;
            }
            Some(Change::RenameTo(new_name)) => {
                Caller::current().require(Right::Admin, &new_name)?;
                write.set_mode(CommitMode::Rename);
                (write.name, write.renamed_from) = (new_name, name);
            }
            Some(Change::Columns(columns)) => {
                return self.alter_columns(&name, &columns.changes).await;
            }
            Some(Change::Drop(false)) | None => return Err(no_change()),
        }
        self.commit_alone(write).await
    }

    async fn commit_alone(&self, write: v1::TableWrite) -> Result<v1::Table> {
        Ok(self
            .catalog
            .commit(vec![write])
            .await?
            .tables
            .pop()
            .unwrap_or_default())
    }

    async fn alter_columns(&self, name: &str, changes: &[v1::ColumnChange]) -> Result<v1::Table> {
        let mut attempt = 0;
        loop {
            let absent = || Error::NotFound(format!("there is no table {name:?}"));
            let table = self.catalog.table(name).await?.ok_or_else(absent)?;
            match self.commit_alone(altered(table, changes)?).await {
                Err(failure) => pause_after_conflict(failure, &mut attempt).await?,
                committed => return committed,
            }
        }
    }
}

fn no_change() -> Failure {
    Failure::invalid("the request names no change")
}

fn altered(table: v1::Table, changes: &[v1::ColumnChange]) -> Result<v1::TableWrite> {
    let mut fields = table.arrow_schema()?.fields().to_vec();
    let mut write = v1::TableWrite {
        mode: CommitMode::Alter.into(),
        base_snapshot: table.snapshot,
        base_schema_id: table.schema_id(),
        column_ids: table.schema.unwrap_or_default().column_ids,
        name: table.name,
        sort_by: table.sort_by,
        settings: table.settings,
        ..Default::default()
    };
    for v1::ColumnChange { column, change } in changes {
        let position = fields.iter().position(|field| field.name() == column);
        let position = position.ok_or_else(|| {
            Failure::invalid(format!("table {:?} has no column {column:?}", write.name))
        })?;
        match change.as_ref() {
            Some(column_change::Change::Drop(true)) => {
                fields.remove(position);
                write.column_ids.remove(position);
                follow(&mut write, column, None);
            }
            Some(column_change::Change::RenameTo(name)) => {
                refuse_reserved(name)?;
                fields[position] = Arc::new(Field::clone(&fields[position]).with_name(name));
                follow(&mut write, column, Some(name));
            }
            Some(column_change::Change::Crs(crs)) => {
                fields[position] = with_crs(&fields[position], crs)?
            }
            Some(column_change::Change::Drop(false)) | None => return Err(no_change()),
        }
    }
    write.arrow_ipc_schema = encode_schema(&Schema::new(fields))?;
    Ok(write)
}

/// Has the sort key, the key and the partitioning follow a column to its new name, or end with it.
fn follow(write: &mut v1::TableWrite, column: &str, new_name: Option<&String>) {
    let settings = write.settings.get_or_insert_default();
    for name in [&mut write.sort_by, &mut settings.key] {
        if name.as_deref() == Some(column) {
            *name = new_name.cloned();
        }
    }
    if let Some(old) = settings.partitioning.take_if(|own| own.column == column) {
        settings.partitioning =
            (new_name.cloned()).map(|column| v1::Partitioning { column, ..old });
    }
}

fn with_crs(field: &Field, crs: &str) -> Result<FieldRef> {
    let refuse = |cause: &str| Failure::invalid(format!("column {:?}: {cause}", field.name()));
    let crs = Crs::parse(crs).map_err(Failure::invalid)?;
    let geometry = GeometryType::from_field(field).map_err(Failure::invalid)?;
    let mut geometry = geometry.ok_or_else(|| refuse("it is not geometry"))?;
    if let Some(own) = geometry.crs.filter(|own| *own != crs) {
        return Err(refuse(&format!(
            "it has the CRS {own} already, and only a missing one can be set; ST_Transform reprojects"
        )));
    }
    geometry.crs = Some(crs);
    let mut field = field.clone();
    field.metadata_mut().extend(geometry.metadata());
    Ok(Arc::new(field))
}
