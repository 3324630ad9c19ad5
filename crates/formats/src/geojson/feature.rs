//! One feature, with its coordinates left as text.

use std::borrow::Cow;

use quadlake_geometry::crs::Crs;
use quadlake_geometry::wkb::Kind;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::properties::Properties;
use crate::{Error, Result};

pub(super) struct Feature<'a> {
    pub id: Value,
    pub properties: Properties<'a>,
    pub geometry: Option<Object<'a>>,
    pub crs: Option<Value>,
}

/// A feature or a geometry. Foreign members are skipped.
#[derive(Deserialize)]
#[serde(expecting = "a GeoJSON object")]
pub(super) struct Object<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    #[serde(default)]
    id: Value,
    #[serde(default, borrow)]
    properties: Properties<'a>,
    geometry: Option<Box<Object<'a>>>,
    #[serde(borrow)]
    pub coordinates: Option<&'a RawValue>,
    pub geometries: Option<Vec<Object<'a>>>,
    crs: Option<Value>,
}

impl<'a> Feature<'a> {
    /// Reads the feature or bare geometry that `text` starts with, and says how long it is.
    pub fn parse(text: &'a [u8]) -> Result<(Self, usize)> {
        let mut objects = Deserializer::from_slice(text).into_iter::<Object>();
        let object = objects.next().transpose().map_err(json_error)?;
        let mut object = object.ok_or_else(|| Error::invalid("the feature is missing"))?;
        let (id, properties, crs) = (
            object.id.take(),
            std::mem::take(&mut object.properties),
            object.crs.take(),
        );
        let mut geometry = match object.kind.as_ref() {
            "Feature" => object.geometry.map(|geometry| *geometry),
            _ => object.kind().map(|_| Some(object))?,
        };
        let crs = geometry.as_mut().and_then(|own| own.crs.take()).or(crs);
        let feature = Self {
            id,
            properties,
            geometry,
            crs,
        };
        Ok((feature, objects.byte_offset()))
    }
}

impl Object<'_> {
    pub fn kind(&self) -> Result<Kind> {
        let kind = Kind::ALL.into_iter().find(|kind| kind.name() == self.kind);
        kind.ok_or_else(|| Error::Invalid(format!("{:.40?} is not a GeoJSON type", self.kind)))
    }
}

/// Reads the `crs` member of the 2008 specification, or of the drafts before it.
pub(super) fn legacy_crs(member: &Value) -> Result<Crs> {
    let properties = &member["properties"];
    let named = [
        &properties["name"],
        &properties["urn"],
        &properties["code"],
        member,
    ];
    let name = named.into_iter().find_map(|name| match name {
        Value::String(name) => Some(name.clone()),
        Value::Number(code) => Some(code.to_string()),
        _ => None,
    });
    let unnamed = || Error::invalid("the \"crs\" member names no CRS; remove it and give --crs");
    Crs::parse(&name.ok_or_else(unnamed)?).map_err(Error::invalid)
}

/// Drops serde_json's line and column, which count from the start of the value, not of the file.
pub(super) fn json_error(error: serde_json::Error) -> Error {
    let text = error.to_string();
    let cause = text.rsplit_once(" at line ").map_or(&*text, |both| both.0);
    let hint = match cause {
        "invalid unicode code point" => " (GeoJSON must be UTF-8)",
        "expected value" => " (JSON has no NaN, Infinity, comments or trailing commas)",
        _ => "",
    };
    Error::Invalid(format!("invalid GeoJSON: {cause}{hint}"))
}
