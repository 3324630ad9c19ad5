//! The byte order, type and SRID that open every geometry.

use std::fmt;

use super::{Coords, WkbError};

/// A geometry type; the discriminant is its WKB code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Point = 1,
    LineString,
    Polygon,
    MultiPoint,
    MultiLineString,
    MultiPolygon,
    GeometryCollection,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::Point,
        Self::LineString,
        Self::Polygon,
        Self::MultiPoint,
        Self::MultiLineString,
        Self::MultiPolygon,
        Self::GeometryCollection,
    ];

    /// The name as GeoJSON and GeoParquet spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Point => "Point",
            Self::LineString => "LineString",
            Self::Polygon => "Polygon",
            Self::MultiPoint => "MultiPoint",
            Self::MultiLineString => "MultiLineString",
            Self::MultiPolygon => "MultiPolygon",
            Self::GeometryCollection => "GeometryCollection",
        }
    }

    /// Whether geometries of this kind are made of parts.
    #[inline]
    pub fn is_collection(self) -> bool {
        self >= Self::MultiPoint
    }

    /// The kind that every part of a multi-geometry has.
    #[inline]
    pub fn part_kind(self) -> Option<Self> {
        match self {
            Self::MultiPoint => Some(Self::Point),
            Self::MultiLineString => Some(Self::LineString),
            Self::MultiPolygon => Some(Self::Polygon),
            _ => None,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The ordinates of each vertex; the discriminant is the thousands of the ISO type code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Dimensions {
    Xy,
    Xyz,
    Xym,
    Xyzm,
}

impl Dimensions {
    #[inline]
    pub fn new(has_z: bool, has_m: bool) -> Self {
        match (has_z, has_m) {
            (false, false) => Self::Xy,
            (true, false) => Self::Xyz,
            (false, true) => Self::Xym,
            (true, true) => Self::Xyzm,
        }
    }

    #[inline]
    pub fn has_z(self) -> bool {
        matches!(self, Self::Xyz | Self::Xyzm)
    }

    #[inline]
    pub fn has_m(self) -> bool {
        matches!(self, Self::Xym | Self::Xyzm)
    }

    /// The number of ordinates: 2, 3 or 4.
    #[inline]
    pub fn size(self) -> usize {
        2 + usize::from(self.has_z()) + usize::from(self.has_m())
    }
}

/// What an ISO type code stands for.
#[inline]
pub fn iso_type(code: u32) -> Option<(Kind, Dimensions)> {
    use Dimensions::{Xy, Xym, Xyz, Xyzm};
    let kind = Kind::ALL.get((code % 1000).wrapping_sub(1) as usize)?;
    Some((*kind, *[Xy, Xyz, Xym, Xyzm].get(code as usize / 1000)?))
}

const EWKB_Z: u32 = 1 << 31;
const EWKB_M: u32 = 1 << 30;
const EWKB_SRID: u32 = 1 << 29;

#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub kind: Kind,
    pub dimensions: Dimensions,
    pub little_endian: bool,
    pub has_srid: bool,
}

/// Each reader takes what it reads off the front of `input`.
impl Header {
    #[inline]
    pub fn read(input: &mut &[u8]) -> Result<Self, WkbError> {
        let little_endian = match *input.split_off_first().ok_or(WkbError::Truncated)? {
            0 => false,
            1 => true,
            mark => return Err(WkbError::ByteOrder(mark)),
        };
        let code = read_u32(input, little_endian)?;
        let iso = code & !(EWKB_Z | EWKB_M | EWKB_SRID);
        let (kind, dimensions) = iso_type(iso).ok_or(WkbError::UnsupportedType(iso))?;
        let has_z = dimensions.has_z() || code & EWKB_Z != 0;
        let has_m = dimensions.has_m() || code & EWKB_M != 0;
        let has_srid = code & EWKB_SRID != 0;
        if has_srid {
            read_u32(input, little_endian)?;
        }
        Ok(Self {
            kind,
            dimensions: Dimensions::new(has_z, has_m),
            little_endian,
            has_srid,
        })
    }

    /// The byte order mark and the type take 5 bytes, and an SRID 4 more.
    #[inline]
    pub fn len(&self) -> usize {
        5 + 4 * usize::from(self.has_srid)
    }

    #[inline]
    pub fn read_count(&self, input: &mut &[u8]) -> Result<usize, WkbError> {
        read_u32(input, self.little_endian).map(|count| count as usize)
    }

    /// A point's one vertex, or none where x and y are both NaN.
    #[inline]
    pub fn read_point<'a>(&self, input: &mut &'a [u8]) -> Result<Coords<'a>, WkbError> {
        let coords = self.read_coords(input, 1)?;
        let point = coords.xy(0);
        Ok(if point.x.is_nan() && point.y.is_nan() {
            self.no_coords()
        } else {
            coords
        })
    }

    #[inline]
    pub fn read_sequence<'a>(&self, input: &mut &'a [u8]) -> Result<Coords<'a>, WkbError> {
        let count = self.read_count(input)?;
        self.read_coords(input, count)
    }

    #[inline]
    pub fn no_coords(&self) -> Coords<'static> {
        Coords::new(&[], self.dimensions, self.little_endian)
    }

    #[inline]
    fn read_coords<'a>(&self, input: &mut &'a [u8], count: usize) -> Result<Coords<'a>, WkbError> {
        let length = count.saturating_mul(8 * self.dimensions.size());
        let bytes = input.split_off(..length).ok_or(WkbError::Truncated)?;
        Ok(Coords::new(bytes, self.dimensions, self.little_endian))
    }
}

#[inline]
fn read_u32(input: &mut &[u8], little_endian: bool) -> Result<u32, WkbError> {
    let (&bytes, rest) = input.split_first_chunk().ok_or(WkbError::Truncated)?;
    *input = rest;
    Ok(if little_endian {
        u32::from_le_bytes(bytes)
    } else {
        u32::from_be_bytes(bytes)
    })
}
