//! The place where tables' files are kept, opened as an object store.

use std::fmt;
use std::fs::File;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};
use url::Url;

use crate::in_place::WithInPlace;
use crate::{Error, InPlaceFile, Result, open_url};

/// The object that names the warehouse's catalog.
const CATALOG_ID_OBJECT: &str = "catalog.id";

/// A folder or an object-store URL, as the user gave it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    Directory(PathBuf),
    Remote(Url),
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.is_empty() {
            return Err(Error::InvalidArgument("a location cannot be empty".into()));
        }
        if !text.contains("://") {
            return Ok(Self::Directory(text.into()));
        }
        let invalid =
            |cause| Error::InvalidArgument(format!("{text:?} is not a location: {cause}"));
        let url = Url::parse(text).map_err(|error| invalid(error.to_string()))?;
        match url.scheme() {
            "s3" | "gs" | "az" => Ok(Self::Remote(url)),
            "file" => url
                .to_file_path()
                .map(Self::Directory)
                .map_err(|()| invalid("a file URL needs an absolute path".into())),
            _ => Err(invalid(
                "use a folder, or an s3://, gs:// or az:// URL".into(),
            )),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directory(path) => path.display().fmt(formatter),
            Self::Remote(url) => url.fmt(formatter),
        }
    }
}

/// An open warehouse. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Warehouse {
    location: Location,
    store: Arc<WithInPlace>,
}

impl Warehouse {
    /// Opens a location. A folder must exist already.
    pub fn open(location: &Location) -> Result<Self> {
        let store: Arc<dyn ObjectStore> = match location {
            Location::Directory(path) if path.is_file() => {
                let message = format!("the warehouse {location} is a file, not a folder");
                return Err(Error::InvalidArgument(message));
            }
            Location::Directory(path) if !path.exists() => {
                return Err(Error::NotFound(format!(
                    "there is no warehouse at {location}"
                )));
            }
            Location::Directory(path) => {
                Arc::new(LocalFileSystem::new_with_prefix(path).map_err(|error| {
                    Error::InvalidArgument(format!("cannot open the warehouse {location}: {error}"))
                })?)
            }
            Location::Remote(url) => {
                let (store, prefix) = open_url(url)?;
                Arc::new(PrefixStore::new(store, prefix))
            }
        };
        let store = WithInPlace::around(store);
        let location = location.clone();
        Ok(Self { location, store })
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The store, rooted at the warehouse: the catalog's paths are paths in it.
    pub fn store(&self) -> Arc<dyn ObjectStore> {
        self.store.clone()
    }

    /// A file outside the warehouse as it is now, and its size.
    pub async fn find_in_place(&self, location: String) -> Result<(InPlaceFile, u64)> {
        self.store.find(location).await
    }

    /// The id of the catalog that the warehouse belongs to, if one has claimed it.
    pub async fn catalog_id(&self) -> Result<Option<String>> {
        let read = async {
            self.store
                .get(&CATALOG_ID_OBJECT.into())
                .await?
                .bytes()
                .await
        };
        match read.await {
            Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).trim().to_owned())),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.failure(&error)),
        }
    }

    /// Refuses a catalog other than the one that the warehouse belongs to.
    pub async fn check(&self, catalog_id: &str) -> Result<()> {
        match self.catalog_id().await? {
            Some(owner) if owner != catalog_id => Err(Error::FailedPrecondition(format!(
                "the warehouse {} belongs to catalog {owner}, not to catalog {catalog_id}; \
                 name its own catalog with --catalog",
                self.location
            ))),
            _ => Ok(()),
        }
    }

    /// Binds an unclaimed warehouse to a catalog for good, and then acts as [`Self::check`].
    pub async fn claim(&self, catalog_id: &str) -> Result<()> {
        // A service that only reads may have no right to write.
        if self.catalog_id().await?.is_some() {
            return self.check(catalog_id).await;
        }
        let path = Path::from(CATALOG_ID_OBJECT);
        let content = format!("{catalog_id}\n").into();
        match self
            .store
            .put_opts(&path, content, PutMode::Create.into())
            .await
        {
            Ok(_) => self.sync_claim().map_err(|error| self.failure(&error)),
            Err(object_store::Error::AlreadyExists { .. }) => self.check(catalog_id).await,
            Err(error) => Err(self.failure(&error)),
        }
    }

    /// The local store never syncs, and a power cut must not leave the id empty.
    fn sync_claim(&self) -> std::io::Result<()> {
        if let Location::Directory(root) = &self.location {
            File::open(root.join(CATALOG_ID_OBJECT))?.sync_all()?;
            File::open(root)?.sync_all()?;
        }
        Ok(())
    }

    fn failure(&self, error: &dyn std::error::Error) -> Error {
        Error::Unavailable(format!(
            "cannot use the warehouse {}: {error}",
            self.location
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locations_are_folders_or_urls() {
        let parse = |text: &str| text.parse::<Location>().unwrap();
        assert_eq!(parse("a b/c#d"), Location::Directory("a b/c#d".into()));
        assert_eq!(parse("file:///a%20b"), Location::Directory("/a b".into()));
        assert!(matches!(parse("s3://bucket/lake"), Location::Remote(_)));
    }

    #[tokio::test]
    async fn a_warehouse_has_one_catalog() {
        let folder = tempfile::tempdir().unwrap();
        let warehouse = Warehouse::open(&Location::Directory(folder.path().into())).unwrap();
        warehouse.check("second").await.unwrap();
        warehouse.claim("first").await.unwrap();
        warehouse.claim("first").await.unwrap();

        for refused in [
            warehouse.claim("second").await,
            warehouse.check("second").await,
        ] {
            assert!(matches!(refused, Err(Error::FailedPrecondition(_))));
        }
    }
}
