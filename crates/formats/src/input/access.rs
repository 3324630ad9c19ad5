//! Where a process may read on behalf of its clients.

use std::path::{Component, Path, PathBuf};

use url::Url;

use crate::{Error, Result};

/// The places that sources may name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Access {
    /// Whatever the process can read. Only for a client that is the same user.
    Anywhere,
    /// These folders and URL prefixes, and nothing if there are none.
    Under(Vec<String>),
}

/// The path that a source names, or `None` for the URL of an object store.
pub(super) fn local_path(source: &str) -> Result<Option<PathBuf>> {
    if source.starts_with("file://") {
        // In a source, `?` is a wildcard and `#` part of a name.
        let url = parse_url(&source.replace('?', "%3F").replace('#', "%23"))?;
        let relative = |()| Error::invalid("a file URL needs an absolute path").at(source);
        return url.to_file_path().map(Some).map_err(relative);
    }
    Ok((!source.contains("://")).then(|| source.into()))
}

pub(super) fn parse_url(text: &str) -> Result<Url> {
    Url::parse(text).map_err(|error| Error::invalid(error).at(text))
}

impl Access {
    /// The allowed folders, both as they were given and with links resolved.
    pub(super) fn folders(&self) -> Folders {
        let Self::Under(prefixes) = self else {
            return Folders(None);
        };
        let given = prefixes.iter().filter_map(|p| local_path(p).ok().flatten());
        let both = given.flat_map(|path| [std::path::absolute(&path), path.canonicalize()]);
        Folders(Some(both.flatten().collect()))
    }

    pub(super) fn allows_url(&self, url: &Url) -> bool {
        let Self::Under(prefixes) = self else {
            return true;
        };
        // This refuses `..` in any spelling, which parsing the URL may have left.
        let path = |url: &Url| object_store::path::Path::from_url_path(url.path()).ok();
        let mut prefixes = prefixes.iter().filter_map(|prefix| Url::parse(prefix).ok());
        prefixes.any(|prefix| {
            prefix[..url::Position::BeforePath] == url[..url::Position::BeforePath]
                && (path(url).zip(path(&prefix))).is_some_and(|(a, b)| a.prefix_matches(&b))
        })
    }
}

/// `None` allows every path.
#[derive(Debug)]
pub(super) struct Folders(Option<Vec<PathBuf>>);

impl Folders {
    /// Judges by the name alone, so that a refusal says nothing of what exists.
    pub fn allow(&self, path: &Path) -> bool {
        self.0.as_ref().is_none_or(|folders| {
            std::path::absolute(path).is_ok_and(|path| {
                !path.components().any(|part| part == Component::ParentDir)
                    && folders.iter().any(|folder| path.starts_with(folder))
            })
        })
    }

    /// The path with its links resolved, if that is allowed too.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let forbidden = || Error::Forbidden(path.display().to_string());
        if !self.allow(path) {
            return Err(forbidden());
        }
        match path.canonicalize() {
            Ok(real) if self.allow(&real) => Ok(real),
            Ok(_) => Err(forbidden()),
            Err(error) => {
                let nearest = path.ancestors().find_map(|above| above.canonicalize().ok());
                Err(match error.kind() {
                    _ if nearest.is_some_and(|above| !self.allow(&above)) => forbidden(),
                    std::io::ErrorKind::NotFound => {
                        Error::NotFound(format!("{}: no such file or folder", path.display()))
                    }
                    _ => Error::invalid(error).at(path.display()),
                })
            }
        }
    }
}
