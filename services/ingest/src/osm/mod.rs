//! Loads of OpenStreetMap data, which fill or update five tables in one commit.
//!
//! Lists of five things follow the order of [`Table::ALL`].

mod changes;
mod files;
mod history;
mod stored;
mod tables;

use arrow::datatypes::Schema;
use quadlake_formats::{InputFile, is_osm_name};
use quadlake_osm::{Files, Selection, Table};
use quadlake_rpc::v1::load_options::Sort;
use quadlake_rpc::v1::{self, CommitMode, LoadOptions, LoadRequest, LoadSummary};
use quadlake_rpc::{Caller, Error, Right, validate_table_name};
use tonic::Streaming;

pub(crate) use files::file_parts;

use crate::IngestService;
use crate::failure::{Failure, Result};
use crate::lease::Lease;
use crate::load::Client;
use crate::target::Target;

pub(crate) fn is_wanted(options: &LoadOptions, files: &[InputFile]) -> bool {
    options.osm.is_some() || files.iter().any(|file| is_osm_name(file.name()))
}

pub(crate) fn not_applicable(flag: &str) -> Failure {
    Failure::invalid(format!("{flag} does not apply to OpenStreetMap data"))
}

fn refuse_other_options(options: &LoadOptions) -> Result<()> {
    let has_file_options = options
        .files
        .as_ref()
        .is_some_and(|own| *own != Default::default());
    let flags = [
        ("--key", options.key.is_some()),
        ("--partition-by", options.partitioning.is_some()),
        ("--in-place", options.in_place),
        ("--geometry", !options.geometry_columns.is_empty()),
        ("--crs", options.crs.is_some()),
        ("--sort-by", options.sort.is_some()),
        ("--max-error", !options.max_errors.is_empty()),
        (
            "an option on reading other formats, such as --to-crs or --layer,",
            has_file_options,
        ),
    ];
    match flags.iter().find(|(_, is_given)| *is_given) {
        Some((flag, _)) => Err(not_applicable(flag)),
        None => Ok(()),
    }
}

fn selection(options: &v1::OsmOptions) -> Result<Selection> {
    Ok(Selection::new(
        &options.tag_columns,
        &options.tag_filters,
        &options.bbox,
        options.all_entities,
    )?)
}

fn osm_settings(table: &v1::Table) -> Option<&v1::OsmSettings> {
    table.settings.as_ref()?.osm.as_ref()
}

/// A user names only the table of features, so the others must be what an earlier load left there.
fn may_replace(old: &v1::Table, table: Table) -> bool {
    let has_its_columns = |schema: Schema| {
        schema.fields().last() == table.schema(&[]).fields().last()
            && schema.fields().first() == table.schema(&[]).fields().first()
    };
    table == Table::Features
        || (osm_settings(old).is_some() && old.arrow_schema().is_ok_and(has_its_columns))
}

impl IngestService {
    pub(crate) async fn load_osm(
        &self,
        options: &LoadOptions,
        sources: Vec<InputFile>,
        requests: Streaming<LoadRequest>,
        client: &Client,
    ) -> Result<LoadSummary> {
        refuse_other_options(options)?;
        let right = if options.mode() == CommitMode::Replace {
            Right::Admin
        } else {
            Right::Write
        };
        for name in Table::ALL.map(|table| table.name(&options.table)) {
            validate_table_name(&name)?;
            Caller::current().require(right, &name)?;
        }
        let selection = selection(&options.osm.clone().unwrap_or_default())?;
        let files = client.waits_for(files::open(sources, requests)).await?;
        let service = client.waits_for(self.admitted()).await?;
        if files.is_change() {
            return service.apply_changes(options, files, client).await;
        }
        let mut targets = Vec::new();
        for table in Table::ALL {
            targets.push(self.new_target(options, table, &selection).await?);
        }
        let create = async |files: Files| {
            let leases = self.leases(&options.table).await?;
            let outcome = service
                .create(&leases, targets.clone(), files, &selection, options, client)
                .await;
            tables::end_all(leases, outcome).await
        };
        match create(files.clone()).await? {
            Some(summary) => Ok(summary),
            None => create(files.sorting())
                .await?
                .ok_or_else(|| quadlake_osm::Error::Unsorted.into()),
        }
    }

    async fn new_target(
        &self,
        options: &LoadOptions,
        table: Table,
        selection: &Selection,
    ) -> Result<Target> {
        let name = table.name(&options.table);
        match (options.mode(), self.catalog.table(&name).await?) {
            (CommitMode::Unspecified | CommitMode::Create | CommitMode::Replace, None) => {}
            (CommitMode::Replace, Some(old)) if may_replace(&old, table) => {}
            (CommitMode::Unspecified | CommitMode::Create | CommitMode::Replace, Some(old)) => {
                let advice = match may_replace(&old, table) {
                    true => "use --mode replace, or load a change file",
                    false => "it holds other data, so drop it or choose another name",
                };
                return Err(Error::AlreadyExists(format!(
                    "table {name:?} already exists; {advice}"
                ))
                .into());
            }
            _ => {
                return Err(Failure::invalid(
                    "only a change file can add to OpenStreetMap data; to join extracts, name them all in one load",
                ));
            }
        }
        let own = LoadOptions {
            table: name,
            sort: table.kind().map(|_| Sort::Column("id".into())),
            // In the order of ids, the nodes of a page lie too far apart for boxes to pay.
            no_covering: options.no_covering || table == Table::Nodes,
            ..options.clone()
        };
        Ok(Target::new(&own, None, &table.schema(selection.tag_columns()))?.0)
    }

    /// `None` if the files turn out to need sorting.
    async fn create(
        &self,
        leases: &[Lease],
        mut targets: Vec<Target>,
        files: Files,
        selection: &Selection,
        options: &LoadOptions,
        client: &Client,
    ) -> Result<Option<LoadSummary>> {
        let (selection, memory) = (selection.clone(), self.memory_limit());
        let written = self.write_tables(leases, &targets, client, move |sink| {
            quadlake_osm::load(&files, &selection, memory, sink)
        });
        let (files, loaded) = match client.waits_for(written).await? {
            Err(quadlake_osm::Error::Unsorted) => return Ok(None),
            written => written?,
        };
        let (mut writes, generation) = (Vec::new(), rand::random());
        for (target, files) in targets.iter_mut().zip(files) {
            target.settings.osm = Some(v1::OsmSettings {
                options: Some(options.osm.clone().unwrap_or_default()),
                lacks_nodes: loaded.lacks_nodes,
                generation,
                ..Default::default()
            });
            writes.push(target.table_write(files, Vec::new())?);
        }
        let summary = tables::summarize(&writes);
        tables::commit(leases, writes, summary, options)
            .await
            .map(Some)
    }
}
