//! Writes a GeoPackage of one layer, with its spatial index.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, BinaryArray, BinaryBuilder, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use quadlake_geometry::Bbox;
use quadlake_geometry::crs::Crs;
use quadlake_geometry::wkb::{Dimensions, Kind};
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, params};

use super::quoted;
use super::rtree::{self, Entry};
use crate::builder::Value;
use crate::output::cells::{
    Attribute, Cells, attributes, definition, geometries, main_crs, main_geometry,
};
use crate::output::{Encoder, Extent, FileWriter};
use crate::source::free_name;
use crate::{Error, Result};

/// The id of a CRS that has no EPSG code.
const CUSTOM_CRS: i32 = 100_000;
/// GDAL takes -1 for a local CRS, and this id and name for none.
const UNKNOWN_CRS: (i32, &str) = (99_999, "Undefined SRS");

pub(crate) struct GeoPackageWriter {
    database: Connection,
    table: String,
    /// The names of the columns.
    id: String,
    geometry: Option<String>,
    attributes: Vec<String>,
    insert: String,
    crs: i32,
    entries: Vec<Entry>,
    extent: Extent,
}

pub(crate) struct Features {
    first_row: u64,
    attributes: Vec<Cells>,
    blobs: BinaryArray,
    entries: Vec<Entry>,
    extent: Extent,
}

impl GeoPackageWriter {
    pub fn new(path: &Path, name: &str, schema: &Schema) -> Result<Self> {
        let database = Connection::open(std::path::absolute(path)?)?;
        database.execute_batch(include_str!("tables.sql"))?;
        add_crs(&database, Some(&Crs::WGS84))?;
        let crs = add_crs(&database, main_crs(schema)?.as_ref())?;
        let is_reserved = ["gpkg", "sqlite_", "rtree_"]
            .iter()
            .any(|own| name.to_lowercase().starts_with(own));
        let table = if is_reserved {
            format!("layer_{name}")
        } else {
            name.into()
        };

        let is_taken = |name: &str| {
            schema
                .fields()
                .iter()
                .any(|own| own.name().eq_ignore_ascii_case(name))
        };
        let id = free_name("fid", is_taken);
        let geometry = main_geometry(schema).map(|index| schema.field(index).name().clone());
        let mut columns = vec![format!("{} INTEGER PRIMARY KEY NOT NULL", quoted(&id))];
        columns.extend(
            geometry
                .iter()
                .map(|name| format!("{} GEOMETRY", quoted(name))),
        );
        columns.extend(
            attributes(schema)
                .map(|(_, own)| format!("{} {}", quoted(own.name()), column_type(own))),
        );
        database.execute_batch(&format!(
            "CREATE TABLE {} ({})",
            quoted(&table),
            columns.join(", ")
        ))?;
        let insert = format!(
            "INSERT INTO {} VALUES ({})",
            quoted(&table),
            vec!["?"; columns.len()].join(", ")
        );
        Ok(Self {
            attributes: attributes(schema)
                .map(|(_, own)| own.name().clone())
                .collect(),
            database,
            table,
            id,
            geometry,
            insert,
            crs,
            entries: Vec::new(),
            extent: Extent::default(),
        })
    }

    /// The column's declared type must be the one that is registered, which is known only now.
    fn register_geometry(&self, column: &str) -> Result<()> {
        let kind = self
            .extent
            .only_kind()
            .map_or("Geometry", Kind::name)
            .to_uppercase();
        let rule = |has: fn(Dimensions) -> bool| {
            let each = || self.extent.dimensions.iter().map(|&own| has(own));
            match (each().any(|has| has), each().any(|has| !has)) {
                (false, _) => 0,
                (true, false) => 1,
                (true, true) => 2,
            }
        };
        self.database.execute(
            "INSERT INTO gpkg_geometry_columns VALUES (?, ?, ?, ?, ?, ?)",
            params![
                self.table,
                column,
                kind,
                self.crs,
                rule(Dimensions::has_z),
                rule(Dimensions::has_m)
            ],
        )?;
        let declared = |kind: &str| format!("NOT NULL, {} {kind}", quoted(column));
        self.database.pragma_update(None, "writable_schema", true)?;
        self.database.execute(
            "UPDATE sqlite_master SET sql = replace(sql, ?, ?) WHERE type = 'table' AND name = ?",
            params![declared("GEOMETRY"), declared(&kind), self.table],
        )?;
        Ok(())
    }
}

impl FileWriter for GeoPackageWriter {
    type Piece = Features;

    fn encoder(&self) -> Encoder<Features> {
        let crs = self.crs;
        Arc::new(move |batch, first_row| encode(batch, first_row, crs))
    }

