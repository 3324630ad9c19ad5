//! Reads chosen rows of chosen columns from stored files, through a buffer pool.
//!
//! A [`Reader`] opens one [`RowGroupReader`] at a time. That tells what the page index knows about
//! a column, and decodes only the pages that hold the rows asked for. Rows are named by a mask
//! with one bit for each row of the group.

mod bloom;
mod decode;
mod doorkeeper;
mod fetch;
mod footer;
mod pages;
mod resident;
mod row_group;
mod segments;
mod zstd_pages;

use std::fmt;
use std::sync::Arc;

use arrow::error::ArrowError;
use object_store::ObjectStore;
use object_store::path::Path;
use parquet::errors::ParquetError;
use tokio::task::JoinError;

use doorkeeper::Doorkeeper;
use footer::Footer;
pub use pages::{Bound, PageBox, PageRange, any_selected};
pub use row_group::{ReadCounts, RowBoxes, RowGroupReader};
use segments::Segments;

/// Footers get one part in this many of the cache, and decoded pages the rest.
const FOOTER_SHARE: u64 = 8;

/// A file that could not be read.
#[derive(Debug, Clone, thiserror::Error)]
#[error("cannot read {path}: {cause}")]
pub struct ReadError {
    path: Path,
    #[source]
    cause: Arc<Cause>,
}

/// A service tells a store that is away from a damaged file by these sources.
#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("{0}")]
    Store(#[from] object_store::Error),
    #[error("{0}")]
    Parquet(#[from] ParquetError),
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    #[error("{0}")]
    Unexpected(String),
}

/// An immutable file, as the catalog knows it.
#[derive(Debug, Clone)]
pub struct StoredFile {
    pub path: Path,
    pub bytes: u64,
    /// The length of the file's tail: page indexes, footer and closing magic.
    pub footer_bytes: u64,
}

impl StoredFile {
    fn error(&self, cause: impl Into<Cause>) -> ReadError {
        ReadError {
            path: self.path.clone(),
            cause: Arc::new(cause.into()),
        }
    }
}

/// A column chunk: its file, row group and top-level column.
type ChunkKey = (Arc<str>, usize, usize);

/// Reads the files of one store, and keeps footers and decoded pages within a number of bytes.
///
/// A page is kept from its second use on, and in a full cache only if it is asked for more often
/// than what it would push out. So a table that does not fit cannot flush the cache.
pub struct Reader {
    store: Arc<dyn ObjectStore>,
    footers: moka::future::Cache<Path, Arc<Footer>>,
    chunks: moka::sync::Cache<ChunkKey, Segments>,
    doorkeeper: Doorkeeper,
}

impl Reader {
    pub fn new(store: Arc<dyn ObjectStore>, cache_bytes: usize) -> Self {
        let weight = |bytes: usize| u32::try_from(bytes).unwrap_or(u32::MAX);
        let footer_bytes = cache_bytes as u64 / FOOTER_SHARE;
        Self {
            store,
            doorkeeper: Doorkeeper::new(cache_bytes),
            footers: moka::future::Cache::builder()
                .max_capacity(footer_bytes)
                .weigher(move |_, footer: &Arc<Footer>| weight(footer.memory_size()))
                .build(),
            chunks: moka::sync::Cache::builder()
                .max_capacity(cache_bytes as u64 - footer_bytes)
                .weigher(move |_, segments: &Segments| weight(segments.memory_size()))
                .build(),
        }
    }

    /// Opens a row group, which costs one request unless the file's footer is cached.
    pub async fn open<'a>(
        &'a self,
        file: &'a StoredFile,
        row_group: usize,
    ) -> Result<RowGroupReader<'a>, ReadError> {
        let (footer, fetched_bytes) = match self.footers.get(&file.path).await {
            Some(footer) => (footer, 0),
            None => self.load_footer(file).await?,
        };
        RowGroupReader::new(self, file, footer, row_group, fetched_bytes)
            .map_err(|cause| file.error(cause))
    }

    /// The footer, and the bytes that this call fetched for it.
    ///
    /// Callers share one request. It has a task of its own, because a scan whose rows nobody takes
    /// is not polled, and would keep all others waiting.
    async fn load_footer(&self, file: &StoredFile) -> Result<(Arc<Footer>, u64), ReadError> {
        let (store, footers) = (Arc::clone(&self.store), self.footers.clone());
        let owned = file.clone();
        let loaded = tokio::spawn(async move {
            let load = async {
                let footer = Footer::fetch(store.as_ref(), &owned).await;
                footer.map(Arc::new).map_err(|cause| owned.error(cause))
            };
            let entry = footers.entry_by_ref(&owned.path);
            entry.or_try_insert_with(load).await
        });
        let unfinished = |error: JoinError| file.error(Cause::Unexpected(error.to_string()));
        let entry = loaded.await.map_err(unfinished)?;
        let entry = entry.map_err(Arc::unwrap_or_clone)?;
        let fetched_bytes = file.footer_bytes * u64::from(entry.is_fresh());
        Ok((entry.into_value(), fetched_bytes))
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Reader({})", self.store)
    }
}
