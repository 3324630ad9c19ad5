//! Parquet and GeoParquet. Each row group is a part.

mod columns;
mod intervals;
mod trim;
mod windows;

use std::sync::{Arc, Mutex, PoisonError, Weak};

use arrow::datatypes::{DataType, Schema, SchemaRef};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use quadlake_geometry::field::GeometryType;

use crate::conform::embedded_crs;
use crate::dataset::{BATCH_BYTES, Batches, Source};
use crate::schema::geometry_type;
use crate::{Error, InputFile, ReadOptions, Result, resolve_schema};
use windows::Windows;

const MAX_BATCH_ROWS: u64 = 16_384;
/// How many rows are searched for a geometry with an SRID.
const SRID_SAMPLE_ROWS: usize = 1024;

pub(crate) struct ParquetFile {
    file: InputFile,
    schema: SchemaRef,
    /// The first row of each row group, and then the number of rows.
    first_rows: Vec<u64>,
    /// Held only while the file is decoded: the footers of all files together can be large.
    footer: Mutex<Weak<ArrowReaderMetadata>>,
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        Self::Invalid(format!("cannot read it as Parquet: {error}"))
    }
}

impl ParquetFile {
    pub fn open(file: InputFile, options: &ReadOptions) -> Result<Self> {
        let footer = columns::read_footer(&file)?;
        intervals::refuse_months(&file, footer.metadata())?;
        let declared = columns::declared_schema(&footer);
        let schema = adopt_srids(resolve_schema(&declared, options)?, &file, &footer)?;

        let mut first_rows = vec![0u64];
        for group in footer.metadata().row_groups() {
            let rows = u64::try_from(group.num_rows()).ok();
            let end = rows.and_then(|rows| rows.checked_add(first_rows[first_rows.len() - 1]));
            first_rows.push(end.ok_or_else(|| Error::invalid("its row counts are damaged"))?);
        }
        Ok(Self {
            file,
            schema: Arc::new(schema),
            first_rows,
            footer: Mutex::default(),
        })
    }

    fn footer(&self) -> Result<Arc<ArrowReaderMetadata>> {
        let mut shared = self.footer.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(footer) = shared.upgrade() {
            return Ok(footer);
        }
        let footer = Arc::new(columns::read_footer(&self.file)?);
        *shared = Arc::downgrade(&footer);
        Ok(footer)
    }
}

impl Source for ParquetFile {
    fn file(&self) -> &InputFile {
        &self.file
    }

    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn rows(&self) -> u64 {
        self.first_rows[self.parts()]
    }

    fn parts(&self) -> usize {
        self.first_rows.len() - 1
    }

    fn decode(&self, part: usize) -> Result<(u64, Batches)> {
        let footer = self.footer()?;
        let (first_row, end) = (self.first_rows[part], self.first_rows[part + 1]);
        let bytes = footer.metadata().row_group(part).total_byte_size().max(1) as u64;
        // Equal batches, since the reader gives a short last one the room of a whole one.
        let rows = end - first_row;
        let batches = bytes
            .div_ceil(BATCH_BYTES as u64)
            .max(rows.div_ceil(MAX_BATCH_ROWS));
        let is_read = |name: &str| self.schema.fields().find(name).is_some();
        let mut reader = row_group_reader(&self.file, &footer, part, is_read)
            .with_batch_size(rows.div_ceil(batches).max(1) as usize)
            .build()?;

        let mut row = first_row;
        let batches = std::iter::from_fn(move || {
            let _shared_with_other_parts = &footer;
            let cause = match reader.next().map(|batch| trim::trim(batch?)) {
                Some(Ok(batch)) => {
                    row += batch.num_rows() as u64;
                    return Some(Ok(batch));
                }
                None if row == end => return None,
                None => "a row group's length is not the one that the footer gives".to_owned(),
                Some(Err(error)) => error.to_string(),
            };
            let place = format_args!("at or after row {}", row + 1);
            Some(Err(Error::Invalid(cause).at(place)))
        });
        Ok((first_row, Box::new(batches)))
    }
}

fn row_group_reader(
    file: &InputFile,
    footer: &ArrowReaderMetadata,
    row_group: usize,
    is_read: impl Fn(&str) -> bool,
) -> ParquetRecordBatchReaderBuilder<Windows> {
    let fields = footer.schema().fields().iter().enumerate();
    let roots = fields.filter_map(|(index, field)| is_read(field.name()).then_some(index));
    let windows = Windows::of_row_group(file, footer.metadata().row_group(row_group));
    ParquetRecordBatchReaderBuilder::new_with_metadata(windows, footer.clone())
        .with_projection(ProjectionMask::roots(footer.parquet_schema(), roots))
        .with_row_groups(vec![row_group])
}

/// Exports from PostGIS name their CRS only in each value.
fn adopt_srids(schema: Schema, file: &InputFile, footer: &ArrowReaderMetadata) -> Result<Schema> {
    let mut fields = schema.fields().to_vec();
    for field in &mut fields {
        if geometry_type(field)? != Some(GeometryType::default())
            || footer.metadata().num_row_groups() == 0
        {
            continue;
        }
        let mut reader = row_group_reader(file, footer, 0, |name| name == field.name())
            .with_batch_size(SRID_SAMPLE_ROWS)
            .build()?;
        if let Some(sample) = reader.next().transpose()? {
            let geometry = GeometryType::planar(embedded_crs(sample.column(0)));
            *field = Arc::new(geometry.to_field(field.name(), DataType::Binary));
        }
    }
    Ok(Schema::new_with_metadata(fields, schema.metadata))
}
