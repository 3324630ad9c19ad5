//! Reads the numbers of WKT and GeoJSON.

/// Any 19 digits fit in 64 bits.
const MAX_DIGITS: usize = 19;

const POWERS_OF_TEN: [u64; MAX_DIGITS + 1] = {
    let (mut powers, mut index) = ([1; MAX_DIGITS + 1], 1);
    while index <= MAX_DIGITS {
        powers[index] = 10 * powers[index - 1];
        index += 1;
    }
    powers
};

/// The number that `text` starts with, correctly rounded, and its length.
#[inline]
pub fn parse_prefix(text: &[u8]) -> Option<(f64, usize)> {
    plain_decimal(text).or_else(|| any_number(text))
}

#[inline(never)]
fn any_number(text: &[u8]) -> Option<(f64, usize)> {
    let parsed = lexical_core::parse_partial(text).ok();
    parsed.filter(|(_, length)| *length > 0)
}

/// Up to eight digits, a point and more digits, with few branches on how many they are.
#[inline]
fn plain_decimal(text: &[u8]) -> Option<(f64, usize)> {
    let sign = usize::from(text.first() == Some(&b'-'));
    let (mut all, whole_digits) = digits(&text[sign..])?;
    let start = sign + whole_digits + 1;
    if whole_digits == 0 || text.get(start - 1) != Some(&b'.') {
        return None;
    }
    let mut decimals = 0;
    loop {
        let (value, count) = digits(&text[start + decimals..])?;
        decimals += count;
        if whole_digits + decimals > MAX_DIGITS {
            return None;
        }
        all = all * POWERS_OF_TEN[count] + value;
        if count < 8 {
            break;
        }
    }
    if decimals == 0 || matches!(text[start + decimals], b'e' | b'E') {
        return None;
    }
    // The quotient of two floats that are exact is correctly rounded.
    let value = match decimals < 8 && all < 1 << 53 {
        true => all.cast_signed() as f64 / POWERS_OF_TEN[decimals].cast_signed() as f64,
        false => quotient(all, decimals),
    };
    let value = f64::from_bits(value.to_bits() | (sign as u64) << 63);
    Some((value, start + decimals))
}

/// For each power of ten, shifted to fill 64 bits: the low half of 2^128 divided by it.
const RECIPROCALS: [u64; MAX_DIGITS + 1] = {
    let (mut reciprocals, mut index) = ([0; MAX_DIGITS + 1], 0);
    while index <= MAX_DIGITS {
        let power = POWERS_OF_TEN[index];
        reciprocals[index] = (u128::MAX / (power << power.leading_zeros()) as u128) as u64;
        index += 1;
    }
    reciprocals
};

/// `digits` divided by ten `decimals` times. It is correctly rounded: the quotient has over 60 bits
/// before it becomes a float, and the last of them says whether there is a remainder.
#[inline]
fn quotient(digits: u64, decimals: usize) -> f64 {
    let power = POWERS_OF_TEN[decimals];
    let (up, down) = ((digits | 1).leading_zeros(), power.leading_zeros());
    let (dividend, divisor) = (u128::from(digits << up) << 62, power << down);
    // Möller and Granlund's division by a known divisor. Its estimate is off by at most one.
    let estimate = (dividend >> 64) * u128::from(RECIPROCALS[decimals]) + dividend;
    let whole = (estimate >> 64) as u64 + 1;
    let rest = (dividend as u64).wrapping_sub(whole.wrapping_mul(divisor));
    let is_over = u64::from(rest > estimate as u64);
    let rest = rest.wrapping_add(is_over * divisor);
    let whole = whole - is_over + u64::from(rest >= divisor);
    let bits = whole | u64::from(rest != 0 && rest != divisor);
    let power_of_two = f64::from_bits(u64::from(1023 + down - up - 62) << 52);
    bits.cast_signed() as f64 * power_of_two
}

/// The value of the digits that start the next eight bytes, and their number.
#[inline]
fn digits(text: &[u8]) -> Option<(u64, usize)> {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    let values = u64::from_le_bytes(*text.first_chunk()?) ^ (0x30 * EACH);
    // A byte of over 9 gets its top bit set. Its carry spoils only the bytes after it.
    let others = (values.wrapping_add(0x76 * EACH) | values) & (0x80 * EACH);
    let count = others.trailing_zeros() / 8;
    // Neighbours are joined into numbers of two, four and eight digits.
    let ones = values.unbounded_shl(64 - 8 * count);
    let pairs = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32, count as usize))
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
            let mut digits = |most| {
                let length = rng.random_range(1..=most);
                String::from_iter((0..length).map(|_| rng.random_range('0'..='9')))
            };
            let (sign, exponent) = (["", "-"][round % 2], ["", "", "", "e3", "E-2"][round % 5]);
            let number = format!("{sign}{}.{}{exponent}", digits(9), digits(20));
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

    #[test]
    fn quotients_round_to_even_and_see_their_remainder() {
        let mut rng = StdRng::seed_from_u64(2);
        for round in 0..100_000 {
            // Floats of this size are an eighth apart, so these lie at or beside a midpoint.
            let sixteenths = rng.random_range(1u64 << 53..16 * 10u64.pow(15) - 1) | 1;
            let dividend = [
                0,
                1,
                sixteenths * 625 - 1,
                sixteenths * 625,
                sixteenths * 625 + 1,
            ];
            let dividend = dividend[round % 5];
            let expected: f64 = format!("{dividend}e-4").parse().unwrap();
            assert_eq!(quotient(dividend, 4), expected, "{dividend}");

            let (digits, decimals) = (rng.random::<u64>() >> (round % 64), round % 19 + 1);
            let text = format!("{digits}e-{decimals}");
            assert_eq!(Ok(quotient(digits, decimals)), text.parse(), "{text}");
        }
    }
}
