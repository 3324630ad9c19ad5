//! Files that are cataloged where they lie, outside the warehouse.
//!
//! Such a file has a path in the warehouse's store all the same, which holds its location and its
//! version. So caches, plans and workers treat it like any other, and every read checks the version.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use futures::stream::BoxStream;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, OBJECT_STORE_COALESCE_DEFAULT,
    ObjectMeta, ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload,
    PutResult, coalesce_ranges,
};
use url::form_urlencoded::{byte_serialize, parse};
use url::{Position, Url};

use crate::{Error, Location, Result, open_url};

/// No table's name has a dot.
const PREFIX: &str = "in.place/";

/// Whether a path of the catalog names a file outside the warehouse.
pub fn is_in_place(path: &str) -> bool {
    path.starts_with(PREFIX)
}

/// One version of a file outside the warehouse.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InPlaceFile {
    /// An absolute path, or a URL.
    pub location: String,
    version: String,
}

impl InPlaceFile {
    pub fn from_path(path: &str) -> Option<Self> {
        let (version, location) = parse(path.strip_prefix(PREFIX)?.as_bytes()).next()?;
        Some(Self {
            location: location.into(),
            version: version.into(),
        })
    }

    /// Its path in the catalog and in the warehouse's store.
    pub fn to_path(&self) -> String {
        let encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        format!(
            "{PREFIX}{}={}",
            encode(&self.version),
            encode(&self.location)
        )
    }
}

fn version(location: &str, meta: &ObjectMeta) -> String {
    match &meta.e_tag {
        // A local file's tag has its inode, which another mount of the same disk may not share.
        Some(tag) if location.contains("://") => tag.clone(),
        _ => format!("{}-{}", meta.size, meta.last_modified.timestamp_micros()),
    }
}

/// The stores that have been opened, by scheme and bucket.
#[derive(Debug, Default)]
struct Stores(Mutex<HashMap<String, Arc<dyn ObjectStore>>>);

impl Stores {
    fn open(&self, location: &str) -> Result<(Arc<dyn ObjectStore>, Path)> {
        let invalid = |cause: &dyn fmt::Display| {
            Error::InvalidArgument(format!("cannot open {location}: {cause}"))
        };
        let url = match location.parse()? {
            Location::Directory(file) => {
                let path = Path::from_absolute_path(file).map_err(|error| invalid(&error))?;
                return Ok((Arc::new(LocalFileSystem::new()), path));
            }
            Location::Remote(url) => url,
        };
        let path = Path::from_url_path(url.path()).map_err(|error| invalid(&error))?;
        let bucket = &url[..Position::BeforePath];
        let mut stores = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !stores.contains_key(bucket) {
            let root = Url::parse(bucket).map_err(|error| invalid(&error))?;
            stores.insert(bucket.into(), open_url(&root)?.0);
        }
        Ok((Arc::clone(&stores[bucket]), path))
    }
}

/// A warehouse's store, which also reads files in place. It never writes or deletes one.
#[derive(Debug)]
pub(crate) struct WithInPlace {
    warehouse: Arc<dyn ObjectStore>,
    outside: Stores,
}

impl WithInPlace {
    pub(crate) fn around(warehouse: Arc<dyn ObjectStore>) -> Arc<Self> {
        let outside = Stores::default();
        Arc::new(Self { warehouse, outside })
    }

    pub(crate) async fn find(&self, location: String) -> Result<(InPlaceFile, u64)> {
        let (store, path) = self.outside.open(&location)?;
        let meta = store.head(&path).await;
        let meta = meta.map_err(|error| Error::FailedPrecondition(error.to_string()))?;
        let version = version(&location, &meta);
        Ok((InPlaceFile { location, version }, meta.size))
    }

    async fn read(&self, file: InPlaceFile, options: GetOptions) -> Result<GetResult, String> {
        let (store, path) = (self.outside.open(&file.location)).map_err(|e| e.to_string())?;
        let is_same = |meta: &ObjectMeta| version(&file.location, meta) == file.version;
        match store.get_opts(&path, options).await {
            Ok(result) if is_same(&result.meta) => return Ok(result),
            Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
            // A file that has shrunk refuses the range.
            Err(_) if store.head(&path).await.is_ok_and(|meta| !is_same(&meta)) => {}
            Err(error) => return Err(error.to_string()),
        }
        Err(format!(
            "{} has changed or gone since it was cataloged; catalog it again with \
             `quadlake ingest --in-place --mode replace`",
            file.location
        ))
    }
}

impl fmt::Display for WithInPlace {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.warehouse, formatter)
    }
}

type StoreResult<T> = object_store::Result<T>;

#[tonic::async_trait]
impl ObjectStore for WithInPlace {
    async fn get_opts(&self, path: &Path, options: GetOptions) -> StoreResult<GetResult> {
        let Some(file) = InPlaceFile::from_path(path.as_ref()) else {
            return self.warehouse.get_opts(path, options).await;
        };
        (self.read(file, options).await).map_err(|cause| object_store::Error::Generic {
            store: "in-place",
            source: cause.into(),
        })
    }

    async fn get_ranges(&self, path: &Path, ranges: &[Range<u64>]) -> StoreResult<Vec<Bytes>> {
        if !is_in_place(path.as_ref()) {
            return self.warehouse.get_ranges(path, ranges).await;
        }
        let get = |range| self.get_range(path, range);
        coalesce_ranges(ranges, get, OBJECT_STORE_COALESCE_DEFAULT).await
    }

    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> StoreResult<PutResult> {
        self.warehouse.put_opts(path, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> StoreResult<Box<dyn MultipartUpload>> {
        self.warehouse.put_multipart_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, StoreResult<Path>>,
    ) -> BoxStream<'static, StoreResult<Path>> {
        self.warehouse.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, StoreResult<ObjectMeta>> {
        self.warehouse.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> StoreResult<ListResult> {
        self.warehouse.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> StoreResult<()> {
        self.warehouse.copy_opts(from, to, options).await
    }
}
