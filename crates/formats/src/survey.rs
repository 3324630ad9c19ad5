//! The pass over a file that finds its types and counts its rows, before any is decoded.

use std::ops::Range;

use bytes::Bytes;
use rayon::prelude::*;

use crate::source::{BATCH_BYTES, MAX_ROW_BYTES};
use crate::{Error, InputFile, Result};

/// Looks at parts on all cores, and takes in the findings in order. It goes in waves, so that few
/// findings are held and an error comes soon.
pub(crate) fn survey<P: Send, T: Send>(
    parts: impl IntoIterator<Item = P, IntoIter: Send>,
    look: impl Fn(P) -> Result<T> + Sync,
    mut take_in: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let mut parts = parts.into_iter().fuse();
    let first = Vec::from_iter(parts.by_ref().take(2));
    if first.len() < 2 {
        return first.into_iter().try_for_each(|only| take_in(look(only)?));
    }
    let mut parts = first.into_iter().chain(parts).enumerate();
    loop {
        let wave = parts.by_ref().take(32 * rayon::current_num_threads());
        let findings = wave.par_bridge().map(|(index, part)| (index, look(part)));
        let mut findings: Vec<_> = findings.collect();
        if findings.is_empty() {
            return Ok(());
        }
        findings.sort_unstable_by_key(|(index, _)| *index);
        (findings.into_iter()).try_for_each(|(_, finding)| take_in(finding?))?;
    }
}

/// Whole rows, and where they lie in their file.
pub(crate) type Run = (Range<u64>, Bytes);

/// Reads a file from `start` on in runs of about a batch. `measure` is given some bytes, where they
/// start and whether they end the file, and says how many of them make the next run: 0 for too few.
pub(crate) fn runs<'a>(
    file: &'a InputFile,
    mut start: u64,
    measure: impl Fn(&[u8], u64, bool) -> Result<usize> + Send + 'a,
) -> impl Iterator<Item = Result<Run>> + Send + 'a {
    let mut held = Bytes::new();
    let mut next = move |start: u64| loop {
        let is_last = start + held.len() as u64 == file.len();
        match measure(&held, start, is_last)? {
            0 if is_last => return Err(Error::invalid("the file is cut short")),
            0 if held.len() >= MAX_ROW_BYTES => {
                let cause = format!("a row is longer than {} MiB", MAX_ROW_BYTES >> 20);
                return Err(Error::Invalid(cause).at(format_args!("after byte {start}")));
            }
            0 => {
                let len = (2 * held.len()).clamp(BATCH_BYTES, MAX_ROW_BYTES);
                held = file.read(start..start + len as u64)?;
            }
            len => return Ok((start..start + len as u64, held.split_to(len))),
        }
    };
    std::iter::from_fn(move || {
        let run = (start < file.len()).then(|| next(start))?;
        start = run.as_ref().map_or(file.len(), |(bytes, _)| bytes.end);
        Some(run)
    })
}
