//! Query results as text, a batch at a time, and as files of every format.

pub(crate) mod cells;
mod delimited;
mod export;
mod extent;
mod file;
mod geojson;
mod json;
mod text;

use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use quadlake_geometry::crs::Transform;

use crate::Result;
pub(crate) use export::{Encoder, FileWriter};
pub use export::{Export, FileFormat};
pub(crate) use extent::Extent;
pub use file::OutputFile;
use json::Members;
pub(crate) use json::row_as_json;
pub use text::as_text;

/// The formats that are text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OutputFormat {
    /// With a header, geometry as WKT, nested values as JSON and an empty field for NULL.
    Csv,
    /// The same with tabs.
    Tsv,
    /// An array of objects, with geometry as WKT.
    Json,
    /// A FeatureCollection of the first geometry column, in longitude and latitude. Others are
    /// properties, as WKT.
    GeoJson,
    /// The same features, one a line.
    GeoJsonSeq,
}

/// Writes once for each batch, so `out` needs no buffer.
pub struct ResultWriter<W> {
    encoder: TextEncoder,
    out: W,
    rows: u64,
}

impl<W: Write> ResultWriter<W> {
    pub fn new(format: OutputFormat, out: W, schema: &Schema) -> Result<Self> {
        let encoder = TextEncoder::new(format, schema)?;
        Ok(Self {
            encoder,
            out,
            rows: 0,
        })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let text = self.encoder.encode(batch, self.rows)?;
        self.rows += batch.num_rows() as u64;
        self.put(&text)
    }

    /// Ends the document, flushes, and gives `out` back.
    pub fn finish(mut self) -> Result<W> {
        self.put(self.encoder.end())?;
        self.out.flush()?;
        Ok(self.out)
    }

    fn put(&mut self, text: &[u8]) -> Result<()> {
        self.out
            .write_all(&std::mem::take(&mut self.encoder.start))?;
        Ok(self.out.write_all(text)?)
    }
}

type WriteItem<'a> = dyn FnMut(usize, &mut Vec<u8>) -> Result<()> + 'a;

struct TextEncoder {
    format: OutputFormat,
    /// What comes before the first row.
    start: Vec<u8>,
    to_degrees: Option<Transform>,
}

impl TextEncoder {
    fn new(format: OutputFormat, schema: &Schema) -> Result<Self> {
        let mut start = Vec::new();
        match format {
            OutputFormat::Csv | OutputFormat::Tsv => {
                delimited::write_header(format, schema, &mut start);
            }
            OutputFormat::Json => start.push(b'['),
            OutputFormat::GeoJson => start.extend(br#"{"type":"FeatureCollection","features":["#),
            OutputFormat::GeoJsonSeq => {}
        }
        let to_degrees = match format {
            OutputFormat::GeoJson | OutputFormat::GeoJsonSeq => geojson::to_degrees(schema)?,
            _ => None,
        };
        Ok(Self {
            format,
            start,
            to_degrees,
        })
    }

    fn encode(&self, batch: &RecordBatch, first_row: u64) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        let mut write_item: Box<WriteItem> = match self.format {
            OutputFormat::Csv | OutputFormat::Tsv => return delimited::encode(self.format, batch),
            OutputFormat::Json => {
                let mut members = Members::new(batch, None)?;
                Box::new(move |row, out| {
                    members.write_object(row, out);
                    Ok(())
                })
            }
            OutputFormat::GeoJson | OutputFormat::GeoJsonSeq => {
                let mut features = geojson::Features::new(batch, self.to_degrees.as_ref())?;
                Box::new(move |row, out| features.write(row, out))
            }
        };
        for (row, index) in (0..batch.num_rows()).zip(first_row..) {
            let (before, after) = match (self.format, index) {
                (OutputFormat::GeoJsonSeq, _) => ("", "\n"),
                (_, 0) => ("\n", ""),
                _ => (",\n", ""),
            };
            out.extend(before.bytes());
            write_item(row, &mut out).map_err(|error| error.in_row(index))?;
            out.extend(after.bytes());
        }
        Ok(out)
    }

    fn end(&self) -> &'static [u8] {
        match self.format {
            OutputFormat::Json => b"\n]\n",
            OutputFormat::GeoJson => b"\n]}\n",
            _ => b"",
        }
    }
}
