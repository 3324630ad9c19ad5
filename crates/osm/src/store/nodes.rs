//! The location of each node, in 12 bytes.

use super::pages::Stretch;
use super::{NewPages, Pages};
use crate::Result;
use crate::location::Location;

/// The id's distance from the page's first, and then the location.
type Record = [u8; 12];

const PAGE_BYTES: usize = 512 * size_of::<Record>();

pub(crate) struct NodeStore(pub Pages);

impl NodeStore {
    pub fn pages(ids: &[i64], locations: &[Location]) -> NewPages {
        let mut pages = NewPages::default();
        pages.bytes.reserve_exact(ids.len() * size_of::<Record>());
        for (&id, location) in ids.iter().zip(locations) {
            let open = pages.open_page().filter(|&(_, bytes)| bytes < PAGE_BYTES);
            let distance = open.and_then(|(first_id, _)| u32::try_from(id.abs_diff(first_id)).ok());
            if distance.is_none() {
                pages.start_page(id);
            }
            let record = u128::from(distance.unwrap_or(0))
                | u128::from(location.to_bits().cast_unsigned()) << 32;
            pages
                .bytes
                .extend_from_slice(&record.to_le_bytes()[..size_of::<Record>()]);
        }
        pages
    }

    /// The location of each, which is unknown if the node is.
    pub fn find(&self, ids: &[i64]) -> Result<Vec<Location>> {
        let distance = |&[a, b, c, d, ..]: &Record| u64::from(u32::from_le_bytes([a, b, c, d]));
        let mut locations = vec![Location::UNKNOWN; ids.len()];
        self.0.search(ids, |first_id, page, wanted| {
            let (records, mut lag): (&[Record], u64) = (page.as_chunks().0, 0);
            for position in wanted.iter().flat_map(Stretch::positions) {
                let sought = ids[position].abs_diff(first_id);
                let is_at = |at: usize| records.get(at).is_some_and(|own| distance(own) == sought);
                // Nodes that were made together have ids without gaps.
                let mut at = sought.wrapping_sub(lag) as usize;
                if !is_at(at) {
                    at = records.partition_point(|own| distance(own) < sought);
                    lag = sought - at as u64;
                }
                if is_at(at) {
                    let [_, _, _, _, bits @ ..] = records[at];
                    locations[position] = Location::from_bits(i64::from_le_bytes(bits));
                }
            }
        })?;
        Ok(locations)
    }
}