    fn append(&mut self, features: Features) -> Result<()> {
        let mut insert = self.database.prepare(&self.insert)?;
        let first_attribute = 2 + self.geometry.iter().len();
        for (row, index) in (0..features.blobs.len()).zip(features.first_row..) {
            insert.raw_bind_parameter(1, index as i64 + 1)?;
            if self.geometry.is_some() {
                insert.raw_bind_parameter(
                    2,
                    features
                        .blobs
                        .is_valid(row)
                        .then(|| features.blobs.value(row)),
                )?;
            }
            for (column, cells) in features.attributes.iter().enumerate() {
                let value = sqlite_value(cells.get(row));
                let value = value
                    .map_err(|error| error.in_row(index).in_column(&self.attributes[column]))?;
                insert
                    .raw_bind_parameter(first_attribute + column, ToSqlOutput::Borrowed(value))?;
            }
            insert.raw_execute()?;
        }
        self.entries.extend(features.entries);
        self.extent.merge(features.extent);
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        let Bbox {
            xmin,
            ymin,
            xmax,
            ymax,
        } = self.extent.bbox;
        let [xmin, ymin, xmax, ymax] =
            [xmin, ymin, xmax, ymax].map(|side| side.is_finite().then_some(side));
        let content = if self.geometry.is_some() {
            "features"
        } else {
            "attributes"
        };
        self.database.execute(
            "INSERT INTO gpkg_contents (table_name, identifier, data_type, min_x, min_y, max_x, max_y, srs_id)
             VALUES (?1, ?1, ?2, ?3, ?4, ?5, ?6, ?7)",
            params![self.table, content, xmin, ymin, xmax, ymax, self.crs],
        )?;
        if let Some(column) = &self.geometry {
            let mut entries = std::mem::take(&mut self.entries);
            self.extent.sort(&mut entries, Entry::bbox);
            rtree::create(&self.database, &self.table, column, &self.id, entries)?;
            self.register_geometry(column)?;
        }
        self.database.execute_batch("COMMIT")?;
        self.database.close().map_err(|(_, error)| error.into())
    }
}

/// Gives its id.
fn add_crs(database: &Connection, crs: Option<&Crs>) -> Result<i32> {
    let (id, name, organization, wkt) = match crs.map(|crs| (crs, crs.epsg())) {
        None => (UNKNOWN_CRS.0, UNKNOWN_CRS.1.into(), "GDAL", None),
        Some((crs, None)) => (CUSTOM_CRS, crs.to_string(), "NONE", definition(crs)?),
        Some((crs, Some(code))) => (
            code.cast_signed(),
            crs.to_string(),
            "EPSG",
            definition(crs)?,
        ),
    };
    database.execute(
        "INSERT OR IGNORE INTO gpkg_spatial_ref_sys VALUES (?1, ?2, ?3, ?2, ?4, NULL)",
        params![
            name,
            id,
            organization,
            wkt.as_deref().unwrap_or("undefined")
        ],
    )?;
    Ok(id)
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

fn encode(batch: &RecordBatch, first_row: u64, crs: i32) -> Result<Features> {
    const LITTLE_ENDIAN: u8 = 1;
    const HAS_BOX: u8 = 1 << 1;
    const IS_EMPTY: u8 = 1 << 4;
    let (mut blobs, mut blob) = (BinaryBuilder::new(), Vec::new());
    let (mut entries, mut extent) = (Vec::new(), Extent::default());
    for (geometry, row) in geometries(batch)?.into_iter().zip(first_row..) {
        let Some(geometry) = geometry else {
            blobs.append_null();
            continue;
        };
        let bbox = extent.add(&geometry);
        let flags = match geometry.kind() {
            _ if bbox.is_empty() => IS_EMPTY,
            Kind::Point => 0,
            _ => HAS_BOX,
        };
        blob.clear();
        blob.extend([b'G', b'P', 0, LITTLE_ENDIAN | flags]);
        blob.extend(crs.to_le_bytes());
        if flags == HAS_BOX {
            blob.extend(
                [bbox.xmin, bbox.xmax, bbox.ymin, bbox.ymax]
                    .map(f64::to_le_bytes)
                    .as_flattened(),
            );
        }
        blob.extend_from_slice(geometry.bytes());
        blobs.append_value(&blob);
        if flags != IS_EMPTY {
            entries.push(Entry {
                id: row as i64 + 1,
                sides: bbox.to_f32(),
            });
        }
    }
    Ok(Features {
        first_row,
        attributes: Cells::of_attributes(batch)?,
        blobs: blobs.finish(),
        entries,
        extent,
    })
}
