//! The bounding box of each group. The box as a geometry is also its partial state.

use arrow::array::BinaryViewArray;
use quadlake_geometry::{Bbox, wkb};

use super::{Groups, Stage, Values};
use crate::algorithm::envelope::write_envelope;
use crate::framework::{Outcome, ViewWriter};

#[derive(Debug, Default)]
pub(super) struct Extents(Vec<Bbox>);

impl Groups for Extents {
    fn add(&mut self, values: &Values<'_>, group_count: usize) -> Outcome<()> {
        self.0.resize(group_count, Bbox::EMPTY);
        values.try_for_each(|group, geometry| {
            self.0[group] = self.0[group].union(&wkb::bbox(geometry)?);
            Ok(())
        })
    }

    fn emit(&self, count: usize, _: Stage) -> Outcome<BinaryViewArray> {
        let mut writer = ViewWriter::new(count);
        for group in 0..count {
            match self.0.get(group).filter(|bbox| !bbox.is_empty()) {
                None => writer.append_null(),
                Some(bbox) => writer.append(|out| {
                    write_envelope(bbox, out);
                    Ok(())
                })?,
            }
        }
        Ok(writer.finish())
    }

    fn forget(&mut self, count: usize) {
        self.0 = self.0.split_off(count);
    }

    fn size(&self) -> usize {
        self.0.capacity() * size_of::<Bbox>()
    }
}
