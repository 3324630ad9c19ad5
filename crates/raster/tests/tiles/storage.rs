//! What a tile keeps.

use quadlake_raster::{BandReader, Coverage, Histogram, Pixels, Raster, SampleType, Tile};
use rand::prelude::*;

use crate::support::{encoded, random_raster, raster};

/// The [`specimens`] as they were first stored, each after its length. It must never change.
const VERSION_1: &[u8] = include_bytes!("version-1.tiles");

fn decoded(tile: &[u8]) -> Raster {
    Raster::decode(&Tile::parse(tile).unwrap()).unwrap()
}

#[test]
fn every_type_comes_back_bit_for_bit() {
    let mut rng = StdRng::seed_from_u64(1);
    for sample in SampleType::ALL.repeat(30) {
        let mut raster = random_raster(&mut rng, sample, 70);
        if rng.random_bool(0.3) {
            let count = raster.header.grid.pixel_count();
            raster.mask = Some((0..count).map(|pixel| (pixel % 7 > 0).into()).collect());
        }
        let tile = encoded(&raster);
        assert!(
            tile.is_empty() || decoded(&tile) == raster,
            "{:?}",
            raster.header
        );
    }
}

#[test]
fn a_sample_is_the_pixel_that_was_stored() {
    let mut rng = StdRng::seed_from_u64(4);
    for sample in SampleType::ALL.repeat(20) {
        let mut raster = random_raster(&mut rng, sample, 70);
        let grid = raster.header.grid;
        let is_shown = |pixel: usize| pixel % 90 < 60 || grid.size[0].is_multiple_of(2);
        raster.mask = Some(
            (0..grid.pixel_count())
                .map(|pixel| is_shown(pixel).into())
                .collect(),
        );
        let bytes = encoded(&raster);
        let Ok(tile) = Tile::parse(&bytes) else {
            assert!(bytes.is_empty());
            continue;
        };
        let reader = BandReader::new(&tile, 1).unwrap();
        let mut value_at = reader.sampler();
        for (pixel, word) in raster.bands[0]
            .1
            .view::<u8>()
            .chunks(sample.size())
            .enumerate()
        {
            let bits = word
                .iter()
                .rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let stored = Some(sample.number(bits)).filter(|own| is_shown(pixel) && !own.is_nan());
            let [column, row] =
                [pixel % grid.size[0], pixel / grid.size[0]].map(|own| own as f64 + 0.5);
            assert_eq!(value_at(grid.place(column, row)).unwrap(), stored);
        }
    }
}

#[test]
fn a_tile_with_no_data_is_nothing() {
    let floats = Pixels::of(&[f32::NAN, -9999.0]);
    assert!(encoded(&raster(SampleType::F32, [2, 1], Some("-9999"), floats)).is_empty());
    let least = Pixels::of(&[f32::MIN]);
    assert!(encoded(&raster(SampleType::F32, [1, 1], Some("-3.40282e38"), least)).is_empty());
    let wide = |value| {
        raster(
            SampleType::U64,
            [1, 1],
            Some("18446744073709551615"),
            Pixels::of(&[value]),
        )
    };
    assert!(encoded(&wide(u64::MAX)).is_empty());
    assert!(!encoded(&wide(u64::MAX - 1)).is_empty());
    // No byte is -9999, so none may be taken for it.
    assert!(
        !encoded(&raster(
            SampleType::U8,
            [1, 1],
            Some("-9999"),
            Pixels::of(&[0u8])
        ))
        .is_empty()
    );
}

#[test]
fn lossy_floats_keep_their_bound_and_their_nodata() {
    let mut rng = StdRng::seed_from_u64(2);
    for (nodata, tolerance, scale) in [
        (0.0, 0.5, 1.0),
        (-9999.0, 0.01, 1.0),
        (1.0, 2.0, -10.0),
        (0.0, 1e-9, 1.0),
    ] {
        let values = Vec::from_iter((0..90 * 70).map(|pixel| match rng.random_range(0..400) {
            0 => f32::NAN,
            1 => f32::INFINITY,
            2 => 1e30,
            3..9 => nodata,
            _ => 20.0 * (pixel as f32 % 90.0 / 9.0).sin() + rng.random::<f32>(),
        }));
        let mut exact = raster(
            SampleType::F32,
            [90, 70],
            Some(&nodata.to_string()),
            Pixels::of(&values),
        );
        exact.bands[0].0.scale = scale;
        let mut tile = Vec::new();
        exact.encode(Some(tolerance), &mut tile);
        assert!(tolerance < 0.001 || tile.len() < encoded(&exact).len() * 3 / 4);

        let back = decoded(&tile);
        for (&own, &near) in values.iter().zip(back.bands[0].1.view::<f32>()) {
            let error = (f64::from(own) - f64::from(near)) * scale;
            match own == nodata || !own.is_finite() {
                true => assert_eq!(own.to_bits(), near.to_bits()),
                false => assert!(
                    error.abs() <= tolerance && near != nodata,
                    "{own} became {near}"
                ),
            }
        }
    }
}

