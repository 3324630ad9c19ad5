//! One file to read, on disk or in an object store.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use object_store::{GetOptions, ObjectMeta, ObjectStore};
use tokio::runtime::Handle;

use crate::{Error, Result};

/// A file as it was when it was found. Cheap to clone.
#[derive(Debug, Clone)]
pub struct InputFile {
    name: Arc<str>,
    len: u64,
    place: Arc<Place>,
}

#[derive(Debug)]
enum Place {
    Local(PathBuf, SystemTime),
    Remote(Arc<dyn ObjectStore>, ObjectMeta, Handle),
}

impl InputFile {
    pub(super) fn local(name: String, real: PathBuf) -> Result<Self> {
        let metadata = real.metadata()?;
        if !metadata.is_file() {
            return Err(Error::invalid(
                "it is a pipe or a device; save it to a file",
            ));
        }
        Ok(Self {
            name: name.into(),
            len: metadata.len(),
            place: Arc::new(Place::Local(real, metadata.modified()?)),
        })
    }

    pub(super) fn remote(name: String, store: Arc<dyn ObjectStore>, meta: ObjectMeta) -> Self {
        Self {
            name: name.into(),
            len: meta.size,
            place: Arc::new(Place::Remote(store, meta, Handle::current())),
        }
    }

    /// The path or URL, as the user would know it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same for two names of one file.
    pub(super) fn identity(&self) -> PathBuf {
        match &*self.place {
            Place::Local(real, _) => real.clone(),
            Place::Remote(..) => self.name().into(),
        }
    }

    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    /// How much to read at once, for a read to be worth its fixed cost.
    pub(crate) fn block_len(&self) -> u64 {
        match *self.place {
            Place::Local(..) => 1 << 20,
            Place::Remote(..) => 8 << 20,
        }
    }

    /// Reads as much of a range as lies within the file. Blocks. A file is read more than once,
    /// so it fails if the file has changed.
    pub(crate) fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let range = range.start..range.end.min(self.len);
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        match &*self.place {
            Place::Local(path, modified) => {
                let mut file = File::open(path)?;
                let len = range.end - range.start;
                let mut bytes = Vec::with_capacity(len as usize);
                file.seek(SeekFrom::Start(range.start))?;
                file.by_ref().take(len).read_to_end(&mut bytes)?;
                if bytes.len() as u64 != len || file.metadata()?.modified()? != *modified {
                    return Err(io::Error::other("it changed while it was being read"));
                }
                Ok(bytes.into())
            }
            Place::Remote(store, meta, runtime) => {
                let options = GetOptions {
                    range: Some(range.into()),
                    if_match: meta.e_tag.clone(),
                    ..GetOptions::default()
                };
                let get = async { store.get_opts(&meta.location, options).await?.bytes().await };
                runtime.block_on(get).map_err(io::Error::other)
            }
        }
    }
}
