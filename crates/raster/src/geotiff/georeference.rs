//! The transform from an image's pixels to its CRS, found where GDAL looks for it.

use tiff_reader::{Tag, TagValue};

use super::image::Image;
use super::keys::Keys;
use super::metadata::{Auxiliary, sidecar_text};
use super::{PIXEL_SCALE, TIE_POINTS, TRANSFORMATION};
use crate::{Error, Result};

pub(super) fn transform(image: &Image, keys: &Keys, auxiliary: &Auxiliary) -> Result<[f64; 6]> {
    if let Some(text) = &auxiliary.transform {
        return six_numbers(text.split(','), "the GeoTransform of its .aux.xml file");
    }
    let numbers = |code| image.ifd().tag(code).and_then(|tag| tag.value.as_f64_vec());
    let [scale, ties, matrix] =
        [PIXEL_SCALE, TIE_POINTS, TRANSFORMATION].map(|code| numbers(code).unwrap_or_default());
    let transform = match (&scale[..], &ties[..], &matrix[..]) {
        (&[width, height, ..], &[column, row, _, x, y, ..], _) if width != 0.0 && height != 0.0 => {
            // GDAL takes north for up whatever the sign, as the writers of such files meant it.
            let height = height.abs();
            [
                x - column * width,
                width,
                0.0,
                y + row * height,
                0.0,
                -height,
            ]
        }
        (_, _, &[a, b, _, x, c, d, _, y, ..]) => [x, a, b, y, c, d],
        _ => return world_file(image, !ties.is_empty()),
    };
    Ok(if keys.places_centres() {
        from_centre(transform)
    } else {
        transform
    })
}

fn world_file(image: &Image, has_control_points: bool) -> Result<[f64; 6]> {
    let storage = &*image.source.storage;
    let stem = storage
        .name()
        .rsplit_once('.')
        .map_or(storage.name(), |both| both.0);
    for extension in ["tfw", "TFW", "tifw", "tiffw", "wld"] {
        if let Some(text) = sidecar_text(storage, &format!("{stem}.{extension}"))? {
            let text = text.replace(',', ".");
            let [a, c, b, d, x, y] = six_numbers(text.split_whitespace(), "its world file")?;
            return Ok(from_centre([x, a, b, y, c, d]));
        }
    }
    Err(Error::invalid(match has_control_points {
        true => "it is placed by control points; put it on a grid with gdalwarp",
        false => "it is not placed on Earth: it has no georeference, and no world file",
    }))
}

/// From a transform whose origin is the centre of the first pixel.
fn from_centre([x, a, b, y, c, d]: [f64; 6]) -> [f64; 6] {
    [x - (a * 0.5 + b * 0.5), a, b, y - (c * 0.5 + d * 0.5), c, d]
}

fn six_numbers<'a>(texts: impl Iterator<Item = &'a str>, what: &str) -> Result<[f64; 6]> {
    let numbers: Option<Vec<f64>> = texts.take(6).map(|text| text.trim().parse().ok()).collect();
    let numbers = numbers.and_then(|numbers| numbers.try_into().ok());
    numbers.ok_or_else(|| Error::Invalid(format!("{what} does not hold six numbers")))
}

pub(super) fn to_tags([x, a, b, y, c, d]: [f64; 6]) -> Vec<Tag> {
    let tag = |code, numbers: &[f64]| Tag::new(code, TagValue::Double(numbers.to_vec()));
    if a > 0.0 && d < 0.0 && b == 0.0 && c == 0.0 {
        return vec![
            tag(PIXEL_SCALE, &[a, -d, 0.0]),
            tag(TIE_POINTS, &[0.0, 0.0, 0.0, x, y, 0.0]),
        ];
    }
    let matrix = [
        [a, b, 0.0, x],
        [c, d, 0.0, y],
        [0.0; 4],
        [0.0, 0.0, 0.0, 1.0],
    ];
    vec![tag(TRANSFORMATION, matrix.as_flattened())]
}
