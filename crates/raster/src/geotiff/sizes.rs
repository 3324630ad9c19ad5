//! How large an image's tiles are, and the windows that it is read in.

use super::image::Image;
use crate::tile::{MAX_BYTES, MAX_SIDE};
use crate::{Error, Result, SampleType};

const DEFAULT_SIDE: usize = 256;
const MIN_SIDE: usize = 4;
/// A tile of many bands gets a shorter side, so that it fits in a message of Flight.
const DEFAULT_TILE_BYTES: usize = 3 << 20;
/// What a window of a tiled file aims at.
const WINDOW_BYTES: usize = 2 << 20;
/// Strips span the image, so the tiles of a very wide one are made lower to stay within this.
pub(super) const STRIPS_BYTES: usize = 32 << 20;

/// The columns and rows of a tile, and of a window.
pub(super) fn sizes(
    image: &Image,
    sample: SampleType,
    asked: Option<usize>,
    is_stream: bool,
) -> Result<([usize; 2], [usize; 2])> {
    let bytes = |side: usize| side * side * image.layout.samples_per_pixel * sample.size();
    let mut halves = std::iter::successors(Some(DEFAULT_SIDE), |side| Some(side / 2));
    let side = asked
        .or_else(|| halves.find(|&side| side == MIN_SIDE || bytes(side) <= DEFAULT_TILE_BYTES));
    let side =
        side.filter(|&side| (MIN_SIDE..=MAX_SIDE).contains(&side) && bytes(side) <= MAX_BYTES);
    let side = side.ok_or_else(|| {
        Error::Invalid(format!(
            "--tile-size must be from {MIN_SIDE} to {MAX_SIDE}, and a tile's pixels at most 64 MB"
        ))
    })?;
    let step = image.block[0].next_multiple_of(side);
    let row_bytes = step.min(image.layout.width) * image.pixel_bytes();
    let height = if step > side {
        side.min(STRIPS_BYTES / row_bytes)
    } else {
        side
    };
    if height == 0 {
        return Err(Error::invalid(
            "its rows are over 32 MB each; cut them with gdal_translate -co TILED=YES",
        ));
    }
    // A window is as high as a block, so that each is unpacked once, unless that takes too much.
    let most = (2 * STRIPS_BYTES / (row_bytes * height)).max(1);
    let tiles = if is_stream {
        1
    } else {
        image.block[1].div_ceil(height).min(most)
    };
    let steps = WINDOW_BYTES / (row_bytes * height * tiles);
    Ok(([side, height], [step * steps.max(1), height * tiles]))
}
