//! Protocol Buffers, read in place. Generated code would allocate several lists for every way.

use crate::{Error, Result};

#[cold]
pub(super) fn damaged() -> Error {
    Error::invalid("it is damaged")
}

pub(super) enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
    /// No field that is read has a fixed width.
    Fixed,
}

/// The rest of a message, or of a packed list of numbers.
#[derive(Clone, Copy, Default)]
pub(super) struct Wire<'a>(pub &'a [u8]);

impl<'a> Wire<'a> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many numbers are left.
    pub fn count(&self) -> usize {
        self.0.iter().filter(|&&byte| byte < 0x80).count()
    }

    #[inline(always)]
    pub fn number(&mut self) -> Result<u64> {
        if let [byte @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok((*byte).into());
        }
        let mut number = 0;
        for (index, &byte) in self.0.iter().take(10).enumerate() {
            number |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                self.0 = &self.0[index + 1..];
                return Ok(number);
            }
        }
        Err(damaged())
    }

    /// The next field's number and value.
    #[inline(always)]
    pub fn field(&mut self) -> Result<Option<(u64, Value<'a>)>> {
        if self.is_empty() {
            return Ok(None);
        }
        let key = self.number()?;
        let value = match key & 7 {
            0 => Value::Number(self.number()?),
            2 => self
                .number()
                .and_then(|len| self.bytes(len))
                .map(Value::Bytes)?,
            1 => self.bytes(8).map(|_| Value::Fixed)?,
            5 => self.bytes(4).map(|_| Value::Fixed)?,
            _ => return Err(damaged()),
        };
        Ok(Some((key >> 3, value)))
    }

    #[inline]
    fn bytes(&mut self, len: u64) -> Result<&'a [u8]> {
        self.0.split_off(..len as usize).ok_or_else(damaged)
    }
}

#[inline]
pub(super) fn signed(zigzag: u64) -> i64 {
    (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed()
}

/// A packed list of differences.
#[derive(Default)]
pub(super) struct Deltas<'a> {
    pub wire: Wire<'a>,
    sum: i64,
}

impl<'a> Deltas<'a> {
    pub fn new(wire: Wire<'a>) -> Self {
        Self { wire, sum: 0 }
    }

    #[inline(always)]
    pub fn next(&mut self) -> Result<i64> {
        self.sum = self.sum.wrapping_add(signed(self.wire.number()?));
        Ok(self.sum)
    }

    /// Appends `count` values. Those that a file leaves out are zero.
    pub fn fill<T: Copy>(
        mut self,
        count: usize,
        out: &mut Vec<T>,
        convert: impl Fn(i64) -> T,
    ) -> Result<()> {
        let start = out.len();
        out.resize(start + count, convert(0));
        for value in &mut out[start..] {
            if self.wire.is_empty() {
                break;
            }
            *value = convert(self.next()?);
        }
        Ok(())
    }
}

/// The first ten fields of a message that has each at most once. Absent ones are zero or empty.
#[derive(Default)]
pub(super) struct Message<'a> {
    pub numbers: [u64; 11],
    pub lists: [Wire<'a>; 11],
}

impl<'a> Message<'a> {
    /// Only the fields in `numbers` may be plain numbers: a list that is not packed would be lost.
    #[inline]
    pub fn read(mut wire: Wire<'a>, numbers: &[u64]) -> Result<Self> {
        let mut message = Self::default();
        while let Some((field, value)) = wire.field()? {
            match value {
                _ if field > 10 => {}
                Value::Number(number) if numbers.contains(&field) => {
                    message.numbers[field as usize] = number
                }
                Value::Bytes(bytes) if message.lists[field as usize].is_empty() => {
                    message.lists[field as usize] = Wire(bytes);
                }
                _ => return Err(Error::invalid("it is damaged, or its lists are not packed")),
            }
        }
        Ok(message)
    }
}
