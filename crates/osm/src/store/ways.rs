//! The locations along each way, for the relations that follow.

use std::ops::Range;

use foldhash::HashMap;

use super::pages::Stretch;
use super::{NewPages, Pages};
use crate::Result;
use crate::location::Location;

const PAGE_BYTES: usize = 8 << 10;

/// A page is words of 8 bytes: for each way its id, its length and its locations.
pub(crate) struct WayStore(pub Pages);

#[derive(Default)]
pub(crate) struct FoundWays {
    spans: HashMap<i64, Range<usize>>,
    locations: Vec<Location>,
}

impl FoundWays {
    pub fn get(&self, id: i64) -> Option<&[Location]> {
        Some(&self.locations[self.spans.get(&id)?.clone()])
    }
}

impl WayStore {
    pub fn pages<'a>(ids: &[i64], ways: impl Iterator<Item = &'a [Location]> + Clone) -> NewPages {
        let mut pages = NewPages::default();
        pages
            .bytes
            .reserve_exact(ways.clone().map(|way| (way.len() + 2) * 8).sum());
        for (&id, way) in ids.iter().zip(ways) {
            if pages
                .open_page()
                .is_none_or(|(_, bytes)| bytes >= PAGE_BYTES)
            {
                pages.start_page(id);
            }
            let words = [id, way.len() as i64]
                .into_iter()
                .chain(way.iter().map(|own| own.to_bits()));
            words.for_each(|word| pages.bytes.extend_from_slice(&word.to_le_bytes()));
        }
        pages
    }

    pub fn find(&self, ids: &[i64]) -> Result<FoundWays> {
        let mut found = FoundWays::default();
        self.0.search(ids, |_, page, wanted| {
            let mut wanted =
                Vec::from_iter(wanted.iter().flat_map(Stretch::positions).map(|at| ids[at]));
            wanted.sort_unstable();
            let mut words = page.as_chunks().0;
            while let [id, len, rest @ ..] = words {
                let (id, way) = (
                    i64::from_le_bytes(*id),
                    &rest[..i64::from_le_bytes(*len) as usize],
                );
                words = &rest[way.len()..];
                if wanted.binary_search(&id).is_ok() {
                    let start = found.locations.len();
                    let locations = way
                        .iter()
                        .map(|&bits| Location::from_bits(i64::from_le_bytes(bits)));
                    found.locations.extend(locations);
                    found.spans.insert(id, start..found.locations.len());
                }
            }
        })?;
        Ok(found)
    }
}
