//! Floats of 16 bits, which tiles hold as singles.

fn widened(half: u16) -> f32 {
    let rest = u32::from(half & 0x7fff) << 13;
    let magnitude = match half & 0x7c00 {
        0x7c00 => f32::from_bits(0x7f80_0000 | rest),
        // The exponents of the two types are biased 112 apart.
        _ => f32::from_bits(rest) * 2f32.powi(112),
    };
    if half >> 15 == 1 {
        -magnitude
    } else {
        magnitude
    }
}

pub(super) fn widen(halves: &[u8]) -> Vec<u8> {
    let halves = halves.as_chunks().0.iter().copied().map(u16::from_le_bytes);
    halves
        .flat_map(|half| widened(half).to_le_bytes())
        .collect()
}

/// The bits of the half that is nearest to the single of these bits, and of that as a single.
pub(super) fn nearest(single: u64) -> [u64; 2] {
    let value = f32::from_bits(single as u32);
    let distance = |half: u16| (f64::from(widened(half)) - f64::from(value.abs())).abs();
    let magnitude = match value.abs() {
        own if own.is_nan() => 0x7e00,
        65520.0.. => 0x7c00,
        _ => (0..0x7c00)
            .min_by_key(|&half| (distance(half).to_bits(), half % 2))
            .unwrap_or(0),
    };
    let half = magnitude | u16::from(value.is_sign_negative()) << 15;
    [half.into(), widened(half).to_bits().into()]
}
