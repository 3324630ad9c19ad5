//! Finds the objects that a URL names: one, those under a prefix, or those that match a glob.

use std::sync::Arc;

use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use url::Url;

use super::access::parse_url;
use super::origin::Origin;
use super::pattern::{Glob, select};
use crate::{Access, Error, InputFile, Result};

pub(super) async fn find<E: std::error::Error>(
    source: &str,
    access: &Access,
    open_url: impl Fn(&Url) -> Result<(Arc<dyn ObjectStore>, Path), E>,
) -> Result<Vec<InputFile>> {
    let (base, glob) = match Glob::split(source)? {
        Some((folder, glob)) => (folder, Some(glob)),
        None => (source, None),
    };
    let url = parse_url(base)?;
    // `FILE:///` is a local path in disguise, and links there would go unchecked.
    if url.scheme() == "file" || !access.allows_url(&url) {
        return Err(Error::Forbidden(source.into()));
    }
    let (store, prefix) = open_url(&url).map_err(Error::invalid)?;
    let origin = Arc::new(Origin::Store {
        store: store.clone(),
        url,
        access: access.clone(),
    });
    let failed = |error| Error::Io(std::io::Error::other(error)).at(source);

    if glob.is_none() && !prefix.as_ref().is_empty() && !base.ends_with('/') {
        match store.head(&prefix).await {
            Ok(meta) => return Ok(Vec::from_iter(origin.object(meta))),
            Err(object_store::Error::NotFound { .. }) => {}
            Err(error) => return Err(failed(error)),
        }
    }
    let objects = store.list(Some(&prefix)).map_ok(|meta| {
        let path: &str = meta.location.as_ref();
        let relative = path.strip_prefix(prefix.as_ref()).unwrap_or(path);
        (relative.trim_start_matches('/').to_owned(), meta)
    });
    let objects = objects.try_collect().await.map_err(failed)?;
    Ok(select(objects, glob.as_ref())
        .into_iter()
        .filter_map(|meta| origin.object(meta))
        .collect())
}
