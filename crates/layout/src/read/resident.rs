//! Reads the parts of a local file that the kernel holds in memory, on the caller's thread.
//!
//! The object store hands every read to another thread, in case it must wait for the disk. Waking
//! that thread and being woken by it takes longer than reading a window's pages does.

use std::ops::Range;
use std::path::Path;

use bytes::Bytes;

/// `None` unless all the ranges could be read without waiting.
#[cfg(target_os = "linux")]
pub(super) fn read(path: &Path, ranges: &[Range<u64>]) -> Option<Vec<Bytes>> {
    use rustix::io::{ReadWriteFlags, preadv2};

    let file = std::fs::File::open(path).ok()?;
    let read = |range: &Range<u64>| {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let buffers = &mut [std::io::IoSliceMut::new(&mut bytes)];
        let length = preadv2(&file, buffers, range.start, ReadWriteFlags::NOWAIT).ok()?;
        (length == bytes.len()).then(|| bytes.into())
    };
    ranges.iter().map(read).collect()
}

#[cfg(not(target_os = "linux"))]
pub(super) fn read(_: &Path, _: &[Range<u64>]) -> Option<Vec<Bytes>> {
    None
}
