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
    header: Header,
    /// Whether it is known to be one point, line or ring that is not empty, in little-endian XY.
    is_plain: bool,
}

impl<'a> Wkb<'a> {
    /// Checks ISO WKB or EWKB of either byte order, without reading the vertices.
    #[inline(always)]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, WkbError> {
        match Self::plain(bytes) {
            Some(wkb) => Ok(wkb),
            None => Ok(Self {
                bytes,
                header: Self::check(bytes, &mut |_, _| {})?,
                is_plain: false,
            }),
        }
    }

    /// Most geometries are plain, and their length alone shows that they are whole.
    #[inline(always)]
    pub(super) fn plain(bytes: &'a [u8]) -> Option<Self> {
        let (&[1, ref code @ ..], rest) = bytes.split_first_chunk::<5>()? else {
            return None;
        };
        let (counts, _) = rest.first_chunk::<16>()?.as_chunks::<4>();
        let count = |at: usize| u64::from(u32::from_le_bytes(counts[at]));
        let length = rest.len() as u64;
        let kind = match u32::from_le_bytes(*code) {
            1 if length == 16 && !f64::from_le_bytes(*rest.first_chunk()?).is_nan() => Kind::Point,
            2 if length == 4 + 16 * count(0) => Kind::LineString,
            3 if length == 8 + 16 * count(1) && count(0) == 1 => Kind::Polygon,
            _ => return None,
        };
        let header = Header {
            kind,
            dimensions: Dimensions::Xy,
            little_endian: true,
            has_srid: false,
        };
        Some(Self {
            bytes,
            header,
            is_plain: true,
        })
    }

    /// Of a plain geometry.
    #[inline(always)]
    fn only_sequence(&self) -> Coords<'a> {
        let start = 1 + 4 * self.kind() as usize;
        Coords::new(&self.bytes[start..], Dimensions::Xy, true)
    }

    #[inline(always)]
    pub(super) fn visit_only_sequence(&self, visit: impl FnOnce(Role, Coords<'a>)) {
        let role = match self.kind() {
            Kind::Point => Role::Point,
            Kind::LineString => Role::Line,
            _ => Role::Shell,
        };
        visit(role, self.only_sequence());
    }

    #[inline(never)]
    pub(super) fn check(
        mut bytes: &'a [u8],
        visit: &mut impl FnMut(Role, Coords<'a>),
    ) -> Result<Header, WkbError> {
        let wkb = Self::read(&mut bytes, 0, visit)?;
        match bytes.len() {
            0 => Ok(wkb.header),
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
            header,
            is_plain: false,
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
        let mut srid = self.bytes.get(5..).filter(|_| self.header.has_srid)?;
        Some(self.header.read_count(&mut srid).ok()? as i32)
    }

    /// The vertices of a point (none if it is empty) or line; none for other kinds.
    #[inline(always)]
    pub fn coords(&self) -> Coords<'a> {
        match self.is_plain && self.kind() != Kind::Polygon {
            true => self.only_sequence(),
            false => Self::read_coords(*self),
        }
    }

    fn read_coords(self) -> Coords<'a> {
        let mut body = self.body();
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
    #[inline(always)]
    pub fn for_each_sequence(&self, mut visit: impl FnMut(Role, Coords<'a>)) {
        if self.is_plain {
            return self.visit_only_sequence(visit);
        }
        let checked_by_parse = Self::check(self.bytes, &mut visit);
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
        !self.is_plain && self.vertex_count() == 0
    }

    /// Whether this is little-endian ISO WKB throughout, as [`normalize`](super::normalize) writes.
    #[inline]
    pub fn is_normalized(&self) -> bool {
        self.is_plain || self.has_normal_headers()
    }

    fn has_normal_headers(self) -> bool {
        let [1, _, _, _, ewkb_flags, ..] = *self.bytes else {
            return false;
        };
        ewkb_flags == 0 && self.parts().all(|part| part.is_normalized())
    }

    #[inline]
    fn body(&self) -> &'a [u8] {
        &self.bytes[self.header.len()..]
    }

    /// The count that opens the body, and the bytes after it.
    #[inline]
    fn elements(&self, has_elements: bool) -> (usize, &'a [u8]) {
        let mut input = self.body();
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
