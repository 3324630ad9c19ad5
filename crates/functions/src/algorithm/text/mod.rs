//! Ways to write a geometry down, other than plain WKT and WKB.

pub(crate) mod extended;
pub(crate) mod geohash;
pub(crate) mod polyline;
pub(crate) mod svg;

use quadlake_geometry::wkb::{Dimensions, Position, Wkb, map_vertices};

use crate::framework::Outcome;

/// The geometry with so many decimals, written to `buffer`; itself if `digits` is `None`.
pub(crate) fn rounded<'a>(
    geometry: Wkb<'a>,
    digits: Option<i64>,
    buffer: &'a mut Vec<u8>,
) -> Outcome<Wkb<'a>> {
    let Some(digits) = digits else {
        return Ok(geometry);
    };
    let digits = digits.clamp(0, 20) as u32;
    let (scale, has) = (10u128.pow(digits), geometry.dimensions());
    let divisor = 10f64.powi(digits as i32);
    let round = |value: f64| {
        scaled(value, scale).map_or(value, |units| (units as f64 / divisor).copysign(value)) + 0.0
    };
    buffer.clear();
    map_vertices(
        &geometry,
        geometry.dimensions(),
        buffer,
        &mut |Position { x, y, z, m }| {
            let (z, m) = if has == Dimensions::Xy {
                (z, m)
            } else {
                (round(z), round(m))
            };
            Position {
                x: round(x),
                y: round(y),
                z,
                m,
            }
        },
    );
    Ok(Wkb::parse(buffer)?)
}

/// The whole number nearest to the size of `value` times `scale`, in exact arithmetic, as scaling a
/// float would round twice. `None` where floats are too coarse for rounding to change one.
#[inline]
fn scaled(value: f64, scale: u128) -> Option<i64> {
    let bits = value.abs().to_bits();
    let shift = 1075u32
        .checked_sub((bits >> 52) as u32)
        .filter(|&shift| shift > 0)?
        .min(127);
    let product = u128::from(bits & ((1 << 52) - 1) | 1 << 52) * scale;
    let is_odd = (product >> shift) & 1;
    let units = (product + (1 << (shift - 1)) - 1 + is_odd) >> shift;
    (units < 1 << 53).then_some(units as i64)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    #[test]
    fn rounding_agrees_with_formatting() {
        let mut rng = StdRng::seed_from_u64(1);
        for round in 0..20_000 {
            let value = match round % 2 {
                0 => rng.random_range(-1.0..1.0) * 10f64.powi(rng.random_range(-22..18)),
                _ => f64::from(rng.random_range(-999..999)) / 16.0,
            };
            let (digits, mut buffer) = (rng.random_range(0..=20usize), Vec::new());
            let point = quadlake_geometry::wkb::point_bytes((value, 0.0).into());
            let point = super::Wkb::parse(&point).unwrap();
            let rounded = super::rounded(point, Some(digits as i64), &mut buffer).unwrap();
            let expected: f64 = format!("{value:.digits$}").parse().unwrap();
            assert_eq!(rounded.coords().xy(0).x, expected, "{value} to {digits}");
        }
    }
}
