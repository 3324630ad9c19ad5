//! Taking out the borders that neighbouring polygons share, which is most of a dissolve.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use quadlake_geometry::Coord;

use super::bits;

/// One in so many edges is looked up. Both sides of a seam choose the same ones.
const SAMPLE: u64 = 4;

/// Visits stretches of the rings, each with how often it counts, that wind around every point as
/// the rings do. Most edges that repeat come once, and those that cancel out not at all.
pub(super) fn without_seams(rings: &[&[Coord]], mut visit: impl FnMut(&[Coord], i32)) {
    let mut seams = Seams {
        rings,
        counts: rings.iter().map(|ring| vec![1; ring.len() - 1]).collect(),
        seen: HashMap::default(),
    };
    seams.follow_from(|key, _, _| key % SAMPLE == 0);
    // A short seam may have no edge in the sample, but it mostly begins where another one ends.
    seams.seen.clear();
    seams.follow_from(|_, counts, at| {
        counts[at.saturating_sub(1)] != 1 || counts.get(at + 1) != Some(&1)
    });
    for (ring, counts) in rings.iter().zip(&seams.counts) {
        let mut start = 0;
        for same in counts.chunk_by(|a, b| a == b) {
            if same[0] != 0 {
                visit(&ring[start..=start + same.len()], same[0]);
            }
            start += same.len();
        }
    }
}

struct Seams<'a> {
    rings: &'a [&'a [Coord]],
    /// For each edge of each ring.
    counts: Vec<Vec<i32>>,
    /// The ring and the position of an edge, by a hash of its ends.
    seen: HashMap<u64, (u32, u32)>,
}

impl Seams<'_> {
    /// `is_chosen` takes an edge's hash, the counts of its ring, and its position.
    fn follow_from(&mut self, is_chosen: impl Fn(u64, &[i32], usize) -> bool) {
        let hash = |vertex| {
            let [x, y] = bits(vertex);
            FixedState::default().hash_one((x, y))
        };
        for (ring, vertices) in self.rings.iter().enumerate() {
            for (at, &[start, end]) in vertices.array_windows().enumerate() {
                if self.counts[ring][at] == 0 {
                    continue;
                }
                let key = hash(start).wrapping_add(hash(end));
                if is_chosen(key, &self.counts[ring], at) {
                    let (other, other_at) =
                        *self.seen.entry(key).or_insert((ring as u32, at as u32));
                    if other as usize != ring {
                        self.merge((ring, at), (other as usize, other_at as usize));
                    }
                }
            }
        }
    }

    /// Moves the counts of one ring to another, as far both ways as the two run together.
    fn merge(&mut self, (ring, at): (usize, usize), (other, other_at): (usize, usize)) {
        let (own, others) = (self.rings[ring], self.rings[other]);
        let sign: isize = if own[at] == others[other_at] { 1 } else { -1 };
        let edge = |ring: &[Coord], at: usize| ring.get(at..)?.first_chunk::<2>().copied();
        for (first, step) in [(0, 1), (-1, -1)] {
            let mut at = at.wrapping_add_signed(first);
            let mut other_at = other_at.wrapping_add_signed(sign * first);
            while let (Some([start, end]), Some(twin)) = (edge(own, at), edge(others, other_at))
                && twin == if sign > 0 { [start, end] } else { [end, start] }
                && self.counts[ring][at] != 0
            {
                self.counts[other][other_at] +=
                    sign as i32 * std::mem::take(&mut self.counts[ring][at]);
                at = at.wrapping_add_signed(step);
                other_at = other_at.wrapping_add_signed(sign * step);
            }
        }
    }
}
