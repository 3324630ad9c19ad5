//! One feature, with its coordinates left as text.

use quadlake_geometry::crs::Crs;
use quadlake_geometry::wkb::{Kind, MAX_NESTING};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::cursor::{Cursor, Text};
use super::properties::{Properties, Property, read_properties};
use crate::{Error, Result};

pub(super) struct Feature<'a> {
    pub id: Property<'a>,
    pub properties: Properties<'a>,
    pub geometry: Option<Box<Object<'a>>>,
    pub crs: Option<Box<Value>>,
}

/// A feature or a geometry. Foreign members are skipped.
#[derive(Default)]
pub(super) struct Object<'a> {
    kind: Option<Text<'a>>,
    id: Option<Property<'a>>,
    properties: Option<Properties<'a>>,
    geometry: Option<Box<Object<'a>>>,
    pub coordinates: Option<&'a [u8]>,
    pub geometries: Option<Vec<Object<'a>>>,
    crs: Option<Box<Value>>,
}

impl<'a> Feature<'a> {
    /// Reads the feature or bare geometry that `text` starts with, and says how long it is.
    pub fn parse(text: &'a [u8]) -> Result<(Self, usize)> {
        let mut cursor = Cursor { rest: text };
        let mut object = Object::read(&mut cursor, 0)?;
        let (id, properties) = (object.id.take(), object.properties.take());
        let crs = object.crs.take();
        let mut geometry = match object.kind.as_deref() {
            Some(b"Feature") => object.geometry,
            _ => object.kind().map(|_| Some(object.into()))?,
        };
        let feature = Self {
            id: id.unwrap_or_default(),
            properties: properties.unwrap_or_default(),
            crs: geometry.as_mut().and_then(|own| own.crs.take()).or(crs),
            geometry,
        };
        Ok((feature, text.len() - cursor.rest.len()))
    }
}

impl<'a> Object<'a> {
    fn read(cursor: &mut Cursor<'a>, depth: usize) -> Result<Self> {
        if depth > MAX_NESTING + 1 {
            let cause = format!("collections nest more than {MAX_NESTING} deep");
            return Err(Error::Invalid(cause));
        }
        let mut own = Self::default();
        cursor.members("a GeoJSON object", |cursor, key| {
            let is_repeated = match &*key {
                _ if cursor.accept_null() => false,
                b"type" => own.kind.replace(cursor.string()?).is_some(),
                b"id" => own.id.replace(Property::read(cursor)?).is_some(),
                b"properties" => own.properties.replace(read_properties(cursor)?).is_some(),
                b"geometry" => {
                    let geometry = Self::read(cursor, depth + 1)?;
                    own.geometry.replace(geometry.into()).is_some()
                }
                b"coordinates" => own
                    .coordinates
                    .replace(cursor.unparsed_numbers()?)
                    .is_some(),
                b"geometries" => {
                    let mut parts = Vec::new();
                    cursor.items("an array of geometries", |cursor| {
                        Self::read(cursor, depth + 1).map(|part| parts.push(part))
                    })?;
                    own.geometries.replace(parts).is_some()
                }
                b"crs" => own.crs.replace(cursor.value()?).is_some(),
                _ => cursor.value::<IgnoredAny>().map(|_| false)?,
            };
            match is_repeated {
                true => Err(Error::Invalid(format!(
                    "it has two \"{}\" members",
                    key.escape_ascii()
                ))),
                false => Ok(()),
            }
        })?;
        Ok(own)
    }

    pub fn kind(&self) -> Result<Kind> {
        let name = self.kind.as_deref();
        let name = name.ok_or_else(|| Error::invalid("it is not GeoJSON: it has no \"type\""))?;
        let kind = Kind::ALL
            .into_iter()
            .find(|kind| kind.name().as_bytes() == name);
        let shown = || String::from_utf8_lossy(&name[..name.len().min(40)]);
        kind.ok_or_else(|| Error::Invalid(format!("{:?} is not a GeoJSON type", shown())))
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
