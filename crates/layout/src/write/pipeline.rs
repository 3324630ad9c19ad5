//! The writer's own thread: it drives the sort and keeps all cores encoding.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use object_store::ObjectStore;
use object_store::path::Path;
use tokio::sync::mpsc::Receiver;

use super::encode::encode_row_group;
use super::encodings::Encodings;
use super::error::{Result, WriteError};
use super::files::{FileSink, ROW_GROUPS_PER_FILE};
use super::groups::{self, Group, ROW_GROUP_BYTES};
use super::intake::Intake;
use super::options::{Progress, WriteOptions};
use super::order::Order;
use super::rows::{Batches, Chunk, RowRef, Rows};
use super::schema::FileSchema;
use super::shape::Shaper;
use super::sort::Sorter;
use crate::FileSummary;

/// What the caller sends. A channel that closes before the write is done cancels it.
pub(super) enum Input {
    Batch(RecordBatch),
    End,
}

/// One write, checked and ready to run.
pub(super) struct Pipeline {
    schema: Arc<FileSchema>,
    order: Order,
    options: WriteOptions,
    files: FileSink,
}

impl Pipeline {
    pub fn new(
        store: Arc<dyn ObjectStore>,
        prefix: Path,
        schema: &Schema,
        options: WriteOptions,
    ) -> Result<Self> {
        if options.row_group_rows == 0 || options.page_rows == 0 {
            let reason = "a row group and a page must hold at least one row";
            return Err(WriteError::InvalidInput(reason.into()));
        }
        let schema = Arc::new(FileSchema::new(schema, &options)?);
        let mut files = FileSink::new(store, prefix, schema.clone());
        files.one_file = options.one_file;
        Ok(Self {
            order: Order::new(&schema.rows, &options.sort_by)?,
            files,
            schema,
            options,
        })
    }

    /// Writes all input. Blocks, so it needs a thread of its own.
    pub fn run(self, input: Receiver<Input>) -> Result<Vec<FileSummary>> {
        let (schema, order, options) = (&*self.schema, &self.order, &self.options);
        // The rest of the limit is left to the source, the coarser tiers and the encoders.
        let sorter = Sorter::new(order, options.memory_limit / 8 * 5, options);
        let mut writer = TierWriter {
            schema,
            order,
            options,
            shaper: Shaper::new(self.schema.clone(), options),
            files: self.files,
            input,
            outsized: None,
            trial: None,
            progress: Progress::default(),
        };
        let mut tier = Some(writer.read_input(sorter)?);
        while let Some(sorter) = tier {
            sorter.finish(&mut |rows| writer.write(rows))?;
            tier = writer.outsized.take();
        }
        writer.files.finish(|| writer.input.is_closed())
    }
}

/// Writes the parts that a sorter hands back, and collects the rows that belong to the next tier.
struct TierWriter<'a> {
    schema: &'a FileSchema,
    order: &'a Order,
    options: &'a WriteOptions,
    shaper: Shaper,
    files: FileSink,
    input: Receiver<Input>,
    outsized: Option<Sorter<'a>>,
    /// The encodings at hand, and how many more row groups they are for.
    trial: Option<(Arc<Encodings>, usize)>,
    progress: Progress,
}

impl<'a> TierWriter<'a> {
    fn read_input(&mut self, mut sorter: Sorter<'a>) -> Result<Sorter<'a>> {
        let mut intake = Intake::new(self.schema, self.order);
        loop {
            let (chunks, is_last) = match self.input.blocking_recv() {
                Some(Input::Batch(batch)) => {
                    self.progress.rows_read += batch.num_rows() as u64;
                    self.shaper.observe(&batch);
                    (intake.push(&batch)?, false)
                }
                Some(Input::End) => (intake.flush()?, true),
                None => return Err(WriteError::Cancelled),
            };
            for chunk in chunks {
                sorter.push(chunk, &mut |rows| self.write(rows))?;
            }
            self.report();
            if is_last {
                return Ok(sorter);
            }
        }
    }

    fn write(&mut self, mut rows: Rows) -> Result<()> {
        self.order.sort_by_value(&mut rows);
        let Rows {
            batches, mut refs, ..
        } = rows;
        let cut = groups::cut(&mut refs, self.order, self.options.row_group_rows);
        self.pass_to_next_tier(&batches, &cut.outsized.concat())?;
        self.write_groups(&batches, cut.groups)
    }

    fn pass_to_next_tier(&mut self, batches: &Batches, refs: &[RowRef]) -> Result<()> {
        let (order, options) = (self.order, self.options);
        for batch in batches.gather_chunks(refs) {
            let sorter = self
                .outsized
                .get_or_insert_with(|| Sorter::new(order, options.memory_limit / 8, options));
            sorter.push(Chunk::new(batch?, order, 0)?, &mut |_| {
                unreachable!("a spatial sort hands back nothing before its input ends")
            })?;
        }
        Ok(())
    }

    /// Encodes a few row groups ahead on the thread pool, and stores them in order.
    fn write_groups(&mut self, batches: &Batches, groups: Vec<Group>) -> Result<()> {
        let schema = self.shaper.schema(self.options)?;
        self.files.use_schema(&schema)?;
        // Unsorted rows come in many small lots, and leave most of the memory to the encoders.
        let is_unsorted = matches!(self.order, Order::Arrival);
        self.trial.take_if(|_| !is_unsorted || self.options.native);
        let (schema, order, options) = (&*schema, self.order, self.options);
        let affordable = options.memory_limit / if is_unsorted { 3 } else { 8 } / ROW_GROUP_BYTES;
        let ahead = affordable.clamp(2, 4 * rayon::current_num_threads());
        rayon::in_place_scope_fifo(|scope| {
            let mut groups = groups.into_iter();
            let mut running = VecDeque::new();
            loop {
                for mut group in groups.by_ref().take(ahead - running.len()) {
                    let (encodings, left) = match self.trial.take() {
                        Some(trial @ (_, 1..)) => trial,
                        _ => {
                            let page_rows = groups::arrange(&mut group, order, options.page_rows);
                            let sample = batches
                                .gather(&group.refs[..group.refs.len().min(Encodings::SAMPLE)])?;
                            (
                                Arc::new(Encodings::by_trial(schema, &sample, page_rows)?),
                                ROW_GROUPS_PER_FILE,
                            )
                        }
                    };
                    self.trial = Some((Arc::clone(&encodings), left - 1));
                    let (sender, receiver) = sync_channel(1);
                    running.push_back(receiver);
                    scope.spawn_fifo(move |_| {
                        let page_rows = groups::arrange(&mut group, order, options.page_rows);
                        let encoded = batches.gather(group.refs).and_then(|batch| {
                            encode_row_group(schema, &batch, &encodings, page_rows)
                        });
                        // Nobody listens once the write has failed.
                        let _ = sender.send(encoded);
                    });
                }
                let Some(next) = running.pop_front() else {
                    return Ok(());
                };
                let group = next.recv().map_err(|_| WriteError::Cancelled)??;
                if self.input.is_closed() {
                    return Err(WriteError::Cancelled);
                }
                self.progress.rows_written += group.summary.rows;
                self.files.append(group)?;
                self.report();
            }
        })
    }

    fn report(&self) {
        if let Some(callback) = &self.options.progress {
            callback(self.progress);
        }
    }
}
