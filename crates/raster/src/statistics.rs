//! The count, sum, spread and range of weighted pixels.

use crate::Meaning;
use crate::coverage::Span;
use crate::sample::{Sample, Void};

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
        let pivot = values.find(|&&value| void.is_data(value) && value.to_f64().is_finite());
        let mut sums = Sums {
            void,
            pivot: pivot.copied().unwrap_or(T::zeroed()),
            min: T::MOST,
            max: T::LEAST,
        };
        let mut totals = [0.0; 3];
        for span in spans {
            let own = match span.of(pixels, width) {
                &[value] => sums.of_one(value),
                values if size_of::<T>() <= 2 => sums.of_small_integers(values),
                values => sums.of_numbers(values),
            };
            totals = [0, 1, 2].map(|index| totals[index] + own[index] * span.share);
        }
        let [count, distances, squares] = totals;
        if count == 0.0 {
            return Self::default();
        }
        let squares = squares - distances * distances / count;
        Self {
            count,
            sum: distances + count * sums.pivot.to_f64(),
            squares: if squares < 0.0 { 0.0 } else { squares },
            min: sums.min.to_f64(),
            max: sums.max.to_f64(),
        }
    }
}

/// Gives the count of values, and the sums of their distances from a pivot and of the squares of
/// those. It keeps their range. The loops have no branches, so that they compile to vector code.
struct Sums<T> {
    void: Void<T>,
    pivot: T,
    min: T,
    max: T,
}

impl<T: Sample> Sums<T> {
    /// The pivot stands in for no data, since it changes neither the sums nor the range.
    #[inline]
    fn or_pivot(&self, value: T) -> (bool, T) {
        let is_data = self.void.is_data(value);
        (is_data, if is_data { value } else { self.pivot })
    }

    #[inline]
    fn of_one(&mut self, value: T) -> [f64; 3] {
        if !self.void.is_data(value) {
            return [0.0; 3];
        }
        (self.min, self.max) = (lesser(self.min, value), greater(self.max, value));
        let distance = value.to_f64() - self.pivot.to_f64();
        [1.0, distance, distance * distance]
    }

    #[inline]
    fn of_small_integers(&mut self, values: &[T]) -> [f64; 3] {
        let (mut count, mut distances, mut squares) = (0u32, 0i32, 0u64);
        let (mut min, mut max) = (self.min, self.max);
        for &value in values {
            let (is_data, value) = self.or_pivot(value);
            let distance = value.to_i32() - self.pivot.to_i32();
            count += u32::from(is_data);
            distances += distance;
            squares += u64::from(distance.wrapping_mul(distance) as u32);
            (min, max) = (lesser(min, value), greater(max, value));
        }
        (self.min, self.max) = (min, max);
        [count.into(), distances.into(), squares as i64 as f64]
    }

    #[inline]
    fn of_numbers(&mut self, values: &[T]) -> [f64; 3] {
        const LANES: usize = 4;
        let (chunks, rest) = values.as_chunks::<LANES>();
        let (mut counts, mut distances, mut squares) = ([0u32; LANES], [0.0; LANES], [0.0; LANES]);
        let (mut mins, mut maxes) = ([self.min; LANES], [self.max; LANES]);
        for chunk in chunks {
            for (lane, &value) in chunk.iter().enumerate() {
                let is_data = self.void.is_data(value);
                let distance = self.or_pivot(value).1.to_f64() - self.pivot.to_f64();
                counts[lane] += u32::from(is_data);
                distances[lane] += distance;
                squares[lane] += distance * distance;
                mins[lane] = lesser(mins[lane], if is_data { value } else { T::MOST });
                maxes[lane] = greater(maxes[lane], if is_data { value } else { T::LEAST });
            }
        }
        self.min = mins.into_iter().fold(self.min, lesser);
        self.max = maxes.into_iter().fold(self.max, greater);
        let sums = [
            counts.iter().sum::<u32>().into(),
            distances.iter().sum(),
            squares.iter().sum(),
        ];
        rest.iter().fold(sums, |sums, &value| {
            let own = self.of_one(value);
            [0, 1, 2].map(|index| sums[index] + own[index])
        })
    }
}

#[inline]
fn lesser<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

#[inline]
fn greater<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}
