//! The dimensionally extended nine-intersection matrix.

use std::fmt::{self, Write};

use crate::Location;

/// For the interior, boundary and exterior of one shape against those of another, the dimension of
/// what they share. It prints as PostGIS's `ST_Relate` does, such as `212101212`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Matrix([[Option<u8>; 3]; 3]);

impl Matrix {
    /// The dimension of the points that lie at `a` in the first shape and at `b` in the second;
    /// `None` if there are none.
    #[inline]
    pub fn get(&self, a: Location, b: Location) -> Option<u8> {
        self.0[a as usize][b as usize]
    }

    /// The entries as ASCII, row by row.
    #[inline]
    pub fn letters(&self) -> [u8; 9] {
        std::array::from_fn(|at| self.0[at / 3][at % 3].map_or(b'F', |dimension| b'0' + dimension))
    }

    #[inline]
    pub(crate) fn raise(&mut self, [a, b]: [Location; 2], dimension: u8) {
        let entry = &mut self.0[a as usize][b as usize];
        *entry = Some(dimension).max(*entry);
    }
}

impl fmt::Display for Matrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.letters().into_iter()).try_for_each(|letter| f.write_char(letter.into()))
    }
}
