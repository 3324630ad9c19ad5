//! `quadlake tables`

use std::io::{Write, stderr, stdout};

use anyhow::Result;

use crate::output::{number, printable, size, table};
use crate::services::Connection;
use crate::settings::Settings;

pub async fn run(settings: &Settings) -> Result<()> {
    let connection = Connection::for_reading(settings).await?;
    let tables = connection.catalog().tables().await?;
    if tables.is_empty() {
        let hint = connection
            .missing_warehouse()
            .unwrap_or("`quadlake ingest` makes one".into());
        return Ok(writeln!(stderr(), "No tables: {hint}.")?);
    }
    let mut list = table([
        ("table", false),
        ("rows", true),
        ("size", true),
        ("files", true),
        ("sorted by", false),
    ]);
    for table in tables {
        list.add_row([
            table.name,
            number(table.rows),
            size(table.bytes),
            number(table.files),
            printable(&table.sort_by.unwrap_or_default()),
        ]);
    }
    Ok(writeln!(stdout(), "{list}")?)
}
