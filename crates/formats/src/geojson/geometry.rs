//! GeoJSON geometries to WKB.

use std::fmt;

use quadlake_geometry::wkb::{Dimensions, Kind, Position, Writer};
use serde::de::{self, DeserializeSeed, Deserializer, SeqAccess, Visitor};

use super::feature::{Object, json_error};
use crate::{Error, Result};

/// Keeps its buffers from one geometry to the next.
#[derive(Default)]
pub(super) struct Encoder {
    /// Nothing can be written before the longest position has settled the dimensions.
    tokens: Vec<Token>,
    ordinates: usize,
    wkb: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Token {
    Header(Kind),
    Count(usize),
    Vertex([f64; 4]),
}

impl Encoder {
    /// A third ordinate is Z and a fourth is M. Positions that lack one that others have get 0.
    pub fn encode(&mut self, geometry: &Object) -> Result<&[u8]> {
        self.tokens.clear();
        self.wkb.clear();
        self.ordinates = 2;
        self.read(geometry)?;
        let dimensions = Dimensions::new(self.ordinates > 2, self.ordinates > 3);
        let mut writer = Writer::new(&mut self.wkb, dimensions);
        for &token in &self.tokens {
            match token {
                Token::Header(kind) => writer.header(kind),
                Token::Count(count) => writer.count(count),
                Token::Vertex([x, y, z, m]) => writer.vertex(Position { x, y, z, m }),
            }
        }
        Ok(&self.wkb)
    }

    fn read(&mut self, geometry: &Object) -> Result<()> {
        let kind = geometry.kind()?;
        let missing = |member| Error::Invalid(format!("the {kind} has no {member:?}"));
        if kind == Kind::GeometryCollection {
            let parts = geometry.geometries.as_ref();
            let parts = parts.ok_or_else(|| missing("geometries"))?;
            self.tokens
                .extend([Token::Header(kind), Token::Count(parts.len())]);
            return parts.iter().try_for_each(|part| self.read(part));
        }
        let coordinates = geometry.coordinates.ok_or_else(|| missing("coordinates"))?;
        let array = Array {
            encoder: self,
            level: Level::Geometry(kind),
        };
        let mut json = serde_json::Deserializer::from_str(coordinates.get());
        let read = array.deserialize(&mut json);
        read.map_err(|error| json_error(error).at(kind))
    }
}

/// What an array of coordinates stands for.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Geometry(Kind),
    Ring,
    Vertex,
}

struct Array<'a> {
    encoder: &'a mut Encoder,
    level: Level,
}

impl<'de> DeserializeSeed<'de> for Array<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Array<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of coordinates")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Self { encoder, level } = self;
        if let Level::Geometry(kind) = level {
            encoder.tokens.push(Token::Header(kind));
        }
        let inner = match level {
            Level::Geometry(Kind::Point) | Level::Vertex => return position(encoder, level, items),
            Level::Geometry(Kind::LineString) | Level::Ring => Level::Vertex,
            Level::Geometry(kind) => kind.part_kind().map_or(Level::Ring, Level::Geometry),
        };
        let count_at = encoder.tokens.len();
        encoder.tokens.push(Token::Count(0));
        let mut count = 0;
        while let Some(()) = items.next_element_seed(Array {
            encoder,
            level: inner,
        })? {
            count += 1;
        }
        encoder.tokens[count_at] = Token::Count(count);

        // GEOS cannot read these, so neither could most users of the table's files.
        let cause = match (level, &encoder.tokens[count_at + 1..]) {
            (Level::Geometry(Kind::LineString), [_]) => "a line needs two or more positions",
            (Level::Ring, [Token::Vertex(a), .., Token::Vertex(b)]) if a[..2] != b[..2] => {
                "a ring must end where it starts"
            }
            (Level::Ring, [_] | [_, _]) => "a ring has too few positions",
            _ => return Ok(()),
        };
        Err(de::Error::custom(cause))
    }
}

fn position<'de, A: SeqAccess<'de>>(
    encoder: &mut Encoder,
    level: Level,
    mut items: A,
) -> Result<(), A::Error> {
    let mut vertex = [0.0; 4];
    let mut len = 0;
    while let Some(ordinate) = items.next_element::<Option<f64>>()? {
        match (vertex.get_mut(len), ordinate) {
            (Some(slot), Some(ordinate)) => *slot = ordinate,
            // GPS exports write a missing height as null.
            (Some(slot), None) if len >= 2 => *slot = f64::NAN,
            _ => return Err(de::Error::custom("a position must be two to four numbers")),
        }
        len += 1;
    }
    match (len, level) {
        (0, Level::Geometry(_)) => vertex = [f64::NAN; 4],
        (0 | 1, _) => return Err(de::Error::custom("a position needs both x and y")),
        _ => encoder.ordinates = encoder.ordinates.max(len),
    }
    encoder.tokens.push(Token::Vertex(vertex));
    Ok(())
}
