//! Asks a file's bloom filters which row groups may hold some keys.

use std::ops::Range;

use arrow::datatypes::Field;
use parquet::bloom_filter::Sbbf;
use parquet::file::metadata::ColumnChunkMetaData;
use twox_hash::XxHash64;

use super::{ReadError, Reader, StoredFile};
use crate::KeySet;
use crate::keys::with_plain;

/// With more keys than this, nearly every filter says yes to one.
const MAX_KEYS: usize = 4096;

/// A key sets bits in one block of a filter, so a look-up reads no more than that.
const BLOCK_BYTES: u64 = 32;

impl Reader {
    /// Those of a file's `row_groups` that may hold one of the keys in a column.
    pub async fn groups_with_keys(
        &self,
        file: &StoredFile,
        column: &Field,
        keys: &KeySet,
        mut row_groups: Vec<usize>,
    ) -> Result<Vec<usize>, ReadError> {
        let (Some(&first), None) = (row_groups.first(), keys.values().nth(MAX_KEYS)) else {
            return Ok(row_groups);
        };
        let footer = self.open(file, first).await?.into_footer();
        let root = footer.find(column).map_err(|cause| file.error(cause))?;
        let leaf = footer.roots[root].leaves.start;
        let schema = footer.metadata.file_metadata().schema_descr();
        let stored_as = schema.column(leaf).physical_type();
        let hashed = |bytes: &[u8]| (XxHash64::oneshot(0, bytes), bytes.to_vec());
        let keys: Vec<_> = (keys.values().map(|key| with_plain(key, stored_as, hashed))).collect();
        if footer.is_foreign() {
            return Ok(row_groups);
        }

        let filters: Vec<_> = (row_groups.iter())
            .filter_map(|&group| {
                let bits = bits(footer.metadata.row_groups().get(group)?.column(leaf))?;
                let starts = || keys.iter().map(|(hash, _)| block_start(&bits, *hash));
                let needed = starts().min()?..starts().max()? + BLOCK_BYTES;
                Some((group, bits, needed))
            })
            .collect();
        let ranges: Vec<_> = filters.iter().map(|(.., needed)| needed.clone()).collect();
        if ranges.is_empty() {
            return Ok(row_groups);
        }
        let pieces = self.store.get_ranges(&file.path, &ranges).await;
        let pieces = pieces.map_err(|cause| file.error(cause))?;
        for ((group, bits, needed), piece) in filters.iter().zip(pieces) {
            let may_hold = |(hash, key): &(u64, Vec<u8>)| {
                let start = (block_start(bits, *hash) - needed.start) as usize;
                let block = piece.get(start..start + BLOCK_BYTES as usize);
                block.is_none_or(|block| Sbbf::new(block).check(&key[..]))
            };
            if !keys.iter().any(may_hold) {
                row_groups.retain(|kept| kept != group);
            }
        }
        Ok(row_groups)
    }
}

/// Where a filter's bits lie. Their length is a power of two, and the header before them is shorter.
fn bits(chunk: &ColumnChunkMetaData) -> Option<Range<u64>> {
    let length = u64::try_from(chunk.bloom_filter_length()?).ok()?;
    let end = u64::try_from(chunk.bloom_filter_offset()?).ok()? + length;
    (length > BLOCK_BYTES).then(|| end - (1 << length.ilog2())..end)
}

fn block_start(bits: &Range<u64>, hash: u64) -> u64 {
    let blocks = (bits.end - bits.start) / BLOCK_BYTES;
    bits.start + (((hash >> 32) * blocks) >> 32) * BLOCK_BYTES
}
