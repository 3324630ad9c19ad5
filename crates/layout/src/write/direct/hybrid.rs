//! Parquet's mixture of runs and packed bits, for levels and for positions in a dictionary.

/// Values are packed in groups of this many.
const GROUP: usize = 8;

/// The bits that the values up to `most` take.
pub(super) fn width(most: usize) -> usize {
    (usize::BITS - most.leading_zeros()) as usize
}

pub(super) fn write(values: &[u16], width: usize, out: &mut Vec<u8>) {
    let mut rest = values;
    while !rest.is_empty() {
        let groups = rest.as_chunks::<GROUP>().0;
        let packed = match groups.iter().position(|own| *own == [own[0]; GROUP]) {
            Some(mixed) => mixed * GROUP,
            None => rest.len(),
        };
        let count = if packed > 0 {
            write_packed(&rest[..packed], width, out);
            packed
        } else {
            let value = rest[0];
            let whole = groups.iter().take_while(|own| **own == [value; GROUP]);
            let whole = whole.count() * GROUP;
            let count = whole
                + rest[whole..]
                    .iter()
                    .take_while(|&&own| own == value)
                    .count();
            write_run(value, count, width, out);
            count
        };
        rest = &rest[count..];
    }
}

pub(super) fn write_run(value: u16, count: usize, width: usize, out: &mut Vec<u8>) {
    write_varint(count << 1, out);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8)]);
}

fn write_packed(values: &[u16], width: usize, out: &mut Vec<u8>) {
    write_varint(values.len().div_ceil(GROUP) << 1 | 1, out);
    let mut pack = |group: &[u16; GROUP]| {
        let half =
            |four: &[u16]| (four.iter()).rfold(0, |bits, &own| bits << width | u64::from(own));
        let bits = u128::from(half(&group[4..])) << (4 * width) | u128::from(half(&group[..4]));
        // A copy of a fixed length is quicker than one of `width` bytes.
        let end = out.len() + width;
        out.extend_from_slice(&bits.to_le_bytes());
        out.truncate(end);
    };
    let (groups, last) = values.as_chunks();
    groups.iter().for_each(&mut pack);
    if !last.is_empty() {
        pack(&std::array::from_fn(|at| {
            last.get(at).copied().unwrap_or(0)
        }));
    }
}

fn write_varint(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// Appends what `write` does, behind its length, as a page holds its levels.
pub(super) fn sized(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    write(out);
    let len = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&len.to_le_bytes());
}
