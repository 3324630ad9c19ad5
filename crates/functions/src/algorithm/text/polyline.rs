//! Google's encoded polylines: steps of latitude and longitude, five bits to a character.

use quadlake_geometry::Coord;

use crate::framework::Outcome;

const OFFSET: u8 = 63;
const MORE: u8 = 0x20;

/// The units in a degree.
pub(crate) fn scale(digits: i64) -> Outcome<f64> {
    match digits {
        0..=12 => Ok(10f64.powi(digits as i32)),
        _ => Err(format!("the precision is {digits}, not from 0 to 12").into()),
    }
}

pub(crate) fn write(vertices: impl Iterator<Item = Coord>, scale: f64, out: &mut String) {
    let mut last = [0i64; 2];
    for Coord { x, y } in vertices {
        for (last, ordinate) in last.iter_mut().zip([y, x]) {
            let units = (ordinate * scale).round() as i64;
            let step = units.wrapping_sub(std::mem::replace(last, units));
            let mut bits = ((step << 1) ^ (step >> 63)).cast_unsigned();
            while bits >= MORE.into() {
                out.push((((bits as u8 % MORE) | MORE) + OFFSET).into());
                bits >>= 5;
            }
            out.push((bits as u8 + OFFSET).into());
        }
    }
}

pub(crate) fn parse(text: &str, scale: f64) -> Outcome<Vec<Coord>> {
    const INVALID: &str = "the text is not an encoded polyline";
    let (mut vertices, mut units, mut axis) = (Vec::new(), [0i64; 2], 0);
    let (mut bits, mut shift) = (0u64, 0);
    for byte in text.bytes() {
        let chunk = byte
            .checked_sub(OFFSET)
            .filter(|&chunk| chunk < 2 * MORE)
            .ok_or(INVALID)?;
        bits |= u64::from(chunk % MORE).checked_shl(shift).ok_or(INVALID)?;
        shift += 5;
        if chunk < MORE {
            units[axis] =
                units[axis].wrapping_add((bits >> 1).cast_signed() ^ -(bits & 1).cast_signed());
            vertices.extend((axis == 1).then(|| Coord {
                x: units[1] as f64 / scale,
                y: units[0] as f64 / scale,
            }));
            (bits, shift, axis) = (0, 0, 1 - axis);
        }
    }
    if shift == 0 && axis == 0 {
        Ok(vertices)
    } else {
        Err(INVALID.into())
    }
}
