//! Writes a stream of batches as a file, which appears whole or not at all.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use futures::{Stream, StreamExt, TryStreamExt};
use object_store::local::LocalFileSystem;
use quadlake_layout::{WriteError, WriteOptions, write_table};
use tempfile::TempDir;
use tokio::task::spawn_blocking;

use super::file::syncing;
use super::{OutputFile, OutputFormat, TextEncoder};
use crate::dataset::cores;
use crate::flatgeobuf::FlatGeobufWriter;
use crate::geopackage::GeoPackageWriter;
use crate::ipc::ArrowWriter;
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
    /// How GeoParquet is laid out. FlatGeobuf heeds its memory limit and whether it sorts, and
    /// GeoPackage its key and whether it sorts.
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
        let needs_folder = matches!(self.format, FileFormat::GeoParquet | FileFormat::GeoPackage);
        let scratch = needs_folder.then(|| output.scratch_folder());
        let scratch = scratch.transpose().map_err(in_file)?;
        let folder = scratch.as_ref().map_or(Path::new(""), TempDir::path);
        let work = async {
            let rows = match self.format {
                FileFormat::GeoParquet => {
                    let store = LocalFileSystem::new_with_prefix(folder);
                    let store = Arc::new(store.map_err(|error| in_file(error.into()))?);
                    let layout = WriteOptions {
                        one_file: true,
                        ..self.layout.clone()
                    };
                    let files = write_table(store, &"".into(), schema, batches, layout).await?;
                    return Ok((files[0].rows, Some(folder.join(files[0].path.as_ref()))));
                }
                FileFormat::GeoPackage => {
                    let path = folder.join("new.gpkg");
                    let writer = GeoPackageWriter::new(&path, &name, &schema, &self.layout)?;
                    return Ok((run(writer, batches).await?, Some(path)));
                }
                FileFormat::FlatGeobuf => {
                    let writer = FlatGeobufWriter::new(file, &name, schema, &self.layout)?;
                    run(writer, batches).await?
                }
                FileFormat::ArrowFile | FileFormat::ArrowStream => {
                    let is_stream = self.format == FileFormat::ArrowStream;
                    run(ArrowWriter::new(file, &schema, is_stream)?, batches).await?
                }
                FileFormat::Text(format) => {
                    run(TextWriter::new(file, format, &schema)?, batches).await?
                }
            };
            Ok::<_, E>((rows, None))
        };
        let growing = (output.temporary_path()).map(|own| if needs_folder { folder } else { own });
        let (rows, made) = syncing(growing, work).await.map_err(in_file)??;
        if let Some(path) = made {
            output.take_content(&path).map_err(in_file)?;
        }
        drop(scratch);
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
