//! GeoJSON geometries to WKB.

use super::{Cursor, Invalid, Object, Result};
use crate::wkb::{Dimensions, Kind, Position, Writer};

const ARRAY: &str = "an array of coordinates";

/// Keeps its buffer from one geometry to the next.
#[derive(Default)]
pub struct Encoder {
    is_like_postgis: bool,
    /// The ordinates after x and y: how many are written, and the most that a position has.
    written: usize,
    found: usize,
    wkb: Vec<u8>,
}

impl Encoder {
    /// Drops M, takes a null height for none, and accepts lines and rings that are short or open.
    pub fn like_postgis() -> Self {
        Self {
            is_like_postgis: true,
            ..Self::default()
        }
    }

    /// A third ordinate is Z and a fourth is M. Positions that lack one that others have get 0.
    pub fn encode(&mut self, geometry: &Object) -> Result<&[u8]> {
        // Most geometries have the dimensions of the one before.
        loop {
            self.wkb.clear();
            self.found = 0;
            self.object(geometry)?;
            if std::mem::replace(&mut self.written, self.found) == self.found {
                return Ok(&self.wkb);
            }
        }
    }

    #[inline]
    fn writer(&mut self) -> Writer<'_> {
        let dimensions = Dimensions::new(self.written > 0, self.written > 1);
        Writer::new(&mut self.wkb, dimensions)
    }

    fn object(&mut self, geometry: &Object) -> Result<()> {
        let kind = geometry.kind()?;
        let missing = |member| Invalid(format!("the {kind} has no {member:?}"));
        if kind == Kind::GeometryCollection {
            let parts = geometry.geometries.as_ref();
            let parts = parts.ok_or_else(|| missing("geometries"))?;
            self.writer().collection(kind, parts.len());
            return parts.iter().try_for_each(|part| self.object(part));
        }
        let rest = geometry.coordinates.ok_or_else(|| missing("coordinates"))?;
        let mut cursor = Cursor { rest };
        let read = self.coordinates(kind, &mut cursor);
        read.and_then(|()| match cursor.peek() {
            None => Ok(()),
            Some(_) => Err(cursor.unexpected("the end of the coordinates")),
        })
        .map_err(|error| Invalid(format!("{kind}: {error}")))
    }

    fn coordinates(&mut self, kind: Kind, cursor: &mut Cursor) -> Result<()> {
        self.writer().header(kind);
        match (kind, kind.part_kind()) {
            (_, Some(part)) => self.counted(cursor, |own, cursor| own.coordinates(part, cursor)),
            (Kind::Point, _) => self.position(cursor, true).map(drop),
            (Kind::LineString, _) => self.sequence(cursor, false),
            _ => self.counted(cursor, |own, cursor| own.sequence(cursor, true)),
        }
    }

    #[inline]
    fn counted(
        &mut self,
        cursor: &mut Cursor,
        mut item: impl FnMut(&mut Self, &mut Cursor) -> Result<()>,
    ) -> Result<()> {
        let (place, mut count) = (self.writer().reserve_count(), 0);
        cursor.items(ARRAY, |cursor| {
            count += 1;
            item(self, cursor)
        })?;
        self.writer().set_count(place, count);
        Ok(())
    }

    fn sequence(&mut self, cursor: &mut Cursor, is_ring: bool) -> Result<()> {
        let (mut first, mut last, mut count) = (None, None, 0);
        self.counted(cursor, |own, cursor| {
            last = Some(own.position(cursor, false)?);
            (first, count) = (first.or(last), count + 1);
            Ok(())
        })?;
        // GEOS cannot read these, so neither could most users of the table's files.
        let cause = match (is_ring, count) {
            _ if self.is_like_postgis => return Ok(()),
            (false, 1) => "a line needs two or more positions",
            (true, _) if first != last => "a ring must end where it starts",
            (true, 1 | 2) => "a ring has too few positions",
            _ => return Ok(()),
        };
        Err(Invalid(cause.into()))
    }

    /// Gives its x and y.
    #[inline]
    fn position(&mut self, cursor: &mut Cursor, may_be_empty: bool) -> Result<[f64; 2]> {
        let (mut vertex, mut len) = ([0.0; 4], 0);
        cursor.items(ARRAY, |cursor| {
            match (vertex.get_mut(len), cursor.float()?) {
                (Some(slot), Some(ordinate)) => *slot = ordinate,
                // GPS exports write a missing height as null.
                (Some(slot), None) if len >= 2 => *slot = f64::NAN,
                _ => return Err(Invalid("a position must be two to four numbers".into())),
            }
            len += 1;
            Ok(())
        })?;
        match len {
            0 if may_be_empty => vertex = [f64::NAN; 4],
            0 | 1 => return Err(Invalid("a position needs both x and y".into())),
            3.. if self.is_like_postgis && vertex[2].is_nan() => vertex[2] = 0.0,
            3.. if self.is_like_postgis => self.found = 1,
            _ => self.found = self.found.max(len - 2),
        }
        let [x, y, z, m] = vertex;
        self.writer().vertex(Position { x, y, z, m });
        Ok([x, y])
    }
}
