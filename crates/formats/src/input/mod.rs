//! From what a user names to the files that are read.

mod access;
mod file;
mod format;
mod local;
mod origin;
mod pattern;
mod reader;
mod remote;
mod unpack;

use std::collections::HashSet;
use std::sync::Arc;

use object_store::ObjectStore;
use object_store::path::Path;
use url::Url;

pub use access::Access;
pub use file::InputFile;
pub use format::is_osm_name;
pub(crate) use format::{Format, extension};
pub(crate) use reader::FileReader;

use crate::{Error, Result};

/// The files that paths, folders, globs and URLs name, each once. `open_url` gives the object
/// store of a URL that `access` allows, and the URL's path in it.
pub async fn find_files<E: std::error::Error>(
    sources: &[String],
    access: &Access,
    open_url: impl Fn(&Url) -> Result<(Arc<dyn ObjectStore>, Path), E>,
) -> Result<Vec<InputFile>> {
    let mut files = Vec::new();
    for source in sources {
        let found = match access::local_path(source)? {
            Some(path) => {
                let access = access.clone();
                let find = tokio::task::spawn_blocking(move || local::find(&path, &access));
                find.await.map_err(std::io::Error::other)??
            }
            None => remote::find(source, access, &open_url).await?,
        };
        if found.is_empty() {
            return Err(Error::NotFound(format!(
                "{source}: found no file of a known format"
            )));
        }
        files.extend(found);
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.identity()));
    Ok(files)
}
