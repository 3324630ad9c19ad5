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
use crate::rejects::Rows;
use crate::schema::geometry_type;
use crate::source::Source;
use crate::{Conformer, Error, InputFile, ReadOptions, Rejects, Result};
use crate::{csv, flatgeobuf, geojson, geopackage, ipc, parquet, shapefile};

/// How many batches all decoders together may be ahead of the consumer.
const BATCHES_AHEAD: usize = 32;

/// Files that agree in their columns. Cheap to clone.
#[derive(Clone)]
pub struct Dataset {
    sources: Arc<[Arc<Source>]>,
    schema: SchemaRef,
    rejects: Option<Rejects>,
}

/// A file whose schema is its own, or one that is typed together with the others of its format.
enum Opened {
    Alone(Source),
    GeoJson(Box<geojson::Survey>),
    Csv(Box<csv::Survey>),
}

impl Dataset {
    /// Finds the schema of each file, and fails, naming file and column, unless they agree.
    pub async fn open(files: Vec<InputFile>, options: &ReadOptions) -> Result<Self> {
        let own_options = options.clone();
        let (mut sources, mut json, mut tables) = (Vec::new(), Vec::new(), Vec::new());
        for opened in for_each_file(files, move |file| open(file, &own_options)).await? {
            match opened {
                Opened::Alone(source) => sources.push(source),
                Opened::GeoJson(survey) => json.push(*survey),
                Opened::Csv(survey) => tables.push(*survey),
            }
        }
        sources.extend(geojson::sources(json, options)?);
        sources.extend(csv::sources(tables, options)?);

        let dataset = Self {
            schema: common_schema(&sources)?,
            sources: sources.into_iter().map(Arc::new).collect(),
            rejects: options.rejects.clone(),
        };
        let whose = dataset.sources[0].file.name();
        dataset.conformers(|own| Conformer::new(own, dataset.schema.clone(), whose))?;
        Ok(dataset)
    }

    /// The [resolved](crate::resolve_schema) schema of all files.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// With those that a read will skip.
    pub fn rows(&self) -> u64 {
        (self.sources.iter()).fold(0, |rows, source| rows.saturating_add(source.rows))
    }

    /// Reads all rows into the columns of `target`, which `whose` names in errors.
    pub fn read(
        self,
        target: &SchemaRef,
        whose: &str,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let conformers = self.conformers(|own| Conformer::new(own, target.clone(), whose))?;
        Ok(self.stream(conformers))
    }

    /// Reads some of the columns of its [table](crate::table_schema).
    pub fn select(self, columns: &SchemaRef) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let select = |own: &Schema| Conformer::selecting(own, columns.clone(), "the first file");
        let conformers = self.conformers(select)?;
        Ok(self.stream(conformers))
    }

    fn conformers(&self, new: impl Fn(&Schema) -> Result<Conformer>) -> Result<Vec<Conformer>> {
        let for_source = |source: &Arc<Source>| {
            new(&source.schema).map_err(|error| error.at(source.file.name()))
        };
        self.sources.iter().map(for_source).collect()
    }

    fn stream(self, conformers: Vec<Conformer>) -> BoxStream<'static, Result<RecordBatch>> {
        let parts = self
            .sources
            .iter()
            .cloned()
            .zip(conformers)
            .flat_map(|both| {
                let both = Arc::new(both);
                (0..both.0.parts).map(move |part| (both.clone(), part))
            });
        let waiting = parts.collect::<Vec<_>>().into_iter();
        let state = (VecDeque::new(), waiting, self.rejects);
        let batches = stream::try_unfold(state, |(mut running, mut waiting, rejects)| async move {
            loop {
                // One more than the cores, so that none idles while the first part is taken.
                let room = cores() + 1 - running.len();
                let start = |(both, part)| Decoder::start(both, part, rejects.is_some());
                running.extend(waiting.by_ref().take(room).map(start));
                let Some(decoder) = running.front_mut() else {
                    return Ok(None);
                };
                if let Some((batch, skipped)) = decoder.next().await? {
                    rejects
                        .iter()
                        .try_for_each(|rejects| rejects.add(&skipped))?;
                    return Ok(Some((batch, (running, waiting, rejects))));
                }
                running.pop_front();
            }
        });
        batches.boxed()
    }
}

