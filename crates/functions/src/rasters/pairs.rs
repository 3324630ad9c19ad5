//! The rows of a join of tiles and geometries, which repeats both.
//!
//! A repeated value is a view of the same bytes, so its address tells it from others.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use quadlake_geometry::wkb::{Kind, Wkb};
use quadlake_geometry::{Region, Shape};
use quadlake_raster::Tile;

use crate::algorithm::sets::union;
use crate::framework::Outcome;

type Address = (usize, usize);

fn address(bytes: &[u8]) -> Address {
    (bytes.as_ptr().addr(), bytes.len())
}

/// Visits each band of each tile once, with all of its rows, so that one is decoded at a time.
pub(super) fn by_tile<'a>(
    rows: impl IntoIterator<Item = usize>,
    tile_and_band: impl Fn(usize) -> (&'a [u8], i64),
    mut visit: impl FnMut(&Tile<'a>, i64, &mut dyn Iterator<Item = usize>) -> Outcome<()>,
) -> Outcome<()> {
    let mut runs: Vec<((Address, i64), std::ops::Range<usize>)> = Vec::new();
    for row in rows {
        let (tile, band) = tile_and_band(row);
        let key = (address(tile), band);
        match runs.last_mut() {
            Some((last, run)) if *last == key && run.end == row => run.end += 1,
            _ => runs.push((key, row..row + 1)),
        }
    }
    runs.sort_by_key(|(key, _)| *key);
    for same in runs.chunk_by(|a, b| a.0 == b.0) {
        let (tile, band) = tile_and_band(same[0].1.start);
        visit(
            &Tile::parse(tile)?,
            band,
            &mut same.iter().flat_map(|(_, run)| run.clone()),
        )?;
    }
    Ok(())
}

/// The zones of one batch, each read once.
#[derive(Default)]
pub(super) struct Zones(HashMap<Address, Region>);

impl Zones {
    pub fn get(&mut self, wkb: &[u8]) -> Outcome<&Region> {
        let place = match self.0.entry(address(wkb)) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(place) => place,
        };
        let (geometry, mut whole) = (Wkb::parse(wkb)?, Vec::new());
        // Its parts may overlap.
        if geometry.kind() == Kind::GeometryCollection {
            union(&[geometry], &mut whole)?;
        }
        let shape = Shape::from_wkb(if whole.is_empty() { wkb } else { &whole })?;
        Ok(place.insert(Region::new(shape)))
    }
}
