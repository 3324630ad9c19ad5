//! Coordinate sequences, read in place.

use super::Dimensions;
use crate::{Bbox, Coord};

/// A vertex with every ordinate. `z` and `m` are NaN where the geometry lacks them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    pub x: f64,
    pub y: f64,
    pub z: f64,
    pub m: f64,
}

impl Position {
    #[inline]
    pub fn xy(&self) -> Coord {
        Coord {
            x: self.x,
            y: self.y,
        }
    }
}

impl From<Coord> for Position {
    #[inline]
    fn from(Coord { x, y }: Coord) -> Self {
        Self {
            x,
            y,
            z: f64::NAN,
            m: f64::NAN,
        }
    }
}

/// The vertices of a point, line or ring.
#[derive(Clone, Copy, Debug)]
pub struct Coords<'a> {
    bytes: &'a [u8],
    dimensions: Dimensions,
    little_endian: bool,
}

impl<'a> Coords<'a> {
    #[inline]
    pub(super) fn new(bytes: &'a [u8], dimensions: Dimensions, little_endian: bool) -> Self {
        Self {
            bytes,
            dimensions,
            little_endian,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self.dimensions.size() {
            2 => self.bytes.len() / 16,
            3 => self.bytes.len() / 24,
            _ => self.bytes.len() / 32,
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The x and y of a vertex. Panics if `index` is out of range.
    #[inline(always)]
    pub fn xy(&self, index: usize) -> Coord {
        match self.bytes_as(Dimensions::Xy) {
            Some(bytes) => read_xy(&bytes.as_chunks().0[index]),
            None => Self::any_position(self.bytes, self.dimensions, self.little_endian, index).xy(),
        }
    }

    /// Every ordinate of a vertex. Panics if `index` is out of range.
    #[inline(always)]
    pub fn position(&self, index: usize) -> Position {
        match self.bytes_as(Dimensions::Xy) {
            Some(bytes) => read_xy(&bytes.as_chunks().0[index]).into(),
            None => Self::any_position(self.bytes, self.dimensions, self.little_endian, index),
        }
    }

    /// Out of line, so that loops over plain vertices stay small.
    #[inline(never)]
    fn any_position(bytes: &[u8], has: Dimensions, little_endian: bool, index: usize) -> Position {
        let ordinates = &bytes.as_chunks().0[index * has.size()..][..has.size()];
        let read = |at: usize| match little_endian {
            true => f64::from_le_bytes(ordinates[at]),
            false => f64::from_be_bytes(ordinates[at]),
        };
        Position {
            x: read(0),
            y: read(1),
            z: if has.has_z() { read(2) } else { f64::NAN },
            m: if has.has_m() {
                read(has.size() - 1)
            } else {
                f64::NAN
            },
        }
    }

    /// The vertices, in runs of `count` and a shorter one at the end.
    #[inline]
    pub(crate) fn chunks(self, count: usize) -> impl Iterator<Item = Self> {
        let chunks = self.bytes.chunks(8 * self.dimensions.size() * count);
        chunks.map(move |bytes| Self { bytes, ..self })
    }

    /// Faster than folding [`iter`](Self::iter).
    #[inline(always)]
    pub(crate) fn fold<T>(&self, start: T, step: impl FnMut(T, Coord) -> T) -> T {
        match self.bytes_as(Dimensions::Xy) {
            Some(bytes) => bytes.as_chunks().0.iter().map(read_xy).fold(start, step),
            None => self.iter().fold(start, step),
        }
    }

    /// The x and y of each vertex.
    #[inline]
    pub fn iter(
        &self,
    ) -> impl ExactSizeIterator<Item = Coord> + DoubleEndedIterator + Clone + use<'a> {
        let coords = *self;
        (0..self.len()).map(move |index| coords.xy(index))
    }

    /// Every ordinate of each vertex.
    #[inline]
    pub fn positions(
        &self,
    ) -> impl ExactSizeIterator<Item = Position> + DoubleEndedIterator + Clone + use<'a> {
        let coords = *self;
        (0..self.len()).map(move |index| coords.position(index))
    }

    /// Appends the x and y of each vertex; faster than extending from [`iter`](Self::iter).
    #[inline]
    pub fn append_to(&self, out: &mut Vec<Coord>) {
        match self.bytes_as(Dimensions::Xy) {
            Some(bytes) => out.extend(bytes.as_chunks().0.iter().map(read_xy)),
            None => out.extend(self.iter()),
        }
    }

    /// Appends each vertex; faster than extending from [`positions`](Self::positions).
    #[inline]
    pub fn append_positions_to(&self, out: &mut Vec<Position>) {
        match self.bytes_as(Dimensions::Xy) {
            Some(bytes) => out.extend(bytes.as_chunks().0.iter().map(read_xy).map(Position::from)),
            None => out.extend(self.positions()),
        }
    }

    /// Whether no x or y is NaN or infinite.
    #[inline]
    pub fn is_finite(&self) -> bool {
        self.fold(true, |all, Coord { x, y }| {
            all & x.is_finite() & y.is_finite()
        })
    }

    /// The box of the vertices. NaN ordinates are skipped.
    #[inline]
    pub fn bbox(&self) -> Bbox {
        match self.bytes_as(Dimensions::Xy) {
            Some(bytes) => Bbox::of(bytes.as_chunks().0.iter().map(read_xy)),
            None => Bbox::of(self.iter()),
        }
    }

    /// The raw ordinates, if they are little-endian and have these dimensions.
    #[inline]
    pub(super) fn bytes_as(&self, dimensions: Dimensions) -> Option<&'a [u8]> {
        (self.little_endian && self.dimensions == dimensions).then_some(self.bytes)
    }
}

#[inline]
pub(super) fn read_xy(bytes: &[u8; 16]) -> Coord {
    let ordinates = bytes.as_chunks().0;
    Coord {
        x: f64::from_le_bytes(ordinates[0]),
        y: f64::from_le_bytes(ordinates[1]),
    }
}
