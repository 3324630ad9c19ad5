//! Reads the parts of a local file that the kernel holds in memory, on the caller's thread.
//!
//! The object store hands every read to another thread, in case it must wait for the disk. Waking
//! that thread and being woken by it takes longer than reading a window's pages does.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytes::Bytes;

/// A file as it was when the store last gave it out.
pub(super) struct LocalFile {
    path: PathBuf,
    version: Option<(u64, SystemTime)>,
}

impl LocalFile {
    pub fn new(file: &File, path: &Path) -> Self {
        Self {
            path: path.into(),
            version: version(file),
        }
    }

    /// `None` unless all the ranges could be read without waiting. Also if the file has changed,
    /// as one that is kept in place may: the store then says so.
    pub fn read(&self, ranges: &[Range<u64>]) -> Option<Vec<Bytes>> {
        let (file, known) = (File::open(&self.path).ok()?, self.version?);
        let is_within = ranges.iter().all(|range| range.end <= known.0);
        if !is_within || version(&file)? != known {
            return None;
        }
        ranges.iter().map(|range| cached(&file, range)).collect()
    }
}

fn version(file: &File) -> Option<(u64, SystemTime)> {
    let metadata = file.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

#[cfg(target_os = "linux")]
fn cached(file: &File, range: &Range<u64>) -> Option<Bytes> {
    use rustix::io::{ReadWriteFlags, preadv2};

    let mut bytes = vec![0; (range.end - range.start) as usize];
    let buffers = &mut [std::io::IoSliceMut::new(&mut bytes)];
    let length = preadv2(file, buffers, range.start, ReadWriteFlags::NOWAIT).ok()?;
    (length == bytes.len()).then(|| bytes.into())
}

#[cfg(not(target_os = "linux"))]
fn cached(_: &File, _: &Range<u64>) -> Option<Bytes> {
    None
}
