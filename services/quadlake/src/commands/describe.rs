//! `quadlake describe`: all from the catalog, with no file read.

use std::io::{Write, stdout};

use anyhow::{Result, bail};
use chrono::DateTime;
use quadlake_geometry::Bbox;
use quadlake_layout::lossy::max_error;
use quadlake_query::type_name;
use quadlake_rpc::v1;

use crate::output::{count, number, printable, size, table};
use crate::services::Connection;
use crate::settings::Settings;

pub async fn run(settings: &Settings, name: &str) -> Result<()> {
    let connection = Connection::for_reading(settings).await?;
    let name = find_table(&connection, name).await?;
    let Some(changes) = connection.catalog().changes(&name, 0).await? else {
        bail!("the catalog has no snapshot of the table {name:?}");
    };
    let (state, files) = (changes.table, changes.added_files);

    let mut columns = table([("column", false), ("type", false), ("nulls", true)]);
    let mut extents = Vec::new();
    for (index, field) in state.arrow_schema()?.fields().iter().enumerate() {
        let stats = || files.iter().filter_map(|file| file.columns.get(index));
        let nulls: Option<u64> = stats().map(|stats| stats.null_count).sum();
        let name = printable(field.name());
        extents.extend(extent(stats()).map(|extent| format!("Extent of {name}: {extent}")));
        let bound = max_error(field).map(|bound| format!(", rounded to within {bound}"));
        columns.add_row([
            name,
            printable(&type_name(field)?) + &bound.unwrap_or_default(),
            nulls.map(number).unwrap_or_default(),
        ]);
    }

    let mut out = stdout().lock();
    writeln!(
        out,
        "{name}: {}, {} in {} and {}\n{columns}",
        count(state.rows, "row"),
        size(state.bytes),
        count(state.files, "file"),
        count(state.row_groups, "row group"),
    )?;
    for extent in extents {
        writeln!(out, "{extent}")?;
    }
    match &state.sort_by {
        Some(column) => writeln!(out, "Sorted by {}", printable(column))?,
        None => writeln!(out, "Not sorted")?,
    }
    let committed = DateTime::from_timestamp_millis(state.committed_at_ms).unwrap_or_default();
    Ok(writeln!(
        out,
        "Snapshot {}, {}",
        state.snapshot,
        committed.format("%F %T UTC")
    )?)
}

/// As in SQL, a name matches in any letter case where only one table fits.
pub(super) async fn find_table(connection: &Connection, name: &str) -> Result<String> {
    let catalog = connection.catalog();
    if catalog.table(name).await?.is_some() {
        return Ok(name.into());
    }
    let mut names: Vec<_> = catalog
        .tables()
        .await?
        .into_iter()
        .map(|table| table.name)
        .collect();
    names.retain(|other| other.to_lowercase() == name.to_lowercase());
    match &names[..] {
        [only] => Ok(only.clone()),
        [] => bail!(
            "there is no table {name:?}: {}",
            connection
                .missing_warehouse()
                .unwrap_or("`quadlake tables` lists them".into())
        ),
        _ => bail!("{name:?} could mean any of the tables {}", names.join(", ")),
    }
}

/// The box around a geometry column, unless it has nothing but null and empty values.
fn extent<'a>(stats: impl Iterator<Item = &'a v1::ColumnStats>) -> Option<String> {
    let Bbox {
        xmin,
        ymin,
        xmax,
        ymax,
    } = stats
        .filter_map(|stats| stats.geometry?.bbox)
        .map(
            |v1::BoundingBox {
                 xmin,
                 ymin,
                 xmax,
                 ymax,
             }| Bbox {
                xmin,
                ymin,
                xmax,
                ymax,
            },
        )
        .reduce(|a, b| a.union(&b))?;
    Some(format!("x from {xmin} to {xmax}, y from {ymin} to {ymax}"))
}
