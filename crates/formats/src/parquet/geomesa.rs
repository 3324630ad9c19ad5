//! The Parquet files of GeoMesa's FileSystem store, whose types are in a schema of its own.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Fields, Schema, TimeUnit};
use quadlake_geometry::native;
use serde_json::{Value, json};

use crate::schema::PRIMARY_GEOMETRY_KEY;
use crate::types::with_extension;
use crate::{Error, InputFile, Result};

pub(super) const ID_COLUMN: &str = "__fid__";
const SPECIFICATION_KEY: &str = "geomesa.fs.sft.spec";
/// How many folders of partitions may lie between a store and its files.
const MAX_PARTITION_DEPTH: usize = 8;

struct Attribute {
    name: String,
    /// As GeoMesa names it, such as `Date` or `MultiPolygon`.
    kind: String,
    srid: Option<String>,
    is_default: bool,
}

/// The same columns under their own names and types, if the file is GeoMesa's.
pub(super) fn declare(schema: Schema, file: &InputFile) -> Result<Schema> {
    let attributes = match schema.metadata().get(SPECIFICATION_KEY) {
        Some(text) => from_specification(text),
        None if schema.fields().find(ID_COLUMN).is_some() => from_store(file)?,
        None => Vec::new(),
    };
    if attributes.is_empty() {
        return Ok(schema);
    }
    refuse_changes(file.name())?;
    let mut declared = Schema::empty();
    let fields = schema.fields().iter().map(|field| {
        let is_own =
            |own: &&Attribute| own.name == *field.name() || escaped(&own.name) == *field.name();
        let Some(own) = attributes.iter().find(is_own) else {
            return match field.name().as_str() {
                ID_COLUMN => Field::new(ID_COLUMN, DataType::Utf8, true),
                _ => field.as_ref().clone(),
            };
        };
        let field = field.as_ref().clone().with_name(&own.name);
        let is_native = native::kind_named(&own.kind).is_some();
        let encoding = match (own.kind.as_str(), field.data_type()) {
            ("Date", DataType::Int64) => {
                return field.with_data_type(DataType::Timestamp(
                    TimeUnit::Millisecond,
                    Some("UTC".into()),
                ));
            }
            ("UUID", DataType::FixedSizeBinary(16)) => {
                return with_extension(field, "arrow.uuid", String::new());
            }
            ("Geometry" | "GeometryCollection", _) => "wkb",
            (_, DataType::Binary) if is_native => "wkb",
            (kind, _) if is_native => kind,
            _ => return field,
        };
        if own.is_default {
            declared
                .metadata
                .insert(PRIMARY_GEOMETRY_KEY.into(), own.name.clone());
        }
        let details = json!({"crs": own.srid.as_deref().unwrap_or("4326")}).to_string();
        with_extension(
            field,
            &format!("geoarrow.{}", encoding.to_lowercase()),
            details,
        )
    });
    declared.fields = fields.collect::<Fields>();
    Ok(declared)
}

/// Reads `name:String,tags:Map[String,Long],*geom:Point:srid=4326;user.data='...'`.
fn from_specification(text: &str) -> Vec<Attribute> {
    let (mut depth, mut is_quoted) = (0, false);
    let is_comma = |letter| {
        match letter {
            '\'' => is_quoted = !is_quoted,
            '[' => depth += 1,
            ']' => depth -= 1,
            _ => {}
        }
        letter == ',' && depth == 0 && !is_quoted
    };
    let attribute = |text: &str| {
        let mut parts = text.trim().split(':');
        let (name, kind) = (parts.next()?, parts.next()?);
        Some(Attribute {
            name: name.trim_start_matches('*').into(),
            kind: kind.into(),
            srid: parts
                .find_map(|option| option.strip_prefix("srid="))
                .map(String::from),
            is_default: name.starts_with('*'),
        })
    };
    let attributes = text.split(';').next().unwrap_or_default();
    attributes.split(is_comma).filter_map(attribute).collect()
}

/// Old versions keep the schema only in the store's `metadata/storage.json`.
fn from_store(file: &InputFile) -> Result<Vec<Attribute>> {
    let name = file.name();
    let folders = name.rmatch_indices('/').map(|(at, _)| &name[..=at]);
    let current = (!name.contains("://") && !name.starts_with('/')).then_some("");
    for folder in folders.chain(current).take(MAX_PARTITION_DEPTH) {
        let storage = match file.neighbour(&format!("{folder}metadata/storage.json")) {
            Ok(Some(storage)) => storage.read(0..16 << 20)?,
            Ok(None) if !folder.ends_with("//") => continue,
            Err(error @ Error::At { .. }) => return Err(error),
            _ => break,
        };
        let malformed = |error| Error::invalid(error).at("the store's metadata/storage.json");
        let storage: Value = serde_json::from_slice(&storage).map_err(malformed)?;
        let attribute = |own: &Value| {
            Some(Attribute {
                name: own["name"].as_str()?.into(),
                kind: own["type"].as_str()?.into(),
                srid: own["srid"].as_str().map(String::from),
                is_default: own["default"] == "true",
            })
        };
        let all = storage["feature-type"]["attributes"]
            .as_array()
            .into_iter()
            .flatten();
        return Ok(all.filter_map(attribute).collect());
    }
    Ok(Vec::new())
}

/// Each byte that is no letter or digit is `_` and two hexadecimal digits.
fn escaped(name: &str) -> String {
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => format!("_{byte:02x}"),
    };
    name.bytes().map(escape).collect()
}

/// A file's name ends in a letter for what it does to the store, and 32 digits.
fn refuse_changes(name: &str) -> Result<()> {
    let own = name.rsplit(['/', '_']).next().unwrap_or_default();
    match own.strip_suffix(".parquet").map(str::as_bytes) {
        Some([b'M' | b'D', id @ ..]) if id.len() == 32 && id.iter().all(u8::is_ascii_hexdigit) => {
            Err(Error::invalid(
                "it modifies or deletes features of other files; run `geomesa-fs compact` first",
            ))
        }
        _ => Ok(()),
    }
}

/// Old versions write each id as a list of one.
pub(super) fn ids(column: &ArrayRef) -> Result<ArrayRef> {
    let Some(lists) = column.as_list_opt::<i32>() else {
        return Ok(Arc::clone(column));
    };
    let spans = lists.offsets().windows(2);
    let firsts: UInt32Array = spans
        .map(|span| (span[0] < span[1]).then_some(span[0] as u32))
        .collect();
    Ok(take(lists.values(), &firsts, None)?)
}