fn open(file: InputFile, options: &ReadOptions) -> Result<Opened> {
    let (format, file) = Format::prepare(file, options)?;
    Ok(Opened::Alone(match format {
        Format::GeoJson | Format::GeoJsonLines => {
            let survey = geojson::Survey::of(file, format == Format::GeoJsonLines, options)?;
            return Ok(Opened::GeoJson(survey.into()));
        }
        Format::Csv => return Ok(Opened::Csv(csv::Survey::of(file, options)?.into())),
        Format::Parquet => parquet::open(file, options)?,
        Format::Arrow => ipc::open(file, options)?,
        Format::FlatGeobuf => flatgeobuf::open(file, options)?,
        Format::GeoPackage => geopackage::open(file, options)?,
        Format::GeoTiff => crate::geotiff::open(file, options)?,
        Format::Shapefile => shapefile::open(file, options)?,
        Format::Dbase => shapefile::open_table(file, options)?,
    }))
}

/// The first file's columns. A file whose CRS is unknown takes that of the others.
fn common_schema(sources: &[Source]) -> Result<SchemaRef> {
    let first = sources.first().map(|source| &source.schema);
    let first = first.ok_or_else(|| Error::invalid("there is no file to read"))?;
    let mut fields = first.fields().to_vec();
    for field in fields.iter_mut().filter(|field| is_geometry(field)) {
        let twins = (sources.iter()).filter_map(|s| s.schema.fields().find(field.name()));
        let types = twins.filter_map(|(_, twin)| geometry_type(twin).ok().flatten());
        if let Some(known) = types.into_iter().find(|geometry| geometry.crs.is_some()) {
            *field = Arc::new(known.to_field(field.name(), DataType::Binary));
        }
    }
    let metadata = first.metadata().clone();
    Ok(Arc::new(Schema::new_with_metadata(fields, metadata)))
}

/// One part being decoded on a thread of its own, which stops when this is dropped.
struct Decoder {
    /// Each with the rows that were skipped.
    batches: mpsc::Receiver<(RecordBatch, Vec<String>)>,
    outcome: JoinHandle<Result<()>>,
    file: InputFile,
}

impl Decoder {
    fn start(both: Arc<(Arc<Source>, Conformer)>, part: usize, skips: bool) -> Self {
        let (sender, batches) = mpsc::channel((BATCHES_AHEAD / (cores() + 1)).max(1));
        let file = both.0.file.clone();
        let outcome = tokio::task::spawn_blocking(move || {
            let (source, conformer) = &*both;
            let (mut row, batches) = source
                .decoder
                .decode(source, part, &|name| conformer.reads(name))?;
            for decoded in batches {
                let Rows { batch, faults } = decoded?;
                let conformed = conformer.apply_to_all(&batch, faults)?;
                let checked = match skips {
                    true => conformed.split(&batch, source.file.name(), row)?,
                    false => (conformed.whole(row)?, Vec::new()),
                };
                row += batch.num_rows() as u64;
                if sender.blocking_send(checked).is_err() {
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

    async fn next(&mut self) -> Result<Option<(RecordBatch, Vec<String>)>> {
        match self.batches.recv().await {
            Some(batch) => Ok(Some(batch)),
            None => outcome(&mut self.outcome, &self.file).await.map(|()| None),
        }
    }
}

/// Does blocking work for each file, on all cores. Errors name the file.
async fn for_each_file<T: Send + 'static>(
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

/// Asking the system reads several files.
pub(crate) fn cores() -> usize {
    static CORES: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, NonZero::get))
}
