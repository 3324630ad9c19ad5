//! Applies a condition to the pages and rows of an open row group.

use std::ops::Range;

use arrow::array::{ArrayRef, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Field, Schema};
use datafusion::common::Result;
use futures::future::BoxFuture;
use quadlake_geometry::Shape;
use quadlake_geometry::field::WkbArray;
use quadlake_layout::read::{RowBoxes, any_selected};

use super::stats::{Boxes, Values};
use super::{BoxFilter, Condition, Expression, Spatial, Stats, Verdict};
use crate::catalog::{MappedReader, external};

/// The rows of a group by which to judge whether a box filter is worth applying to the rest.
const BOX_SAMPLE: usize = 32;

/// A row group that is being read. Masks have one bit for each of its rows.
pub(crate) struct OpenGroup<'a> {
    pub reader: MappedReader<'a>,
    pub stats: Stats<'a>,
    pub schema: &'a Schema,
}

/// Rows of a mask that are known to pass, and rows that are yet to be tested.
struct Sorted {
    passed: BooleanBuffer,
    open: BooleanBuffer,
}

impl Sorted {
    /// From the verdicts on runs of rows that follow each other from the first row on.
    fn by_runs<T>(
        mask: &BooleanBuffer,
        runs: &[T],
        rows: impl Fn(&T) -> &Range<usize>,
        verdict: impl Fn(&T) -> Verdict,
    ) -> Self {
        let mut passed = BooleanBufferBuilder::new(mask.len());
        let mut open = BooleanBufferBuilder::new(mask.len());
        for run in runs {
            let verdict = any_selected(mask, rows(run)).then(|| verdict(run));
            passed.append_n(rows(run).len(), verdict == Some(Verdict::All));
            open.append_n(rows(run).len(), verdict == Some(Verdict::Unknown));
        }
        passed.resize(mask.len());
        open.resize(mask.len());
        Self {
            passed: &passed.finish() & mask,
            open: &open.finish() & mask,
        }
    }

    fn whole(mask: &BooleanBuffer, verdict: Verdict) -> Self {
        let rows_if = |wanted| match verdict == wanted {
            true => mask.clone(),
            false => BooleanBuffer::new_unset(mask.len()),
        };
        Self {
            passed: rows_if(Verdict::All),
            open: rows_if(Verdict::Unknown),
        }
    }
}

