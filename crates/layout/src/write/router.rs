//! Sends rows to buckets of about equal size, by splits chosen from a sample.

use arrow::row::OwnedRow;

use super::cells::sides;
use super::rows::{RowRef, Rows};

/// Sampled rows for each bucket.
const SAMPLES_PER_BUCKET: usize = 256;

/// Keys end in an arbitrary number, so that even equal rows spread over buckets.
pub(super) enum Router {
    /// A complete binary tree: node `n` has the children `2n` and `2n + 1`, and the root is 1.
    Space(Vec<Plane>),
    /// The first key of each bucket but the first.
    Value(Vec<(OwnedRow, u32)>),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Plane {
    axis: usize,
    first_above: i64,
}

/// A sampled row, and its tie-breaker.
type Sample = (RowRef, u32);

/// Spreads consecutive numbers evenly over all of `u32`.
pub(super) fn scramble(number: u32) -> u32 {
    number.wrapping_mul(0x9E37_79B9)
}

fn spatial_key(row: &RowRef, tie: u32, axis: usize) -> i64 {
    i64::from(row.centre[axis]) << 32 | i64::from(tie)
}

impl Router {
    /// `buckets` is a power of two, and there is at least one row.
    pub fn new(rows: &Rows, buckets: usize) -> Self {
        let step = (rows.refs.len() / (buckets * SAMPLES_PER_BUCKET)).max(1);
        let sampled = rows.refs.iter().step_by(step).copied();
        let mut sample: Vec<Sample> = sampled.zip((0..).map(scramble)).collect();
        if rows.values.is_empty() {
            let mut planes = vec![Plane::default(); buckets];
            choose_planes(&mut sample, 1, &mut planes);
            return Self::Space(planes);
        }
        let key = |(row, tie): &Sample| {
            let (chunk, row) = row.position();
            (rows.values[chunk].row(row), *tie)
        };
        sample.sort_unstable_by_key(key);
        let first_keys = (1..buckets).map(|bucket| key(&sample[bucket * sample.len() / buckets]));
        Self::Value(
            first_keys
                .map(|(value, tie)| (value.owned(), tie))
                .collect(),
        )
    }

    /// The bucket of a row of `rows`.
    pub fn bucket(&self, rows: &Rows, row: &RowRef, tie: u32) -> usize {
        match self {
            Self::Space(planes) => {
                let mut node = 1;
                while let Some(plane) = planes.get(node) {
                    let is_above = spatial_key(row, tie, plane.axis) >= plane.first_above;
                    node = 2 * node + usize::from(is_above);
                }
                node - planes.len()
            }
            Self::Value(first_keys) => {
                let (chunk, row) = row.position();
                let key = (rows.values[chunk].row(row), tie);
                first_keys.partition_point(|(value, tie)| (value.row(), *tie) <= key)
            }
        }
    }
}

fn choose_planes(sample: &mut [Sample], node: usize, planes: &mut [Plane]) {
    if node >= planes.len() || sample.is_empty() {
        return;
    }
    let placed: Vec<RowRef> = sample
        .iter()
        .map(|(row, _)| *row)
        .filter(RowRef::has_box)
        .collect();
    let [width, height] = sides(&placed);
    let axis = usize::from(height > width);
    let key = |(row, tie): &Sample| spatial_key(row, *tie, axis);
    let half = sample.len() / 2;
    let first_above = key(sample.select_nth_unstable_by_key(half, key).1);
    planes[node] = Plane { axis, first_above };
    let (below, above) = sample.split_at_mut(half);
    choose_planes(below, 2 * node, planes);
    choose_planes(above, 2 * node + 1, planes);
}
