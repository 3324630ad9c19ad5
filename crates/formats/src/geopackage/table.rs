//! The table of a layer that is being written, and the choice of its key.

use arrow::datatypes::{DataType, Field, Schema};
use quadlake_layout::{SortBy, WriteOptions};
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, ErrorCode, Statement};

use super::quoted;
use crate::builder::Value;
use crate::output::cells::{Attribute, Cells, attributes, main_geometry};
use crate::source::free_name;
use crate::{Error, Result};

const USUAL_KEY: &str = "fid";

pub(super) struct Table {
    pub name: String,
    pub geometry: Option<String>,
    /// The name and the type of each.
    attributes: Vec<(String, &'static str)>,
    /// The attribute that is the key, for as long as its values allow. Else the rows are numbered.
    own_key: Option<usize>,
    /// Rows are read in the order of their keys.
    keeps_order: bool,
    last_key: i64,
}

impl Table {
    pub fn new(name: &str, schema: &Schema, layout: &WriteOptions) -> Self {
        let mut reserved = ["gpkg", "sqlite_", "rtree_"].iter();
        let is_reserved = reserved.any(|own| name.to_lowercase().starts_with(own));
        let key = layout.key.as_deref().unwrap_or(USUAL_KEY);
        let is_key =
            |own: &Field| own.name().eq_ignore_ascii_case(key) && own.data_type().is_integer();
        let declared = |(_, own): (usize, &Field)| (own.name().clone(), column_type(own));
        Self {
            name: format!("{}{name}", if is_reserved { "layer_" } else { "" }),
            geometry: main_geometry(schema).map(|index| schema.field(index).name().clone()),
            attributes: attributes(schema).map(declared).collect(),
            own_key: attributes(schema).position(|(_, own)| is_key(own)),
            keeps_order: layout.sort_by == SortBy::None,
            last_key: -1,
        }
    }

    pub fn key(&self) -> String {
        let is_taken = |name: &str| self.names().any(|own| own.eq_ignore_ascii_case(name));
        match self.own_key {
            Some(index) => self.attributes[index].0.clone(),
            None => free_name(USUAL_KEY, is_taken),
        }
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        let attributes = self.attributes.iter().map(|(name, _)| name);
        attributes.chain(&self.geometry)
    }

    fn columns(&self) -> String {
        Vec::from_iter(self.names().map(|name| quoted(name))).join(", ")
    }

    pub fn create(&self, database: &Connection) -> Result<()> {
        let key = self.key();
        let others = self.attributes.iter().filter(|(name, _)| *name != key);
        let columns = [(&key, "INTEGER PRIMARY KEY NOT NULL")].into_iter();
        let columns = columns
            .chain(self.geometry.iter().map(|name| (name, "GEOMETRY")))
            .chain(others.map(|(name, declared)| (name, *declared)))
            .map(|(name, declared)| format!("{} {declared}", quoted(name)));
        let (table, columns) = (quoted(&self.name), Vec::from_iter(columns).join(", "));
        Ok(database.execute_batch(&format!("CREATE TABLE {table} ({columns})"))?)
    }

    /// Inserts a row for each geometry, and gives their keys.
    pub fn insert<'a>(
        &mut self,
        database: &Connection,
        attributes: &[Cells],
        geometries: impl Iterator<Item = Option<&'a [u8]>>,
        first_row: u64,
    ) -> Result<Vec<i64>> {
        let (mut insert, mut keys) = (self.prepare(database)?, Vec::new());
        for (row, geometry) in geometries.enumerate() {
            loop {
                for (column, cells) in attributes.iter().enumerate() {
                    let value = sqlite_value(cells.get(row)).map_err(|error| {
                        let name = &self.attributes[column].0;
                        error.in_row(first_row + row as u64).in_column(name)
                    })?;
                    insert.raw_bind_parameter(1 + column, ToSqlOutput::Borrowed(value))?;
                }
                if self.geometry.is_some() {
                    insert.raw_bind_parameter(1 + attributes.len(), geometry)?;
                }
                let key = self.own_key.map(|index| attributes[index].get(row));
                if key.is_none_or(|key| self.may_be_next(key)) {
                    match insert.raw_execute() {
                        Ok(_) => break,
                        Err(error) if self.own_key.is_some() && is_repeated_key(&error) => {}
                        Err(error) => return Err(error.into()),
                    }
                }
                self.give_up_own_key(database)?;
                insert = self.prepare(database)?;
            }
            self.last_key = database.last_insert_rowid();
            keys.push(self.last_key);
        }
        Ok(keys)
    }

    fn prepare<'a>(&self, database: &'a Connection) -> Result<Statement<'a>> {
        let values = match self.names().count() {
            0 => "DEFAULT VALUES".into(),
            count => format!(
                "({}) VALUES ({})",
                self.columns(),
                vec!["?"; count].join(", ")
            ),
        };
        Ok(database.prepare(&format!("INSERT INTO {} {values}", quoted(&self.name)))?)
    }

    /// GDAL takes -1 for no key.
    fn may_be_next(&self, key: Value) -> bool {
        let floor = if self.keeps_order { self.last_key } else { -1 };
        matches!(sqlite_value(key), Ok(ValueRef::Integer(key)) if key > floor)
    }

    /// Makes it an ordinary column. The rows so far keep their keys, in a new one.
    fn give_up_own_key(&mut self, database: &Connection) -> Result<()> {
        let (table, old_key) = (quoted(&self.name), quoted(&self.key()));
        self.own_key = None;
        database.execute_batch(&format!("ALTER TABLE {table} RENAME TO gpkg_old"))?;
        self.create(database)?;
        let (key, columns) = (quoted(&self.key()), self.columns());
        Ok(database.execute_batch(&format!(
            "INSERT INTO {table} ({key}, {columns}) SELECT {old_key}, {columns} FROM gpkg_old;
             DROP TABLE gpkg_old"
        ))?)
    }
}

fn is_repeated_key(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::ConstraintViolation)
}

fn column_type(field: &Field) -> &'static str {
    match Attribute::of(field) {
        Attribute::Date => "DATE",
        Attribute::Timestamp => "DATETIME",
        Attribute::Plain(DataType::Boolean) => "BOOLEAN",
        Attribute::Plain(DataType::Int8 | DataType::UInt8 | DataType::Int16) => "SMALLINT",
        Attribute::Plain(DataType::UInt16 | DataType::Int32) => "MEDIUMINT",
        Attribute::Plain(DataType::Float32) => "FLOAT",
        Attribute::Plain(DataType::Float64) => "REAL",
        Attribute::Plain(DataType::Binary) => "BLOB",
        Attribute::Plain(own) if own.is_integer() => "INTEGER",
        _ => "TEXT",
    }
}

fn sqlite_value(value: Value<'_>) -> Result<ValueRef<'_>> {
    Ok(match value {
        Value::Null => ValueRef::Null,
        Value::Boolean(value) => ValueRef::Integer(value.into()),
        Value::Integer(value) => ValueRef::Integer(value),
        Value::Unsigned(value) => {
            let too_large = |_| Error::Invalid(format!("{value} is too large for a GeoPackage"));
            ValueRef::Integer(value.try_into().map_err(too_large)?)
        }
        Value::Float(value) => ValueRef::Real(value),
        Value::Text(text) => ValueRef::Text(text),
        Value::Bytes(bytes) => ValueRef::Blob(bytes),
    })
}
