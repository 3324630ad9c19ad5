//! Eight boxes that are tested against another at once.

use crate::Bbox;

pub(super) const LANES: usize = 8;

/// A box with its sides rounded to the nearest `f32`. Rounding keeps the order of numbers, so
/// boxes that meet still do.
#[derive(Debug, Clone, Copy)]
pub(super) struct Rounded([f32; 4]);

impl Rounded {
    #[inline]
    pub fn new(bbox: &Bbox) -> Self {
        Self([bbox.xmin, bbox.ymin, bbox.xmax, bbox.ymax].map(|side| side as f32))
    }
}

/// For each side, that of every box. NaN stands where there is no box, and meets nothing.
#[derive(Debug, Clone)]
pub(super) struct Lanes([[f32; LANES]; 4]);

impl Lanes {
    #[inline]
    pub fn new(boxes: &[Bbox]) -> Self {
        let mut sides = [[f32::NAN; LANES]; 4];
        for (lane, bbox) in (0..LANES).zip(boxes) {
            for (side, value) in sides.iter_mut().zip(Rounded::new(bbox).0) {
                side[lane] = value;
            }
        }
        Self(sides)
    }

    /// The boxes that may meet `other`, in order.
    #[inline]
    pub fn meeting(&self, other: Rounded) -> impl Iterator<Item = usize> + use<> {
        let ([xmin, ymin, xmax, ymax], [left, bottom, right, top]) = (&self.0, other.0);
        let bits: [u32; LANES] = std::array::from_fn(|lane| {
            let meets = (xmin[lane] <= right)
                & (ymin[lane] <= top)
                & (left <= xmax[lane])
                & (bottom <= ymax[lane]);
            u32::from(meets).wrapping_neg() & 1 << lane
        });
        let mut hits = bits.into_iter().fold(0, |all, bit| all | bit);
        std::iter::from_fn(move || {
            let lane = (hits != 0).then(|| hits.trailing_zeros() as usize)?;
            hits &= hits - 1;
            Some(lane)
        })
    }
}
