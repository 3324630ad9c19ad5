//! One GeoJSON object, with its coordinates left as text.

use super::{Cursor, Invalid, Result, Text};
use crate::wkb::{Kind, MAX_NESTING};

/// The members that make a geometry.
#[derive(Default)]
pub struct Object<'a> {
    /// The `type` member.
    pub name: Option<Text<'a>>,
    pub(super) coordinates: Option<&'a [u8]>,
    pub(super) geometries: Option<Vec<Object<'a>>>,
}

impl<'a> Object<'a> {
    /// Reads a text that holds one object and no more.
    pub fn parse(text: &'a str) -> Result<Self> {
        let mut cursor = Cursor {
            rest: text.as_bytes(),
        };
        let object = Self::read_part(&mut cursor, 0)?;
        match cursor.peek() {
            None => Ok(object),
            Some(_) => Err(cursor.unexpected("the end of the text")),
        }
    }

    /// `other` takes the key of each other member that is not null. It reads or skips the value,
    /// and says whether it has had that member before.
    #[inline]
    pub fn read(
        cursor: &mut Cursor<'a>,
        other: impl FnMut(&mut Cursor<'a>, &[u8]) -> Result<bool>,
    ) -> Result<Self> {
        Self::read_at(cursor, 0, other)
    }

    fn read_part(cursor: &mut Cursor<'a>, depth: usize) -> Result<Self> {
        Self::read_at(cursor, depth, |cursor, _| cursor.skip().map(|()| false))
    }

    #[inline]
    fn read_at(
        cursor: &mut Cursor<'a>,
        depth: usize,
        mut other: impl FnMut(&mut Cursor<'a>, &[u8]) -> Result<bool>,
    ) -> Result<Self> {
        let mut own = Self::default();
        cursor.members("a GeoJSON object", |cursor, key| {
            let is_repeated = match &*key {
                _ if cursor.accept_null() => false,
                b"type" => own.name.replace(cursor.string()?).is_some(),
                b"coordinates" => (own.coordinates.replace(cursor.unparsed_numbers()?)).is_some(),
                b"geometries" if depth == MAX_NESTING => {
                    let cause = format!("collections nest more than {MAX_NESTING} deep");
                    return Err(Invalid(cause));
                }
                b"geometries" => {
                    let mut parts = Vec::new();
                    cursor.items("an array of geometries", |cursor| {
                        Self::read_part(cursor, depth + 1).map(|part| parts.push(part))
                    })?;
                    own.geometries.replace(parts).is_some()
                }
                key => other(cursor, key)?,
            };
            let twice = || Invalid(format!("it has two \"{}\" members", key.escape_ascii()));
            (!is_repeated).then_some(()).ok_or_else(twice)
        })?;
        Ok(own)
    }

    /// As in PostGIS and GDAL, the letter case of its name does not matter.
    #[inline]
    pub fn kind(&self) -> Result<Kind> {
        let name = self.name.as_deref();
        let name = name.ok_or_else(|| Invalid("it is not GeoJSON: it has no \"type\"".into()))?;
        let is_named = |kind: &Kind| name.eq_ignore_ascii_case(kind.name().as_bytes());
        let shown = || String::from_utf8_lossy(&name[..name.len().min(40)]);
        (Kind::ALL.into_iter().find(is_named))
            .ok_or_else(|| Invalid(format!("{:?} is not a GeoJSON type of geometry", shown())))
    }
}
