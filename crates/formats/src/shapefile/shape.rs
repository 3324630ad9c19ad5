//! One shape to WKB.

use std::ops::Range;

use quadlake_geometry::wkb::{Dimensions, Kind, Position, Writer};

use super::rings;
use crate::{Error, Result};

/// A measure below this stands for none.
const NO_MEASURE: f64 = -1e38;
const BOX_BYTES: usize = 32;

/// Keeps its buffers from one shape to the next.
#[derive(Default)]
pub(super) struct Decoder {
    vertices: Vec<Position>,
    parts: Vec<Range<usize>>,
    wkb: Vec<u8>,
}

impl Decoder {
    /// `None` for the null shape. A line or polygon is a multi-geometry only if it has to be.
    pub fn decode(&mut self, mut content: &[u8]) -> Result<Option<&[u8]>> {
        let code = count(&mut content).unwrap_or(0);
        let kind = match code {
            0 => return Ok(None),
            1 | 11 | 21 => Kind::Point,
            3 | 13 | 23 => Kind::LineString,
            5 | 15 | 25 => Kind::Polygon,
            8 | 18 | 28 => Kind::MultiPoint,
            31 => return Err(Error::invalid("MultiPatch shapes are not supported")),
            _ => return Err(Error::Invalid(format!("the shape type {code} is unknown"))),
        };
        let dimensions = self.read(content, kind, code / 10 == 1, code > 10);
        let dimensions = dimensions.ok_or_else(|| Error::invalid("the shape is damaged"))?;
        self.wkb.clear();
        let mut writer = Writer::new(&mut self.wkb, dimensions);
        let (vertices, parts) = (&self.vertices[..], &self.parts[..]);
        let part = |range: &Range<usize>| vertices[range.clone()].iter().copied();
        match (kind, parts) {
            _ if vertices.is_empty() => writer.empty(kind),
            (Kind::Point, _) => writer.point(vertices[0]),
            (Kind::MultiPoint, _) => {
                writer.collection(kind, vertices.len());
                vertices.iter().for_each(|&vertex| writer.point(vertex));
            }
            (Kind::LineString, _) => {
                if parts.len() != 1 {
                    writer.collection(Kind::MultiLineString, parts.len());
                }
                parts.iter().for_each(|line| writer.line_string(part(line)));
            }
            (_, [only]) => {
                writer.polygon(1);
                writer.ring(part(only));
            }
            _ => {
                let rings: Vec<_> = parts.iter().map(|ring| &vertices[ring.clone()]).collect();
                let polygons = rings::polygons(&rings);
                if polygons.len() != 1 {
                    writer.collection(Kind::MultiPolygon, polygons.len());
                }
                for polygon in polygons {
                    writer.polygon(polygon.len());
                    polygon
                        .into_iter()
                        .for_each(|ring| writer.ring(part(&parts[ring])));
                }
            }
        }
        Ok(Some(&self.wkb))
    }

    fn read(
        &mut self,
        mut content: &[u8],
        kind: Kind,
        has_z: bool,
        may_have_m: bool,
    ) -> Option<Dimensions> {
        let content = &mut content;
        let (mut parts, mut len, mut range_bytes) = (0, 1, 0);
        if kind != Kind::Point {
            content.split_off(..BOX_BYTES)?;
            if kind != Kind::MultiPoint {
                parts = count(content)?;
            }
            (len, range_bytes) = (count(content)?, 16);
        }
        let starts = content
            .split_off(..parts.checked_mul(4)?)?
            .as_chunks()
            .0
            .iter();
        let starts = starts.map(|&start| u32::from_le_bytes(start) as usize);
        let ends = starts.clone().skip(1).chain([len]);
        self.parts.clear();
        for (start, end) in starts.zip(ends) {
            (start <= end && end <= len).then_some(())?;
            self.parts.extend((start < end).then_some(start..end));
        }

        let xy = content.split_off(..len.checked_mul(16)?)?.as_chunks().0;
        self.vertices.clear();
        self.vertices
            .extend(xy.as_chunks().0.iter().map(|&[x, y]| Position {
                x: f64::from_le_bytes(x),
                y: f64::from_le_bytes(y),
                z: f64::NAN,
                m: f64::NAN,
            }));
        let mut ordinates = || {
            let values = content.split_off(..range_bytes + 8 * len)?[range_bytes..]
                .as_chunks()
                .0;
            Some(values.iter().map(|&value| f64::from_le_bytes(value)))
        };
        if has_z {
            (self.vertices.iter_mut().zip(ordinates()?)).for_each(|(vertex, z)| vertex.z = z);
        }
        let measures = may_have_m.then(ordinates).flatten().into_iter().flatten();
        let mut has_m = false;
        for (vertex, m) in self
            .vertices
            .iter_mut()
            .zip(measures)
            .filter(|(_, m)| *m > NO_MEASURE)
        {
            (vertex.m, has_m) = (m, true);
        }
        Some(Dimensions::new(has_z, has_m))
    }
}

fn count(content: &mut &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(*content.split_off(..4)?.first_chunk()?) as usize)
}
