//! The subcommands, a module each.

mod convert;
mod demo;
mod describe;
mod encodings;
mod file_flags;
mod ingest;
mod layout;
mod layout_flags;
mod osm;
mod serve;
mod sql;
mod tables;
mod upkeep;

use anyhow::Result;
use clap::{ArgMatches, Subcommand};

use crate::settings::Settings;
use crate::signals::interruptible;
pub use convert::open_files;

#[derive(Subcommand)]
pub enum Command {
    /// Make a small data set, load it, and run a window query and a join
    Demo,
    /// Load files into a table
    Ingest(Box<ingest::Ingest>),
    /// Run SQL
    Sql(sql::Sql),
    /// Write files in another format, with no warehouse
    Convert(Box<convert::Convert>),
    /// Measure how encodings, codecs and rounding do on the floats of a file or table
    Encodings(encodings::Encodings),
    /// List the tables
    Tables,
    /// Show a table's columns, size and extent
    Describe {
        /// The table's name
        table: String,
    },
    #[command(flatten)]
    Upkeep(upkeep::Upkeep),
    /// Draw the boxes of a table's files and row groups, and those that a query reads
    Layout(layout::Layout),
    /// Serve the warehouse over Flight and Flight SQL
    Serve(serve::Serve),
}

impl Command {
    pub async fn run(self, settings: &Settings, matches: &ArgMatches) -> Result<()> {
        match self {
            Self::Demo => interruptible(demo::run(settings)).await,
            Self::Ingest(ingest) => interruptible(ingest.run(settings)).await,
            Self::Sql(sql) => sql.run(settings).await,
            Self::Convert(convert) => interruptible(convert.run(settings)).await,
            Self::Encodings(encodings) => encodings.run(settings).await,
            Self::Tables => tables::run(settings).await,
            Self::Describe { table } => describe::run(settings, &table).await,
            Self::Upkeep(upkeep) => upkeep.run(settings).await,
            Self::Layout(layout) => layout.run(settings).await,
            Self::Serve(serve) => {
                serve.check_flags(matches.subcommand().map_or(matches, |(_, own)| own))?;
                serve.run(settings).await
            }
        }
    }
}
