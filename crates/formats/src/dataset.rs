//! Many files read as one stream of batches, decoded on all cores and delivered in file order.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use quadlake_geometry::field::is_geometry;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::input::Format;
use crate::schema::geometry_type;
use crate::{Conformer, Error, InputFile, ReadOptions, Result, geojson, parquet};

/// The size that readers aim their batches at.
pub(crate) const BATCH_BYTES: usize = 2 << 20;
/// How many batches all decoders together may be ahead of the consumer.
const BATCHES_AHEAD: usize = 32;

/// A file whose schema is known, cut into parts that decode independently.
pub(crate) trait Source: Send + Sync {
    fn file(&self) -> &InputFile;
    /// Resolved.
    fn schema(&self) -> &SchemaRef;
    fn rows(&self) -> u64;
    fn parts(&self) -> usize;
    /// The index of a part's first row, and its batches. Blocks.
    fn decode(&self, part: usize) -> Result<(u64, Batches)>;
}

pub(crate) type Batches = Box<dyn Iterator<Item = Result<RecordBatch>>>;

/// Files that agree in their columns.
pub struct Dataset {
    sources: Vec<Arc<dyn Source>>,
    schema: SchemaRef,
}

impl Dataset {
    /// Finds the schema of each file, and fails, naming file and column, unless they agree.
    pub async fn open(files: Vec<InputFile>, options: &ReadOptions) -> Result<Self> {
        let formats = for_each_file(files, |file| Ok((Format::of(&file)?, file))).await?;
        let files_of = |wanted| {
            let files = formats.iter().filter(|(format, _)| *format == wanted);
            files.map(|(_, file)| file.clone()).collect::<Vec<_>>()
        };
        let parquet_options = options.clone();
        let open_parquet = move |file| parquet::ParquetFile::open(file, &parquet_options);
        let parquet_files = for_each_file(files_of(Format::Parquet), open_parquet).await?;

        let mut sources: Vec<Arc<dyn Source>> = Vec::new();
        sources.extend(parquet_files.into_iter().map(|file| Arc::new(file) as _));
        let geojson_files = geojson::open(files_of(Format::GeoJson), options).await?;
        sources.extend(geojson_files.into_iter().map(|file| Arc::new(file) as _));

        let schema = common_schema(&sources)?;
        let whose = sources[0].file().name();
        conformers(&sources, &schema, whose)?;
        Ok(Self { sources, schema })
    }

    /// The [resolved](crate::resolve_schema) schema of all files.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub fn rows(&self) -> u64 {
        self.sources.iter().map(|source| source.rows()).sum()
    }

    /// Reads all rows into the columns of `target`, which `whose` names in errors.
    pub fn read(
        self,
        target: &SchemaRef,
        whose: &str,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let conformers = conformers(&self.sources, target, whose)?;
        let parts = self.sources.into_iter().zip(conformers).flat_map(|both| {
            let both = Arc::new(both);
            (0..both.0.parts()).map(move |part| (both.clone(), part))
        });
        let mut waiting = parts.collect::<Vec<_>>().into_iter();
        let start = |(both, part)| Decoder::start(both, part);
        let running = waiting.by_ref().take(cores()).map(start).collect();
        let state: (VecDeque<Decoder>, _) = (running, waiting);
        let batches = stream::try_unfold(state, move |(mut running, mut waiting)| async move {
            while let Some(decoder) = running.front_mut() {
                if let Some(batch) = decoder.next().await? {
                    return Ok(Some((batch, (running, waiting))));
                }
                running.pop_front();
                running.extend(waiting.next().map(start));
            }
            Ok(None)
        });
        Ok(batches.boxed())
    }
}

/// The first file's columns. A file whose CRS is unknown takes that of the others.
fn common_schema(sources: &[Arc<dyn Source>]) -> Result<SchemaRef> {
    let first = sources.first().map(|source| source.schema());
    let first = first.ok_or_else(|| Error::invalid("there is no file to read"))?;
    let mut fields = first.fields().to_vec();
    for field in fields.iter_mut().filter(|field| is_geometry(field)) {
        let twins = (sources.iter()).filter_map(|s| s.schema().fields().find(field.name()));
        let types = twins.filter_map(|(_, twin)| geometry_type(twin).ok().flatten());
        if let Some(known) = types.into_iter().find(|geometry| geometry.crs.is_some()) {
            *field = Arc::new(known.to_field(field.name(), DataType::Binary));
        }
    }
    let metadata = first.metadata().clone();
    Ok(Arc::new(Schema::new_with_metadata(fields, metadata)))
}

fn conformers(
    sources: &[Arc<dyn Source>],
    target: &SchemaRef,
    whose: &str,
) -> Result<Vec<Conformer>> {
    let for_source = |source: &Arc<dyn Source>| {
        Conformer::new(source.schema(), target.clone(), whose)
            .map_err(|error| error.at(source.file().name()))
    };
    sources.iter().map(for_source).collect()
}

/// One part being decoded on a thread of its own, which stops when this is dropped.
struct Decoder {
    batches: mpsc::Receiver<RecordBatch>,
    outcome: JoinHandle<Result<()>>,
    file: InputFile,
}

impl Decoder {
    fn start(both: Arc<(Arc<dyn Source>, Conformer)>, part: usize) -> Self {
        let (sender, batches) = mpsc::channel((BATCHES_AHEAD / cores()).max(1));
        let file = both.0.file().clone();
        let outcome = tokio::task::spawn_blocking(move || {
            let (source, conformer) = &*both;
            let (mut row, batches) = source.decode(part)?;
            for batch in batches {
                let batch = conformer.apply(&batch?, row)?;
                row += batch.num_rows() as u64;
                if sender.blocking_send(batch).is_err() {
                    break;
                }
            }
            Ok(())
        });
        Self {
            batches,
            outcome,
            file,
        }
    }

    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        match self.batches.recv().await {
            Some(batch) => Ok(Some(batch)),
            None => outcome(&mut self.outcome, &self.file).await.map(|()| None),
        }
    }
}

/// Does blocking work for each file, on all cores. Errors name the file.
pub(crate) async fn for_each_file<T: Send + 'static>(
    files: Vec<InputFile>,
    work: impl Fn(InputFile) -> Result<T> + Send + Sync + 'static,
) -> Result<Vec<T>> {
    let work = Arc::new(work);
    let tasks = stream::iter(files).map(|file| {
        let (work, own) = (work.clone(), file.clone());
        async move { outcome(&mut tokio::task::spawn_blocking(move || work(own)), &file).await }
    });
    tasks.buffered(cores()).try_collect().await
}

/// Parquet's decoders panic on some damaged pages.
async fn outcome<T>(task: &mut JoinHandle<Result<T>>, file: &InputFile) -> Result<T> {
    let stopped = |error| Err(Error::Invalid(format!("it cannot be decoded: {error}")));
    let outcome = task.await.unwrap_or_else(stopped);
    outcome.map_err(|error| error.at(file.name()))
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}