impl<'a> OpenGroup<'a> {
    fn fields(&self, columns: &[usize]) -> Vec<&'a Field> {
        columns.iter().map(|&c| self.schema.field(c)).collect()
    }

    /// The masked rows of these columns.
    pub async fn read(&mut self, columns: &[usize], mask: &BooleanBuffer) -> Result<Vec<ArrayRef>> {
        let fields = self.fields(columns);
        self.reader.read(&fields, mask).await
    }

    /// Offers the reader all that testing the masked rows and returning `columns` may need.
    pub async fn prefetch(
        &mut self,
        condition: &Condition,
        columns: &[usize],
        mask: &BooleanBuffer,
    ) -> Result<()> {
        let (mut values, mut coverings) = (columns.to_vec(), Vec::new());
        let mut pending = vec![condition];
        while let Some(condition) = pending.pop() {
            match condition {
                Condition::And(terms) | Condition::Or(terms) => pending.extend(terms),
                _ if condition.verdict(self.stats) != Verdict::Unknown => {}
                Condition::Attribute(attribute) => values.push(attribute.column),
                Condition::Other(expression) => values.extend(expression.columns()),
                Condition::Spatial(spatial) => {
                    values.push(spatial.column);
                    coverings.push(spatial.column);
                }
                Condition::Boxes(column, _) => coverings.push(*column),
                Condition::Constant(_) => {}
            }
        }
        coverings.retain(|&column| self.stats.covering_pays(column));
        for columns in [&mut values, &mut coverings] {
            columns.sort_unstable();
            columns.dedup();
        }
        let (values, coverings) = (self.fields(&values), self.fields(&coverings));
        let prefetch = self.reader.prefetch(&values, &coverings, mask);
        prefetch.await
    }

    /// The masked rows that the page index cannot rule out. Reads nothing.
    pub fn prune_pages(&self, condition: &Condition, mask: BooleanBuffer) -> BooleanBuffer {
        match condition {
            Condition::And(terms) => (terms.iter()).fold(mask, |m, term| self.prune_pages(term, m)),
            Condition::Or(terms) => {
                let none = BooleanBuffer::new_unset(mask.len());
                (terms.iter()).fold(none, |m, term| &m | &self.prune_pages(term, mask.clone()))
            }
            leaf => {
                let Sorted { passed, open } = self.sort_pages(leaf, &mask);
                &passed | &open
            }
        }
    }

    /// The masked rows that satisfy the condition.
    pub fn select<'b>(
        &'b mut self,
        condition: &'b Condition,
        mut mask: BooleanBuffer,
    ) -> BoxFuture<'b, Result<BooleanBuffer>> {
        Box::pin(async move {
            match condition {
                _ if !mask.has_true() => Ok(mask),
                Condition::And(terms) => {
                    for term in terms {
                        mask = self.select(term, mask).await?;
                    }
                    Ok(mask)
                }
                Condition::Or(terms) => {
                    let mut rest = mask.clone();
                    for term in terms {
                        rest = &rest ^ &self.select(term, rest.clone()).await?;
                    }
                    Ok(&mask ^ &rest)
                }
                leaf => {
                    let Sorted { passed, open } = self.sort_pages(leaf, &mask);
                    match open.has_true() {
                        true => Ok(&passed | &self.test_rows(leaf, open).await?),
                        false => Ok(passed),
                    }
                }
            }
        })
    }

    fn sort_pages(&self, leaf: &Condition, mask: &BooleanBuffer) -> Sorted {
        let by_boxes = |column, verdict: &dyn Fn(Boxes) -> Verdict| {
            let pages = self.reader.page_boxes(self.schema.field(column))?;
            Some(Sorted::by_runs(
                mask,
                &pages,
                |page| &page.rows,
                |page| {
                    verdict(Boxes {
                        bbox: page.bbox,
                        complete: page.complete,
                    })
                },
            ))
        };
        let verdict = leaf.verdict(self.stats);
        let sorted = match leaf {
            _ if verdict != Verdict::Unknown => None,
            Condition::Spatial(spatial) => by_boxes(spatial.column, &|b| spatial.verdict(b)),
            Condition::Boxes(column, filter) => by_boxes(*column, &|b| filter.verdict(&b.bbox)),
            Condition::Attribute(attribute) => {
                // The page index passes over NaN. The catalog has no range where there is one.
                let trusted = self.stats.values(attribute.column).range.is_some();
                let pages = self.reader.page_ranges(self.schema.field(attribute.column));
                pages.map(|pages| {
                    Sorted::by_runs(
                        mask,
                        &pages,
                        |page| &page.rows,
                        |page| {
                            attribute.verdict(Values {
                                rows: page.rows.len() as u64,
                                null_count: page.null_count,
                                range: page.range.filter(|_| trusted),
                            })
                        },
                    )
                })
            }
            _ => None,
        };
        sorted.unwrap_or_else(|| Sorted::whole(mask, verdict))
    }

    async fn test_rows(&mut self, leaf: &Condition, mask: BooleanBuffer) -> Result<BooleanBuffer> {
        match leaf {
            Condition::Attribute(attribute) => self.evaluate(&attribute.expression, &mask).await,
            Condition::Other(expression) => self.evaluate(expression, &mask).await,
            Condition::Spatial(spatial) => self.test_geometries(spatial, mask).await,
            Condition::Boxes(column, filter) => self.test_boxes(*column, filter, mask).await,
            Condition::Constant(_) | Condition::And(_) | Condition::Or(_) => {
                self.select(leaf, mask).await
            }
        }
    }

    async fn evaluate(&mut self, test: &Expression, mask: &BooleanBuffer) -> Result<BooleanBuffer> {
        let arrays = self.read(test.columns(), mask).await?;
        Ok(spread(&test.evaluate(arrays, mask.count_set_bits())?, mask))
    }

    async fn read_boxes(
        &mut self,
        column: usize,
        mask: &BooleanBuffer,
    ) -> Result<Option<RowBoxes>> {
        if !self.stats.covering_pays(column) {
            return Ok(None);
        }
        let boxes = self.reader.read_boxes(self.schema.field(column), mask);
        boxes.await
    }

    async fn test_boxes(
        &mut self,
        column: usize,
        filter: &BoxFilter,
        mask: BooleanBuffer,
    ) -> Result<BooleanBuffer> {
        let Some(boxes) = self.read_boxes(column, &mask).await? else {
            return Ok(mask);
        };
        let meets = |row| (boxes.get(row)).is_some_and(|b| filter.verdict(&b) != Verdict::None);
        // The join tests each box again, so this pays only if a sample says that most rows go.
        let rows = mask.count_set_bits();
        let sample = (0..rows).step_by(rows.div_ceil(BOX_SAMPLE));
        if rows > 4 * BOX_SAMPLE && 2 * sample.filter(|&row| meets(row)).count() > BOX_SAMPLE {
            return Ok(mask);
        }
        Ok(spread(&BooleanBuffer::collect_bool(rows, meets), &mask))
    }

    async fn test_geometries(
        &mut self,
        spatial: &Spatial,
        mask: BooleanBuffer,
    ) -> Result<BooleanBuffer> {
        let Sorted { passed, open } = match self.read_boxes(spatial.column, &mask).await? {
            Some(boxes) => {
                let verdict = |row| spatial.verdict(Boxes::of_row(boxes.get(row)));
                let verdicts: Vec<_> = (0..mask.count_set_bits()).map(verdict).collect();
                let rows_with = |wanted| {
                    let bits =
                        BooleanBuffer::collect_bool(verdicts.len(), |i| verdicts[i] == wanted);
                    spread(&bits, &mask)
                };
                Sorted {
                    passed: rows_with(Verdict::All),
                    open: rows_with(Verdict::Unknown),
                }
            }
            None => Sorted::whole(&mask, Verdict::Unknown),
        };
        let arrays = self.read(&[spatial.column], &open).await?;
        let geometries = WkbArray::new(&arrays[0]).map_err(external)?;
        let (mut scratch, mut failure) = (Shape::default(), None);
        let answers = BooleanBuffer::collect_bool(geometries.len(), |row| {
            let answer = geometries
                .get(row)
                .map(|wkb| spatial.test(wkb, &mut scratch));
            answer.is_some_and(|answer| answer.map_err(|e| failure = Some(e)) == Ok(true))
        });
        match failure {
            Some(error) => Err(external(error)),
            None => Ok(&passed | &spread(&answers, &open)),
        }
    }
}

/// Puts one answer for each masked row back at that row's place.
fn spread(answers: &BooleanBuffer, mask: &BooleanBuffer) -> BooleanBuffer {
    if answers.len() == mask.len() {
        return answers.clone();
    }
    let mut spread = BooleanBufferBuilder::new(mask.len());
    spread.append_n(mask.len(), false);
    let mut passing = answers.set_indices().peekable();
    let mut answered = 0;
    for (start, end) in mask.set_slices() {
        let first = answered;
        answered += end - start;
        while let Some(answer) = passing.next_if(|&answer| answer < answered) {
            spread.set_bit(start + answer - first, true);
        }
    }
    spread.finish()
}
