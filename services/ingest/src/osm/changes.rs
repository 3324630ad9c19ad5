//! Applies change files to the five tables.

use std::sync::Arc;

use quadlake_osm::{Files, Replaced, Selection, Table};
use quadlake_rpc::Error;
use quadlake_rpc::v1::{self, CommitMode, LoadOptions, LoadSummary};

use super::stored::StoredEntities;
use super::{history, osm_settings, selection, tables};
use crate::IngestService;
use crate::failure::{Failure, Result};
use crate::lease::Lease;
use crate::load::Client;
use crate::snapshot::Snapshot;
use crate::target::Target;
use crate::write::pause_after_conflict;

fn unfit(cause: String) -> Failure {
    Error::FailedPrecondition(cause).into()
}

/// A change file can only be applied as the tables were loaded.
fn refuse_new_options(options: &LoadOptions, loaded: &v1::OsmOptions) -> Result<()> {
    let is_new = |given: &v1::OsmOptions| given != loaded && *given != v1::OsmOptions::default();
    let shapes_files = options.row_group_rows.is_some()
        || options.no_covering
        || options.geoparquet_1_1
        || options.encoding.is_some()
        || options.codec.is_some();
    if options.mode() == CommitMode::Replace {
        return Err(Failure::invalid("a change file cannot replace a table"));
    }
    if shapes_files || options.osm.as_ref().is_some_and(is_new) {
        return Err(Failure::invalid(
            "a change file is applied with the tag columns, filters and layout of the first load, which only a replace can change",
        ));
    }
    Ok(())
}

/// The tables' selection, if they hold all that building features again needs.
fn check(snapshots: &[Arc<Snapshot>], options: &LoadOptions) -> Result<Selection> {
    let name = &options.table;
    let settings = osm_settings(&snapshots[0].table);
    let loaded = settings
        .and_then(|own| own.options.clone())
        .unwrap_or_default();
    refuse_new_options(options, &loaded)?;
    let selection = selection(&loaded)?;
    for (table, snapshot) in Table::ALL.into_iter().zip(snapshots) {
        let own = &snapshot.table.name;
        if osm_settings(&snapshot.table).is_none() {
            return Err(unfit(format!(
                "table {own:?} is not from a load of OpenStreetMap data into {name:?}"
            )));
        }
        if osm_settings(&snapshot.table) != settings {
            return Err(unfit(format!(
                "tables {name:?} and {own:?} are not from the same load or change file; restore all five to one snapshot"
            )));
        }
        if snapshot.schema.fields() != table.schema(selection.tag_columns()).fields() {
            return Err(unfit(format!(
                "table {own:?} no longer has the columns that it was loaded with"
            )));
        }
    }
    let cause = if selection.limits_entities() {
        "a filter left entities out; load it with --all-entities"
    } else if settings.is_some_and(|own| own.lacks_nodes) {
        "its file had locations on ways in place of nodes; load one with all nodes"
    } else {
        return Ok(selection);
    };
    Err(unfit(format!(
        "table {name:?} cannot take changes, since {cause}"
    )))
}

impl IngestService {
    pub(super) async fn apply_changes(
        &self,
        options: &LoadOptions,
        files: Files,
        client: &Client,
    ) -> Result<LoadSummary> {
        let slot = self.slot(&options.table);
        let _editing = slot.editing.lock().await;
        let mut attempt = 0;
        loop {
            let snapshots = self
                .snapshots(&options.table)
                .await
                .map_err(explain_absence)?;
            let selection = check(&snapshots, options)?;
            let leases = self.leases(&options.table).await?;
            let outcome = async {
                let staged =
                    self.stage_changes(&leases, &snapshots, files.clone(), selection, client);
                match client.waits_for(staged).await? {
                    (Some(writes), summary) => {
                        tables::commit(&leases, writes, summary, options).await
                    }
                    (None, summary) => Ok(summary),
                }
            };
            let outcome = outcome.await;
            match tables::end_all(leases, outcome).await {
                Err(failure) => pause_after_conflict(failure, &mut attempt).await?,
                summary => return summary,
            }
        }
    }

