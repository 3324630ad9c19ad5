//! Floats to within a tolerance: ZFP, and an exact plane of what it must not or does not keep.

use zfp_rs::{ZfpBitStream, ZfpConfig, ZfpField, ZfpFieldMut, ZfpScalar, ZfpScalarType};

use super::{Layout, Plane, Word};
use crate::sample::{Sample, Void};
use crate::tile::{Reader, write_sized};
use crate::{Error, Pixels, Result, SampleType};

/// In the exact plane, the NaN that leaves a pixel to ZFP.
const NO_PATCH: u64 = u64::MAX;

/// The plane, and the pixels that it gives back. `None` if it is not of floats, or cannot be made.
pub(crate) fn encode_within(
    tolerance: f64,
    (sample, nodata): (SampleType, Option<u64>),
    pixels: &Pixels,
    size: [usize; 2],
) -> Option<(Vec<u8>, Pixels)> {
    match sample {
        SampleType::F32 => encode::<f32, u32>(tolerance, pixels.view(), Void::new(nodata), size),
        SampleType::F64 => encode::<f64, u64>(tolerance, pixels.view(), Void::new(nodata), size),
        _ => None,
    }
}

fn encode<T: Sample + ZfpScalar, W: Word + Sample>(
    tolerance: f64,
    values: &[T],
    void: Void<T>,
    size: [usize; 2],
) -> Option<(Vec<u8>, Pixels)> {
    let is_number = |value: T| void.is_data(value) && Sample::to_f64(value).is_finite();
    // A far value would cost its whole block many bits, so the last number stands in for it.
    let mut last = values.iter().copied().find(|&value| is_number(value))?;
    let mut near = Vec::from_iter(values.iter().map(|&value| {
        last = if is_number(value) { value } else { last };
        last
    }));
    let config = ZfpConfig::fixed_accuracy(tolerance);
    let field = ZfpField::new(&near, size).ok()?;
    let room = config.maximum_size(ZfpScalarType::F64, field.dims())?;
    let mut stream = ZfpBitStream::new(room).ok()?;
    stream.compress(&config, &field).ok()?;
    decompress(stream.as_bytes(), tolerance, size, &mut near)?;

    let mut patches = vec![W::of_bits(NO_PATCH); values.len()];
    for ((near, &value), patch) in near.iter_mut().zip(values).zip(&mut patches) {
        let error = (Sample::to_f64(*near) - Sample::to_f64(value)).abs();
        if !(is_number(value) && is_number(*near) && error <= tolerance) {
            let exact = W::of_bits(value.bits());
            (*near, *patch) = (exact != *patch).then_some((value, exact))?;
        }
    }
    let mut out = Vec::new();
    super::begin(Layout::Zfp, values, size[0], &mut out);
    out.extend(tolerance.to_le_bytes());
    write_sized(stream.as_bytes(), &mut out);
    super::write(Layout::Runs, &patches, size[0], &mut out);
    Some((out, Pixels::of(&near)))
}

pub(super) fn decode(
    mut input: Reader<'_>,
    word_size: usize,
    size: [usize; 2],
    pixels: &mut Pixels,
) -> Result<()> {
    let (tolerance, stream) = (input.f64()?, input.sized()?);
    let patches = Plane::new(input.0, word_size, size)?;
    match word_size {
        4 => decompress::<f32>(stream, tolerance, size, pixels.view_mut()),
        8 => decompress::<f64>(stream, tolerance, size, pixels.view_mut()),
        _ => None,
    }
    .ok_or(Error::Damaged)?;
    with_word!(word_size, W => {
        let mut exact: Vec<W> = vec![0; size[0] * size[1]];
        patches.read(&mut exact)?;
        for (pixel, patch) in pixels.view_mut().iter_mut().zip(exact) {
            if patch != W::of_bits(NO_PATCH) {
                *pixel = patch;
            }
        }
    });
    Ok(())
}

fn decompress<T: ZfpScalar>(
    stream: &[u8],
    tolerance: f64,
    size: [usize; 2],
    values: &mut [T],
) -> Option<()> {
    let mut field = ZfpFieldMut::new(values, size).ok()?;
    let mut stream = ZfpBitStream::from_bytes(stream).ok()?;
    let config = ZfpConfig::fixed_accuracy(tolerance);
    stream.decompress(&config, &mut field).ok().map(drop)
}
