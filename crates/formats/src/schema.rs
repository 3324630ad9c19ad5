//! From the schema that a source declares to that of a table: which columns are geometry, and in
//! which CRS.

use std::collections::{HashMap, HashSet};

use arrow::datatypes::{DataType, Field, Schema};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::{GeometryType, is_geometry};
use quadlake_geometry::native;
use quadlake_raster::field::is_raster;
use serde::{Deserialize, Serialize};

use crate::geo_metadata::GeoMetadata;
use crate::source::{GEOMETRY_COLUMN, free_name};
use crate::types::{Inferred, null_as_text, plain_field};
use crate::{Error, ReadOptions, Result};

/// Set in the metadata of a schema that was inferred from values, as GeoJSON's is.
const INFERRED_KEY: &str = "quadlake:inferred";
pub(crate) const PRIMARY_GEOMETRY_KEY: &str = "quadlake:primary_geometry";
pub(crate) const FEATURE_ID_KEY: &str = "quadlake:feature_id";
/// With a column's name after it, the key of its [`Making`] in a resolved schema.
const MAKING_KEY: &str = "quadlake:making:";

/// How a geometry column is made from its source, if that takes more than reading WKB or WKT.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Making {
    /// The kind of which the source holds nested coordinates.
    pub native: Option<String>,
    /// The columns of x and y.
    pub points: Option<[String; 2]>,
    /// The CRS that it is transformed from.
    pub from_crs: Option<String>,
}

impl Making {
    pub fn of(resolved: &Schema, column: &str) -> Result<Self> {
        let text = resolved.metadata().get(&format!("{MAKING_KEY}{column}"));
        text.map_or(Ok(Self::default()), |text| {
            serde_json::from_str(text).map_err(Error::invalid)
        })
    }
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

    let mut metadata = HashMap::new();
    if let Some(inferred) = source.metadata().get(INFERRED_KEY) {
        metadata.insert(INFERRED_KEY.to_owned(), inferred.clone());
    }
    if let Some(name) = geo.primary_column().or(primary_geometry(source)) {
        metadata.insert(PRIMARY_GEOMETRY_KEY.to_owned(), name.to_owned());
    }
    let mut fields = Vec::new();
    for field in (source.fields().iter()).filter(|field| !geo.is_own_covering(field.name())) {
        let resolved = declared_geometry(field, &geo, marked.contains(&field.as_ref()));
        let resolved = resolved.and_then(|geometry| match geometry {
            Some((own, making)) => {
                geometry_field(field.name(), own, making, options, &mut metadata)
            }
            None if is_raster(field) => crate::geotiff::resolve_field(field, options),
            None => Ok(plain_field(field).with_nullable(true)),
        });
        fields.push(resolved.map_err(|error| error.in_column(field.name()))?);
    }
    if let Some([x, y]) = &options.point_columns {
        let own_name = |name| find_column(source, name).map(|field| field.name().clone());
        let making = Making {
            points: Some([own_name(x)?, own_name(y)?]),
            ..Making::default()
        };
        let name = free_name(GEOMETRY_COLUMN, |name| find_column(source, name).is_ok());
        let points = GeometryType::planar(Some(options.crs.clone().unwrap_or(Crs::WGS84)));
        fields.push(geometry_field(
            &name,
            points,
            making,
            options,
            &mut metadata,
        )?);
        metadata.insert(PRIMARY_GEOMETRY_KEY.to_owned(), name);
    }
    for (flag, crs) in [("--crs", &options.crs), ("--to-crs", &options.to_crs)] {
        if crs.is_some() && !fields.iter().any(is_geometry) {
            return Err(Error::Invalid(format!(
                "{flag} needs a geometry column; mark one with --geometry, or --lon and --lat"
            )));
        }
    }
    Ok(Schema::new_with_metadata(fields, metadata))
}

/// The column that the source of a resolved schema names as its main geometry.
pub fn primary_geometry(resolved: &Schema) -> Option<&str> {
    Some(resolved.metadata().get(PRIMARY_GEOMETRY_KEY)?)
}

/// The column that numbers the features in the source of a resolved schema.
pub fn feature_id(resolved: &Schema) -> Option<&str> {
    Some(resolved.metadata().get(FEATURE_ID_KEY)?)
}

/// The columns of a new table for input with this resolved schema.
pub fn table_schema(resolved: &Schema) -> Schema {
    if inference(resolved) == Inferred::No {
        return Schema::new(resolved.fields().clone());
    }
    let fields = resolved.fields().iter().map(|field| null_as_text(field));
    Schema::new(fields.collect::<Vec<_>>())
}

