//! Finds and reads the stored rows that a change file is about.

use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Int64Type, SchemaRef};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use quadlake_layout::read::Bound;
use quadlake_osm::{Ids, Kind, Stored};
use quadlake_rpc::v1::{self, DataFile};
use tokio::runtime::Handle;

use crate::IngestService;
use crate::failure::{Failure, Result};
use crate::input::Batches;
use crate::removal::Removal;
use crate::snapshot::{Snapshot, in_parallel};
use crate::summary::range;

/// Some rows of a row group.
type Found = (Arc<DataFile>, usize, BooleanBuffer);

/// The tables of entities, for a thread that may block.
pub(super) struct StoredEntities {
    service: IngestService,
    snapshots: Vec<Arc<Snapshot>>,
    runtime: Handle,
    failure: OnceLock<Failure>,
}

impl StoredEntities {
    pub fn new(service: &IngestService, snapshots: &[Arc<Snapshot>]) -> Self {
        Self {
            service: service.clone(),
            snapshots: snapshots.to_vec(),
            runtime: Handle::current(),
            failure: OnceLock::new(),
        }
    }

    /// Gives the cause if reading has stopped the update.
    pub fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    fn blocking<'a>(
        &'a self,
        mut batches: BoxStream<'a, Result<RecordBatch>>,
    ) -> quadlake_osm::Batches<'a> {
        let stop = |failure| {
            self.failure.get_or_init(|| failure);
            quadlake_osm::Error::Stopped
        };
        Box::new(std::iter::from_fn(move || {
            Some(self.runtime.block_on(batches.next())?.map_err(stop))
        }))
    }
}

impl Stored for StoredEntities {
    fn rows(&self, kind: Kind, ids: &Ids) -> quadlake_osm::Batches<'_> {
        let (snapshot, ids) = (&self.snapshots[kind.table() as usize], ids.clone());
        let read = async move {
            let found = self
                .service
                .search(snapshot, 0, vec![ids.clone()], move |columns| {
                    has_id(&columns[0], &ids)
                });
            let read = |(file, group, mask)| {
                self.service
                    .clone()
                    .read_group(snapshot.schema.clone(), file, group, Some(mask))
            };
            Ok::<_, Failure>(in_parallel(found.await?.into_iter().map(read).collect()))
        };
        self.blocking(stream::once(read).try_flatten().boxed())
    }

    fn references(&self, kind: Kind) -> quadlake_osm::Batches<'_> {
        let snapshot = &self.snapshots[kind.table() as usize];
        let files = Vec::from_iter(snapshot.files.values().cloned());
        let read = || -> Result<Batches> {
            let columns = snapshot
                .schema
                .project(&[0, snapshot.schema.fields().len() - 1])?;
            Ok(self
                .service
                .read_rows(&Arc::new(columns), &files, &Default::default()))
        };
        self.blocking(stream::iter([read()]).try_flatten().boxed())
    }
}

fn has_id(column: &ArrayRef, ids: &Ids) -> BooleanBuffer {
    let own = column.as_primitive::<Int64Type>().values();
    let (min, max) = own.iter().fold((i64::MAX, i64::MIN), |(min, max), &id| {
        (min.min(id), max.max(id))
    });
    let near = ids.between(min, max);
    BooleanBuffer::collect_bool(own.len(), |row| near.binary_search(&own[row]).is_ok())
}

fn into_removal(found: Vec<Found>) -> Removal {
    let mut removal = Removal::new();
    for (file, group, mask) in found {
        removal.entry(file.id).or_default().insert(group, mask);
    }
    removal
}

impl IngestService {
    pub(super) async fn find_entities(&self, snapshot: &Snapshot, ids: &Ids) -> Result<Removal> {
        let own = ids.clone();
        let found = self.search(snapshot, 0, vec![ids.clone()], move |columns| {
            has_id(&columns[0], &own)
        });
        found.await.map(into_removal)
    }

    /// The features or problems of some entities of each kind.
    pub(super) async fn find_features(
        &self,
        snapshot: &Snapshot,
        ids: &[Ids; 3],
    ) -> Result<Removal> {
        let own = ids.clone();
        let found = self.search(snapshot, 1, ids.to_vec(), move |columns| {
            let (kinds, ids) = (
                columns[0].as_string::<i32>(),
                columns[1].as_primitive::<Int64Type>(),
            );
            BooleanBuffer::collect_bool(ids.len(), |row| {
                let kind = Kind::named(kinds.value(row).as_bytes());
                kind.is_some_and(|kind| own[kind as usize].contains(ids.value(row)))
            })
        });
        found.await.map(into_removal)
    }

    /// Tests the columns up to `id_column` of each row group that may have one of the ids there.
    async fn search(
        &self,
        snapshot: &Snapshot,
        id_column: usize,
        ids: Vec<Ids>,
        test: impl Fn(&[ArrayRef]) -> BooleanBuffer + Clone + Send + 'static,
    ) -> Result<Vec<Found>> {
        let may_have = |columns: &[v1::ColumnStats]| {
            let (min, max) = match range(&columns[id_column]) {
                Some((Bound::Integer(min), Bound::Integer(max))) => (min as i64, max as i64),
                _ => (i64::MIN, i64::MAX),
            };
            ids.iter().any(|ids| !ids.between(min, max).is_empty())
        };
        let files = Vec::from_iter(
            snapshot
                .files
                .values()
                .filter(|file| may_have(&file.columns)),
        );
        let file_ids = Vec::from_iter(files.iter().map(|file| file.id));
        let groups = self
            .catalog
            .row_groups(&file_ids, snapshot.table.schema_id())
            .await?;
        let columns = SchemaRef::new(snapshot.schema.project(&Vec::from_iter(0..=id_column))?);
        let mut work = Vec::new();
        for (file, groups) in files.into_iter().zip(groups) {
            for group in (0..groups.len()).filter(|&group| may_have(&groups[group].columns)) {
                let (file, test) = (Arc::clone(file), test.clone());
                let read = self
                    .clone()
                    .read_group(columns.clone(), file.clone(), group, None);
                work.push(async move {
                    let rows = read.await?;
                    let mask = test(rows.columns());
                    Ok(mask.has_true().then_some((file, group, mask)))
                });
            }
        }
        let found: Vec<_> = in_parallel(work).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }
}
