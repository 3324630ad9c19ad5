//! Geometries of a curved type that have no arc, as ArcGIS and QGIS save all those of a layer that
//! could have one. They are lines and polygons exactly.

use quadlake_geometry::wkb::{Dimensions, Kind, MAX_NESTING, Writer};

use crate::{Error, Result};

const CIRCULAR_STRING: u32 = 8;
const COMPOUND_CURVE: u32 = 9;
const CURVE_POLYGON: u32 = 10;
const MULTI_CURVE: u32 = 11;
const MULTI_SURFACE: u32 = 12;

/// The WKB of the same points in a linear type, or `None` if the ISO WKB has no such type.
pub(crate) fn straightened(mut bytes: &[u8]) -> Result<Option<Vec<u8>>> {
    let mut reader = Reader::default();
    let read = reader.geometry(&mut bytes, 0);
    if reader.has_arc {
        return Err(Error::invalid(
            "it has a circular arc, which lines can only come near; \
             make lines of it first, as `ogr2ogr -nlt CONVERT_TO_LINEAR` does",
        ));
    }
    Ok(read.filter(|()| bytes.is_empty()).map(|()| reader.out))
}

#[derive(Default)]
struct Reader {
    out: Vec<u8>,
    has_arc: bool,
}

struct Header {
    code: u32,
    dimensions: Dimensions,
    is_little_endian: bool,
}

impl Header {
    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let is_little_endian = *bytes.split_off_first().filter(|&&mark| mark <= 1)? == 1;
        let code = number(bytes, is_little_endian).filter(|&code| code < 4000)?;
        Some(Self {
            code: code % 1000,
            dimensions: Dimensions::new((code / 1000) & 1 != 0, code >= 2000),
            is_little_endian,
        })
    }
}

fn number(bytes: &mut &[u8], is_little_endian: bool) -> Option<u32> {
    let own = *bytes.split_off(..4)?.first_chunk()?;
    Some(match is_little_endian {
        true => u32::from_le_bytes(own),
        false => u32::from_be_bytes(own),
    })
}

impl Reader {
    fn geometry(&mut self, bytes: &mut &[u8], depth: usize) -> Option<()> {
        let whole = *bytes;
        let header = Header::read(bytes).filter(|_| depth <= MAX_NESTING)?;
        let kind = match header.code {
            CIRCULAR_STRING | COMPOUND_CURVE => Kind::LineString,
            CURVE_POLYGON => Kind::Polygon,
            MULTI_CURVE => Kind::MultiLineString,
            MULTI_SURFACE => Kind::MultiPolygon,
            code => *Kind::ALL.get((code as usize).checked_sub(1)?)?,
        };
        Writer::new(&mut self.out, header.dimensions).header(kind);
        match kind {
            Kind::Point => return self.vertices(bytes, &header, 1),
            Kind::LineString => {
                *bytes = whole;
                return self.curve(bytes, header.dimensions);
            }
            _ => {}
        }
        let count = number(bytes, header.is_little_endian)?;
        self.out.extend(count.to_le_bytes());
        (0..count).try_for_each(|_| match kind {
            _ if header.code == CURVE_POLYGON => self.curve(bytes, header.dimensions),
            Kind::Polygon => {
                let count = number(bytes, header.is_little_endian)?;
                self.out.extend(count.to_le_bytes());
                self.vertices(bytes, &header, count)
            }
            _ => self.geometry(bytes, depth + 1),
        })
    }

    /// Appends a count and the vertices. Where pieces meet, their vertex is kept once.
    fn curve(&mut self, bytes: &mut &[u8], dimensions: Dimensions) -> Option<()> {
        let whole = *bytes;
        let pieces = match Header::read(bytes)? {
            own if own.code == COMPOUND_CURVE => number(bytes, own.is_little_endian)?,
            _ => {
                *bytes = whole;
                1
            }
        };
        let place = Writer::new(&mut self.out, dimensions).reserve_count();
        let (start, width) = (self.out.len(), 8 * dimensions.size());
        for _ in 0..pieces {
            let piece = Header::read(bytes).filter(|own| own.dimensions == dimensions)?;
            let count = number(bytes, piece.is_little_endian)?;
            self.has_arc |= piece.code == CIRCULAR_STRING && count > 0;
            [Kind::LineString as u32, CIRCULAR_STRING]
                .contains(&piece.code)
                .then_some(())?;
            let joint = self.out.len();
            self.vertices(bytes, &piece, count)?;
            if joint > start && self.out[joint..].starts_with(&self.out[joint - width..joint]) {
                self.out.drain(joint..joint + width);
            }
        }
        let count = (self.out.len() - start) / width;
        Writer::new(&mut self.out, dimensions).set_count(place, count);
        Some(())
    }

    fn vertices(&mut self, bytes: &mut &[u8], header: &Header, count: u32) -> Option<()> {
        let own = bytes.split_off(..count as usize * 8 * header.dimensions.size())?;
        for &(mut ordinate) in own.as_chunks::<8>().0 {
            if !header.is_little_endian {
                ordinate.reverse();
            }
            self.out.extend(ordinate);
        }
        Some(())
    }
}