    /// The five tables at one moment.
    async fn snapshots(&self, features: &str) -> Result<Vec<Arc<Snapshot>>> {
        loop {
            let mut snapshots = Vec::new();
            for table in Table::ALL {
                snapshots.push(self.latest(&table.name(features)).await?);
            }
            if self.latest(features).await?.table.snapshot == snapshots[0].table.snapshot {
                return Ok(snapshots);
            }
        }
    }

    /// There are no writes if nothing changes. Otherwise each table has one, even if it is empty,
    /// so that the commit fails if another has changed what this one went by.
    async fn stage_changes(
        &self,
        leases: &[Lease],
        snapshots: &[Arc<Snapshot>],
        files: Files,
        selection: Selection,
        client: &Client,
    ) -> Result<(Option<Vec<v1::TableWrite>>, LoadSummary)> {
        let mut targets = Vec::from_iter(snapshots.iter().map(|snapshot| target(snapshot)));
        let (stored, memory) = (
            Arc::new(StoredEntities::new(self, snapshots)),
            self.whole_limit(),
        );
        let mut settings = osm_settings(&snapshots[0].table)
            .cloned()
            .unwrap_or_default();
        let (own, before) = (Arc::clone(&stored), history::read(&settings, snapshots));
        let written = self.write_tables(leases, &targets, client, move |sink| {
            quadlake_osm::update(&files, &*own, before, &selection, memory, sink)
        });
        let written = written.await?;
        stored.check()?;
        let (files, replaced) = written?;
        let Replaced {
            entities,
            features,
            history: after,
        } = replaced;
        let is_needed = after.is_some();
        settings.generation = rand::random();
        history::write(after.unwrap_or_default(), &mut settings);
        targets
            .iter_mut()
            .for_each(|target| target.settings.osm = Some(settings.clone()));

        let writes = targets
            .iter()
            .zip(files)
            .map(|(target, files)| target.table_write(files, Vec::new()));
        let mut writes = writes.collect::<Result<Vec<_>>>()?;
        let mut summary = tables::summarize(&writes);
        let osm = summary.osm.get_or_insert_default();
        [osm.nodes, osm.ways, osm.relations] = entities.each_ref().map(|ids| ids.count() as u64);
        osm.is_change = true;
        if !is_needed {
            let table = snapshots[0].table.clone();
            (summary.snapshot, summary.table) = (table.snapshot, Some(table));
            return Ok((None, summary));
        }
        for (index, table) in Table::ALL.into_iter().enumerate() {
            let (snapshot, write) = (&snapshots[index], &mut writes[index]);
            let removal = match table.kind() {
                Some(kind) => {
                    self.find_entities(snapshot, &entities[kind as usize])
                        .await?
                }
                None => self.find_features(snapshot, &features).await?,
            };
            write.base_snapshot = snapshot.table.snapshot;
            let (_, rows) = self
                .add_removal(&leases[index], write, snapshot, removal)
                .await?;
            if table == Table::Features {
                summary.rows_removed = rows;
            }
        }
        Ok((Some(writes), summary))
    }
}

fn target(snapshot: &Snapshot) -> Target {
    let table = &snapshot.table;
    Target {
        name: table.name.clone(),
        mode: CommitMode::Update,
        schema: snapshot.schema.clone(),
        sort_by: table.sort_by.clone(),
        settings: table.settings.clone().unwrap_or_default(),
        base_schema_id: table.schema_id(),
    }
}

fn explain_absence(failure: Failure) -> Failure {
    match failure.0 {
        Error::NotFound(cause) => Error::NotFound(format!(
            "{cause}; a change file needs the five tables of an earlier load"
        ))
        .into(),
        _ => failure,
    }
}
