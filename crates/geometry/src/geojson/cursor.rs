//! Steps through JSON. Punctuation, plain strings and numbers are nearly all of a GeoJSON file and
//! are read here, several times as fast as serde_json does; all else is left to it.

use std::borrow::Cow;

use memchr::memchr3;
use serde::de::{Deserialize, IgnoredAny};
use serde_json::{Deserializer, Number};

use super::{Invalid, Result};
use crate::decimal;

/// Valid UTF-8, left in the file's text where it has no escapes.
pub type Text<'a> = Cow<'a, [u8]>;

pub struct Cursor<'a> {
    pub rest: &'a [u8],
}

impl<'a> Cursor<'a> {
    /// The next byte that is not white space.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        while let [first, rest @ ..] = self.rest {
            if *first > b' ' || !matches!(first, b' ' | b'\n' | b'\r' | b'\t') {
                return Some(*first);
            }
            self.rest = rest;
        }
        None
    }

    #[inline]
    pub fn accept(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        if is_next {
            self.rest = &self.rest[1..];
        }
        is_next
    }

    #[inline]
    pub fn accept_null(&mut self) -> bool {
        self.peek() == Some(b'n') && self.value::<()>().is_ok()
    }

    /// Visits the items of an array, which `wanted` describes.
    #[inline]
    pub fn items(&mut self, wanted: &str, item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.list(*b"[]", wanted, item)
    }

    /// Visits the members of an object, with the cursor at their values.
    #[inline]
    pub fn members(
        &mut self,
        wanted: &str,
        mut member: impl FnMut(&mut Self, Text<'a>) -> Result<()>,
    ) -> Result<()> {
        self.list(*b"{}", wanted, |cursor| {
            let key = cursor.string()?;
            match cursor.accept(b':') {
                true => member(cursor, key),
                false => Err(cursor.unexpected("`:`")),
            }
        })
    }

    #[inline]
    fn list(
        &mut self,
        [open, close]: [u8; 2],
        wanted: &str,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if !self.accept(open) {
            let unexpected = self.unexpected(wanted);
            return self.skip().and(Err(unexpected));
        }
        if self.accept(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.accept(b',') {
                return match self.accept(close) {
                    true => Ok(()),
                    false => Err(self.unexpected(&format!("`,` or `{}`", char::from(close)))),
                };
            }
        }
    }

    #[inline]
    pub fn string(&mut self) -> Result<Text<'a>> {
        if self.peek() == Some(b'"') {
            let (text, mut bits) = (&self.rest[1..], 0);
            let end = text.iter().position(|&byte| {
                bits |= byte;
                matches!(byte, b'"' | b'\\' | ..b' ')
            });
            if let Some((plain, [b'"', rest @ ..])) = end.map(|end| text.split_at(end))
                && (bits.is_ascii() || str::from_utf8(plain).is_ok())
            {
                self.rest = rest;
                return Ok(plain.into());
            }
        }
        Ok(self.value::<String>()?.into_bytes().into())
    }

    /// `None` for null.
    #[inline]
    pub fn float(&mut self) -> Result<Option<f64>> {
        self.peek();
        match self.plain_float() {
            None => self.value(),
            plain => Ok(plain),
        }
    }

    #[inline]
    pub fn number(&mut self) -> Result<Number> {
        self.peek();
        let sign = usize::from(self.rest.starts_with(b"-"));
        let digits = self.rest[sign..].iter().take_while(|b| b.is_ascii_digit());
        let (whole, rest) = self.rest.split_at(sign + digits.count());
        let plain = match (whole, rest) {
            (_, [b'.' | b'e' | b'E', ..]) => self.plain_float().and_then(Number::from_f64),
            ([b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..], _) => {
                let integer = lexical_core::parse::<i64>(whole).ok();
                integer.inspect(|_| self.rest = rest).map(Number::from)
            }
            _ => None,
        };
        plain.map_or_else(|| self.value(), Ok)
    }

    #[inline]
    fn plain_float(&mut self) -> Option<f64> {
        match self.rest.strip_prefix(b"-").unwrap_or(self.rest) {
            [b'0', b'0'..=b'9', ..] => return None,
            [b'0'..=b'9', ..] => {}
            _ => return None,
        }
        let (value, len) = decimal::parse_prefix(self.rest)?;
        (value.is_finite() && self.rest[len - 1] != b'.').then(|| {
            self.rest = &self.rest[len..];
            value
        })
    }

    /// The text of a value that should be arrays of numbers, which are not checked here.
    pub(super) fn unparsed_numbers(&mut self) -> Result<&'a [u8]> {
        self.peek();
        let all = self.rest;
        let end = memchr3(b'"', b'{', b'}', all).unwrap_or(all.len());
        let text = all[..end].trim_ascii_end();
        let text = text.strip_suffix(b",").unwrap_or(text).trim_ascii_end();
        let count = |bracket| text.iter().filter(|&&byte| byte == bracket).count();
        // Unless it ends its object, it might hold strings or objects.
        if matches!(text, [b'[', .., b']'])
            && (all.get(end) == Some(&b'}') || count(b'[') == count(b']'))
        {
            self.rest = &all[text.len()..];
        } else {
            self.skip()?;
        }
        Ok(&all[..all.len() - self.rest.len()])
    }

    pub fn skip(&mut self) -> Result<()> {
        self.value::<IgnoredAny>().map(drop)
    }

    #[inline(never)]
    pub fn value<T: Deserialize<'a>>(&mut self) -> Result<T> {
        let mut values = Deserializer::from_slice(self.rest).into_iter();
        let value = values.next().ok_or_else(|| self.unexpected("a value"))?;
        let value = value?;
        self.rest = &self.rest[values.byte_offset()..];
        Ok(value)
    }

    #[cold]
    pub fn unexpected(&self, wanted: &str) -> Invalid {
        let found = match self.rest.first() {
            Some(byte) => format!("`{}`", byte.escape_ascii()),
            None => "the end of the text".into(),
        };
        Invalid(format!("invalid GeoJSON: expected {wanted}, found {found}"))
    }
}

