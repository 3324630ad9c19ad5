//! The count and the area of the pixels of each value.

use foldhash::{HashMap, HashMapExt};

use crate::sample::{Sample, Void};
use crate::span::Span;
use crate::{Error, Header, Result, Statistics};

/// A histogram is for classes, and is one value of a result.
const MAX_BINS: usize = 100_000;
/// Neighbours are often equal, so they count in separate copies of a table and need not wait.
const LANES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bin {
    pub value: f64,
    pub count: f64,
    /// In square metres; NaN if the CRS is unknown.
    pub area: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Histogram {
    bins: Vec<Bin>,
    /// So many of the first are in order, and distinct.
    settled: usize,
}

impl Histogram {
    pub fn add(&mut self, bins: impl IntoIterator<Item = Bin>) -> Result<()> {
        self.bins.extend(bins);
        if self.bins.len() > 2 * self.settled {
            self.bins()?;
        }
        Ok(())
    }

    /// One for each value, in order.
    pub fn bins(&mut self) -> Result<&[Bin]> {
        self.bins.sort_by(|a, b| a.value.total_cmp(&b.value));
        self.bins.dedup_by(|next, bin| {
            let is_same = next.value == bin.value;
            if is_same {
                (bin.count, bin.area) = (bin.count + next.count, bin.area + next.area);
            }
            is_same
        });
        self.settled = self.bins.len();
        if self.settled > MAX_BINS {
            return Err(Error::Invalid(format!(
                "a group has over {MAX_BINS} distinct values; a histogram is for classes"
            )));
        }
        Ok(&self.bins)
    }

    pub fn heap_bytes(&self) -> usize {
        self.bins.capacity() * size_of::<Bin>()
    }
}

/// The square metres of a tile's pixels.
pub(crate) struct PixelAreas {
    header: Header,
    /// Empty if they differ within a row, as in a turned image in degrees.
    by_row: Vec<f64>,
}

impl PixelAreas {
    pub fn new(header: &Header) -> Self {
        let Header { grid, ground, .. } = *header;
        let by_row = match ground.is_curved() {
            true if grid.transform[4] != 0.0 => Vec::new(),
            true => Vec::from_iter((0..grid.size[1]).map(|row| ground.pixel_area(&grid, 0, row))),
            false => vec![ground.pixel_area(&grid, 0, 0); grid.size[1]],
        };
        let header = *header;
        Self { header, by_row }
    }

    /// Visits pixels of equal weight, with the count and the area of one, until `visit` fails.
    #[inline]
    fn visit<T>(
        &self,
        pixels: &[T],
        spans: &[Span],
        mut visit: impl FnMut(&[T], [f64; 2]) -> bool,
    ) -> bool {
        let Header { grid, ground, .. } = &self.header;
        spans.iter().all(|span| {
            let (values, share) = (span.of(pixels, grid.size[0]), span.share);
            match self.by_row.get(span.row()) {
                Some(area) => visit(values, [share, share * area]),
                None => (values.chunks(1).zip(span.columns())).all(|(one, column)| {
                    visit(
                        one,
                        [share, share * ground.pixel_area(grid, column, span.row())],
                    )
                }),
            }
        })
    }
}

#[inline]
fn add(sums: &mut [f64; 2], more: [f64; 2]) {
    *sums = [sums[0] + more[0], sums[1] + more[1]];
}

/// Appends the bins of the samples in `spans`, unless there are more than `most`. `whole` is the
/// summary of all `pixels`.
pub(crate) fn count_bins<T: Sample>(
    pixels: &[T],
    void: Void<T>,
    whole: &Statistics,
    spans: &[Span],
    areas: &PixelAreas,
    most: usize,
    bins: &mut Vec<Bin>,
) -> bool {
    let (before, range) = (bins.len(), whole.max - whole.min);
    let mut keep = |value: T, [count, area]: [f64; 2]| {
        if count > 0.0 && void.is_data(value) {
            // Adding zero takes the sign off a zero.
            let value = value.to_f64() + 0.0;
            bins.push(Bin { value, count, area });
        }
    };
    let covered: usize = spans.iter().map(|span| span.columns().len()).sum();
    if !T::IS_FLOAT && size_of::<T>() <= 4 && range < covered.clamp(32, 4096) as f64 {
        let least = T::from_f64(whole.min).to_i32();
        let mut table = vec![[[0.0; 2]; LANES]; range as usize + 1];
        areas.visit(pixels, spans, |values, weights| {
            let mut count = |(lane, value): (usize, &T)| {
                // Only no data is out of range.
                let index = value.to_i32().wrapping_sub(least) as u32 as usize;
                if let Some(lanes) = table.get_mut(index) {
                    add(&mut lanes[lane], weights);
                }
            };
            let (chunks, rest) = values.as_chunks::<LANES>();
            for chunk in chunks {
                chunk.iter().enumerate().for_each(&mut count);
            }
            rest.iter().enumerate().for_each(count);
            true
        });
        for (index, lanes) in table.iter().enumerate() {
            let sums = [0, 1].map(|sum| lanes.iter().map(|lane| lane[sum]).sum());
            keep(T::from_f64(whole.min + index as f64), sums);
        }
    } else {
        let mut table = HashMap::new();
        let fit = areas.visit(pixels, spans, |values, weights| {
            for run in values.chunk_by(T::eq).filter(|run| void.is_data(run[0])) {
                let sums = table.entry(run[0].bits()).or_insert([0.0; 2]);
                add(sums, weights.map(|weight| weight * run.len() as f64));
            }
            table.len() <= most
        });
        if !fit {
            return false;
        }
        for (bits, sums) in table {
            keep(T::of_bits(bits), sums);
        }
        // The table's order differs from run to run.
        bins[before..].sort_by(|a, b| a.value.total_cmp(&b.value));
    }
    bins.len() - before <= most
}
