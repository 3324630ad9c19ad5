//! Finds the files that a local path, folder or glob names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::access::Folders;
use super::origin::Origin;
use super::pattern::{Glob, is_hidden, select};
use crate::{Access, Error, InputFile, Result};

pub(super) fn find(source: &Path, access: &Access) -> Result<Vec<InputFile>> {
    let allowed = access.folders();
    let origin = Arc::new(Origin::Disk(access.folders()));
    let open = |path: &Path| {
        let name = path.display().to_string();
        InputFile::local(name, allowed.resolve(path)?, origin.clone())
            .map_err(|error| error.at(path.display()))
    };
    let text = source.to_string_lossy();
    // A name such as `roads [2024].geojson` is first taken as it is.
    let (folder, glob) = match allowed.resolve(source) {
        Ok(real) if real.is_dir() => (source, None),
        Ok(_) => return Ok(vec![open(source)?]),
        Err(Error::NotFound(_)) if let Some((folder, glob)) = Glob::split(&text)? => {
            (Path::new(folder), Some(glob))
        }
        Err(error) => return Err(error),
    };
    let mut walk = Walk {
        allowed: &allowed,
        glob: glob.as_ref(),
        ancestors: Vec::new(),
        files: Vec::new(),
    };
    walk.visit(folder, "")?;
    let paths = select(walk.files, glob.as_ref());
    paths.iter().map(|path| open(path)).collect()
}

struct Walk<'a> {
    allowed: &'a Folders,
    glob: Option<&'a Glob>,
    /// With links resolved, to notice a link that leads back up.
    ancestors: Vec<PathBuf>,
    files: Vec<(String, PathBuf)>,
}

impl Walk<'_> {
    fn visit(&mut self, folder: &Path, relative: &str) -> Result<()> {
        let is_current = folder.as_os_str().is_empty();
        let real = (self.allowed).resolve(if is_current { Path::new(".") } else { folder })?;
        if self.ancestors.contains(&real) {
            return Ok(());
        }
        let unreadable = |error| Error::invalid(error).at(folder.display());
        let entries = real.read_dir().map_err(unreadable)?;
        self.ancestors.push(real);
        for entry in entries {
            let name = entry.map_err(unreadable)?.file_name();
            let path = folder.join(&name);
            let name = name.to_string_lossy();
            let relative = format!("{relative}{name}");
            if is_hidden(&name) || self.glob.is_some_and(|glob| !glob.may_reach(&relative)) {
                continue;
            }
            if path.is_dir() {
                self.visit(&path, &format!("{relative}/"))?;
            } else {
                self.files.push((relative, path));
            }
        }
        self.ancestors.pop();
        Ok(())
    }
}
