//! Joins the spilled sides, a chunk of the right one at a time.

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::{concat_batches, filter_record_batch};
use datafusion::common::{JoinSide, Result};
use datafusion::execution::SendableRecordBatchStream;
use quadlake_functions::Places;
use quadlake_geometry::{Bbox, RTree};

use super::cell_file::Block;
use super::{CellFile, bytes_used, compact_if_sparse};
use crate::join::run::{Indexed, Pairing, ProbeBatch, memory_to_index};
use crate::join::{Condition, JoinSpec};

/// A right row's boxes, its place in their tree, and its number.
const BYTES_PER_PROBE: usize = 128;
const PAIRS_BETWEEN_YIELDS: usize = 1 << 16;

/// Joins one partition of the right side with all of the left.
pub async fn join(
    left: &CellFile,
    right: SendableRecordBatchStream,
    pairing: &mut Pairing<'_>,
) -> Result<()> {
    let spec = pairing.spec;
    let right = left.spiller.spill(JoinSide::Right, right).await?;
    let mut blocks = right.blocks().iter();
    while let Some(chunk) = read_chunk(&right, &mut blocks)? {
        let chunk = pairing.prepare(chunk)?;
        if let Condition::Nearest { k, .. } = spec.condition {
            if let Some(nearest) = nearest_rows(spec, left, &chunk, k).await? {
                pairing.join(&nearest.index(spec)?, &chunk).await?;
            }
        } else {
            let reach = RTree::new(chunk.probes.boxes());
            let mut blocks = left.blocks().iter();
            while let Some(rows) = LeftRows::read(spec, left, &mut blocks, Some(&reach), None)? {
                pairing.join(&rows.index(spec)?, &chunk).await?;
            }
        }
        pairing.finish_right(&chunk).await?;
        tokio::task::yield_now().await;
    }
    Ok(())
}

/// The next right rows, up to a third of the budget.
fn read_chunk<'a>(
    file: &CellFile,
    blocks: &mut impl Iterator<Item = &'a Block>,
) -> Result<Option<RecordBatch>> {
    let (mut batches, mut bytes) = (Vec::new(), 0);
    while bytes <= file.spiller.budget / 3
        && let Some(block) = blocks.next()
    {
        let batch = file.read(block)?;
        bytes += bytes_used(&batch) + BYTES_PER_PROBE * batch.num_rows();
        batches.push(batch);
    }
    concat(&batches)
}

fn concat(batches: &[RecordBatch]) -> Result<Option<RecordBatch>> {
    Ok(batches
        .first()
        .map(|first| concat_batches(first.schema_ref(), batches))
        .transpose()?)
}

/// Some left rows, with their numbers among all.
struct LeftRows {
    batch: RecordBatch,
    numbers: Vec<usize>,
}

impl LeftRows {
    /// Adds to `held` the next rows whose boxes meet `reach`, up to half of the budget. `None` if
    /// there are no more.
    fn read<'a>(
        spec: &JoinSpec,
        file: &CellFile,
        blocks: &mut impl Iterator<Item = &'a Block>,
        reach: Option<&RTree>,
        held: Option<&Self>,
    ) -> Result<Option<Self>> {
        let reached =
            |bbox: &Bbox| reach.map_or(!bbox.is_empty(), |reach| reach.any_intersects(bbox));
        let mut batches: Vec<_> = held.iter().map(|held| held.batch.clone()).collect();
        let mut numbers = held.map(|held| held.numbers.clone()).unwrap_or_default();
        let mut bytes = 0;
        while bytes <= file.spiller.budget / 2
            && let Some(block) = blocks.find(|block| reached(&block.bbox))
        {
            let batch = file.read(block)?;
            let keep = spec
                .geometries(JoinSide::Left, &batch)?
                .boxes()
                .iter()
                .map(reached)
                .collect();
            let rows = Self::subset(&batch, keep, |row| block.first_row + row as usize)?;
            bytes += memory_to_index(spec, &rows.batch);
            batches.push(rows.batch);
            numbers.extend(rows.numbers);
        }
        if bytes == 0 {
            return Ok(None);
        }
        Ok(concat(&batches)?.map(|batch| Self { batch, numbers }))
    }

    fn subset(batch: &RecordBatch, keep: Vec<bool>, number: impl Fn(u32) -> usize) -> Result<Self> {
        let numbers = (0..)
            .zip(&keep)
            .filter(|(_, keep)| **keep)
            .map(|(row, _)| number(row))
            .collect();
        let batch = compact_if_sparse(&filter_record_batch(batch, &BooleanArray::from(keep))?)?;
        Ok(Self { batch, numbers })
    }

    fn index(self, spec: &JoinSpec) -> Result<Indexed> {
        let geometries = spec.geometries(JoinSide::Left, &self.batch)?;
        Ok(Indexed::new(
            spec,
            self.batch,
            geometries,
            Some(self.numbers),
        ))
    }
}

/// The left rows that are among the `k` nearest of some row of the chunk.
///
/// Blocks are read nearest first. After each helping, only the rows that are nearest so far stay,
/// and a block is read only if it lies within some right row's k-th distance.
async fn nearest_rows(
    spec: &JoinSpec,
    left: &CellFile,
    chunk: &ProbeBatch,
    k: usize,
) -> Result<Option<LeftRows>> {
    let extent = Bbox::around(chunk.probes.boxes());
    let mut blocks: Vec<_> = left
        .blocks()
        .iter()
        .map(|block| (block.bbox.distance(&extent), block))
        .collect();
    blocks.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut blocks = blocks.into_iter().map(|(_, block)| block);

    let (mut nearest, mut reach) = (None, None);
    while let Some(rows) =
        LeftRows::read(spec, left, &mut blocks, reach.as_ref(), nearest.as_ref())?
    {
        let indexed = rows.index(spec)?;
        let mut search = indexed.neighbours(spec, &chunk.probes, k);
        let mut used = vec![false; indexed.batch.num_rows()];
        let mut kth_distances = vec![f64::NAN; chunk.batch.num_rows()];
        while let Some(pairs) = search(PAIRS_BETWEEN_YIELDS)? {
            for ((&row, &probe), &distance) in pairs
                .indexed
                .iter()
                .zip(&pairs.probes)
                .zip(&pairs.distances)
            {
                used[row as usize] = true;
                kth_distances[probe as usize] = distance;
            }
            tokio::task::yield_now().await;
        }
        drop(search);
        if used.len() >= k {
            let probes = chunk.probes.boxes().iter().zip(kth_distances);
            let grown: Vec<Bbox> = match spec.condition.is_on_globe() {
                true => probes
                    .flat_map(|(bbox, chord)| Places::near(bbox, chord))
                    .collect(),
                false => probes.map(|(bbox, distance)| bbox.grow(distance)).collect(),
            };
            reach = Some(RTree::new(&grown));
        }
        nearest = Some(LeftRows::subset(&indexed.batch, used, |row| {
            indexed.row_number(row)
        })?);
    }
    Ok(nearest)
}
