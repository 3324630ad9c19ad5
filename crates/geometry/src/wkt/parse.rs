//! Text to WKB.

use crate::decimal;
use crate::wkb::{Dimensions, Kind, MAX_NESTING, Position, Writer};

/// Why some text is not a geometry.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid WKT: expected {expected} at character {position}")]
pub struct WktError {
    expected: &'static str,
    position: usize,
}

/// Appends the WKB of WKT or EWKT, and gives the SRID of the latter. On an error `out` is unchanged.
///
/// Without a `Z`, `M` or `ZM` tag, a third ordinate is Z and a fourth is M.
pub fn parse(text: &str, out: &mut Vec<u8>) -> Result<Option<i32>, WktError> {
    let length = out.len();
    Parser { text, rest: text }
        .document(out)
        .inspect_err(|_| out.truncate(length))
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn document(&mut self, out: &mut Vec<u8>) -> Result<Option<i32>, WktError> {
        let mut srid = None;
        if self.accept("SRID") {
            self.expect("=", "'='")?;
            let before = *self;
            srid = Some(self.take().parse().map_err(|_| before.error("an SRID"))?);
            self.expect(";", "';'")?;
        }
        self.geometry(out, None, 0)?;
        if self.peek().is_empty() {
            Ok(srid)
        } else {
            Err(self.error("the end of the text"))
        }
    }

    /// A part of a collection takes `inherited` if neither a tag nor a vertex gives its dimensions.
    fn geometry(
        &mut self,
        out: &mut Vec<u8>,
        inherited: Option<Dimensions>,
        depth: usize,
    ) -> Result<(), WktError> {
        let (kind, tagged) = self.kind().ok_or_else(|| self.error("a geometry type"))?;
        if kind.is_collection() && depth == MAX_NESTING {
            return Err(self.error("fewer nested collections"));
        }
        let dimensions = tagged
            .or_else(|| self.first_dimensions(inherited))
            .or(inherited)
            .unwrap_or(Dimensions::Xy);
        if kind != Kind::GeometryCollection {
            return self.body(kind, dimensions, out);
        }
        Writer::new(out, dimensions).header(kind);
        self.list(out, |parser, out| {
            parser.geometry(out, Some(dimensions), depth + 1)
        })
    }

    /// Takes a type and its tag, which may be joined as in `POINTM`.
    fn kind(&mut self) -> Option<(Kind, Option<Dimensions>)> {
        if !self
            .rest
            .trim_ascii_start()
            .starts_with(char::is_alphabetic)
        {
            return None;
        }
        let word = self.peek();
        let (kind, tagged) = Kind::ALL.into_iter().find_map(|kind| {
            let (name, suffix) = word.split_at_checked(kind.name().len())?;
            let is_match = name.eq_ignore_ascii_case(kind.name())
                && (suffix.is_empty() || tag(suffix).is_some());
            is_match.then(|| (kind, tag(suffix)))
        })?;
        self.take();
        Some((
            kind,
            tagged.or_else(|| tag(self.peek()).inspect(|_| _ = self.take())),
        ))
    }

    /// Looks ahead to the first tag or vertex of the geometry that starts here.
    fn first_dimensions(mut self, inherited: Option<Dimensions>) -> Option<Dimensions> {
        let mut depth = 0;
        loop {
            if let Some((_, tagged @ Some(_))) = self.kind() {
                return tagged;
            }
            let mut ordinates = 0;
            while self.number().is_some() {
                ordinates += 1;
            }
            match ordinates {
                0 => {}
                3 if inherited == Some(Dimensions::Xym) => return inherited,
                _ => return Some(Dimensions::new(ordinates > 2, ordinates > 3)),
            }
            match self.take() {
                "(" => depth += 1,
                ")" => depth -= 1,
                "" => return None,
                _ => {}
            }
            if depth <= 0 {
                return None;
            }
        }
    }

    fn body(
        &mut self,
        kind: Kind,
        dimensions: Dimensions,
        out: &mut Vec<u8>,
    ) -> Result<(), WktError> {
        if kind == Kind::Point && self.accept("EMPTY") {
            Writer::new(out, dimensions).empty(kind);
            return Ok(());
        }
        Writer::new(out, dimensions).header(kind);
        let vertex = |parser: &mut Self, out: &mut Vec<u8>| parser.vertex(dimensions, out);
        match (kind, kind.part_kind()) {
            (_, Some(part)) => self.list(out, |parser, out| {
                // The points of a multipoint need no brackets of their own.
                if part == Kind::Point && { *parser }.number().is_some() {
                    Writer::new(out, dimensions).header(part);
                    return vertex(parser, out);
                }
                parser.body(part, dimensions, out)
            }),
            (Kind::Point, _) => {
                self.expect("(", "'(' or EMPTY")?;
                vertex(self, out)?;
                self.expect(")", "')'")
            }
            (Kind::LineString, _) => self.list(out, vertex),
            _ => self.list(out, |parser, out| parser.list(out, vertex)),
        }
    }

    /// `EMPTY`, or items between brackets; written with their count.
    fn list(
        &mut self,
        out: &mut Vec<u8>,
        mut item: impl FnMut(&mut Self, &mut Vec<u8>) -> Result<(), WktError>,
    ) -> Result<(), WktError> {
        let place = Writer::new(out, Dimensions::Xy).reserve_count();
        let mut count = 0;
        if !self.accept("EMPTY") {
            self.expect("(", "'(' or EMPTY")?;
            while count == 0 || self.accept(",") {
                item(self, out)?;
                count += 1;
            }
            self.expect(")", "',' or ')'")?;
        }
        Writer::new(out, Dimensions::Xy).set_count(place, count);
        Ok(())
    }

    fn vertex(&mut self, dimensions: Dimensions, out: &mut Vec<u8>) -> Result<(), WktError> {
        let mut ordinate = |present| {
            if present {
                self.number().ok_or_else(|| self.error("a number"))
            } else {
                Ok(f64::NAN)
            }
        };
        let position = Position {
            x: ordinate(true)?,
            y: ordinate(true)?,
            z: ordinate(dimensions.has_z())?,
            m: ordinate(dimensions.has_m())?,
        };
        Writer::new(out, dimensions).vertex(position);
        Ok(())
    }

    /// Takes a number, if one is next.
    #[inline(always)]
    fn number(&mut self) -> Option<f64> {
        let rest = self.rest.trim_ascii_start();
        let (value, length) = decimal::parse_prefix(rest.as_bytes())?;
        let rest = rest.get(length..)?;
        rest.bytes().next().is_none_or(ends_word).then(|| {
            self.rest = rest;
            value
        })
    }

    #[inline]
    fn expect(&mut self, token: &str, expected: &'static str) -> Result<(), WktError> {
        if self.accept(token) {
            Ok(())
        } else {
            Err(self.error(expected))
        }
    }

    #[inline(always)]
    fn accept(&mut self, token: &str) -> bool {
        let rest = self.rest.trim_ascii_start();
        match rest.split_at_checked(token.len()) {
            Some((own, rest))
                if own.eq_ignore_ascii_case(token)
                    && (token.len() == 1 || rest.bytes().next().is_none_or(ends_word)) =>
            {
                self.rest = rest;
                true
            }
            _ => false,
        }
    }

    fn peek(&self) -> &'a str {
        { *self }.take()
    }

    /// The next word, number or punctuation mark; empty at the end.
    fn take(&mut self) -> &'a str {
        let rest = self.rest.trim_ascii_start();
        let length = rest
            .bytes()
            .position(ends_word)
            .map_or(rest.len(), |length| length.max(1));
        let token;
        (token, self.rest) = rest.split_at(length);
        token
    }

    fn error(&self, expected: &'static str) -> WktError {
        let read = &self.text[..self.text.len() - self.rest.trim_ascii_start().len()];
        WktError {
            expected,
            position: read.chars().count() + 1,
        }
    }
}

#[inline]
fn ends_word(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b'(' | b')' | b',' | b';' | b'=')
}

fn tag(word: &str) -> Option<Dimensions> {
    let tags = [
        ("Z", Dimensions::Xyz),
        ("M", Dimensions::Xym),
        ("ZM", Dimensions::Xyzm),
    ];
    tags.into_iter()
        .find(|(tag, _)| word.eq_ignore_ascii_case(tag))
        .map(|(_, dimensions)| dimensions)
}
