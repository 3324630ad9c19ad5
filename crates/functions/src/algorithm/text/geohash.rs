//! Geohashes: cells of longitude and latitude, halved in turn, five times for each letter.

use quadlake_geometry::Bbox;

use crate::framework::Outcome;

const ALPHABET: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
/// Past this, a cell is smaller than a float can tell.
const MAX_LEN: usize = 20;
const PARTS: f64 = (1u64 << 50) as f64;
const WORLD: [[f64; 2]; 2] = [[-180.0, 180.0], [-90.0, 90.0]];

/// Appends the hash of the box's centre: `len` letters, or if that is 0, as many as leave the
/// whole box inside the cell.
pub(crate) fn write(bbox: &Bbox, len: usize, out: &mut String) -> Outcome<()> {
    if !Bbox::new(-180.0, -90.0, 180.0, 90.0).contains(bbox) {
        return Err("the coordinates are not longitudes and latitudes".into());
    }
    let is_point = bbox.width() == 0.0 && bbox.height() == 0.0;
    let centre = [
        bbox.xmin + bbox.width() / 2.0,
        bbox.ymin + bbox.height() / 2.0,
    ];
    let spans = [[bbox.xmin, bbox.xmax], [bbox.ymin, bbox.ymax]];
    // Each axis is halved 50 times at once; this is the number of the part that has the centre.
    let sizes = WORLD.map(|[low, high]| (high - low) / PARTS);
    let edge = |axis: usize, part: i64| (part - (1 << 49)) as f64 * sizes[axis];
    let parts = [0, 1].map(|axis| {
        let guess = ((centre[axis] / sizes[axis]) as i64 + (1 << 49) + 1).min((1 << 50) - 1);
        (0..2).fold(guess, |part, _| {
            part - i64::from(edge(axis, part) > centre[axis])
        })
    });
    for letter in 0..if len == 0 { MAX_LEN } else { len.min(MAX_LEN) } {
        let mut code = 0;
        for step in (0..5).map(|bit| 5 * letter + bit) {
            let (axis, shift) = (step % 2, 49 - step / 2);
            if len == 0 && !is_point {
                let middle = edge(axis, (parts[axis] >> shift | 1) << shift);
                if (spans[axis][0]..=spans[axis][1]).contains(&middle) {
                    return Ok(());
                }
            }
            code = code << 1 | (parts[axis] >> shift & 1) as usize;
        }
        out.push(ALPHABET[code].into());
    }
    Ok(())
}

/// The cell of the first `len` letters.
pub(crate) fn cell(hash: &str, len: usize) -> Outcome<Bbox> {
    let mut cell = WORLD;
    for (index, letter) in hash.chars().take(len).enumerate() {
        let code = ALPHABET
            .iter()
            .position(|&known| letter.eq_ignore_ascii_case(&known.into()));
        let code = code.ok_or_else(|| format!("`{letter}` is not a letter of a geohash"))?;
        for bit in 0..5 {
            let span = &mut cell[(index + bit) % 2];
            span[usize::from(code & (16 >> bit) == 0)] = (span[0] + span[1]) / 2.0;
        }
    }
    Ok(Bbox::new(cell[0][0], cell[1][0], cell[0][1], cell[1][1]))
}
