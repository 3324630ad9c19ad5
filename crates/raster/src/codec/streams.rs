//! Words as one zstd frame for each of their bytes, since those differ greatly in how they vary.

use std::cell::RefCell;

use zstd::zstd_safe::{CCtx, CParameter, DCtx, compress_bound};

use super::Word;
use crate::tile::{Reader, write_sized};
use crate::{Error, Result};

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(compressor());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// After runs and differences, short matches are chance: they cost time and save nothing.
fn compressor() -> CCtx<'static> {
    let mut context = CCtx::create();
    for parameter in [CParameter::CompressionLevel(1), CParameter::MinMatch(7)] {
        context
            .set_parameter(parameter)
            .expect("it is within zstd's bounds");
    }
    context
}

pub(super) fn write<W: Word>(words: &[W], out: &mut Vec<u8>) {
    let mut frame = Vec::with_capacity(compress_bound(words.len()));
    let mut split = Vec::new();
    for index in 0..size_of::<W>() {
        let bytes = if size_of::<W>() == 1 {
            bytemuck::cast_slice(words)
        } else {
            split.clear();
            split.extend(words.iter().map(|word| word.byte(index)));
            &split[..]
        };
        frame.clear();
        COMPRESSOR
            .with_borrow_mut(|context| context.compress2(&mut frame, bytes))
            .expect("the frame has room for the worst case");
        write_sized(&frame, out);
    }
}

/// Fills words that are zero.
pub(super) fn read<W: Word>(input: &mut Reader<'_>, words: &mut [W]) -> Result<()> {
    let mut read_frame = |bytes: &mut [u8]| {
        let frame = input.sized()?;
        match DECOMPRESSOR.with_borrow_mut(|context| context.decompress(bytes, frame)) {
            Ok(len) if len == bytes.len() => Ok(()),
            _ => Err(Error::Damaged),
        }
    };
    if size_of::<W>() == 1 {
        return read_frame(bytemuck::cast_slice_mut(words));
    }
    let mut bytes = vec![0; words.len()];
    for index in 0..size_of::<W>() {
        read_frame(&mut bytes)?;
        for (word, &byte) in words.iter_mut().zip(&bytes) {
            *word = word.with_byte(index, byte);
        }
    }
    Ok(())
}
