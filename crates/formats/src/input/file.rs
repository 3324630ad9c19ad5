//! One file to read, on disk or in an object store.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use object_store::{GetOptions, ObjectMeta, ObjectStore};
use tempfile::TempPath;
use tokio::runtime::Handle;

use super::FileReader;
use super::origin::Origin;
use crate::{Error, Result};

/// A file as it was when it was found. Cheap to clone.
#[derive(Debug, Clone)]
pub struct InputFile {
    name: Arc<str>,
    len: u64,
    place: Arc<Place>,
    origin: Arc<Origin>,
}

#[derive(Debug)]
enum Place {
    Local(PathBuf, SystemTime),
    Remote(Arc<dyn ObjectStore>, ObjectMeta, Handle),
    /// Unpacked or downloaded, and removed with the last clone.
    Temporary(TempPath),
}

impl InputFile {
    pub(super) fn local(name: String, real: PathBuf, origin: Arc<Origin>) -> Result<Self> {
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
            origin,
        })
    }

    pub(super) fn remote(
        name: String,
        store: Arc<dyn ObjectStore>,
        meta: ObjectMeta,
        origin: Arc<Origin>,
    ) -> Self {
        Self {
            name: name.into(),
            len: meta.size,
            place: Arc::new(Place::Remote(store, meta, Handle::current())),
            origin,
        }
    }

    /// A file of the same name with other content, which is kept in the temporary directory.
    pub(super) fn with_content(
        &self,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<Self> {
        let temporary = tempfile::Builder::new().prefix("quadlake-").tempfile();
        let no_room = |error| Error::Io(error).at("the temporary directory (TMPDIR)");
        let (file, path) = temporary.map_err(no_room)?.into_parts();
        let mut out = BufWriter::with_capacity(1 << 20, &file);
        write(&mut out)?;
        out.flush().map_err(no_room)?;
        Ok(Self {
            len: file.metadata()?.len(),
            place: Arc::new(Place::Temporary(path)),
            ..self.clone()
        })
    }

    pub(super) fn renamed(self, name: &str, origin: Arc<Origin>) -> Self {
        Self {
            name: name.into(),
            origin,
            ..self
        }
    }

    /// The path or URL, as the user would know it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same for two names of one file.
    pub(super) fn identity(&self) -> PathBuf {
        self.path().map_or(self.name().into(), Path::to_owned)
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        match &*self.place {
            Place::Local(path, _) => Some(path),
            Place::Temporary(path) => Some(path),
            Place::Remote(..) => None,
        }
    }

    /// This file, or a copy of it that has a [`path`](Self::path). Blocks.
    pub(crate) fn on_disk(self) -> Result<Self> {
        if self.path().is_some() {
            return Ok(self);
        }
        self.with_content(|out| Ok(io::copy(&mut self.reader(), out).map(drop)?))
    }

    /// The file of another name in the same disk, store or archive, if there is one and the
    /// client may read it. Blocks.
    pub(crate) fn neighbour(&self, name: &str) -> Result<Option<Self>> {
        self.origin.find(name)
    }

    /// The neighbour that has another extension, in lower or upper case.
    pub(crate) fn sidecar(&self, extension: &str) -> Result<Option<Self>> {
        let stem = self
            .name
            .rsplit_once('.')
            .map_or(self.name(), |both| both.0);
        match self.neighbour(&format!("{stem}.{extension}"))? {
            None => self.neighbour(&format!("{stem}.{}", extension.to_uppercase())),
            found => Ok(found),
        }
    }

    #[expect(clippy::len_without_is_empty, reason = "no caller needs it")]
    pub fn len(&self) -> u64 {
        self.len
    }

    /// How much to read at once, for a read to be worth its fixed cost.
    pub(crate) fn block_len(&self) -> u64 {
        match *self.place {
            Place::Remote(..) => 8 << 20,
            _ => 1 << 20,
        }
    }

    /// The content. Reading it blocks.
    pub fn reader(&self) -> FileReader {
        FileReader::new(self.clone())
    }

    /// Reads as much of a range as lies within the file. Blocks. A file is read more than once,
    /// so it fails if the file has changed.
    pub(crate) fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let range = range.start..range.end.min(self.len);
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        match &*self.place {
            Place::Local(path, modified) => read_local(path, range, Some(*modified)),
            Place::Temporary(path) => read_local(path, range, None),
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

fn read_local(path: &Path, range: Range<u64>, modified: Option<SystemTime>) -> io::Result<Bytes> {
    let mut file = File::open(path)?;
    let len = range.end - range.start;
    let mut bytes = Vec::with_capacity(len as usize);
    file.seek(SeekFrom::Start(range.start))?;
    Read::by_ref(&mut file).take(len).read_to_end(&mut bytes)?;
    let now = file.metadata()?.modified()?;
    if bytes.len() as u64 != len || modified.is_some_and(|then| then != now) {
        return Err(io::Error::other("it changed while it was being read"));
    }
    Ok(bytes.into())
}
