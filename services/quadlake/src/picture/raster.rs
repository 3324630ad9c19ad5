//! Raster tiles as a map: in their own colours if they have any, and else on a scale.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use quadlake_geometry::field::GeometryType;
use quadlake_geometry::{Bbox, Coord};
use quadlake_raster::{BandReader, Colours, Header, SampleType, Tile};
use resvg::tiny_skia::{ColorU8, Pixmap};

use super::canvas::short;
use super::colours::RAMP;
use super::{Canvas, PNG_SCALE, save_with_image};
use crate::output::Tiles;

/// The share of the values at either end that gets the scale's last colour.
const OUTLIERS: f64 = 0.02;
const MAX_LEGEND_LINES: usize = 30;

type Rgb = [u8; 3];

/// For each pixel of the picture, the first three bands or the first one, and its palette's colour.
type Samples = Vec<Option<([f64; 3], Option<Rgb>)>>;

pub fn draw_tiles(tiles: &Tiles, path: &Path) -> Result<()> {
    let boxes = tiles.mosaic.headers().map(|header| header.grid.bbox());
    let extent = boxes
        .reduce(|all, bbox| all.union(&bbox))
        .context("the result has no tile to draw")?;
    let mut canvas = Canvas::new(
        &extent,
        &GeometryType::planar(tiles.crs.clone()),
        &tiles.column,
    );
    let frame = canvas.frame(&extent);
    let size = [frame.width(), frame.height()]
        .map(|side| (side * f64::from(PNG_SCALE)).ceil().max(1.0) as usize);
    let all = |test: fn(&Header) -> bool| tiles.mosaic.headers().all(test);
    let is_rgb = all(|header| header.colours == Colours::Rgb);
    let samples = sample(tiles, &extent, size, if is_rgb { 3 } else { 1 })?;

    let mut values: Vec<f64> = samples
        .iter()
        .flatten()
        .flat_map(|(values, _)| *values)
        .collect();
    values.retain(|value| value.is_finite());
    let [low, high] = match is_rgb && all(|header| header.sample == SampleType::U8) {
        true => [0.0, 255.0],
        false => usual_range(&mut values),
    };
    let share = |value: f64| ((value - low) / (high - low).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
    let has_palette = samples.iter().flatten().all(|(_, colour)| colour.is_some());

    let mut image =
        Pixmap::new(size[0] as u32, size[1] as u32).context("the picture has no size")?;
    let mut classes = BTreeMap::new();
    for (pixel, sample) in image.pixels_mut().iter_mut().zip(&samples) {
        let [red, green, blue] = match *sample {
            None => continue,
            Some((values, _)) if is_rgb => values.map(|value| (255.0 * share(value)).round() as u8),
            Some(([value, ..], Some(colour))) if has_palette => {
                classes.insert(value as i64, colour);
                colour
            }
            Some(([value, ..], _)) => on_ramp(share(value)),
        };
        *pixel = ColorU8::from_rgba(red, green, blue, 255).premultiply();
    }
    let mut legend: Vec<_> = classes
        .into_iter()
        .map(|(value, colour)| (value as f64, colour))
        .collect();
    if !is_rgb && !has_palette {
        let steps =
            (0..RAMP.len()).map(|step| low + (high - low) * step as f64 / (RAMP.len() - 1) as f64);
        legend.extend(steps.map(|value| (value, on_ramp(share(value)))));
        legend.dedup();
    }
    for (value, [red, green, blue]) in legend.into_iter().take(MAX_LEGEND_LINES) {
        canvas.swatch(
            &short(value),
            &format!("#{red:02x}{green:02x}{blue:02x}"),
            1.0,
            "#333333",
        );
    }
    save_with_image(canvas.finish(), (&image, frame), path, &tiles.count())
}

/// Takes the value at the centre of each pixel of a picture. Later tiles lie on earlier ones.
fn sample(
    tiles: &Tiles,
    extent: &Bbox,
    [width, height]: [usize; 2],
    bands: i64,
) -> Result<Samples> {
    let step = [
        extent.width() / width as f64,
        extent.height() / height as f64,
    ];
    let mut samples = vec![None; width * height];
    for (index, header) in tiles.mosaic.headers().enumerate() {
        let (bytes, bbox) = (tiles.mosaic.tile(index)?, header.grid.bbox());
        let tile = Tile::parse(&bytes)?;
        let palette = BTreeMap::from_iter(
            tile.palette()
                .map(|entry| (i64::from(entry.value), entry.colour)),
        );
        let readers = (1..=bands).map(|band| BandReader::new(&tile, band));
        let readers = readers.collect::<Result<Vec<_>, _>>()?;
        let mut samplers: Vec<_> = readers.iter().map(BandReader::sampler).collect();
        let within = |from: f64, to: f64, step: f64, count| {
            (from / step) as usize..((to / step) as usize + 1).min(count)
        };
        for row in within(
            extent.ymax - bbox.ymax,
            extent.ymax - bbox.ymin,
            step[1],
            height,
        ) {
            for column in within(
                bbox.xmin - extent.xmin,
                bbox.xmax - extent.xmin,
                step[0],
                width,
            ) {
                let place = Coord {
                    x: extent.xmin + (column as f64 + 0.5) * step[0],
                    y: extent.ymax - (row as f64 + 0.5) * step[1],
                };
                let mut values = [f64::NAN; 3];
                for (value, sampler) in values.iter_mut().zip(&mut samplers) {
                    *value = sampler(place)?.unwrap_or(f64::NAN);
                }
                if values.iter().any(|value| !value.is_nan()) {
                    let colour = palette.get(&(values[0] as i64)).copied();
                    samples[row * width + column] = Some((values, colour));
                }
            }
        }
    }
    Ok(samples)
}

/// The range of all but the outliers, or of all if the others are equal.
fn usual_range(values: &mut [f64]) -> [f64; 2] {
    let Some(last) = values.len().checked_sub(1) else {
        return [0.0, 0.0];
    };
    let mut without = |count: usize| {
        [count, last - count].map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1)
    };
    match without((last as f64 * OUTLIERS) as usize) {
        [low, high] if low < high => [low, high],
        _ => without(0),
    }
}

/// Dark for 0, and light for 1.
fn on_ramp(share: f64) -> Rgb {
    let place = (1.0 - share) * (RAMP.len() - 1) as f64;
    let [from, to] = [place.floor(), place.ceil()].map(|stop| {
        u32::from_str_radix(&RAMP[stop as usize][1..], 16)
            .unwrap_or(0)
            .to_be_bytes()
            .map(f64::from)
    });
    [1, 2, 3].map(|level| (from[level] + (to[level] - from[level]) * place.fract()).round() as u8)
}
