//! Reads a layer in runs of rows, each on a connection of its own.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, SchemaRef};
use quadlake_geometry::crs::Crs;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, OptionalExtension};
use url::Url;

use super::parts::{self, Part};
use super::quoted;
use crate::builder::{BatchBuilder, Value};
use crate::layers::choose_layer;
use crate::schema::{FEATURE_ID_KEY, crs_of};
use crate::source::{
    BATCH_BYTES, Batches, MAX_BATCH_ROWS, PartDecoder, Source, Wanted, feature_schema,
};
use crate::{Error, InputFile, ReadOptions, Result, resolve_schema};

struct Layer {
    declared: SchemaRef,
    /// Gives the columns and then the row id, from a row id on.
    query: String,
    parts: Vec<Part>,
    has_geometry: bool,
}

pub(crate) fn open(file: InputFile, options: &ReadOptions) -> Result<Source> {
    let file = file.on_disk()?;
    let database = connect(&file)?;
    let name = layer_name(&database, options.layer.as_deref())?;
    let table = quoted(&name);
    let geometry = geometry_column(&database, &name)?;

    let mut columns = database.prepare("SELECT name, upper(type) FROM pragma_table_xinfo(?)")?;
    let columns = columns.query_map([&name], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let mut columns: Vec<(String, String)> = columns.collect::<Result<_, _>>()?;
    columns.retain(|(name, _)| {
        (geometry.as_ref()).is_none_or(|(own, _)| !own.eq_ignore_ascii_case(name))
    });
    let times = columns
        .iter()
        .filter(|(_, declared)| column_type(declared).is_none());
    let times = Vec::from_iter(times.map(|(name, _)| name.as_str()));
    let (parts, guesses) = parts::cut(&file, &database, &table, &times)?;
    let mut guesses = guesses.into_iter();
    let fields = columns.into_iter().map(|(name, declared)| {
        let data_type = column_type(&declared).unwrap_or_else(|| match guesses.next() {
            Some(guess) if declared != "DATE" || !guess.data_type().is_null() => guess.time_type(),
            _ => DataType::Date32,
        });
        Field::new(name, data_type, true)
    });
    let fields = Vec::from_iter(fields);
    let names = fields
        .iter()
        .map(Field::name)
        .chain(geometry.iter().map(|own| &own.0));
    let names: String = names.map(|name| quoted(name) + ", ").collect();
    let query = format!("SELECT {names} _rowid_ FROM {table} WHERE _rowid_ >= ? ORDER BY _rowid_");
    let named = geometry
        .as_ref()
        .map(|(name, crs)| (name.as_str(), crs.clone()));
    let declared = Arc::new(feature_schema(fields, named));
    let mut schema = resolve_schema(&declared, options)?;
    let key = "SELECT name FROM pragma_table_xinfo(?) WHERE pk = 1";
    if let Some(key) = database
        .query_row(key, [&name], |row| row.get(0))
        .optional()?
    {
        schema.metadata.insert(FEATURE_ID_KEY.into(), key);
    }
    Ok(Source {
        file,
        schema: Arc::new(schema),
        rows: parts.last().map_or(0, |part| part.rows.end),
        parts: parts.len(),
        decoder: Box::new(Layer {
            declared,
            query,
            parts,
            has_geometry: geometry.is_some(),
        }),
    })
}

pub(super) fn connect(file: &InputFile) -> Result<Connection> {
    let path = file.path().and_then(|path| std::path::absolute(path).ok());
    let url = path
        .as_ref()
        .and_then(|path| Url::from_file_path(path).ok());
    let (path, mut url) = path
        .zip(url)
        .ok_or_else(|| Error::invalid("it has no usable path"))?;
    // Or else reading a database that QGIS left in WAL mode would make files beside it.
    if !["-wal", "-journal"]
        .iter()
        .any(|end| std::fs::exists(format!("{}{end}", path.display())).unwrap_or(false))
    {
        url.set_query(Some("immutable=1"));
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let database =
        Connection::open_with_flags(url.as_str(), flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    database.execute_batch("PRAGMA trusted_schema = OFF")?;
    Ok(database)
}

/// Tables of attributes alone count only if they are asked for, or there is nothing else.
fn layer_name(database: &Connection, wanted: Option<&str>) -> Result<String> {
    let mut layers = database.prepare(
        "SELECT table_name, data_type = 'features' FROM gpkg_contents
         WHERE data_type IN ('features', 'attributes', 'aspatial') LIMIT 100000",
    )?;
    let layers = layers.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let mut layers: Vec<(String, bool)> = layers.collect::<Result<_, _>>()?;
    if wanted.is_none() && layers.iter().any(|(_, has_features)| *has_features) {
        layers.retain(|(_, has_features)| *has_features);
    }
    let mut names: Vec<_> = layers.into_iter().map(|(name, _)| name).collect();
    let name = names.swap_remove(choose_layer(&names, wanted)?);
    let is_table = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE";
    match database.prepare(is_table)?.exists([&name])? {
        true => Ok(name),
        false => Err(Error::Invalid(format!(
            "the layer {name:?} is a view, and only tables are read"
        ))),
    }
}

fn geometry_column(database: &Connection, layer: &str) -> Result<Option<(String, Option<Crs>)>> {
    let listing = "SELECT 1 FROM sqlite_master WHERE name = 'gpkg_geometry_columns'";
    if !database.prepare(listing)?.exists([])? {
        return Ok(None);
    }
    let sql = "SELECT g.column_name, g.srs_id, s.organization || ':' || s.organization_coordsys_id,
                      s.definition, s.srs_name
               FROM gpkg_geometry_columns g LEFT JOIN gpkg_spatial_ref_sys s USING (srs_id)
               WHERE g.table_name = ? COLLATE NOCASE";
    type Text = Option<String>;
    let row = database
        .query_row(sql, [layer], |row| row.try_into())
        .optional()?;
    let Some((column, id, code, definition, name)): Option<(String, i64, Text, Text, Text)> = row
    else {
        return Ok(None);
    };
    if id <= 0 || name.is_some_and(|name| name.starts_with("Undefined")) {
        return Ok(Some((column, None)));
    }
    let newer = "SELECT definition_12_063 FROM gpkg_spatial_ref_sys WHERE srs_id = ?";
    let newer: Text = database
        .query_row(newer, [id], |row| row.get(0))
        .unwrap_or_default();
    let definition = newer
        .into_iter()
        .chain(definition)
        .find(|text| text != "undefined");
    let code = code.filter(|code| !code.to_uppercase().starts_with("NONE"));
    Ok(Some((
        column,
        crs_of(code.as_deref(), definition.as_deref())?,
    )))
}

/// `None` for dates and times, which are text of several spellings.
fn column_type(declared: &str) -> Option<DataType> {
    let has = |part| declared.contains(part);
    Some(match declared {
        "BOOLEAN" => DataType::Boolean,
        "MEDIUMINT" => DataType::Int32,
        "SMALLINT" | "TINYINT" => DataType::Int16,
        "DATE" | "DATETIME" | "TIMESTAMP" => return None,
        _ if has("INT") => DataType::Int64,
        _ if has("BLOB") => DataType::Binary,
        _ if ["REAL", "FLOA", "DOUB", "NUMERIC"].into_iter().any(has) => DataType::Float64,
        _ => DataType::Utf8,
    })
}

impl PartDecoder for Layer {
    fn decode(&self, source: &Source, part: usize, _: Wanted) -> Result<(u64, Batches)> {
        let (file, database) = (source.file.clone(), connect(&source.file)?);
        let (declared, query) = (self.declared.clone(), self.query.clone());
        let width = declared.fields().len();
        let geometry = self.has_geometry.then(|| width - 1);
        let Part { ids, rows } = &self.parts[part];
        let (first_row, mut start, mut left) = (rows.start, *ids.start(), rows.end - rows.start);
        let mut next = move || {
            let wanted = left.min(MAX_BATCH_ROWS) as usize;
            if wanted == 0 {
                // Fails if the file has changed, which no connection would notice.
                return Ok(file.read(0..1).map(|_| None)?);
            }
            let mut statement = database.prepare(&query)?;
            let mut rows = statement.query([start])?;
            let (mut batch, mut bytes) = (BatchBuilder::new(&declared, wanted.min(4096)), 0);
            while batch.rows() < wanted && bytes < BATCH_BYTES {
                let row = rows
                    .next()?
                    .ok_or_else(|| Error::invalid("rows are missing"))?;
                for column in 0..width {
                    let value = row.get_ref(column)?;
                    bytes += value.as_bytes().map_or(8, <[u8]>::len);
                    batch.set(column, cell(value, geometry == Some(column)));
                }
                start = row.get::<_, i64>(width)?.saturating_add(1);
                batch.end_row();
            }
            left -= batch.rows() as u64;
            batch.finish().map(Some)
        };
        Ok((
            first_row,
            Box::new(std::iter::from_fn(move || next().transpose())),
        ))
    }
}

fn cell(value: ValueRef<'_>, is_geometry: bool) -> Result<Value<'_>> {
    Ok(match value {
        ValueRef::Null => Value::Null,
        _ if is_geometry => {
            let wkb = value.as_blob().ok().and_then(without_header);
            Value::Bytes(wkb.ok_or_else(|| Error::invalid("it is no GeoPackage geometry"))?)
        }
        ValueRef::Integer(value) => Value::Integer(value),
        ValueRef::Real(value) => Value::Float(value),
        ValueRef::Text(text) => Value::Text(text),
        ValueRef::Blob(bytes) => Value::Bytes(bytes),
    })
}

/// The WKB follows flags, the id of the CRS and a box of some dimensions.
fn without_header(blob: &[u8]) -> Option<&[u8]> {
    let [b'G', b'P', _, flags, _, _, _, _, rest @ ..] = blob else {
        return None;
    };
    rest.get(*[0, 32, 48, 48, 64].get(usize::from(flags >> 1 & 7))?..)
}
