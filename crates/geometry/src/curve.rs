//! The Hilbert curve.

use crate::Bbox;

/// Whether rows need [`sort`]ing, by the boxes of their runs. Those of sorted rows tile their
/// extent about once; those of scattered rows each cover most of it.
pub fn is_scattered(runs: &[Bbox], extent: &Bbox) -> bool {
    let girth = |bbox: &Bbox| bbox.half_perimeter().max(0.0);
    runs.iter().map(girth).sum::<f64>() > 2.0 * (runs.len() as f64).sqrt() * girth(extent)
}

/// Orders row numbers along the curve through `extent`, by the centres of their boxes.
pub fn sort(rows: &mut [u32], boxes: &[Bbox], extent: &Bbox) {
    let scale = f64::from(u32::MAX) / extent.width().max(extent.height());
    let key = |&row: &u32| {
        let centre = boxes[row as usize].centre();
        let x = ((centre.x - extent.xmin) * scale) as u32;
        let y = ((centre.y - extent.ymin) * scale) as u32;
        hilbert(x, y) & !u64::from(u32::MAX) | u64::from(row)
    };
    let mut keyed: Vec<u64> = rows.iter().map(key).collect();
    keyed.sort_unstable();
    for (row, key) in rows.iter_mut().zip(keyed) {
        *row = key as u32;
    }
}

/// The position of a cell along the Hilbert curve through a 2^32 by 2^32 grid.
///
/// The top `2 * n` bits name the cell's quadtree ancestor at depth `n`.
#[inline]
pub fn hilbert(x: u32, y: u32) -> u64 {
    let (mut position, mut state) = (0, 0);
    for shift in [28, 24, 20, 16, 12, 8, 4, 0] {
        let cell = ((x >> shift) & 15) << 4 | ((y >> shift) & 15);
        let step = STEPS[(state | cell) as usize];
        position = position << 8 | u64::from(step & 0xff);
        state = u32::from(step & 0x300);
    }
    position
}

/// Four levels of the curve at once: (orientation, x, y) to (next orientation, position).
static STEPS: [u16; 1024] = {
    let mut steps = [0; 1024];
    let mut index = 0;
    while index < steps.len() {
        let (mut swap, mut flip) = ((index >> 8) & 1, index >> 9);
        let (mut position, mut level) = (0, 4);
        while level > 0 {
            level -= 1;
            let x = ((index >> (4 + level)) & 1) ^ flip;
            let y = ((index >> level) & 1) ^ flip;
            let (x, y) = if swap == 1 { (y, x) } else { (x, y) };
            position = position << 2 | ((3 * x) ^ y);
            if y == 0 {
                swap ^= 1;
                flip ^= x;
            }
        }
        steps[index] = (flip << 9 | swap << 8 | position) as u16;
        index += 1;
    }
    steps
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn consecutive_cells_are_neighbours_at_coarse_and_fine_scales() {
        for shift in [0, 11, 26] {
            let mut cells: Vec<(u32, u32)> = (0..64 * 64).map(|i| (i / 64, i % 64)).collect();
            cells.sort_by_key(|&(x, y)| hilbert(x << shift, y << shift));
            for (position, pair) in cells.windows(2).enumerate() {
                let ((x, y), (next_x, next_y)) = (pair[0], pair[1]);
                assert_eq!(
                    hilbert(x << shift, y << shift) >> (2 * shift),
                    position as u64
                );
                assert_eq!(x.abs_diff(next_x) + y.abs_diff(next_y), 1);
            }
        }
    }
}
