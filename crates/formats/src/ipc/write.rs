//! Writes Arrow IPC, as a file or a stream.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::ipc::writer::{FileWriter as IpcFileWriter, StreamWriter};

use crate::Result;
use crate::output::{Encoder, FileWriter};
use crate::schema::geometry_type;
use crate::types::{cast, plain_field, with_extension};

pub(crate) enum ArrowWriter {
    File(IpcFileWriter<BufWriter<File>>, SchemaRef),
    Stream(StreamWriter<BufWriter<File>>, SchemaRef),
}

impl ArrowWriter {
    /// In the types and with the PROJJSON that every reader of GeoArrow knows.
    pub fn new(file: File, schema: &Schema, is_stream: bool) -> Result<Self> {
        let fields = schema.fields().iter().map(|field| {
            let Some(geometry) = geometry_type(field)? else {
                return Ok(plain_field(field));
            };
            let mut details = serde_json::json!({});
            if let Some(crs) = &geometry.crs {
                details["crs"] = crs.to_projjson();
            }
            if geometry.edges != Default::default() {
                details["edges"] = geometry.edges.name().into();
            }
            Ok(with_extension(
                plain_field(field),
                "geoarrow.wkb",
                details.to_string(),
            ))
        });
        let schema = Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?));
        Ok(match is_stream {
            true => Self::Stream(StreamWriter::try_new_buffered(file, &schema)?, schema),
            false => Self::File(IpcFileWriter::try_new_buffered(file, &schema)?, schema),
        })
    }
}

impl FileWriter for ArrowWriter {
    type Piece = RecordBatch;

    fn encoder(&self) -> Encoder<RecordBatch> {
        let (Self::File(_, schema) | Self::Stream(_, schema)) = self;
        let schema = schema.clone();
        Arc::new(move |batch, _| {
            let columns = batch.columns().iter().zip(schema.fields());
            let columns = columns.map(|(column, field)| cast(column, field.data_type()));
            Ok(RecordBatch::try_new(
                schema.clone(),
                columns.collect::<Result<_>>()?,
            )?)
        })
    }

    fn append(&mut self, batch: RecordBatch) -> Result<()> {
        match self {
            Self::File(writer, _) => Ok(writer.write(&batch)?),
            Self::Stream(writer, _) => Ok(writer.write(&batch)?),
        }
    }

    fn finish(self) -> Result<()> {
        let mut out = match self {
            Self::File(writer, _) => writer.into_inner()?,
            Self::Stream(writer, _) => writer.into_inner()?,
        };
        Ok(out.flush()?)
    }
}
