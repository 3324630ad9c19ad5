//! What the user sees: tables, numbers, progress, and result files.

mod export;
mod progress;
mod table;
mod tiles;

pub use export::{export_layout, export_result};
pub use progress::Progress;
pub use table::{ResultTable, printable, table};
pub use tiles::{Tiles, export_geotiff, is_geotiff};

/// `1234567` as "1,234,567".
pub fn number(value: u64) -> String {
    indicatif::HumanCount(value).to_string()
}

/// "1 row", "2,000 rows".
pub fn count(value: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        number(value),
        if value == 1 { "" } else { "s" }
    )
}

pub fn size(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}
