//! Reads the numbers of WKT and GeoJSON.

const POWERS_OF_TEN: [u64; 8] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000];

/// The number that `text` starts with, correctly rounded, and its length.
#[inline]
pub fn parse_prefix(text: &[u8]) -> Option<(f64, usize)> {
    short_decimal(text).or_else(|| any_number(text))
}

#[inline(never)]
fn any_number(text: &[u8]) -> Option<(f64, usize)> {
    let parsed = lexical_core::parse_partial(text).ok();
    parsed.filter(|(_, length)| *length > 0)
}

/// Up to seven digits on each side of a point, with no branch on how many they are. Both the digits
/// and the power of ten are then exact as floats, so their quotient is correctly rounded.
#[inline]
fn short_decimal(text: &[u8]) -> Option<(f64, usize)> {
    let sign = usize::from(text.first() == Some(&b'-'));
    let (whole, whole_digits, after) = digits(&text[sign..])?;
    if after != b'.' {
        return None;
    }
    let start = sign + whole_digits + 1;
    let (fraction, fraction_digits, after) = digits(&text[start..])?;
    let scale = POWERS_OF_TEN[fraction_digits];
    let value = (whole * scale + fraction).cast_signed() as f64 / scale.cast_signed() as f64;
    let value = f64::from_bits(value.to_bits() | (sign as u64) << 63);
    (!matches!(after, b'e' | b'E')).then_some((value, start + fraction_digits))
}

/// The value of one to seven digits, their number, and the byte after them.
#[inline]
fn digits(text: &[u8]) -> Option<(u64, usize, u8)> {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    let bytes = text.first_chunk::<8>()?;
    let values = u64::from_le_bytes(*bytes) ^ (0x30 * EACH);
    // A byte of over 9 gets its top bit set. Its carry spoils only the bytes after it.
    let others = (values.wrapping_add(0x76 * EACH) | values) & (0x80 * EACH);
    let count = others.trailing_zeros() as usize / 8;
    if !(1..8).contains(&count) {
        return None;
    }
    // Neighbours are joined into numbers of two, four and eight digits.
    let ones = values << (64 - 8 * count);
    let pairs = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some((
        fours.wrapping_mul(10_000 << 32 | 1) >> 32,
        count,
        bytes[count],
    ))
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn numbers_are_those_of_the_standard_library() {
        let mut rng = StdRng::seed_from_u64(1);
        for round in 0..100_000 {
            let mut digits = || {
                let length = rng.random_range(1..10);
                String::from_iter((0..length).map(|_| rng.random_range('0'..='9')))
            };
            let (sign, exponent) = (["", "-"][round % 2], ["", "", "", "e3", "E-2"][round % 5]);
            let number = format!("{sign}{}.{}{exponent}", digits(), digits());
            let after = [
                " 1234567",
                "/1234567",
                ":1234567",
                "é1234567",
                ".1234567",
                ")",
                "",
            ];
            let text = format!("{number}{}", after[round % 7]);
            let (value, length) = parse_prefix(text.as_bytes()).unwrap();
            let expected = number.parse::<f64>().unwrap().to_bits();
            assert_eq!(
                (value.to_bits(), length),
                (expected, number.len()),
                "{text}"
            );
        }
    }
}
