//! A join repeats a large geometry for each of its partners, as views of the same bytes.

use arrow::array::ArrayRef;
use arrow::compute::take;
use foldhash::HashMap;
use quadlake_geometry::wkb::Wkb;

use super::{Outcome, Rows};

/// Shorter geometries are not worth a look-up.
const LARGE_BYTES: usize = 256;

impl Rows {
    /// Like [`Self::edit`]. If the result follows from the geometry alone, a repeated one is edited
    /// once, and repeats in the result too.
    pub fn edit_each_once(
        &self,
        by_geometry_alone: bool,
        mut write: impl FnMut(usize, &Wkb<'_>, &mut Vec<u8>) -> Outcome<()>,
    ) -> Outcome<ArrayRef> {
        let (mut lengths, bytes) = (self.source()(0).0.lengths(), self.bytes(0));
        if !by_geometry_alone || lengths.all(|len| (len as usize) < LARGE_BYTES) {
            return self.edit(write);
        }
        let address = |row| (bytes(row).as_ptr(), bytes(row).len());
        let mut first_rows = HashMap::default();
        let firsts = self
            .map_integers(|row| Ok(Some(*first_rows.entry(address(row)).or_insert(row) as i32)))?;
        let edited = self.map_geometries(|row, out| match first_rows[&address(row)] == row {
            true => write(row, &Wkb::parse(bytes(row))?, out),
            false => Ok(()),
        })?;
        Ok(take(&edited, &firsts, None)?)
    }
}