/// Drops serde_json's line and column, which count from the start of the value, not of the file.
impl From<serde_json::Error> for Invalid {
    fn from(error: serde_json::Error) -> Self {
        let text = error.to_string();
        let cause = text.rsplit_once(" at line ").map_or(&*text, |both| both.0);
        let hint = match cause {
            "invalid unicode code point" => " (GeoJSON must be UTF-8)",
            "expected value" => " (JSON has no NaN, Infinity, comments or trailing commas)",
            _ => "",
        };
        Self(format!("invalid GeoJSON: {cause}{hint}"))
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    fn whole<'a, T>(text: &'a [u8], read: fn(&mut Cursor<'a>) -> Result<T>) -> Option<T> {
        let mut cursor = Cursor { rest: text };
        read(&mut cursor).ok().filter(|_| cursor.peek().is_none())
    }

    #[test]
    fn numbers_and_strings_are_those_of_serde_json() {
        let mut rng = StdRng::seed_from_u64(1);
        let mut draw = |letters: &[u8], most| {
            let len = rng.random_range(0..most);
            Vec::from_iter((0..len).map(|_| letters[rng.random_range(0..letters.len())]))
        };
        for round in 0..30_000 {
            let text = draw(b"00123456789123456789--..eE+ ", 2 + round % 25);
            // Such as `1.e2`, which is not JSON but can mean only one thing.
            if text.windows(2).any(|own| own.eq_ignore_ascii_case(b".e")) {
                continue;
            }
            let shown = text.escape_ascii();
            let number = serde_json::from_slice(&text).ok();
            assert_eq!(whole(&text, Cursor::number), number, "{shown}");
            let float = serde_json::from_slice(&text).ok();
            assert_eq!(whole(&text, Cursor::float), float, "{shown}");

            let text = [b"\"", &draw(b"an\\\"\n\xc3\xa9u00", 7)[..], b"\""].concat();
            let string = serde_json::from_slice(&text).ok().map(String::into_bytes);
            assert_eq!(whole(&text, Cursor::string).map(Vec::from), string);
        }
    }
}
