//! A feature's properties.

use std::borrow::Cow;

use quadlake_geometry::geojson::{Cursor, Invalid, Text};
use serde_json::{Number, Value};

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
    pub fn read(cursor: &mut Cursor<'a>) -> Result<Self, Invalid> {
        Ok(match cursor.peek() {
            Some(b'"') => Self::Text(cursor.string()?),
            Some(b'-' | b'0'..=b'9') => Self::read_number(cursor)?,
            Some(b'[' | b'{') => Self::Nested(cursor.value()?),
            _ => (cursor.value::<Option<bool>>()?).map_or(Self::Null, Self::Boolean),
        })
    }

    /// A whole number that no type would give back is kept as text.
    #[inline]
    fn read_number(cursor: &mut Cursor<'a>) -> Result<Self, Invalid> {
        let before = cursor.rest;
        let number = cursor.number()?;
        let text = &before[..before.len() - cursor.rest.len()];
        let is_rounded = |float: f64| {
            float.abs() >= i64::MAX as f64
                && text[1..].iter().all(u8::is_ascii_digit)
                && float.to_string().as_bytes() != text
        };
        Ok(
            match number.is_f64() && number.as_f64().is_some_and(is_rounded) {
                true => Self::Text(text.into()),
                false => Self::Number(number),
            },
        )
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

pub(super) fn read_properties<'a>(cursor: &mut Cursor<'a>) -> Result<Properties<'a>, Invalid> {
    const WANTED: &str = "an object of \"properties\"";
    let mut properties = Vec::with_capacity(8);
    match cursor.peek() {
        // PHP and Lua write an empty object as an empty array.
        Some(b'[') => cursor.items(WANTED, |_| {
            Err(Invalid("\"properties\" must be an object".into()))
        })?,
        _ => cursor.members(WANTED, |cursor, key| {
            properties.push((key, Property::read(cursor)?));
            Ok(())
        })?,
    }
    Ok(properties)
}
