//! Reading one GeoJSON geometry object, in one pass where its type comes before its coordinates.

use quadlake_geometry::decimal::parse_prefix;
use quadlake_geometry::wkb::{Dimensions, Kind, MAX_NESTING, Position, Writer};
use serde::de::IgnoredAny;

use crate::framework::Outcome;

/// What was expected.
type Step<T = ()> = Result<T, &'static str>;

/// Appends the WKB. If any position has a height, those without one get 0.
pub(crate) fn parse(text: &str, out: &mut Vec<u8>) -> Outcome<()> {
    let start = out.len();
    for dimensions in [Dimensions::Xy, Dimensions::Xyz] {
        out.truncate(start);
        let mut parser = Parser {
            rest: text.as_bytes(),
            dimensions,
            out,
        };
        let read = parser.geometry(0).and_then(|()| match parser.peek() {
            None => Ok(()),
            Some(_) => Err("the end of the text"),
        });
        match read {
            Ok(()) => break,
            Err(FLAT) => {}
            Err(expected) => {
                let position = text.len() - parser.rest.len() + 1;
                return Err(
                    format!("invalid GeoJSON: expected {expected} at byte {position}").into(),
                );
            }
        }
    }
    Ok(())
}

/// Starts the reading afresh, with Z.
const FLAT: &str = "no height";

struct Parser<'a> {
    rest: &'a [u8],
    dimensions: Dimensions,
    out: &'a mut Vec<u8>,
}

impl<'a> Parser<'a> {
    fn writer(&mut self) -> Writer<'_> {
        Writer::new(self.out, self.dimensions)
    }

    fn geometry(&mut self, depth: usize) -> Step {
        let (mut kind, mut is_written) = (None, false);
        // Where the coordinates and the geometries are, if they come before the type.
        let mut early = [None; 2];
        self.expect(b'{', "'{'")?;
        loop {
            let key = self.string()?;
            self.expect(b':', "':'")?;
            match (key, kind) {
                (b"type", None) => kind = Some(self.kind()?),
                (b"type", _) => return Err("only one type"),
                (b"coordinates" | b"geometries", Some(kind))
                    if (key == b"geometries") == (kind == Kind::GeometryCollection) =>
                {
                    if std::mem::replace(&mut is_written, true) {
                        return Err("each member only once");
                    }
                    self.body(kind, depth)?;
                }
                (b"coordinates" | b"geometries", _) => {
                    early[usize::from(key == b"geometries")] = Some(self.rest);
                    self.skip_value()?;
                }
                _ => self.skip_value()?,
            }
            if !self.accept(b',') {
                break;
            }
        }
        self.expect(b'}', "',' or '}'")?;
        let kind = kind.ok_or("a type")?;
        match (kind == Kind::GeometryCollection, early) {
            _ if is_written => {}
            (false, [Some(body), _]) | (true, [_, Some(body)]) => {
                let after = std::mem::replace(&mut self.rest, body);
                self.body(kind, depth)?;
                self.rest = after;
            }
            (true, _) => self.writer().empty(kind),
            (false, _) => return Err("coordinates"),
        }
        Ok(())
    }

    fn kind(&mut self) -> Step<Kind> {
        let (before, name) = (self.rest, self.string()?);
        let kind =
            (Kind::ALL.into_iter()).find(|kind| name.eq_ignore_ascii_case(kind.name().as_bytes()));
        kind.ok_or_else(|| {
            self.rest = before;
            "a type of geometry"
        })
    }

    fn body(&mut self, kind: Kind, depth: usize) -> Step {
        if kind == Kind::Point {
            self.expect(b'[', "'['")?;
            if self.accept(b']') {
                self.writer().empty(kind);
            } else {
                let position = self.ordinates()?;
                self.writer().point(position);
            }
            return Ok(());
        }
        self.writer().header(kind);
        match (kind, kind.part_kind()) {
            _ if depth == MAX_NESTING && kind.is_collection() => Err("fewer nested collections"),
            (_, Some(part)) => self.list(|parser| parser.body(part, depth)),
            (Kind::LineString, _) => self.path(),
            (Kind::Polygon, _) => self.list(Self::path),
            _ => self.list(|parser| parser.geometry(depth + 1)),
        }
    }

    fn path(&mut self) -> Step {
        self.list(|parser| {
            parser.expect(b'[', "a position")?;
            let position = parser.ordinates()?;
            parser.writer().vertex(position);
            Ok(())
        })
    }

    /// An array, written with its count.
    #[inline(always)]
    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Step) -> Step {
        self.expect(b'[', "'['")?;
        let (place, mut count) = (self.writer().reserve_count(), 0);
        if !self.accept(b']') {
            while count == 0 || self.accept(b',') {
                item(self)?;
                count += 1;
            }
            self.expect(b']', "',' or ']'")?;
        }
        self.writer().set_count(place, count);
        Ok(())
    }

    /// The rest of a position, after its opening bracket. A measure is dropped.
    #[inline(always)]
    fn ordinates(&mut self) -> Step<Position> {
        let x = self.number()?;
        self.expect(b',', "two to four numbers")?;
        let (y, mut z) = (self.number()?, 0.0);
        if self.accept(b',') {
            match self.peek() {
                Some(b'n') => self.skip_value()?,
                _ if self.dimensions == Dimensions::Xy => return Err(FLAT),
                _ => z = self.number()?,
            }
            if self.accept(b',') {
                self.skip_value()?;
            }
        }
        self.expect(b']', "two to four numbers")?;
        Ok(Position { x, y, z, m: 0.0 })
    }

    #[inline(always)]
    fn number(&mut self) -> Step<f64> {
        self.peek();
        match parse_prefix(self.rest) {
            Some((number, length)) if number.is_finite() => {
                self.rest = &self.rest[length..];
                Ok(number)
            }
            _ => Err("a number"),
        }
    }

    /// Its bytes, with any escapes as they stand.
    #[inline(always)]
    fn string(&mut self) -> Step<&'a [u8]> {
        self.expect(b'"', "'\"'")?;
        let mut length = 0;
        loop {
            match self.rest.get(length).ok_or("a closing '\"'")? {
                b'"' => break,
                b'\\' => length += 2,
                _ => length += 1,
            }
        }
        let text = &self.rest[..length];
        self.rest = &self.rest[length + 1..];
        Ok(text)
    }

    fn skip_value(&mut self) -> Step {
        let mut values = serde_json::Deserializer::from_slice(self.rest).into_iter::<IgnoredAny>();
        values.next().and_then(Result::ok).ok_or("a JSON value")?;
        self.rest = &self.rest[values.byte_offset()..];
        Ok(())
    }

    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        while let [b' ' | b'\t' | b'\n' | b'\r', rest @ ..] = self.rest {
            self.rest = rest;
        }
        self.rest.first().copied()
    }

    #[inline(always)]
    fn accept(&mut self, byte: u8) -> bool {
        let is_next = self.rest.first() == Some(&byte) || self.peek() == Some(byte);
        if is_next {
            self.rest = &self.rest[1..];
        }
        is_next
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8, expected: &'static str) -> Step {
        self.accept(byte).then_some(()).ok_or(expected)
    }
}
