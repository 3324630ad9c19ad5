//! `quadlake demo`: a first look, through the same clients as every other command.

mod data;

use std::io::{Write, stdout};
use std::time::Instant;

use anyhow::{Context, Result};
use arrow::array::RecordBatch;
use quadlake_rpc::{Channel, IngestClient, v1};

use super::{ingest, sql};
use crate::flight_sql::Rows;
use crate::output::Progress;
use crate::services::Connection;
use crate::settings::{DEFAULT_WAREHOUSE, Settings};

/// Small, so that a data set of this size has something to skip.
const ROW_GROUP_ROWS: u64 = 4096;

const WINDOW: &str = "\
SELECT kind, count(*) AS places
FROM demo_places
WHERE ST_Intersects(geometry, ST_MakeEnvelope(10.01, 50.01, 10.03, 50.03))
GROUP BY kind ORDER BY kind";

const JOIN: &str = "\
SELECT d.name, count(*) AS places
FROM demo_districts d JOIN demo_places p ON ST_Contains(d.geometry, p.geometry)
GROUP BY d.name ORDER BY places DESC, d.name LIMIT 5";

pub async fn run(settings: &Settings) -> Result<()> {
    let connection = Connection::for_writing(settings).await?;
    writeln!(
        stdout(),
        "1. Load made-up places and districts, sorted in space.\n"
    )?;
    load(&connection, "demo_places", data::places).await?;
    load(&connection, "demo_districts", data::districts).await?;
    let service = connection.query()?;

    writeln!(stdout(), "\n2. Ask what lies in a window.\n")?;
    show(&service, WINDOW).await?;
    writeln!(stdout(), "\n{}", what_was_skipped(&service, WINDOW).await?)?;

    writeln!(stdout(), "\n3. Join the places to their districts.\n")?;
    show(&service, JOIN).await?;

    let place = match &settings.server {
        Some(server) => format!("on the server {server}"),
        None => format!("in {}", settings.warehouse),
    };
    let is_default =
        settings.server.is_none() && settings.warehouse.to_string() == DEFAULT_WAREHOUSE;
    let flags = if is_default {
        ""
    } else {
        ", with the same flags"
    };
    Ok(writeln!(
        stdout(),
        "\nThe tables are plain GeoParquet, and stay {place}. Next, try{flags}:\n\n  \
         quadlake describe demo_places\n  \
         quadlake sql \"SELECT * FROM demo_places LIMIT 5\"\n  \
         quadlake ingest my_table my_file.geojson"
    )?)
}

async fn load(
    connection: &Connection,
    table: &str,
    make: fn() -> Result<RecordBatch>,
) -> Result<()> {
    if connection.catalog().table(table).await?.is_some() {
        return Ok(writeln!(stdout(), "The table {table} is there already.")?);
    }
    let progress = Progress::start("Making up data");
    let batch = make()?;
    let started = Instant::now();
    let options = v1::LoadOptions {
        table: table.into(),
        mode: v1::CommitMode::Create.into(),
        row_group_rows: Some(ROW_GROUP_ROWS),
        ..Default::default()
    };
    let (schema, batches) = (batch.schema(), futures::stream::iter([Ok(batch)]));
    let summary = IngestClient::new(connection.ingest())
        .load_batches(options, schema, batches, |update| {
            ingest::show_progress(&progress, update)
        })
        .await?;
    drop(progress);
    Ok(writeln!(
        stdout(),
        "{}",
        ingest::report(table, &summary, started.elapsed())
    )?)
}

async fn show(service: &Channel, query: &str) -> Result<()> {
    writeln!(stdout(), "{query}\n")?;
    let started = Instant::now();
    sql::print(service, query, None).await?;
    Ok(writeln!(
        stdout(),
        "{:.1} ms",
        started.elapsed().as_secs_f64() * 1e3
    )?)
}

/// Quotes the figures that `EXPLAIN ANALYZE` gives for a query's one scan.
async fn what_was_skipped(service: &Channel, query: &str) -> Result<String> {
    let mut rows = Rows::of(service, &format!("EXPLAIN ANALYZE {query}")).await?;
    let mut plan = String::new();
    while let Some(batch) = rows.next().await? {
        plan.extend(
            quadlake_formats::as_text(&batch)?
                .iter()
                .flatten()
                .flatten(),
        );
    }
    let figure = |name: &str| {
        plan.split_once(&format!("{name}="))
            .and_then(|(_, rest)| rest.split([',', ']']).next())
            .with_context(|| format!("EXPLAIN ANALYZE gave no {name}"))
    };
    Ok(format!(
        "Row groups: {} read, {} skipped by their boxes in the catalog.\n\
         Pages within those: {} read, {} skipped.\n\
         Bytes: {} read, {} skipped.",
        figure("row_groups_read")?,
        figure("row_groups_skipped")?,
        figure("pages_read")?,
        figure("pages_skipped")?,
        figure("bytes_read")?,
        figure("bytes_skipped")?,
    ))
}
