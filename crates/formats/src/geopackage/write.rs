//! Writes a GeoPackage of one layer, with its spatial index.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{BinaryArray, BinaryBuilder, RecordBatch};
use arrow::datatypes::Schema;
use quadlake_geometry::Bbox;
use quadlake_geometry::crs::Crs;
use quadlake_geometry::wkb::{Dimensions, Kind};
use quadlake_layout::WriteOptions;
use rayon::slice::ParallelSliceMut;
use rusqlite::{Connection, params};

use super::quoted;
use super::rtree::{self, Entry};
use super::table::Table;
use crate::Result;
use crate::output::cells::{Cells, definition, geometries, main_crs};
use crate::output::{Encoder, Extent, FileWriter};

/// The id of a CRS that has no EPSG code.
const CUSTOM_CRS: i32 = 100_000;
/// GDAL takes -1 for a local CRS, and this id and name for none.
const UNKNOWN_CRS: (i32, &str) = (99_999, "Undefined SRS");

pub(crate) struct GeoPackageWriter {
    database: Connection,
    table: Table,
    crs: i32,
    entries: Vec<Entry>,
    extent: Extent,
}

pub(crate) struct Features {
    first_row: u64,
    attributes: Vec<Cells>,
    blobs: BinaryArray,
    /// Of the rows that have one.
    boxes: Vec<(usize, [f32; 4])>,
    extent: Extent,
}

impl GeoPackageWriter {
    pub fn new(path: &Path, name: &str, schema: &Schema, layout: &WriteOptions) -> Result<Self> {
        let database = Connection::open(std::path::absolute(path)?)?;
        database.execute_batch(include_str!("tables.sql"))?;
        add_crs(&database, Some(&Crs::WGS84))?;
        let crs = add_crs(&database, main_crs(schema)?.as_ref())?;
        let table = Table::new(name, schema, layout);
        table.create(&database)?;
        Ok(Self {
            database,
            table,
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
                self.table.name,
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
            params![declared("GEOMETRY"), declared(&kind), self.table.name],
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
        let (cells, blobs) = (&features.attributes, features.blobs.iter());
        let keys = (self.table).insert(&self.database, cells, blobs, features.first_row)?;
        let boxes = features.boxes.into_iter();
        (self.entries).extend(boxes.map(|(row, sides)| Entry {
            id: keys[row],
            sides,
        }));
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
        let content = if self.table.geometry.is_some() {
            "features"
        } else {
            "attributes"
        };
        self.database.execute(
            "INSERT INTO gpkg_contents (table_name, identifier, data_type, min_x, min_y, max_x, max_y, srs_id)
             VALUES (?1, ?1, ?2, ?3, ?4, ?5, ?6, ?7)",
            params![self.table.name, content, xmin, ymin, xmax, ymax, self.crs],
        )?;
        if let Some(column) = &self.table.geometry {
            let mut entries = std::mem::take(&mut self.entries);
            entries.par_sort_by_cached_key(|entry| self.extent.rank(&entry.bbox()));
            rtree::create(
                &self.database,
                &self.table.name,
                column,
                &self.table.key(),
                entries,
            )?;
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

fn encode(batch: &RecordBatch, first_row: u64, crs: i32) -> Result<Features> {
    const LITTLE_ENDIAN: u8 = 1;
    const HAS_BOX: u8 = 1 << 1;
    const IS_EMPTY: u8 = 1 << 4;
    let (mut blobs, mut blob) = (BinaryBuilder::new(), Vec::new());
    let (mut boxes, mut extent) = (Vec::new(), Extent::default());
    for (row, geometry) in geometries(batch)?.into_iter().enumerate() {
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
            boxes.push((row, bbox.to_f32()));
        }
    }
    Ok(Features {
        first_row,
        attributes: Cells::of_attributes(batch)?,
        blobs: blobs.finish(),
        boxes,
        extent,
    })
}
