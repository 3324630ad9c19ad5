//! The flags that every command takes.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args};
use quadlake_rpc::Location;

use crate::security::ClientFlags;

pub const DEFAULT_WAREHOUSE: &str = "quadlake-data";

/// The default catalog's file, inside the warehouse.
const CATALOG_FILE: &str = "catalog.sqlite";

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Settings {
    /// Where the tables' files are kept
    #[arg(
        long,
        global = true,
        env = "QUADLAKE_WAREHOUSE",
        value_name = "DIR|URL",
        default_value = DEFAULT_WAREHOUSE
    )]
    pub warehouse: Location,

    /// sqlite:FILE, postgres://USER@HOST/DATABASE or grpc://HOST:PORT [default: a SQLite file in the warehouse]
    #[arg(long, global = true, env = "QUADLAKE_CATALOG", value_name = "URL", value_parser = parse_catalog, hide_env_values = true)]
    catalog: Option<CatalogLocation>,

    /// Use the server at grpc[+tls]://HOST:PORT in place of a warehouse
    #[arg(long, global = true, env = "QUADLAKE_SERVER", value_name = "URL")]
    pub server: Option<String>,

    /// Spill sorts and joins to disk past this size, such as 512MB or 4GiB
    #[arg(long, global = true, env = "QUADLAKE_MEMORY_LIMIT", value_name = "SIZE", value_parser = parse_size)]
    pub memory_limit: Option<usize>,

    #[command(flatten)]
    pub client: ClientFlags,
}

#[derive(Clone)]
pub enum CatalogLocation {
    Sqlite(PathBuf),
    Postgres(String),
    Service(String),
}

impl Settings {
    /// Settles between a server and a warehouse. A flag beats an environment variable.
    pub fn choose_target(&mut self, matches: &ArgMatches) -> Result<()> {
        const EMBEDDED: &[&str] = &["warehouse", "catalog", "memory_limit"];
        if is_flag(matches, "server") {
            refuse_flags(matches, EMBEDDED, "with --server: the server has its own")?;
        } else if is_flag(matches, "warehouse") || is_flag(matches, "catalog") {
            self.server = None;
        }
        Ok(())
    }

    pub fn catalog(&self) -> Result<CatalogLocation> {
        match (&self.catalog, &self.warehouse) {
            (Some(catalog), _) => Ok(catalog.clone()),
            (None, Location::Directory(folder)) => {
                Ok(CatalogLocation::Sqlite(folder.join(CATALOG_FILE)))
            }
            (None, Location::Remote(url)) => {
                bail!("the remote warehouse {url} needs --catalog, such as sqlite:catalog.sqlite")
            }
        }
    }
}

fn is_flag(matches: &ArgMatches, id: &str) -> bool {
    matches.value_source(id) == Some(ValueSource::CommandLine)
}

/// Refuses flags that would do nothing. Their environment variables may be meant for other
/// commands, and pass.
pub fn refuse_flags(matches: &ArgMatches, ids: &[&str], reason: &str) -> Result<(), clap::Error> {
    match ids.iter().find(|id| is_flag(matches, id)) {
        None => Ok(()),
        Some(id) => Err(clap::Error::raw(
            clap::error::ErrorKind::ArgumentConflict,
            format!("--{} has no effect {reason}\n", id.replace('_', "-")),
        )),
    }
}

fn parse_catalog(text: &str) -> Result<CatalogLocation> {
    if text.starts_with("grpc://") || text.starts_with("grpc+tls://") {
        return Ok(CatalogLocation::Service(text.into()));
    }
    if text.starts_with("postgres://") || text.starts_with("postgresql://") {
        return Ok(CatalogLocation::Postgres(text.into()));
    }
    match text
        .strip_prefix("sqlite://")
        .or_else(|| text.strip_prefix("sqlite:"))
    {
        None | Some("") => {
            bail!("use sqlite:FILE, postgres://USER@HOST/DATABASE or grpc://HOST:PORT")
        }
        Some(path) => Ok(CatalogLocation::Sqlite(path.into())),
    }
}

pub fn parse_duration(text: &str) -> Result<Duration> {
    // Vacuum relies on no query running for longer.
    const DAY: Duration = Duration::from_secs(86_400);
    match humantime::parse_duration(text) {
        Ok(time) if !time.is_zero() && time <= DAY => Ok(time),
        _ => bail!("give a time with a unit, such as 500ms, 30s, 5m or 2h, of up to a day"),
    }
}

pub fn parse_size(text: &str) -> Result<usize> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = match text[number.len()..].to_ascii_lowercase().as_str() {
        "b" => Some(1u64),
        "k" | "kb" => Some(1_000),
        "m" | "mb" => Some(1_000_000),
        "g" | "gb" => Some(1_000_000_000),
        "t" | "tb" => Some(1_000_000_000_000),
        "ki" | "kib" => Some(1 << 10),
        "mi" | "mib" => Some(1 << 20),
        "gi" | "gib" => Some(1 << 30),
        "ti" | "tib" => Some(1 << 40),
        _ => None,
    };
    match (number.trim().parse::<f64>(), unit) {
        (Ok(number), Some(unit)) if number * unit as f64 >= 1.0 => {
            Ok((number * unit as f64) as usize)
        }
        _ => bail!("give a positive size with a unit, such as 512MB or 4GiB"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_need_a_unit() {
        for (text, bytes) in [
            ("512MB", 512_000_000),
            ("1.5 gib", 3 << 29),
            ("64Ki", 65_536),
        ] {
            assert_eq!(parse_size(text).unwrap(), bytes);
        }
        for text in ["", "512", "MB", "0MB", "-1GB", "1PB", "NaN GB", "1é"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
