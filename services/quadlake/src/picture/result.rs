//! The result of a query as a map.

use std::path::Path;

use anyhow::{Context, Result, bail};
use arrow::array::UInt32Array;
use arrow::compute::take;
use quadlake_geometry::Bbox;
use quadlake_geometry::field::{GeometryType, WkbArray, is_geometry};
use quadlake_geometry::wkb::Wkb;
use quadlake_raster::field::is_raster;
use quadlake_rpc::Channel;

use super::colours::{Class, DISTINCT, classify};
use super::raster::draw_tiles;
use super::{Canvas, Paint, save};
use crate::flight_sql::Rows;
use crate::output::{Progress, Tiles, count};

/// All rows are held until their extent is known.
const MAX_BYTES: usize = 512 << 20;

/// Draws the first geometry column, coloured by the column `colour_by` if that is given. If it is
/// not, a raster column comes before geometry.
pub async fn draw_result(
    service: &Channel,
    sql: &str,
    colour_by: Option<&str>,
    path: &Path,
) -> Result<()> {
    let progress = Progress::start("Running");
    let mut rows = Rows::of(service, sql).await?;
    let fields = rows.schema.fields().clone();
    if colour_by.is_none() && fields.iter().any(|field| is_raster(field)) {
        let tiles = Tiles::of(rows, &progress).await?;
        drop(progress);
        return draw_tiles(&tiles, path);
    }
    let column = fields
        .iter()
        .position(|field| is_geometry(field))
        .context("the result has no geometry column to draw")?;
    let colour_by = colour_by.map(|name| {
        let alike = || {
            fields
                .iter()
                .position(|field| field.name().eq_ignore_ascii_case(name))
        };
        let found = fields.find(name).map(|(index, _)| index).or_else(alike);
        found.with_context(|| format!("the result has no column {name:?} to colour by"))
    });
    let colour_by = colour_by.transpose()?;

    let (mut shapes, mut values, mut bytes) = (Vec::new(), Vec::new(), 0);
    while let Some(batch) = rows.next().await? {
        for (arrays, index) in [(&mut shapes, Some(column)), (&mut values, colour_by)] {
            if let Some(array) = index.map(|index| batch.column(index)) {
                // A copy lets go of the message that holds all the other columns.
                let copy = take(
                    array,
                    &UInt32Array::from_iter_values(0..array.len() as u32),
                    None,
                )?;
                bytes += copy.get_buffer_memory_size();
                arrays.push(copy);
            }
        }
        if bytes > MAX_BYTES {
            bail!("the result is over 512 MB, too large to draw; filter it, or use ST_Simplify");
        }
    }
    let mut geometries = Vec::new();
    for array in &shapes {
        for wkb in WkbArray::new(array)?.iter() {
            geometries.push(wkb.map(Wkb::parse).transpose()?);
        }
    }
    let is_finite = |bbox: &Bbox| (bbox.width() + bbox.height()).is_finite();
    let boxes = geometries.iter().flatten().map(Wkb::bbox).filter(is_finite);
    let extent = boxes
        .reduce(|all, bbox| all.union(&bbox))
        .filter(is_finite)
        .context("the result has no geometry to draw")?;

    let all_rows = count(geometries.len() as u64, "row");
    let classes = match colour_by {
        Some(_) => classify(&values)?,
        None => vec![Class {
            label: all_rows.clone(),
            colour: DISTINCT[0],
            rows: (0..geometries.len()).collect(),
        }],
    };
    let geometry = GeometryType::from_field(&fields[column])?.unwrap_or_default();
    let mut canvas = Canvas::new(
        &extent,
        &geometry,
        fields[colour_by.unwrap_or(column)].name(),
    );
    // The more there is, the finer it is drawn.
    let crowding = (geometries.len() as f64).log10().max(1.0);
    for Class {
        label,
        colour,
        rows,
    } in classes
    {
        let outline = if crowding < 3.5 { "#333333" } else { colour };
        let paint = Paint {
            colour,
            opacity: 0.8,
            outline,
            outline_width: 0.9 / crowding,
            dot_size: (9.0 - 1.6 * crowding).max(1.2),
        };
        canvas.layer(
            &label,
            paint,
            rows.into_iter().filter_map(|row| geometries[row]),
        );
    }
    drop(progress);
    save(canvas.finish(), path, &all_rows)
}
