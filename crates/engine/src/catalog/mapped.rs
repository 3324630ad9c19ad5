//! Reads a row group in the table's columns, whichever its file was written with.

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Field;
use datafusion::common::Result;
use quadlake_layout::read::{PageBox, PageRange, ReadCounts, Reader, RowBoxes, RowGroupReader};
use quadlake_rpc::v1::FileMapping;

use super::{StoredRowGroup, external};

/// A [`RowGroupReader`] whose columns may have been added, renamed or widened since.
pub(crate) struct MappedReader<'a> {
    stored: RowGroupReader<'a>,
    mapping: Option<&'a FileMapping>,
    row_group: usize,
}

fn stored_fields(mapping: &FileMapping, columns: &[&Field]) -> Vec<Field> {
    (columns.iter().filter_map(|column| mapping.stored(column))).collect()
}

impl<'a> MappedReader<'a> {
    pub async fn open(reader: &'a Reader, group: &'a StoredRowGroup) -> Result<Self> {
        Ok(Self {
            stored: (reader.open(&group.file, group.index).await).map_err(external)?,
            mapping: group.mapping.as_deref(),
            row_group: group.index,
        })
    }

    pub fn rows(&self) -> usize {
        self.stored.rows()
    }

    pub fn counts(&self) -> ReadCounts {
        self.stored.counts()
    }

    pub fn page_ranges(&self, column: &Field) -> Option<Vec<PageRange<'_>>> {
        match self.mapping {
            None => self.stored.page_ranges(column),
            Some(mapping) => self.stored.page_ranges(&mapping.stored(column)?),
        }
    }

    pub fn page_boxes(&self, column: &Field) -> Option<Vec<PageBox>> {
        match self.mapping {
            None => self.stored.page_boxes(column),
            Some(mapping) => self.stored.page_boxes(&mapping.stored(column)?),
        }
    }

    pub async fn prefetch(
        &mut self,
        columns: &[&Field],
        coverings: &[&Field],
        mask: &BooleanBuffer,
    ) -> Result<()> {
        let Some(mapping) = self.mapping else {
            return (self.stored.prefetch(columns, coverings, mask).await).map_err(external);
        };
        let [columns, coverings] = [columns, coverings].map(|all| stored_fields(mapping, all));
        let (columns, coverings) = (Vec::from_iter(&columns), Vec::from_iter(&coverings));
        (self.stored.prefetch(&columns, &coverings, mask).await).map_err(external)
    }

    pub async fn read(
        &mut self,
        columns: &[&Field],
        mask: &BooleanBuffer,
    ) -> Result<Vec<ArrayRef>> {
        let Some(mapping) = self.mapping else {
            return self.stored.read(columns, mask).await.map_err(external);
        };
        let fields = stored_fields(mapping, columns);
        let arrays = self.stored.read(&Vec::from_iter(&fields), mask).await;
        Ok(mapping.complete(columns, arrays.map_err(external)?, self.row_group, mask)?)
    }

    pub async fn read_boxes(
        &mut self,
        column: &Field,
        mask: &BooleanBuffer,
    ) -> Result<Option<RowBoxes>> {
        match self.mapping.map(|mapping| mapping.stored(column)) {
            None => self.stored.read_boxes(column, mask).await,
            Some(Some(column)) => self.stored.read_boxes(&column, mask).await,
            Some(None) => Ok(None),
        }
        .map_err(external)
    }
}
