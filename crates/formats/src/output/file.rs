//! A file that appears whole or not at all.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tempfile::{TempDir, TempPath};
use tokio_util::task::AbortOnDropHandle;

const SYNC_PAUSE: Duration = Duration::from_millis(50);

/// Written beside its destination, and removed if it is dropped before [`Self::commit`].
pub struct OutputFile {
    pub file: File,
    rename: Option<(TempPath, PathBuf)>,
}

impl OutputFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        let existing = path.metadata().ok();
        if existing
            .as_ref()
            .is_some_and(|metadata| !metadata.is_file())
        {
            // A pipe or a device must be written to, not replaced.
            return Ok(Self {
                file: File::create(path)?,
                rename: None,
            });
        }
        // Through a symbolic link, it is the target that is replaced.
        let destination = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = destination.parent().unwrap_or(&destination);
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".quadlake-")
            .make_in(folder, |path| File::create_new(path))?
            .into_parts();
        if let Some(metadata) = existing {
            file.set_permissions(metadata.permissions())?;
        }
        Ok(Self {
            file,
            rename: Some((temporary, destination)),
        })
    }

    /// Sends what is written on to the disk, until the guard is dropped, so that little is left to
    /// wait for at the end.
    pub(super) fn sync_behind(&self) -> Option<AbortOnDropHandle<()>> {
        // The kernel reports a failed write once to each opening of a file, and `commit` must hear.
        let file = Arc::new(File::open(&self.rename.as_ref()?.0).ok()?);
        Some(AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                tokio::time::sleep(SYNC_PAUSE).await;
                let file = file.clone();
                let _ = tokio::task::spawn_blocking(move || file.sync_data()).await;
            }
        })))
    }

    /// A folder on the same disk, for a writer that needs a path of its own.
    pub(super) fn scratch_folder(&self) -> io::Result<TempDir> {
        let beside = self
            .rename
            .as_ref()
            .and_then(|(temporary, _)| temporary.parent());
        let folder = beside.map_or_else(std::env::temp_dir, Path::to_owned);
        tempfile::Builder::new()
            .prefix(".quadlake-")
            .tempdir_in(folder)
    }

    /// Takes the content of a file in the scratch folder.
    pub(super) fn take_content(&mut self, path: &Path) -> io::Result<()> {
        let mut content = File::open(path)?;
        let Some((temporary, _)) = &self.rename else {
            return io::copy(&mut content, &mut self.file).map(drop);
        };
        content.set_permissions(self.file.metadata()?.permissions())?;
        self.file = content;
        std::fs::rename(path, temporary)
    }

    pub fn commit(self) -> io::Result<()> {
        if let Some((temporary, destination)) = self.rename {
            self.file.sync_all()?;
            temporary.persist(destination)?;
        }
        Ok(())
    }
}
