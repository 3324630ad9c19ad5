//! A file that appears whole or not at all.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::{TempDir, TempPath};
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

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

    /// Where the file is until it is committed.
    pub(super) fn temporary_path(&self) -> Option<&Path> {
        self.rename.as_ref().map(|(temporary, _)| &**temporary)
    }

    /// A folder on the same disk, for a writer that needs a path of its own.
    pub(super) fn scratch_folder(&self) -> io::Result<TempDir> {
        let beside = self.temporary_path().and_then(Path::parent);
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

/// Sends a file, or the files of a folder, on to the disk while `work` writes them, so that little
/// is left to wait for at the end.
pub(super) async fn syncing<T>(
    path: Option<&Path>,
    work: impl Future<Output = T>,
) -> io::Result<T> {
    let (running, mut done) = oneshot::channel::<()>();
    let work = async {
        let _running = running;
        work.await
    };
    // A sync is never abandoned: the kernel may report a failed write only once.
    let behind = async {
        while let Some(path) = path.map(Path::to_owned)
            && timeout(SYNC_PAUSE, &mut done).await.is_err()
        {
            spawn_blocking(|| sync_files(path)).await??;
        }
        io::Result::Ok(())
    };
    let (outcome, synced) = futures::join!(work, behind);
    synced.map(|()| outcome)
}

fn sync_files(path: PathBuf) -> io::Result<()> {
    let paths = match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![path],
    };
    // One that cannot be opened has just been renamed.
    let mut files = paths.iter().flat_map(File::open);
    files.try_for_each(|file| file.sync_data())
}
