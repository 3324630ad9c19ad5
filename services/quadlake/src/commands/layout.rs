//! `quadlake layout`: a picture of the boxes of a table's files and row groups.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use arrow::array::AsArray;
use clap::Args;
use quadlake_geometry::Bbox;
use quadlake_geometry::field::{GeometryType, is_geometry};
use quadlake_geometry::wkb::{Dimensions, Wkb, Writer};
use quadlake_rpc::{Channel, v1};

use super::describe::find_table;
use crate::flight_sql::Rows;
use crate::output::count;
use crate::picture::{self, Canvas, Paint};
use crate::services::Connection;
use crate::settings::Settings;

const GROUP: Paint = Paint {
    colour: "#4477aa",
    opacity: 0.12,
    outline: "#4477aa",
    outline_width: 0.6,
    dot_size: 3.0,
};
const READ: Paint = Paint {
    colour: "#ee7733",
    opacity: 0.4,
    outline: "#cc3311",
    outline_width: 1.0,
    dot_size: 6.0,
};
const FILE: Paint = Paint {
    colour: "#222222",
    opacity: 0.0,
    outline: "#222222",
    outline_width: 1.4,
    dot_size: 3.0,
};

#[derive(Args)]
pub struct Layout {
    /// The table's name
    table: String,

    /// Run this query, and mark the row groups that it reads
    #[arg(allow_hyphen_values = true)]
    query: Option<String>,

    /// The .png or .svg file to draw in
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
}

impl Layout {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        if !picture::is_picture(&self.output) {
            bail!("--output must end in .png or .svg");
        }
        let connection = Connection::for_reading(settings).await?;
        let name = find_table(&connection, &self.table).await?;
        let changes = connection.catalog().changes(&name, 0).await?;
        let changes = changes
            .with_context(|| format!("the catalog has no snapshot of the table {name:?}"))?;
        let (schema, files) = (changes.table.arrow_schema()?, changes.added_files);
        let sorted_by = changes
            .table
            .sort_by
            .as_ref()
            .and_then(|name| schema.fields().find(name));
        let mut columns = sorted_by
            .into_iter()
            .chain(schema.fields().iter().enumerate());
        let (column, field) = columns
            .find(|(_, field)| is_geometry(field))
            .with_context(|| format!("the table {name:?} has no geometry column"))?;
        let bbox = |columns: &[v1::ColumnStats]| {
            let bbox = columns.get(column)?.geometry.as_ref()?.bbox?;
            Some(Bbox::new(bbox.xmin, bbox.ymin, bbox.xmax, bbox.ymax))
                .filter(|bbox| (bbox.width() + bbox.height()).is_finite())
        };

        let read = match &self.query {
            Some(query) => groups_read(&connection.query()?, query).await?,
            None => HashSet::new(),
        };
        let ids: Vec<_> = files.iter().map(|file| file.id).collect();
        let (mut skipped, mut marked) = (Vec::new(), Vec::new());
        for (file, groups) in files.iter().zip(
            connection
                .catalog()
                .row_groups(&ids, changes.table.schema_id())
                .await?,
        ) {
            for (index, group) in groups.iter().enumerate() {
                let was_read = read.contains(&(file.path.clone(), index));
                if was_read { &mut marked } else { &mut skipped }.push(bbox(&group.columns));
            }
        }
        let files: Vec<_> = files.iter().map(|file| bbox(&file.columns)).collect();
        let extent = files
            .iter()
            .flatten()
            .copied()
            .reduce(|all, bbox| all.union(&bbox));
        let extent = extent.with_context(|| format!("the table {name:?} has no boxes to draw"))?;

        let mut canvas = Canvas::new(
            &extent,
            &GeometryType::from_field(field)?.unwrap_or_default(),
            &name,
        );
        let groups = |boxes: &[_]| count(boxes.len() as u64, "row group");
        let mut what = groups(&skipped);
        if self.query.is_some() {
            draw(&mut canvas, &format!("{what} skipped"), GROUP, &skipped);
            draw(
                &mut canvas,
                &format!("{} read", groups(&marked)),
                READ,
                &marked,
            );
            what = format!("{} read and {what} skipped", groups(&marked));
        } else {
            draw(&mut canvas, &what, GROUP, &skipped);
        }
        draw(
            &mut canvas,
            &count(files.len() as u64, "file"),
            FILE,
            &files,
        );
        picture::save(canvas.finish(), &self.output, &what)
    }
}

fn draw(canvas: &mut Canvas, label: &str, paint: Paint, boxes: &[Option<Bbox>]) {
    let rectangle = |bbox| {
        let mut wkb = Vec::new();
        Writer::new(&mut wkb, Dimensions::Xy).rectangle(bbox);
        wkb
    };
    let rectangles: Vec<_> = boxes.iter().flatten().map(rectangle).collect();
    canvas.layer(
        label,
        paint,
        rectangles.iter().flat_map(|wkb| Wkb::parse(wkb)),
    );
}

/// The path and the index of each row group that the query's scans read.
async fn groups_read(service: &Channel, query: &str) -> Result<HashSet<(String, usize)>> {
    let mut rows = Rows::of(service, &format!("EXPLAIN ANALYZE VERBOSE {query}")).await?;
    let mut read = HashSet::new();
    while let Some(batch) = rows.next().await? {
        let plans = batch
            .columns()
            .iter()
            .filter_map(|column| column.as_string_opt::<i32>());
        for list in plans
            .flatten()
            .flatten()
            .flat_map(|plan| plan.split(", read=").skip(1))
        {
            let mut lists =
                serde_json::Deserializer::from_str(list).into_iter::<Vec<(String, usize)>>();
            read.extend(lists.next().and_then(Result::ok).unwrap_or_default());
        }
    }
    Ok(read)
}
