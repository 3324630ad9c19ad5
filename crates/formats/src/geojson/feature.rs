//! One feature, with its coordinates left as text. Foreign members are skipped.

use quadlake_geometry::crs::Crs;
use quadlake_geometry::geojson::{Cursor, Object};
use serde_json::Value;

use super::properties::{Properties, Property, read_properties};
use crate::{Error, Result};

pub(super) struct Feature<'a> {
    pub id: Property<'a>,
    pub properties: Properties<'a>,
    pub geometry: Option<Object<'a>>,
    pub crs: Option<Box<Value>>,
}

impl<'a> Feature<'a> {
    /// Reads the feature or bare geometry that `text` starts with, and says how long it is.
    pub fn parse(text: &'a [u8]) -> Result<(Self, usize)> {
        let mut cursor = Cursor { rest: text };
        let (mut id, mut properties, mut geometry) = (None, None, None);
        let (mut crs, mut inner_crs) = (None, None);
        let object = Object::read(&mut cursor, |cursor, key| {
            Ok(match key {
                b"id" => id.replace(Property::read(cursor)?).is_some(),
                b"properties" => properties.replace(read_properties(cursor)?).is_some(),
                b"geometry" => {
                    let inner = Object::read(cursor, |cursor, key| match key {
                        b"crs" => Ok(inner_crs.replace(cursor.value()?).is_some()),
                        _ => cursor.skip().map(|()| false),
                    })?;
                    geometry.replace(inner).is_some()
                }
                b"crs" => crs.replace(cursor.value()?).is_some(),
                _ => cursor.skip().map(|()| false)?,
            })
        })?;
        let (geometry, crs) = match object.name.as_deref() {
            Some(b"Feature") => (geometry, inner_crs.or(crs)),
            _ => object.kind().map(|_| (Some(object), crs))?,
        };
        let feature = Self {
            id: id.unwrap_or_default(),
            properties: properties.unwrap_or_default(),
            geometry,
            crs,
        };
        Ok((feature, text.len() - cursor.rest.len()))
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
