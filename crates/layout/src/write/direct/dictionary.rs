//! The distinct values of a column, and the position of each item among them.

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::ops::Range;

use foldhash::HashMap;
use parquet::data_type::{AsBytes, ByteArray};
use parquet::file::statistics::{Statistics, ValueStatistics};

pub(super) trait Value: Copy + Ord + Hash {
    const IS_TEXT: bool;
    /// Appends it in the PLAIN encoding.
    fn write(self, out: &mut Vec<u8>);
    fn bytes(&self) -> &[u8];
    fn statistics(min: Self, max: Self) -> Statistics;
}

macro_rules! integers {
    ($($rust:ty: $statistics:ident),*) => {$(
        impl Value for $rust {
            const IS_TEXT: bool = false;

            #[inline]
            fn write(self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }

            fn bytes(&self) -> &[u8] {
                self.as_bytes()
            }

            fn statistics(min: Self, max: Self) -> Statistics {
                let statistics = ValueStatistics::new(Some(min), Some(max), None, Some(0), false);
                Statistics::$statistics(statistics.with_backwards_compatible_min_max(true))
            }
        }
    )*};
}
integers!(i32: Int32, i64: Int64);

impl Value for &str {
    const IS_TEXT: bool = true;

    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&(self.len() as u32).to_le_bytes());
        out.extend_from_slice(str::as_bytes(self));
    }

    fn bytes(&self) -> &[u8] {
        str::as_bytes(self)
    }

    fn statistics(min: Self, max: Self) -> Statistics {
        let [min, max] = [min, max].map(|own| Some(ByteArray::from(own)));
        Statistics::byte_array(min, max, None, Some(0), false)
    }
}

pub(super) struct Dictionary<V> {
    pub values: Vec<V>,
    /// Those in the PLAIN encoding.
    pub plain: Vec<u8>,
    /// For each item.
    pub positions: Vec<u16>,
}

impl<V: Value> Dictionary<V> {
    /// `None` if it would take `max_bytes`, or more positions than there are.
    pub fn new(items: Range<usize>, value: impl Fn(usize) -> V, max_bytes: usize) -> Option<Self> {
        let mut known =
            HashMap::with_capacity_and_hasher(items.len().min(1024), Default::default());
        let (mut values, mut plain, mut last) = (Vec::new(), Vec::new(), None);
        let mut positions = vec![0; items.len()];
        for (position, own) in positions.iter_mut().zip(items.map(value)) {
            *position = match last {
                Some((before, position)) if before == own => position,
                _ => match known.entry(own) {
                    Entry::Occupied(entry) => *entry.get(),
                    Entry::Vacant(entry) => {
                        own.write(&mut plain);
                        let next = u16::try_from(values.len()).ok();
                        values.push(own);
                        *entry.insert(next.filter(|_| plain.len() < max_bytes)?)
                    }
                },
            };
            last = Some((own, *position));
        }
        Some(Self {
            values,
            plain,
            positions,
        })
    }

    /// The values at these positions, each once.
    pub fn distinct(&self, positions: &[u16]) -> impl Iterator<Item = V> {
        let mut occurs = vec![false; self.values.len()];
        for &position in positions {
            occurs[usize::from(position)] = true;
        }
        let values = self.values.iter().zip(occurs);
        values.filter(|own| own.1).map(|own| *own.0)
    }
}
