//! The count, sum, spread and range of weighted pixels.

use crate::Meaning;
use crate::sample::{Sample, Void};
use crate::span::Span;

/// So many bytes and one more row have squares whose sum fits in 32 bits.
const GATHERED: usize = 4096;
const LANES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Statistics {
    pub count: f64,
    pub sum: f64,
    /// The sum of the squared distances from the mean.
    pub squares: f64,
    pub min: f64,
    pub max: f64,
}

impl Default for Statistics {
    fn default() -> Self {
        Self {
            count: 0.0,
            sum: 0.0,
            squares: 0.0,
            min: f64::INFINITY,
            max: f64::NEG_INFINITY,
        }
    }
}

impl Statistics {
    pub fn mean(&self) -> f64 {
        self.sum / self.count
    }

    /// Of the pixels as a population.
    pub fn standard_deviation(&self) -> f64 {
        (self.squares / self.count).sqrt()
    }

    pub fn merge(&mut self, other: &Self) {
        if self.count > 0.0 && other.count > 0.0 {
            let weight = self.count * other.count / (self.count + other.count);
            self.squares += (self.mean() - other.mean()).powi(2) * weight;
        }
        self.count += other.count;
        self.sum += other.sum;
        self.squares += other.squares;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }

    /// From those of samples to those of their values.
    pub(crate) fn scaled(self, meaning: &Meaning) -> Self {
        if self.count == 0.0 {
            return Self::default();
        }
        let [a, b] = [self.min, self.max].map(|sample| meaning.value(sample));
        Self {
            count: self.count,
            sum: self.sum * meaning.scale + self.count * meaning.offset,
            squares: self.squares * meaning.scale.powi(2),
            min: a.min(b),
            max: a.max(b),
        }
    }

    pub(crate) fn of<T: Sample>(pixels: &[T], width: usize, void: Void<T>, spans: &[Span]) -> Self {
        // Squares are summed around one of the values, so that a small spread is not rounded away.
        let mut values = spans.iter().flat_map(|span| span.of(pixels, width));
        let Some(&pivot) = values.find(|&&value| void.is_data(value)) else {
            return Self::default();
        };
        let mut sums = Sums {
            void,
            pivot,
            origin: if pivot.to_f64().is_finite() {
                pivot.to_f64()
            } else {
                0.0
            },
            totals: [0.0; 3],
            min: T::MOST,
            max: T::LEAST,
        };
        // Rows of a zone are short, so its whole pixels are gathered for longer loops.
        let mut whole = Vec::with_capacity(GATHERED + width);
        for span in spans {
            match span.of(pixels, width) {
                &[value] => sums.add(value, span.share),
                values if span.share < 1.0 => {
                    values.iter().for_each(|&value| sums.add(value, span.share))
                }
                values => {
                    whole.extend_from_slice(values);
                    if whole.len() >= GATHERED {
                        sums.drain(&mut whole);
                    }
                }
            }
        }
        sums.drain(&mut whole);
        let [count, distances, squares] = sums.totals;
        let squares = squares - distances * distances / count;
        Self {
            count,
            sum: distances + count * sums.origin,
            squares: if squares < 0.0 { 0.0 } else { squares },
            min: sums.min.to_f64(),
            max: sums.max.to_f64(),
        }
    }
}

struct Sums<T> {
    void: Void<T>,
    pivot: T,
    /// The pivot, unless that is infinite, and so is the sum in any case.
    origin: f64,
    /// The count, and the sums of the distances from the pivot and of their squares.
    totals: [f64; 3],
    min: T,
    max: T,
}

impl<T: Sample> Sums<T> {
    #[inline]
    fn add(&mut self, value: T, share: f64) {
        if self.void.is_data(value) {
            (self.min, self.max) = (lesser(self.min, value), greater(self.max, value));
            let distance = value.to_f64() - self.origin;
            self.add_totals([share, share * distance, share * distance * distance]);
        }
    }

    #[inline]
    fn add_totals(&mut self, more: [f64; 3]) {
        self.totals = [0, 1, 2].map(|index| self.totals[index] + more[index]);
    }

    /// Adds whole pixels. Each loop does one thing, so that it compiles to vector code.
    fn drain(&mut self, values: &mut Vec<T>) {
        let Self {
            void,
            pivot,
            origin,
            ..
        } = *self;
        let in_chunk = |chunk: &[T]| {
            chunk
                .iter()
                .map(|&value| u8::from(void.is_data(value)))
                .sum::<u8>()
        };
        let count: usize = values
            .chunks(128)
            .map(|chunk| usize::from(in_chunk(chunk)))
            .sum();
        // The pivot stands in for no data, since it changes neither the sums nor the range.
        if count < values.len() {
            values
                .iter_mut()
                .for_each(|value| *value = if void.is_data(*value) { *value } else { pivot });
        }
        values.resize(values.len().next_multiple_of(LANES), pivot);
        let chunks = values.as_chunks::<LANES>().0;
        self.min = fold_lanes(chunks, self.min, lesser)
            .into_iter()
            .fold(self.min, lesser);
        self.max = fold_lanes(chunks, self.max, greater)
            .into_iter()
            .fold(self.max, greater);
        let [distances, squares] = if size_of::<T>() == 1 {
            let distances = values
                .iter()
                .map(|value| i32::from(value.to_i32() as i16 - pivot.to_i32() as i16));
            [
                distances.clone().sum::<i32>(),
                distances.map(|own| own * own).sum(),
            ]
            .map(f64::from)
        } else {
            let distance = |value: T| value.to_f64() - origin;
            let distances = fold_lanes(chunks, 0.0, |sum, value| sum + distance(value));
            let squares = fold_lanes(chunks, 0.0, |sum, value| {
                sum + distance(value) * distance(value)
            });
            [distances, squares].map(|lanes| lanes.iter().sum())
        };
        self.add_totals([count as f64, distances, squares]);
        values.clear();
    }
}

#[inline]
fn fold_lanes<T: Copy, S: Copy>(
    chunks: &[[T; LANES]],
    first: S,
    step: impl Fn(S, T) -> S,
) -> [S; LANES] {
    let mut lanes = [first; LANES];
    for chunk in chunks {
        for (lane, &value) in lanes.iter_mut().zip(chunk) {
            *lane = step(*lane, value);
        }
    }
    lanes
}

#[inline]
fn lesser<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

#[inline]
fn greater<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}
