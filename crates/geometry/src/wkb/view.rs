//! A validated view of one geometry.

use super::header::Header;
use super::{Coords, Dimensions, Kind, MAX_NESTING, Role, WkbError};
use crate::Bbox;

/// A geometry whose structure has been checked, so that reading it cannot fail.
///
/// Only the encoding is checked: rings may be short, open or self-crossing.
#[derive(Clone, Copy, Debug)]
pub struct Wkb<'a> {
    bytes: &'a [u8],
    /// The bytes after the header.
    body: &'a [u8],
    header: Header,
}

impl<'a> Wkb<'a> {
    /// Checks ISO WKB or EWKB of either byte order, without reading the vertices.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, WkbError> {
        Self::parse_visiting(bytes, &mut |_, _| {})
    }

    #[inline]
    pub(super) fn parse_visiting(
        mut bytes: &'a [u8],
        visit: &mut impl FnMut(Role, Coords<'a>),
    ) -> Result<Self, WkbError> {
        let wkb = Self::read(&mut bytes, 0, visit)?;
        match bytes.len() {
            0 => Ok(wkb),
            extra => Err(WkbError::TrailingBytes(extra)),
        }
    }

    /// Takes one geometry off the front of `input`.
    #[inline(always)]
    fn read(
        input: &mut &'a [u8],
        depth: usize,
        visit: &mut impl FnMut(Role, Coords<'a>),
    ) -> Result<Self, WkbError> {
        let bytes = *input;
        let header = Header::read(input)?;
        let body = *input;
        match header.kind {
            Kind::Point => visit(Role::Point, header.read_point(input)?),
            Kind::LineString => visit(Role::Line, header.read_sequence(input)?),
            Kind::Polygon => {
                for ring in 0..header.read_count(input)? {
                    let role = if ring == 0 { Role::Shell } else { Role::Hole };
                    visit(role, header.read_sequence(input)?);
                }
            }
            _ => Self::read_parts(input, &header, depth, visit)?,
        }
        Ok(Self {
            bytes: &bytes[..bytes.len() - input.len()],
            body: &body[..body.len() - input.len()],
            header,
        })
    }

    fn read_parts(
        input: &mut &'a [u8],
        header: &Header,
        depth: usize,
        visit: &mut impl FnMut(Role, Coords<'a>),
    ) -> Result<(), WkbError> {
        if depth == MAX_NESTING {
            return Err(WkbError::TooDeep);
        }
        let parent = header.kind;
        for _ in 0..header.read_count(input)? {
            let part = Self::read(input, depth + 1, visit)?.kind();
            if parent.part_kind().is_some_and(|expected| part != expected) {
                return Err(WkbError::WrongPart { parent, part });
            }
        }
        Ok(())
    }

    /// The geometry's bytes, as given.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        self.header.kind
    }

    #[inline]
    pub fn dimensions(&self) -> Dimensions {
        self.header.dimensions
    }

    /// The SRID of EWKB that has one.
    #[inline]
    pub fn srid(&self) -> Option<i32> {
        self.header.srid
    }

    /// The vertices of a point (none if it is empty) or line; none for other kinds.
    #[inline]
    pub fn coords(&self) -> Coords<'a> {
        let mut body = self.body;
        let coords = match self.kind() {
            Kind::Point => self.header.read_point(&mut body).ok(),
            Kind::LineString => self.header.read_sequence(&mut body).ok(),
            _ => None,
        };
        coords.unwrap_or(self.header.no_coords())
    }

    /// The shell and then the holes of a polygon; none for other kinds.
    #[inline]
    pub fn rings(&self) -> Rings<'a> {
        let (remaining, input) = self.elements(self.kind() == Kind::Polygon);
        Rings {
            input,
            remaining,
            header: self.header,
        }
    }

    /// The direct parts of a multi-geometry or collection; none for other kinds.
    #[inline]
    pub fn parts(&self) -> Parts<'a> {
        let (remaining, input) = self.elements(self.kind().is_collection());
        Parts { input, remaining }
    }

    /// Visits every coordinate sequence at any depth, in order.
    #[inline]
    pub fn for_each_sequence(&self, mut visit: impl FnMut(Role, Coords<'a>)) {
        let checked_by_parse = Self::read(&mut { self.bytes }, 0, &mut visit);
        debug_assert!(checked_by_parse.is_ok());
    }

    /// The box of the vertices. NaN ordinates are skipped.
    #[inline]
    pub fn bbox(&self) -> Bbox {
        let mut bbox = Bbox::EMPTY;
        self.for_each_sequence(|_, coords| bbox = bbox.union(&coords.bbox()));
        bbox
    }

    #[inline]
    pub fn vertex_count(&self) -> usize {
        let mut count = 0;
        self.for_each_sequence(|_, coords| count += coords.len());
        count
    }

    /// Whether there is no vertex at any depth.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.vertex_count() == 0
    }

    /// Whether this is little-endian ISO WKB throughout, as [`normalize`](super::normalize) writes.
    pub fn is_normalized(&self) -> bool {
        let [1, _, _, _, ewkb_flags, ..] = *self.bytes else {
            return false;
        };
        ewkb_flags == 0 && self.parts().all(|part| part.is_normalized())
    }

    /// The count that opens the body, and the bytes after it.
    #[inline]
    fn elements(&self, has_elements: bool) -> (usize, &'a [u8]) {
        let mut input = self.body;
        let count = self.header.read_count(&mut input).ok();
        (count.filter(|_| has_elements).unwrap_or(0), input)
    }
}

/// The iterator of [`Wkb::rings`].
#[derive(Clone, Debug)]
pub struct Rings<'a> {
    input: &'a [u8],
    remaining: usize,
    header: Header,
}

impl<'a> Iterator for Rings<'a> {
    type Item = Coords<'a>;

    #[inline]
    fn next(&mut self) -> Option<Coords<'a>> {
        self.remaining = self.remaining.checked_sub(1)?;
        self.header.read_sequence(&mut self.input).ok()
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl ExactSizeIterator for Rings<'_> {}

/// The iterator of [`Wkb::parts`].
#[derive(Clone, Debug)]
pub struct Parts<'a> {
    input: &'a [u8],
    remaining: usize,
}

impl<'a> Iterator for Parts<'a> {
    type Item = Wkb<'a>;

    #[inline]
    fn next(&mut self) -> Option<Wkb<'a>> {
        self.remaining = self.remaining.checked_sub(1)?;
        Wkb::read(&mut self.input, 0, &mut |_, _| {}).ok()
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl ExactSizeIterator for Parts<'_> {}
