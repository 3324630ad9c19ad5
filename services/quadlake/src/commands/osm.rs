//! What `quadlake ingest` takes and says when it loads OpenStreetMap data.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use quadlake_rpc::v1;

use crate::output::{count, number, size};

#[derive(Args)]
#[command(next_help_heading = "OpenStreetMap")]
pub struct OsmFlags {
    /// Also make this tag a column of the features. Repeatable
    #[arg(long, value_name = "KEY")]
    tag_column: Vec<String>,

    /// Load only what has this tag. Repeatable: any one will do
    #[arg(long, value_name = "KEY[=VALUE,…]")]
    tag_filter: Vec<String>,

    /// Load only what meets this box
    #[arg(long, value_name = "WEST,SOUTH,EAST,NORTH", value_parser = parse_bbox, allow_hyphen_values = true)]
    bbox: Option<[f64; 4]>,

    /// Filter only the features, and keep every node, way and relation, as change files need
    #[arg(long)]
    all_entities: bool,
}

impl OsmFlags {
    /// `None` if no flag is given.
    pub fn options(&self) -> Option<v1::OsmOptions> {
        let options = v1::OsmOptions {
            tag_columns: self.tag_column.clone(),
            tag_filters: self.tag_filter.clone(),
            bbox: self.bbox.map_or(Vec::new(), Vec::from),
            all_entities: self.all_entities,
        };
        (options != v1::OsmOptions::default()).then_some(options)
    }
}

fn parse_bbox(text: &str) -> Result<[f64; 4]> {
    let numbers = text.split(',').map(|part| part.trim().parse().ok());
    let numbers: Option<Vec<f64>> = numbers.collect();
    (numbers.and_then(|numbers| numbers.try_into().ok()))
        .context("give four numbers, as in 7.40,43.72,7.44,43.76")
}

pub fn report(
    table: &str,
    summary: &v1::LoadSummary,
    osm: &v1::OsmSummary,
    time: Duration,
) -> String {
    let (nodes, ways, relations) = (
        count(osm.nodes, "node"),
        count(osm.ways, "way"),
        count(osm.relations, "relation"),
    );
    let (features, seconds) = (count(summary.rows, "feature"), time.as_secs_f64());
    let done = match osm.is_change {
        true if osm.nodes + osm.ways + osm.relations == 0 => {
            return format!("Nothing changed: {table} has all of these changes already.");
        }
        true => format!(
            "Changed {nodes}, {ways} and {relations} of {table} in {seconds:.2} s, and put {features} in place of {}.",
            number(summary.rows_removed)
        ),
        false => format!(
            "Loaded {nodes}, {ways} and {relations}, and built {features} in {table}, in {seconds:.2} s: {} in {}.",
            size(summary.bytes),
            count(summary.files, "file")
        ),
    };
    match osm.problems {
        0 => done,
        problems => format!(
            "{done} See {table}_problems for {}.",
            count(problems, "problem")
        ),
    }
}
