//! The right to make one commit, and the files that are written under it.
//!
//! A lease has a row in the catalog and a marker in the table's folder, and its id ends the name of
//! each of its files. Vacuum deletes such a file only if the row says that the lease has ended and
//! the marker is still there. A commit removes both, so even a catalog that was restored from before
//! the commit does not take the files for litter.

use std::sync::atomic::{AtomicBool, Ordering};

use futures::StreamExt;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutPayload};
use parking_lot::Mutex;
use quadlake_rpc::{CatalogClient, Error, LEASE_TIME, Warehouse, table_prefix, v1};
use tokio_util::task::AbortOnDropHandle;

use crate::IngestService;
use crate::failure::{Failure, Result};

pub(crate) struct Lease {
    pub id: u64,
    pub folder: Path,
    catalog: CatalogClient,
    warehouse: Warehouse,
    state: Mutex<State>,
    has_tried: AtomicBool,
    _renewal: AbortOnDropHandle<()>,
}

enum State {
    /// With the files that are complete so far.
    Open(Vec<Path>),
    Committed,
    /// The catalog could not say whether the commit was made.
    InDoubt,
}

pub(crate) fn marker_name(lease: u64) -> String {
    format!("_{lease:016x}.lease")
}

/// The lease of a marker or a data file with this name, which a local upload ends with `#1`.
pub(crate) fn lease_of(name: &str) -> Option<u64> {
    let name = name.split_once('#').map_or(name, |(staged, _)| staged);
    let digits = match name.strip_suffix(".parquet") {
        Some(stem) => stem.get(16..)?,
        None => name.strip_prefix('_')?.strip_suffix(".lease")?,
    };
    (u64::from_str_radix(digits, 16).ok()).filter(|_| digits.len() == 16)
}

/// Deletes objects, of which some may be gone already.
pub(crate) async fn delete(store: &dyn ObjectStore, paths: Vec<Path>) -> Result<()> {
    let mut outcomes = store.delete_stream(futures::stream::iter(paths).map(Ok).boxed());
    while let Some(outcome) = outcomes.next().await {
        match outcome {
            Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

impl IngestService {
    /// The lease must be [ended](Lease::end).
    pub(crate) async fn lease(&self, table: &str) -> Result<Lease> {
        let folder = table_prefix(table)?;
        let id = self.catalog.take_lease(table).await?;
        let lease = Lease {
            id,
            folder,
            catalog: self.catalog.clone(),
            warehouse: self.warehouse.clone(),
            state: Mutex::new(State::Open(Vec::new())),
            has_tried: AtomicBool::new(false),
            _renewal: AbortOnDropHandle::new(tokio::spawn(renew(self.catalog.clone(), id))),
        };
        match self
            .warehouse
            .store()
            .put(&lease.marker(), PutPayload::new())
            .await
        {
            Ok(_) => Ok(lease),
            Err(error) => lease.end(Err(error.into())).await,
        }
    }
}

async fn renew(catalog: CatalogClient, id: u64) {
    loop {
        tokio::time::sleep(LEASE_TIME / 10).await;
        if let Err(error) = catalog.renew_lease(id).await {
            tracing::warn!(%error, "cannot renew the lease of a write");
        }
    }
}

impl Lease {
    fn marker(&self) -> Path {
        self.folder.clone().join(marker_name(self.id))
    }

    /// Notes complete files, so that they are deleted unless the lease commits.
    pub fn add(&self, files: &[quadlake_layout::FileSummary]) {
        if let State::Open(paths) = &mut *self.state.lock() {
            paths.extend(files.iter().map(|file| file.path.clone()));
        }
    }

    /// Deletes files that a refused commit has made useless.
    pub async fn discard(&self, files: &[v1::NewFile]) -> Result<()> {
        let paths = files.iter().map(|file| Path::parse(&file.path));
        let paths = paths.collect::<std::result::Result<_, _>>()?;
        delete(&self.warehouse.store(), paths).await
    }

    /// After a [`Error::Conflict`], the lease may try again.
    pub async fn commit(&self, write: v1::TableWrite) -> Result<v1::Table> {
        let table = self.commit_with(&[], vec![write]).await?.pop();
        table.ok_or_else(|| Failure(Error::Internal("the catalog described no table".into())))
    }

    /// One commit for several tables, whose leases all share its fate.
    pub async fn commit_with(
        &self,
        others: &[Self],
        writes: Vec<v1::TableWrite>,
    ) -> Result<Vec<v1::Table>> {
        let all = || others.iter().chain([self]);
        let other_ids = || others.iter().map(|other| other.id).collect();
        let send = || {
            self.catalog
                .commit_all_leased(self.id, other_ids(), writes.clone())
        };
        all().for_each(|lease| lease.has_tried.store(true, Ordering::Relaxed));
        let mut outcome = send().await;
        if let Err(error @ (Error::Unavailable(_) | Error::Cancelled(_) | Error::Internal(_))) =
            &outcome
        {
            // Ending the lease settles whether the commit got through.
            let in_doubt = Error::Unavailable(format!(
                "{error}; the write may have been committed all the same, so repeat it only with \
                 the same request id"
            ));
            outcome = match self.catalog.release_lease(self.id).await {
                Ok(false) => return Err(error.clone().into()),
                Ok(true) => send().await.map_err(|_| in_doubt),
                Err(_) => Err(in_doubt),
            };
            all().for_each(|lease| *lease.state.lock() = State::InDoubt);
        }
        let tables = outcome?.tables;
        all().for_each(|lease| *lease.state.lock() = State::Committed);
        Ok(tables)
    }

    /// Cleans up as far as it can, and passes the write's outcome on. Vacuum does the rest.
    pub async fn end<T>(self, outcome: Result<T>) -> Result<T> {
        let state = std::mem::replace(&mut *self.state.lock(), State::InDoubt);
        let store = self.warehouse.store();
        let cleaned = async {
            match state {
                State::InDoubt => Ok(()),
                State::Committed => delete(&store, vec![self.marker()]).await,
                State::Open(files) => {
                    // A copy of a refused commit may still be on its way. If none was sent, the files
                    // go whatever the catalog says: a full disk may have left it no room.
                    let released = self.catalog.release_lease(self.id).await;
                    if self.has_tried.load(Ordering::Relaxed) && released? {
                        return Ok(());
                    }
                    delete(&store, files).await?;
                    delete(&store, vec![self.marker()]).await
                }
            }
        };
        if let Err(Failure(error)) = cleaned.await {
            tracing::warn!(%error, "cannot clean up after a write");
        }
        outcome
    }
}
