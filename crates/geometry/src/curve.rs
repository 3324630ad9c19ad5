//! The Hilbert curve.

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
