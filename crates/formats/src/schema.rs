//! From the schema that a source declares to that of a table: which columns are geometry, and in
//! which CRS.

use std::collections::{HashMap, HashSet};

use arrow::datatypes::{DataType, Field, Schema};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::{GeometryType, is_geometry};

use crate::geo_metadata::{GeoMetadata, unsupported_encoding};
use crate::types::{null_as_text, plain_field};
use crate::{Error, Result};

/// Set in the metadata of a schema that was inferred from values, as GeoJSON's is.
pub(crate) const INFERRED_KEY: &str = "quadlake:inferred";
const PRIMARY_GEOMETRY_KEY: &str = "quadlake:primary_geometry";

/// What the user says about the input.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    /// Columns of WKB or WKT that the input does not mark as geometry.
    pub geometry_columns: Vec<String>,
    /// The CRS of geometry that names none. It is an error if the input names another.
    pub crs: Option<Crs>,
}

/// The field of this name or, failing that, the only one that has it in another letter case.
pub fn find_column<'a>(schema: &'a Schema, name: &str) -> Result<&'a Field> {
    if let Ok(field) = schema.field_with_name(name) {
        return Ok(field);
    }
    let lower = name.to_lowercase();
    let mut similar = schema.fields().iter();
    match (
        similar.find(|field| field.name().to_lowercase() == lower),
        similar.find(|field| field.name().to_lowercase() == lower),
    ) {
        (Some(field), None) => Ok(field),
        _ => {
            let names: Vec<_> = schema.fields().iter().map(|f| f.name().as_str()).collect();
            let names = names.join(", ");
            Err(Error::Invalid(format!(
                "there is no column {name:?}; the columns are {names}"
            )))
        }
    }
}

/// What a source's columns mean: geometry is `geoarrow.wkb` in `Binary` with its CRS, other types
/// are in their plain form, all may be null, and Quadlake's own coverings are left out.
pub fn resolve_schema(source: &Schema, options: &ReadOptions) -> Result<Schema> {
    let mut names = HashSet::new();
    if let Some(twice) = source.fields().iter().find(|f| !names.insert(f.name())) {
        return Err(Error::invalid("two columns have this name").in_column(twice.name()));
    }
    let geo = match GeoMetadata::of(source) {
        Err(_) if !options.geometry_columns.is_empty() => GeoMetadata::default(),
        geo => geo?,
    };
    let marked: Vec<&Field> = (options.geometry_columns.iter())
        .map(|name| find_column(source, name))
        .collect::<Result<_>>()?;

    let fields: Vec<Field> = (source.fields().iter())
        .filter(|field| !geo.is_own_covering(field.name()))
        .map(|field| {
            let is_marked = marked.contains(&field.as_ref());
            resolve_field(field, &geo, is_marked, options.crs.as_ref())
                .map_err(|error| error.in_column(field.name()))
        })
        .collect::<Result<_>>()?;
    if options.crs.is_some() && !fields.iter().any(is_geometry) {
        return Err(Error::invalid(
            "--crs needs a geometry column; mark one with --geometry",
        ));
    }

    let mut metadata = HashMap::new();
    if is_inferred(source) {
        metadata.insert(INFERRED_KEY.to_owned(), String::new());
    }
    if let Some(name) = geo.primary_column().or(primary_geometry(source)) {
        metadata.insert(PRIMARY_GEOMETRY_KEY.to_owned(), name.to_owned());
    }
    Ok(Schema::new_with_metadata(fields, metadata))
}

/// The column that the source of a resolved schema names as its main geometry.
pub fn primary_geometry(resolved: &Schema) -> Option<&str> {
    Some(resolved.metadata().get(PRIMARY_GEOMETRY_KEY)?)
}

/// The columns of a new table for input with this resolved schema.
pub fn table_schema(resolved: &Schema) -> Schema {
    if !is_inferred(resolved) {
        return Schema::new(resolved.fields().clone());
    }
    let fields = resolved.fields().iter().map(|field| null_as_text(field));
    Schema::new(fields.collect::<Vec<_>>())
}

pub(crate) fn is_inferred(schema: &Schema) -> bool {
    schema.metadata().contains_key(INFERRED_KEY)
}

pub(crate) fn geometry_type(field: &Field) -> Result<Option<GeometryType>> {
    GeometryType::from_field(field).map_err(Error::invalid)
}

fn resolve_field(
    field: &Field,
    geo: &GeoMetadata,
    is_marked: bool,
    given_crs: Option<&Crs>,
) -> Result<Field> {
    let plain = plain_field(field).with_nullable(true);
    let declared = geo.geometry_type(field.name(), || declared_type(field))?;
    let Some(mut geometry) = declared.or_else(|| is_marked.then(GeometryType::default)) else {
        return Ok(plain);
    };
    if !can_be_geometry(plain.data_type()) {
        return Err(Error::Invalid(format!(
            "geometry must be WKB (binary) or WKT (text), not {}",
            field.data_type()
        )));
    }
    match (&geometry.crs, given_crs) {
        (Some(own), Some(given)) if own != given => {
            return Err(Error::Invalid(format!(
                "its CRS is {own}, but --crs says {given}; --crs is for input that names none"
            )));
        }
        (None, given) => geometry.crs = given.cloned(),
        _ => {}
    }
    Ok(geometry.to_field(field.name(), DataType::Binary))
}

pub(crate) fn can_be_geometry(plain: &DataType) -> bool {
    matches!(plain, DataType::Binary | DataType::Utf8 | DataType::Null)
}

fn declared_type(field: &Field) -> Result<Option<GeometryType>> {
    match field.extension_type_name() {
        _ if is_geometry(field) => geometry_type(field),
        Some("geoarrow.wkt" | "ogc.wkb") => {
            let mut metadata = GeometryType::default().metadata();
            metadata.extend(
                (field.metadata().clone().into_iter()).filter(|(key, _)| !key.ends_with(":name")),
            );
            geometry_type(&field.clone().with_metadata(metadata))
        }
        Some(name) if name.starts_with("geoarrow.") && name != "geoarrow.box" => {
            Err(unsupported_encoding(name))
        }
        _ => Ok(None),
    }
}
