//! A feature's properties.

use std::borrow::Cow;

use serde_json::{Number, Value};

use super::cursor::{Cursor, Text};
use crate::{Error, Result};

pub(super) type Properties<'a> = Vec<(Text<'a>, Property<'a>)>;

/// A third of the size of a [`Value`], and with no copy of a string.
#[derive(Clone, Default)]
pub(super) enum Property<'a> {
    #[default]
    Null,
    Boolean(bool),
    Number(Number),
    Text(Text<'a>),
    Nested(Box<Value>),
}

impl<'a> Property<'a> {
    #[inline]
    pub fn read(cursor: &mut Cursor<'a>) -> Result<Self> {
        Ok(match cursor.peek() {
            Some(b'"') => Self::Text(cursor.string()?),
            Some(b'-' | b'0'..=b'9') => Self::Number(cursor.number()?),
            Some(b'[' | b'{') => Self::Nested(cursor.value()?),
            _ => (cursor.value::<Option<bool>>()?).map_or(Self::Null, Self::Boolean),
        })
    }

    pub fn to_value(&self) -> Cow<'_, Value> {
        Cow::Owned(match self {
            Self::Null => Value::Null,
            Self::Boolean(value) => Value::Bool(*value),
            Self::Number(number) => Value::Number(number.clone()),
            Self::Text(text) => String::from_utf8_lossy(text).into(),
            Self::Nested(value) => return Cow::Borrowed(value),
        })
    }

    pub fn as_number(&self) -> Option<&Number> {
        match self {
            Self::Number(number) => Some(number),
            _ => None,
        }
    }
}

pub(super) fn read_properties<'a>(cursor: &mut Cursor<'a>) -> Result<Properties<'a>> {
    const WANTED: &str = "an object of \"properties\"";
    let mut properties = Vec::with_capacity(8);
    match cursor.peek() {
        // PHP and Lua write an empty object as an empty array.
        Some(b'[') => cursor.items(WANTED, |_| {
            Err(Error::invalid("\"properties\" must be an object"))
        })?,
        _ => cursor.members(WANTED, |cursor, key| {
            properties.push((key, Property::read(cursor)?));
            Ok(())
        })?,
    }
    Ok(properties)
}
