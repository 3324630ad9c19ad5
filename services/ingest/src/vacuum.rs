//! Deletes the files of expired history, and those that writes which never committed left behind.
//!
//! It deletes only what the catalog proves to be Quadlake's and unused. Every step may be cut off and
//! run again: a record goes only after its object.

use std::collections::{BTreeSet, HashSet};
use std::future::ready;
use std::time::Duration;

use futures::TryStreamExt;
use object_store::ObjectMeta;
use object_store::path::Path;
use quadlake_rpc::v1::{self, VacuumResponse};
use quadlake_rpc::{
    Caller, DEFAULT_HISTORY, Error, Location, MIN_HISTORY, Right, is_in_place, table_prefix,
    validate_table_name,
};

use crate::IngestService;
use crate::failure::{Failure, Result};
use crate::lease::{delete, lease_of, marker_name};

const MAX_LISTED_PATHS: usize = 1000;

/// An object in a table's folder.
struct Found {
    /// Within the folder.
    name: String,
    bytes: u64,
}

impl IngestService {
    pub(crate) async fn run_vacuum(self, request: v1::VacuumRequest) -> Result<VacuumResponse> {
        let keep = request
            .keep_ms
            .map_or(DEFAULT_HISTORY, Duration::from_millis);
        if keep < MIN_HISTORY && !request.force {
            return Err(Failure::invalid(
                "keeping less than a day of history can delete the files of a running query, \
                 which then fails; add --force to do it anyway",
            ));
        }
        let caller = Caller::current();
        if let Some(table) = &request.table {
            caller.require(Right::Admin, table)?;
        }
        let mut tables = self.names_ever().await?;
        tables.retain(|name| request.table.as_ref().is_none_or(|only| only == name));
        tables.retain(|name| caller.may(Right::Admin, name));
        if let (Some(table), true) = (&request.table, tables.is_empty()) {
            return Err(Error::NotFound(format!("there is no table {table:?}")).into());
        }
        let mut report = VacuumResponse::default();
        for table in tables {
            let request = v1::ExpireRequest {
                table,
                keep_ms: keep.as_millis() as u64,
                force: request.force,
            };
            self.vacuum_table(request, &mut report).await?;
        }
        Ok(report)
    }

    /// A load that was to create its table has a folder and nothing else.
    async fn names_ever(&self) -> Result<BTreeSet<String>> {
        let folders = self.warehouse.store().list_with_delimiter(None).await?;
        let folders = folders.common_prefixes.into_iter().map(String::from);
        let tables = self.catalog.tables_ever().await?.into_iter();
        let names = tables.map(|table| table.name).chain(folders);
        Ok(names
            .filter(|name| validate_table_name(name).is_ok())
            .collect())
    }

    async fn vacuum_table(
        &self,
        request: v1::ExpireRequest,
        report: &mut VacuumResponse,
    ) -> Result<()> {
        let table = &request.table;
        // Listed first: whatever is found then has a lease or a commit that the catalog knows.
        let mut found = self.list_folder(table).await?;
        let mut deleted = HashSet::new();
        let leases = loop {
            let expired = self.catalog.expire(request.clone()).await?;
            report.expired_snapshots += expired.expired_snapshots;
            if expired.files.is_empty() {
                break expired;
            }
            let mut paths = Vec::new();
            for file in expired.files.iter().filter(|file| !is_in_place(&file.path)) {
                paths.push(Path::parse(&file.path)?);
                deleted.insert(file.path.clone());
                report.files_deleted += 1;
                report.bytes_deleted += file.bytes;
            }
            delete(&self.warehouse.store(), paths).await?;
            let ids = expired.files.iter().map(|file| file.id).collect();
            self.catalog.forget(ids, Vec::new()).await?;
        };

        let path = |object: &Found| format!("{table}/{}", object.name);
        let is_held = |object: &Found| {
            lease_of(&object.name).is_some_and(|id| leases.held_leases.contains(&id))
        };
        found.retain(|object| !deleted.contains(&path(object)) && !is_held(object));
        let paths: Vec<_> = found.iter().map(path).collect();
        let unknown: HashSet<_> = self
            .catalog
            .unknown_paths(&paths)
            .await?
            .into_iter()
            .collect();
        found.retain(|object| unknown.contains(&path(object)));

        let is_marker =
            |object: &Found| object.name.starts_with('_') && lease_of(&object.name).is_some();
        let (markers, files): (Vec<_>, Vec<_>) = found.into_iter().partition(is_marker);
        let mut abandoned: HashSet<_> = leases.ended_leases.iter().copied().collect();
        abandoned.retain(|&id| markers.iter().any(|marker| marker.name == marker_name(id)));
        for object in files {
            if lease_of(&object.name).is_some_and(|id| abandoned.contains(&id)) {
                self.delete_found(&path(&object)).await?;
                report.files_deleted += 1;
                report.bytes_deleted += object.bytes;
            } else {
                report.unknown_count += 1;
                let is_listed = report.unknown_paths.len() < MAX_LISTED_PATHS;
                report
                    .unknown_paths
                    .extend(is_listed.then(|| path(&object)));
            }
        }
        for marker in markers {
            self.delete_found(&path(&marker)).await?;
        }
        Ok(self.catalog.forget(Vec::new(), leases.ended_leases).await?)
    }

    async fn list_folder(&self, table: &str) -> Result<Vec<Found>> {
        let prefix = table_prefix(table)?;
        // The local store hides the files of uploads that were cut off.
        let Location::Directory(root) = self.warehouse.location() else {
            // Some tools mark a folder with an object of the folder's own name, which is none of these.
            let within = |meta: ObjectMeta| {
                let name = meta.location.as_ref().get(table.len() + 1..);
                ready(Ok(name.map(|name| Found {
                    name: name.to_owned(),
                    bytes: meta.size,
                })))
            };
            let objects = self.warehouse.store().list(Some(&prefix));
            return Ok(objects.try_filter_map(within).try_collect().await?);
        };
        let folder = root.join(table);
        let list = move || {
            let mut found = Vec::new();
            for entry in folder
                .is_dir()
                .then(|| folder.read_dir())
                .transpose()?
                .into_iter()
                .flatten()
            {
                let entry = entry?;
                // One that has no metadata is gone already.
                found.extend(entry.metadata().ok().map(|metadata| Found {
                    name: entry.file_name().to_string_lossy().into(),
                    bytes: metadata.len(),
                }));
            }
            Ok(found)
        };
        tokio::task::spawn_blocking(list).await?
    }

    async fn delete_found(&self, path: &str) -> Result<()> {
        let Location::Directory(root) = self.warehouse.location() else {
            return delete(&self.warehouse.store(), vec![Path::parse(path)?]).await;
        };
        match tokio::fs::remove_file(root.join(path)).await {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }
}
