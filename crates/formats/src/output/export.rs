//! Writes a stream of batches as a file, which appears whole or not at all.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::ipc::writer::{FileWriter as IpcFileWriter, StreamWriter};
use futures::{Stream, StreamExt, TryStreamExt};
use object_store::local::LocalFileSystem;
use quadlake_layout::{WriteError, WriteOptions, write_table};
use tokio::task::spawn_blocking;

use super::{OutputFile, OutputFormat, TextEncoder};
use crate::dataset::cores;
use crate::flatgeobuf::FlatGeobufWriter;
use crate::geopackage::GeoPackageWriter;
use crate::schema::geometry_type;
use crate::types::{cast, plain_field, with_extension};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileFormat {
    GeoParquet,
    FlatGeobuf,
    GeoPackage,
    ArrowFile,
    ArrowStream,
    Text(OutputFormat),
}

impl FileFormat {
    /// The format that a file's extension stands for.
    pub fn from_path(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        Ok(match extension.to_str().unwrap_or_default() {
            "parquet" | "geoparquet" => Self::GeoParquet,
            "fgb" => Self::FlatGeobuf,
            "gpkg" => Self::GeoPackage,
            "arrow" | "feather" | "ipc" => Self::ArrowFile,
            "arrows" => Self::ArrowStream,
            "csv" => Self::Text(OutputFormat::Csv),
            "tsv" => Self::Text(OutputFormat::Tsv),
            "json" => Self::Text(OutputFormat::Json),
            "geojson" => Self::Text(OutputFormat::GeoJson),
            "geojsonl" | "geojsons" | "geojsonseq" => Self::Text(OutputFormat::GeoJsonSeq),
            _ => {
                let cause = "results can be written to .parquet, .gpkg, .fgb, .geojson, .geojsonl, \
                             .arrow, .arrows, .csv, .tsv and .json files, and by `sql` to .tif, \
                             .png and .svg";
                return Err(Error::invalid(cause).at(path.display()));
            }
        })
    }
}

/// One file to write.
pub struct Export {
    pub path: PathBuf,
    pub format: FileFormat,
    /// How GeoParquet is laid out. FlatGeobuf heeds its memory limit, and whether it sorts.
    pub layout: WriteOptions,
}

/// Turns batches into pieces on all cores. It is also given each batch's first row, for errors.
pub(crate) type Encoder<P> = Arc<dyn Fn(&RecordBatch, u64) -> Result<P> + Send + Sync>;

/// Takes the pieces of a file in their order. Blocks.
pub(crate) trait FileWriter: Send + 'static {
    type Piece: Send + 'static;
    fn encoder(&self) -> Encoder<Self::Piece>;
    fn append(&mut self, piece: Self::Piece) -> Result<()>;
    fn finish(self) -> Result<()>;
}

impl Export {
    /// Gives the number of rows.
    pub async fn write<E: From<Error> + From<WriteError>>(
        self,
        schema: SchemaRef,
        batches: impl Stream<Item = Result<RecordBatch, E>>,
    ) -> Result<u64, E> {
        let in_file =
            |error| Error::Io(error).at(format_args!("cannot write {}", self.path.display()));
        let mut output = OutputFile::create(&self.path).map_err(in_file)?;
        let file = output.file.try_clone().map_err(in_file)?;
        let name = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let _behind = output.sync_behind();
        let rows = match self.format {
            FileFormat::GeoParquet => {
                let folder = output.scratch_folder().map_err(in_file)?;
                let store =
                    LocalFileSystem::new_with_prefix(&folder).map_err(|e| in_file(e.into()))?;
                let layout = WriteOptions {
                    one_file: true,
                    ..self.layout
                };
                let files =
                    write_table(Arc::new(store), &"".into(), schema, batches, layout).await?;
                output
                    .take_content(&folder.path().join(files[0].path.as_ref()))
                    .map_err(in_file)?;
                files[0].rows
            }
            FileFormat::GeoPackage => {
                let folder = output.scratch_folder().map_err(in_file)?;
                let path = folder.path().join("new.gpkg");
                let rows = run(GeoPackageWriter::new(&path, &name, &schema)?, batches).await?;
                output.take_content(&path).map_err(in_file)?;
                rows
            }
            FileFormat::FlatGeobuf => {
                run(
                    FlatGeobufWriter::new(file, &name, schema, &self.layout)?,
                    batches,
                )
                .await?
            }
            FileFormat::ArrowFile | FileFormat::ArrowStream => {
                let is_stream = self.format == FileFormat::ArrowStream;
                run(ArrowWriter::new(file, &schema, is_stream)?, batches).await?
            }
            FileFormat::Text(format) => {
                run(TextWriter::new(file, format, &schema)?, batches).await?
            }
        };
        output.commit().map_err(in_file)?;
        Ok(rows)
    }
}

async fn run<W: FileWriter, E: From<Error>>(
    mut writer: W,
    batches: impl Stream<Item = Result<RecordBatch, E>>,
) -> Result<u64, E> {
    let (encoder, mut rows) = (writer.encoder(), 0);
    let tasks = batches.map(|batch| {
        let (batch, encoder, first_row) = (batch?, encoder.clone(), rows);
        rows += batch.num_rows() as u64;
        let task = spawn_blocking(move || encoder(&batch, first_row));
        Ok(async { Ok::<_, E>(task.await.map_err(Error::invalid)??) })
    });
    {
        let mut pieces = pin!(tasks.try_buffered(2 * cores()));
        while let Some(piece) = pieces.try_next().await? {
            let append = spawn_blocking(move || writer.append(piece).map(|()| writer));
            writer = append.await.map_err(Error::invalid)??;
        }
    }
    spawn_blocking(|| writer.finish())
        .await
        .map_err(Error::invalid)??;
    Ok(rows)
}

struct TextWriter(File, Arc<TextEncoder>);

impl TextWriter {
    fn new(mut file: File, format: OutputFormat, schema: &Schema) -> Result<Self> {
        let encoder = TextEncoder::new(format, schema)?;
        file.write_all(&encoder.start)?;
        Ok(Self(file, Arc::new(encoder)))
    }
}

impl FileWriter for TextWriter {
    type Piece = Vec<u8>;

    fn encoder(&self) -> Encoder<Vec<u8>> {
        let encoder = self.1.clone();
        Arc::new(move |batch, first_row| encoder.encode(batch, first_row))
    }

    fn append(&mut self, piece: Vec<u8>) -> Result<()> {
        Ok(self.0.write_all(&piece)?)
    }

    fn finish(mut self) -> Result<()> {
        Ok(self.0.write_all(self.1.end())?)
    }
}

enum ArrowWriter {
    File(IpcFileWriter<BufWriter<File>>, SchemaRef),
    Stream(StreamWriter<BufWriter<File>>, SchemaRef),
}

impl ArrowWriter {
    /// In the types and with the PROJJSON that every reader of GeoArrow knows.
    fn new(file: File, schema: &Schema, is_stream: bool) -> Result<Self> {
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