pub(crate) fn inference(schema: &Schema) -> Inferred {
    match schema.metadata().get(INFERRED_KEY).map(String::as_str) {
        None => Inferred::No,
        Some("text") => Inferred::FromText,
        Some(_) => Inferred::FromJson,
    }
}

pub(crate) fn mark_inferred(mut schema: Schema, inferred: Inferred) -> Schema {
    let from = if inferred == Inferred::FromText {
        "text"
    } else {
        "json"
    };
    schema.metadata.insert(INFERRED_KEY.into(), from.into());
    schema
}

pub(crate) fn geometry_type(field: &Field) -> Result<Option<GeometryType>> {
    GeometryType::from_field(field).map_err(Error::invalid)
}

pub(crate) fn can_be_geometry(plain: &DataType) -> bool {
    matches!(plain, DataType::Binary | DataType::Utf8 | DataType::Null)
}

/// The CRS of a file that gives an authority's code, a definition, both or neither.
pub(crate) fn crs_of(code: Option<&str>, definition: Option<&str>) -> Result<Option<Crs>> {
    // So ESRI's and GDAL's writers say that they do not know it.
    let is_known = |text: &&str| {
        !["LOCAL_CS", "ENGCRS"]
            .iter()
            .any(|local| text.starts_with(local))
    };
    let definition = definition.filter(|text| !text.is_empty()).filter(is_known);
    let crs = match code.map(Crs::parse) {
        None | Some(Err(_)) if definition.is_some() => definition.map(Crs::parse),
        by_code => by_code,
    };
    crs.transpose().map_err(Error::invalid)
}

fn declared_geometry(
    field: &Field,
    geo: &GeoMetadata,
    is_marked: bool,
) -> Result<Option<(GeometryType, Making)>> {
    let extension = field.extension_type_name().and_then(|name| match name {
        "ogc.wkb" => Some("wkb"),
        name => name.strip_prefix("geoarrow.").filter(|&name| name != "box"),
    });
    let own = || match extension {
        None => Ok(None),
        Some(_) => {
            let mut metadata = field.metadata().clone();
            let wkb = GeometryType::default().metadata().into_iter();
            metadata.extend(wkb.filter(|(key, _)| key.ends_with(":name")));
            geometry_type(&field.clone().with_metadata(metadata))
        }
    };
    let declared = geo.geometry_type(field.name(), own)?;
    let Some(geometry) = declared.or_else(|| is_marked.then(GeometryType::default)) else {
        return Ok(None);
    };
    let is_serialized = can_be_geometry(plain_field(field).data_type());
    let encoding = geo.encoding(field.name()).or(extension);
    let native = match encoding.filter(|own| !["wkb", "wkt"].contains(&&*own.to_lowercase())) {
        Some(kind) if native::kind_named(kind).is_some() => Some(kind),
        Some(other) => {
            let cause =
                format!("the geometry encoding {other:?} is not supported; write it as WKB");
            return Err(Error::Invalid(cause));
        }
        None if is_serialized => None,
        None if matches!(field.data_type(), DataType::Struct(_)) => Some("point"),
        None => {
            let own = field.data_type();
            return Err(Error::Invalid(format!(
                "geometry must be WKB (binary) or WKT (text), not {own}"
            )));
        }
    };
    let making = Making {
        native: native.map(String::from),
        ..Making::default()
    };
    Ok(Some((geometry, making)))
}

/// Applies `--crs` and `--to-crs`, and notes the making in the schema's metadata.
fn geometry_field(
    name: &str,
    mut geometry: GeometryType,
    mut making: Making,
    options: &ReadOptions,
    metadata: &mut HashMap<String, String>,
) -> Result<Field> {
    match (&geometry.crs, &options.crs) {
        (Some(own), Some(given)) if own != given => {
            return Err(Error::Invalid(format!(
                "its CRS is {own}, but --crs says {given}; --crs is for input that names none, \
                 and --to-crs transforms"
            )));
        }
        (None, given) => geometry.crs = given.clone(),
        _ => {}
    }
    if let Some(to) = options
        .to_crs
        .as_ref()
        .filter(|&to| Some(to) != geometry.crs.as_ref())
    {
        let unknown = || Error::invalid("--to-crs needs to know its CRS; give that with --crs");
        let from = geometry.crs.replace(to.clone()).ok_or_else(unknown)?;
        making.from_crs = Some(
            from.epsg()
                .map_or_else(|| from.to_projjson().to_string(), |code| code.to_string()),
        );
    }
    if making != Making::default() {
        let text = serde_json::to_string(&making).map_err(Error::invalid)?;
        metadata.insert(format!("{MAKING_KEY}{name}"), text);
    }
    Ok(geometry.to_field(name, DataType::Binary))
}
