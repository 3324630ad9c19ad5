//! Parquet and GeoParquet. Each row group is a part.

mod columns;
mod geomesa;
mod int96;
mod trim;
mod windows;

use std::sync::{Arc, Mutex, PoisonError, Weak};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use quadlake_geometry::field::{GeometryType, is_geometry};
use quadlake_layout::intervals;

use crate::geo_metadata::forget_crs;
use crate::geometries::first_embedded_crs;
use crate::schema::geometry_type;
use crate::source::{BATCH_BYTES, Batches, MAX_BATCH_ROWS, PartDecoder, Source, Wanted};
use crate::types::cast;
use crate::{Error, InputFile, ReadOptions, Result, resolve_schema};
use columns::Reading;
use trim::trim;
pub(crate) use trim::trim_column;
use windows::Windows;

/// How many rows are searched for a geometry with an SRID.
const SRID_SAMPLE_ROWS: usize = 1024;

struct ParquetFile {
    reading: Reading,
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

pub(crate) fn open(file: InputFile, options: &ReadOptions) -> Result<Source> {
    let (mut reading, footer) = Reading::of(&file)?;
    reading.declared = geomesa::declare(reading.declared, &file)?;
    let declared = adopt_srids(&reading.declared, options, &file, &footer)?;
    let schema = resolve_schema(&declared, options)?;

    let mut first_rows = vec![0u64];
    for group in footer.metadata().row_groups() {
        let rows = u64::try_from(group.num_rows()).ok();
        let end = rows.and_then(|rows| rows.checked_add(first_rows[first_rows.len() - 1]));
        first_rows.push(end.ok_or_else(|| Error::invalid("its row counts are damaged"))?);
    }
    Ok(Source {
        file,
        schema: Arc::new(schema),
        rows: first_rows[first_rows.len() - 1],
        parts: first_rows.len() - 1,
        decoder: Box::new(ParquetFile {
            reading,
            first_rows,
            footer: Mutex::default(),
        }),
    })
}

impl ParquetFile {
    fn footer(&self, file: &InputFile) -> Result<Arc<ArrowReaderMetadata>> {
        let mut shared = self.footer.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(footer) = shared.upgrade() {
            return Ok(footer);
        }
        let footer = Arc::new(self.reading.footer(file)?);
        *shared = Arc::downgrade(&footer);
        Ok(footer)
    }
}

impl PartDecoder for ParquetFile {
    fn decode(&self, source: &Source, part: usize, is_wanted: Wanted) -> Result<(u64, Batches)> {
        let footer = self.footer(&source.file)?;
        let (first_row, end) = (self.first_rows[part], self.first_rows[part + 1]);
        let bytes = footer.metadata().row_group(part).total_byte_size().max(1) as u64;
        // Equal batches, since the reader gives a short last one the room of a whole one.
        let rows = end - first_row;
        let batches = bytes
            .div_ceil(BATCH_BYTES as u64)
            .max(rows.div_ceil(MAX_BATCH_ROWS));
        let all = self.reading.declared.fields();
        let is_read = |&root: &usize| {
            is_wanted(all[root].name()) && source.schema.fields().find(all[root].name()).is_some()
        };
        let roots: Vec<_> = (0..all.len()).filter(is_read).collect();
        let declared = self.reading.declared.project(&roots)?;
        let mut reader = row_group_reader(&source.file, &footer, part, roots)
            .with_batch_size(rows.div_ceil(batches).max(1) as usize)
            .build()?;

        let mut row = first_row;
        let batches = std::iter::from_fn(move || {
            let _shared_with_other_parts = &footer;
            let cause = match reader
                .next()
                .map(|batch| as_declared(trim(batch?)?, &declared))
            {
                Some(Ok(batch)) => {
                    row += batch.num_rows() as u64;
                    return Some(Ok(batch.into()));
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
    roots: Vec<usize>,
) -> ParquetRecordBatchReaderBuilder<Windows> {
    let windows = Windows::of_row_group(file, footer.metadata().row_group(row_group));
    ParquetRecordBatchReaderBuilder::new_with_metadata(windows, footer.clone())
        .with_projection(ProjectionMask::roots(footer.parquet_schema(), roots))
        .with_row_groups(vec![row_group])
}

/// The batch under the names and in the types that its file means.
fn as_declared(batch: RecordBatch, declared: &Schema) -> Result<RecordBatch> {
    let columns = batch
        .columns()
        .iter()
        .zip(declared.fields())
        .map(|(column, field)| match field.data_type() {
            own if own == column.data_type() => Ok(column.clone()),
            own if intervals::is_in(field) => Ok(intervals::convert(column, own)?),
            own if field.name() == geomesa::ID_COLUMN => cast(&geomesa::ids(column)?, own),
            own => cast(column, own),
        });
    let (columns, schema) = (
        columns.collect::<Result<_>>()?,
        Schema::new(declared.fields().clone()),
    );
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        schema.into(),
        columns,
        &options,
    )?)
}

/// Exports from PostGIS name their CRS only in each value.
fn adopt_srids(
    declared: &Schema,
    options: &ReadOptions,
    file: &InputFile,
    footer: &ArrowReaderMetadata,
) -> Result<Schema> {
    let mut adopted = declared.clone();
    if options.crs.is_some() || footer.metadata().num_row_groups() == 0 {
        return Ok(adopted);
    }
    let as_stored = ReadOptions {
        to_crs: None,
        ..options.clone()
    };
    let resolved = resolve_schema(declared, &as_stored)?;
    let mut fields = declared.fields().to_vec();
    for own in resolved.fields().iter().filter(|own| is_geometry(own)) {
        let Some((root, field)) = declared.fields().find(own.name()) else {
            continue;
        };
        if geometry_type(own)? != Some(GeometryType::default()) {
            continue;
        }
        let reader =
            row_group_reader(file, footer, 0, vec![root]).with_batch_size(SRID_SAMPLE_ROWS);
        let sample = reader.build()?.next().transpose()?;
        if let Some(crs) = sample.and_then(|sample| first_embedded_crs(sample.column(0))) {
            let metadata = GeometryType::planar(Some(crs)).metadata();
            fields[root] = Arc::new(Field::clone(field).with_metadata(metadata));
            forget_crs(&mut adopted, own.name());
        }
    }
    adopted.fields = fields.into();
    Ok(adopted)
}
