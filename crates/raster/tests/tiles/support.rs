//! Seeded rasters.

use quadlake_raster::{Colours, Grid, Ground, Header, Meaning, Pixels, Raster, SampleType};
use rand::prelude::*;

pub const NORTH_UP: [f64; 6] = [100.0, 2.0, 0.0, 50.0, 0.0, -1.5];

pub fn raster(
    sample: SampleType,
    size: [usize; 2],
    nodata: Option<&str>,
    pixels: Pixels,
) -> Raster {
    let grid = Grid {
        transform: NORTH_UP,
        offset: [0, 0],
        size,
    };
    let nodata = nodata.and_then(|text| sample.parse(text));
    Raster {
        header: Header {
            grid,
            image: size,
            ground: Ground::Plane { metres: 1.0 },
            sample,
            colours: Colours::Values,
            has_alpha: false,
        },
        bands: vec![(
            Meaning {
                nodata,
                ..Meaning::PLAIN
            },
            pixels,
        )],
        mask: None,
        palette: Vec::new(),
    }
}

/// Noise, classes, long runs or a slope, so that each layout has its turn.
pub fn random_raster(rng: &mut StdRng, sample: SampleType, most: usize) -> Raster {
    let size = [0, 1].map(|_| rng.random_range(1..=most));
    let classes: [u64; 5] = rng.random();
    let (kind, mut last) = (rng.random_range(0..5), classes[0]);
    let words = (0..size[0] * size[1]).map(|pixel| {
        last = match kind {
            0 => rng.random(),
            1 => classes[rng.random_range(0..classes.len())],
            2 if rng.random_bool(0.003) => rng.random(),
            3 => (pixel % size[0] * (pixel / size[0])) as u64,
            4 if rng.random_bool(0.2) => last.wrapping_add(1),
            _ => last,
        };
        last.to_le_bytes().into_iter().take(sample.size())
    });
    let bytes: Vec<u8> = words.flatten().collect();
    raster(sample, size, None, Pixels::of(&bytes))
}

pub fn encoded(raster: &Raster) -> Vec<u8> {
    let mut tile = Vec::new();
    raster.encode(None, &mut tile);
    tile
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, what: impl std::fmt::Debug) {
    let is_near = (found - expected).abs() <= 1e-8 * expected.abs().max(1.0);
    assert!(
        is_near || found == expected,
        "{what:?}: {found}, not {expected}"
    );
}
