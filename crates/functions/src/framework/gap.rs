//! The two geometries of a function on the globe.

use quadlake_geometry::Coord;
use quadlake_geometry::wkb::{self, Wkb};

use super::{Outcome, Rows};
use crate::algorithm::globe::arcs::Arcs;
use crate::algorithm::globe::{Earth, check_place};

/// The arcs of one argument. A constant, or a row that a join repeats, is read once.
#[derive(Default)]
struct Side<'a> {
    arcs: Arcs,
    source: Option<&'a [u8]>,
}

impl<'a> Side<'a> {
    fn read(&mut self, bytes: &'a [u8]) -> Outcome<&Arcs> {
        if !self
            .source
            .is_some_and(|last| std::ptr::eq(last, bytes) || last == bytes)
        {
            self.source = None;
            self.arcs.read(&Wkb::parse(bytes)?)?;
            self.source = Some(bytes);
        }
        Ok(&self.arcs)
    }
}

/// The way between the first two arguments, where it is shortest on the sphere.
pub(crate) struct Gap<'a> {
    rows: &'a Rows,
    sides: [Side<'a>; 2],
}

impl<'a> Gap<'a> {
    pub fn new(rows: &'a Rows) -> Self {
        Self {
            rows,
            sides: Default::default(),
        }
    }

    pub fn arcs(&mut self, row: usize) -> Outcome<[&Arcs; 2]> {
        let ([first, second], bytes) = (&mut self.sides, |argument| self.rows.bytes(argument)(row));
        Ok([first.read(bytes(0))?, second.read(bytes(1))?])
    }

    pub fn ends(&mut self, row: usize) -> Outcome<Option<[Coord; 2]>> {
        let (a, b) = (self.rows.bytes(0)(row), self.rows.bytes(1)(row));
        if let (Some(a), Some(b)) = (wkb::point_xy(a), wkb::point_xy(b)) {
            return Ok(Some([check_place(a)?, check_place(b)?]));
        }
        self.arcs(row).map(|[a, b]| a.nearest(b))
    }

    pub fn metres(&mut self, row: usize, earth: &Earth) -> Outcome<Option<f64>> {
        Ok(self.ends(row)?.map(|[a, b]| earth.distance(a, b)))
    }
}