#[test]
fn damage_is_an_error_or_other_pixels() {
    let mut rng = StdRng::seed_from_u64(3);
    for (raster, tolerance) in specimens() {
        let mut whole = Vec::new();
        raster.encode(tolerance, &mut whole);
        for _ in 0..300 {
            let mut bytes = whole.clone();
            let within = if rng.random() {
                bytes.len()
            } else {
                bytes.len().min(220)
            };
            let place = rng.random_range(0..within);
            match rng.random_bool(0.9) {
                true => bytes[place] = rng.random(),
                false => bytes.truncate(place),
            }
            let Ok(tile) = Tile::parse(&bytes) else {
                continue;
            };
            if let Ok(raster) = Raster::decode(&tile) {
                assert_eq!(raster.bands.len(), tile.band_count);
                encoded(&raster);
            }
            if let Ok(reader) = BandReader::new(&tile, 1) {
                let _ = reader.add_to_histogram(
                    None,
                    &mut Coverage::default(),
                    &mut Histogram::default(),
                );
            }
        }
    }
}

/// A raster for each layout, and its tolerance.
fn specimens() -> Vec<(Raster, Option<f64>)> {
    let noise = |pixel: u32| {
        pixel
            .wrapping_mul(2_654_435_761)
            .rotate_left(13)
            .wrapping_mul(40_503)
            >> 16
    };
    let of = |sample: SampleType, bits: &dyn Fn(u32) -> u32| {
        let words =
            (0..32 * 24).map(|pixel| bits(pixel).to_le_bytes().into_iter().take(sample.size()));
        raster(
            sample,
            [32, 24],
            Some("7"),
            Pixels::of(&words.flatten().collect::<Vec<_>>()),
        )
    };
    let slope =
        |pixel: u32| ((pixel % 32) as f32 * 1.37 + (pixel / 32) as f32 * 0.731 + 8.0).to_bits();
    let mut masked = of(SampleType::U8, &|pixel| noise(pixel / 9) % 4 * 50);
    masked.mask = Some((0..32 * 24).map(|pixel| (pixel > 40).into()).collect());
    vec![
        (of(SampleType::U8, &|pixel| noise(pixel) % 4), None),
        (
            of(SampleType::U16, &|pixel| {
                (0..pixel).map(|own| noise(own) % 4).sum()
            }),
            None,
        ),
        (
            of(SampleType::I16, &|pixel| {
                pixel % 32 * (pixel / 32) * 9 + noise(pixel % 32)
            }),
            None,
        ),
        (masked, None),
        (of(SampleType::U8, &|pixel| pixel / 5), None),
        (
            of(SampleType::F32, &|pixel| {
                ((noise(pixel) % 9) as f32 / 10.0).to_bits()
            }),
            None,
        ),
        (of(SampleType::F32, &slope), Some(1.0)),
    ]
}

#[test]
fn tiles_of_version_1_still_open() {
    let mut rest = VERSION_1;
    for (raster, tolerance) in specimens() {
        let len = u32::from_le_bytes(rest.split_off(..4).unwrap().try_into().unwrap());
        let stored = decoded(rest.split_off(..len as usize).unwrap());
        let Some(tolerance) = tolerance else {
            assert_eq!(stored, raster);
            continue;
        };
        let [near, own] = [&stored, &raster].map(|raster| raster.bands[0].1.view::<f32>());
        assert!(
            near != own
                && near
                    .iter()
                    .zip(own)
                    .all(|(a, b)| f64::from(a - b).abs() <= tolerance)
        );
    }
}

#[test]
fn a_later_version_is_named() {
    let mut tile = encoded(&specimens()[0].0);
    tile[3] = 2;
    assert!(
        Tile::parse(&tile)
            .unwrap_err()
            .to_string()
            .contains("later release")
    );
}
