//! Query results as CSV, JSON or GeoJSON, written a batch at a time.

mod geojson;
mod json;
mod text;

use std::io::Write;
use std::path::Path;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use quadlake_geometry::field::is_geometry;

use crate::{Error, Result};
use json::Members;
pub use text::as_text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OutputFormat {
    /// With a header, geometry as WKT, nested values as JSON and an empty field for NULL.
    Csv,
    /// An array of objects, with geometry as WKT.
    Json,
    /// A FeatureCollection of the first geometry column. Others are properties, as WKT.
    GeoJson,
}

impl OutputFormat {
    /// The format that a file's extension stands for.
    pub fn from_path(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("csv") => Ok(Self::Csv),
            Some("json") => Ok(Self::Json),
            Some("geojson") => Ok(Self::GeoJson),
            _ => Err(
                Error::invalid("results can be written to .csv, .json and .geojson files")
                    .at(path.display()),
            ),
        }
    }
}

/// Writes once for each batch, so `out` needs no buffer.
pub struct ResultWriter<W> {
    format: OutputFormat,
    out: W,
    buffer: Vec<u8>,
    rows: u64,
}

impl<W: Write> ResultWriter<W> {
    pub fn new(format: OutputFormat, out: W, schema: &Schema) -> Result<Self> {
        let mut buffer = Vec::new();
        match format {
            OutputFormat::Csv => {
                let names = schema.fields().iter().map(|field| field.name().as_str());
                write_csv([names], &mut buffer)?;
            }
            OutputFormat::Json => buffer.push(b'['),
            OutputFormat::GeoJson => {
                let geometry = schema.fields().iter().find(|field| is_geometry(field));
                geojson::write_start(geometry.map(AsRef::as_ref), &mut buffer)?;
            }
        }
        Ok(Self {
            format,
            out,
            buffer,
            rows: 0,
        })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match self.format {
            OutputFormat::Csv => {
                let columns = &as_text(batch)?;
                let cells = |row| columns.iter().map(move |column| column.value(row));
                write_csv((0..batch.num_rows()).map(cells), &mut self.buffer)?;
            }
            OutputFormat::Json => {
                let mut members = Members::new(batch, None)?;
                self.write_items(batch, |row, out| {
                    members.write_object(row, out);
                    Ok(())
                })?;
            }
            OutputFormat::GeoJson => {
                let mut features = geojson::Features::new(batch)?;
                self.write_items(batch, |row, out| features.write(row, out))?;
            }
        }
        self.rows += batch.num_rows() as u64;
        self.out.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }

    /// Ends the document, flushes, and gives `out` back.
    pub fn finish(mut self) -> Result<W> {
        self.buffer.extend(match self.format {
            OutputFormat::Csv => &b""[..],
            OutputFormat::Json => b"\n]\n",
            OutputFormat::GeoJson => b"\n]}\n",
        });
        self.out.write_all(&self.buffer)?;
        self.out.flush()?;
        Ok(self.out)
    }

    fn write_items(
        &mut self,
        batch: &RecordBatch,
        mut write_item: impl FnMut(usize, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        for (row, index) in (0..batch.num_rows()).zip(self.rows..) {
            self.buffer
                .extend(if index == 0 { &b"\n"[..] } else { b",\n" });
            write_item(row, &mut self.buffer).map_err(|error| error.in_row(index))?;
        }
        Ok(())
    }
}

fn write_csv<'a>(
    rows: impl IntoIterator<Item: IntoIterator<Item = &'a str>>,
    out: &mut Vec<u8>,
) -> Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    for row in rows {
        writer.write_record(row).map_err(Error::invalid)?;
    }
    Ok(writer.flush()?)
}
