//! Columns with their ids: how a write changes a table's, and how old files fit new ones.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields};
use prost::Message;
use quadlake_rpc::v1::mapped_column::Source;
use quadlake_rpc::{decode_schema, v1, widens};
use sqlx::AnyConnection;

use crate::tables::to_sql;
use crate::{Error, Result};

const GEOMETRY_TYPE: &str = "geoarrow.wkb";

/// Fields and their ids, in order.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Columns(pub Vec<(u32, FieldRef)>);

impl Columns {
    pub fn of(schema: Option<&v1::TableSchema>) -> Result<Self> {
        let Some(schema) = schema else {
            return Ok(Self::default());
        };
        let fields = decode_schema(&schema.arrow_ipc)?.fields;
        let ids = schema.column_ids.iter().copied();
        Ok(Self(ids.zip(fields.iter().cloned()).collect()))
    }

    pub async fn load(database: &mut AnyConnection, schema_id: u64) -> Result<Self> {
        let definition: Vec<u8> =
            sqlx::query_scalar("SELECT definition FROM schemas WHERE id = $1")
                .bind(to_sql(schema_id))
                .fetch_optional(database)
                .await?
                .ok_or_else(|| Error::InvalidRequest(format!("there is no schema {schema_id}")))?;
        Self::of(Some(&v1::TableSchema::decode(&definition[..])?))
    }

    pub fn position(&self, id: u32) -> Option<usize> {
        self.0.iter().position(|(own, _)| *own == id)
    }

    fn named(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|(_, field)| field.name() == name)
    }

    /// The columns of a table that takes this one's place. One that keeps its name and type keeps
    /// its id, and the others draw from `last_id`.
    pub fn replaced_by(&self, fields: &Fields, last_id: &mut u32) -> Self {
        let column = |field: &FieldRef| {
            let kept = self.0.iter().find(|(_, old)| old == field);
            kept.cloned().unwrap_or_else(|| new_column(field, last_id))
        };
        Self(fields.iter().map(column).collect())
    }

    /// Adds and widens columns to make room for `written`, and gives those their ids. The writer
    /// went by the columns `seen`, which may have been renamed since. An error is a difference.
    pub fn merge(
        &mut self,
        written: &Fields,
        seen: &Self,
        last_id: &mut u32,
    ) -> Result<Self, String> {
        let mut file = Self::default();
        for field in written {
            let name = field.name();
            let seen_id = seen.named(name).map(|position| seen.0[position].0);
            let position = seen_id.and_then(|id| self.position(id));
            let Some(position) = position.or_else(|| self.named(name)) else {
                if seen_id.is_some() {
                    return Err(format!("it no longer has the column {name:?}"));
                }
                let column = new_column(field, last_id);
                self.0.push(column.clone());
                file.0.push(column);
                continue;
            };
            let (id, own) = &mut self.0[position];
            if file.position(*id).is_some() {
                return Err(format!("another of its columns is now called {name:?}"));
            }
            let (old, new) = (own.data_type(), field.data_type());
            let is_same = old == new && own.metadata() == field.metadata();
            if widens(old, new) {
                *own = Arc::new(Field::clone(field).with_name(own.name()));
            } else if !is_same && !widens(new, old) {
                return Err(format!("its column {name:?} has another type"));
            }
            file.0.push((*id, field.clone()));
        }
        Ok(file)
    }

    /// Statistics for these columns, from those of `rows` rows that were `written` with others.
    fn statistics(
        &self,
        written: &Self,
        stats: &[v1::ColumnStats],
        rows: u64,
    ) -> Vec<v1::ColumnStats> {
        let column = |(id, field): &(u32, FieldRef)| match written.with_values(*id) {
            Some(position) => stats.get(position).cloned().unwrap_or_default(),
            None => v1::ColumnStats {
                null_count: Some(rows),
                geometry: (field.extension_type_name() == Some(GEOMETRY_TYPE))
                    .then(v1::GeometryStats::default),
                ..Default::default()
            },
        };
        self.0.iter().map(column).collect()
    }

    fn with_values(&self, id: u32) -> Option<usize> {
        (self.position(id)).filter(|&position| self.0[position].1.data_type() != &DataType::Null)
    }

    /// How to read these columns from a file that was `written` with others and this `own` mapping.
    fn mapping(&self, written: &Self, own: &v1::FileMapping) -> v1::FileMapping {
        let mut mapping = v1::FileMapping::default();
        for (id, field) in &self.0 {
            let Some(position) = written.with_values(*id) else {
                mapping.push(field.name(), Source::Missing(true));
                continue;
            };
            let stored = &written.0[position].1;
            let is_narrower = stored.data_type() != field.data_type();
            if let Some(source) = own.source(stored.name()) {
                mapping.push(field.name(), source.clone());
            } else if is_narrower || stored.name() != field.name() {
                let stored = v1::StoredColumn {
                    name: stored.name().clone(),
                    data_type: is_narrower.then(|| stored.data_type().to_string()),
                };
                mapping.push(field.name(), Source::Stored(stored));
            }
        }
        mapping
    }
}

fn new_column(field: &FieldRef, last_id: &mut u32) -> (u32, FieldRef) {
    *last_id += 1;
    (*last_id, field.clone())
}

/// Describes files in the columns of one schema, whichever they were written with.
pub(crate) struct Projection {
    schema_id: u64,
    loaded: HashMap<u64, Columns>,
}

impl Projection {
    pub fn onto(schema_id: u64) -> Self {
        let loaded = HashMap::new();
        Self { schema_id, loaded }
    }

    /// The wanted columns and the written ones, if they differ.
    async fn pair(
        &mut self,
        database: &mut AnyConnection,
        written_with: u64,
    ) -> Result<Option<(&Columns, &Columns)>> {
        if written_with == self.schema_id {
            return Ok(None);
        }
        for id in [self.schema_id, written_with] {
            if let Entry::Vacant(entry) = self.loaded.entry(id) {
                entry.insert(Columns::load(database, id).await?);
            }
        }
        Ok(Some((
            &self.loaded[&self.schema_id],
            &self.loaded[&written_with],
        )))
    }

    pub async fn file(
        &mut self,
        database: &mut AnyConnection,
        file: &mut v1::DataFile,
    ) -> Result<()> {
        if let Some((wanted, written)) = self.pair(database, file.schema_id).await? {
            file.columns = wanted.statistics(written, &file.columns, file.rows);
            file.mapping = Some(wanted.mapping(written, &file.mapping.take().unwrap_or_default()));
        }
        Ok(())
    }

    pub async fn row_groups(
        &mut self,
        database: &mut AnyConnection,
        written_with: u64,
        groups: &mut [v1::RowGroup],
    ) -> Result<()> {
        if let Some((wanted, written)) = self.pair(database, written_with).await? {
            for group in groups {
                group.columns = wanted.statistics(written, &group.columns, group.rows);
            }
        }
        Ok(())
    }
}
