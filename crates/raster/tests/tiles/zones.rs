//! Statistics by zone, against each pixel clipped or tested by itself.

use std::collections::BTreeMap;

use geo::{Area, BooleanOps, Contains, Coord, LineString, Polygon, Rect};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::wkb::{Dimensions, Writer};
use quadlake_geometry::{Bbox, Region, Shape};
use quadlake_raster::{BandReader, Bin, Coverage, Grid, Ground, Histogram, Pixels, Raster, Rule};
use quadlake_raster::{SampleType, Statistics, Tile};
use rand::prelude::*;

use crate::support::{NORTH_UP, assert_near, encoded, raster};

const SIZE: [usize; 2] = [75, 21];
const NODATA: i16 = 3;

/// A star with a hole, each wound either way, that may reach far beyond the image.
fn random_zone(rng: &mut StdRng, grid: &Grid) -> Polygon {
    let centre = [rng.random_range(-5.0..80.0), rng.random_range(-5.0..26.0)];
    let size = [0.3, 6.0, 30.0, 200.0][rng.random_range(0..4)];
    let mut ring = |radii: std::ops::Range<f64>| {
        let count = [5, 12, 150][rng.random_range(0..3)];
        let turn = std::f64::consts::TAU * if rng.random() { 1.0 } else { -1.0 };
        LineString::from_iter((0..count).map(|vertex| {
            let (sine, cosine) = (turn * f64::from(vertex) / f64::from(count)).sin_cos();
            let radius = size * rng.random_range(radii.clone());
            grid.place(centre[0] + radius * cosine, centre[1] + radius * sine)
        }))
    };
    Polygon::new(ring(0.5..1.0), vec![ring(0.1..0.35)])
}

fn region(zone: &Polygon) -> Region {
    let mut wkb = Vec::new();
    let mut writer = Writer::new(&mut wkb, Dimensions::new(false, false));
    writer.polygon(1 + zone.interiors().len());
    for ring in [zone.exterior()].into_iter().chain(zone.interiors()) {
        writer.ring(ring.0.iter().copied());
    }
    Region::new(Shape::from_wkb(&wkb).unwrap())
}

fn rectangle(xmin: f64, ymin: f64, xmax: f64, ymax: f64) -> Region {
    Region::new(Shape::from_bbox(&Bbox::new(xmin, ymin, xmax, ymax)))
}

/// The area of a ring within a convex, anticlockwise pixel, by Sutherland and Hodgman.
fn area_within(ring: &LineString, pixel: [Coord; 4]) -> f64 {
    let mut ring = ring.0.clone();
    for (a, b) in [0, 1, 2, 3].map(|side| (pixel[side], pixel[(side + 1) % 4])) {
        let side = |c: Coord| (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
        let edges = ring
            .iter()
            .zip(ring.iter().cycle().skip(1))
            .flat_map(|(&p, &q)| {
                let crossing = p + (q - p) * (side(p) / (side(p) - side(q)));
                [
                    (side(p) >= 0.0).then_some(p),
                    (side(p) * side(q) < 0.0).then_some(crossing),
                ]
            });
        ring = edges.flatten().collect();
    }
    Polygon::new(ring.into(), Vec::new()).unsigned_area()
}

fn share(zone: &Polygon, pixel: &Grid, rule: Rule) -> f64 {
    let corners = pixel.corners();
    let whole = Polygon::new(corners.to_vec().into(), Vec::new()).unsigned_area();
    match rule {
        Rule::Centre => f64::from(u8::from(zone.contains(&pixel.place(0.5, 0.5)))),
        Rule::Exact => {
            (area_within(zone.exterior(), corners) - area_within(&zone.interiors()[0], corners))
                / whole
        }
    }
}

fn tiles(values: &[i16], sample: SampleType, transform: [f64; 6], side: usize) -> Vec<Vec<u8>> {
    let starts = |axis: usize| (0..SIZE[axis]).step_by(side);
    let offsets = starts(1).flat_map(|row| starts(0).map(move |column| [column, row]));
    let tiles = offsets.map(|offset| {
        let size = [0, 1].map(|axis| side.min(SIZE[axis] - offset[axis]));
        let rows = values.chunks(SIZE[0]).skip(offset[1]).take(size[1]);
        let own: Vec<i16> = rows
            .flat_map(|row| &row[offset[0]..][..size[0]])
            .copied()
            .collect();
        let pixels = match sample {
            SampleType::I16 => Pixels::of(&own),
            _ => Pixels::of(&Vec::from_iter(own.into_iter().map(f32::from))),
        };
        let mut tile = raster(sample, size, Some(&NODATA.to_string()), pixels);
        tile.header.grid = Grid {
            transform,
            offset,
            size,
        };
        (tile.bands[0].0.scale, tile.bands[0].0.offset) = (-0.5, 10.0);
        encoded(&tile)
    });
    tiles.filter(|tile| !tile.is_empty()).collect()
}

fn tally(tiles: &[Vec<u8>], zone: &Region, rule: Rule) -> (Statistics, Vec<Bin>) {
    let (mut statistics, mut histogram, mut coverage) =
        <(Statistics, Histogram, Coverage)>::default();
    for tile in tiles {
        let reader = BandReader::new(&Tile::parse(tile).unwrap(), 1).unwrap();
        statistics.merge(
            &reader
                .statistics(Some((zone, rule)), &mut coverage)
                .unwrap(),
        );
        reader
            .add_to_histogram(Some((zone, rule)), &mut coverage, &mut histogram)
            .unwrap();
    }
    (statistics, histogram.bins().unwrap().to_vec())
}

#[test]
fn statistics_equal_brute_force_whatever_the_tiles() {
    let mut rng = StdRng::seed_from_u64(1);
    let transforms = [
        NORTH_UP,
        [-3.0, 1.0, 0.0, 7.0, 0.0, 1.0],
        [5.0, 1.6, 0.7, 9.0, 0.9, -1.2],
    ];
    for case in 0..36 {
        let (transform, rule) = (transforms[case % 3], [Rule::Exact, Rule::Centre][case % 2]);
        let pixel = |index: usize| Grid {
            transform,
            offset: [index % SIZE[0], index / SIZE[0]],
            size: [1, 1],
        };
        let spread = [1, 3000][rng.random_range(0..2)];
        let values = Vec::from_iter(
            (0..SIZE[0] * SIZE[1]).map(|_| NODATA + rng.random_range(-4..5) * spread),
        );
        let zone = random_zone(&mut rng, &pixel(0));

        let mut counts = BTreeMap::<i16, f64>::new();
        for (index, &value) in values
            .iter()
            .enumerate()
            .filter(|(_, value)| **value != NODATA)
        {
            *counts.entry(value).or_default() += share(&zone, &pixel(index), rule);
        }
        counts.retain(|_, count| *count > 1e-9);
        let bins = Vec::from_iter(
            counts
                .iter()
                .rev()
                .map(|(&own, &count)| (10.0 - f64::from(own) / 2.0, count)),
        );
        let total = |of: &dyn Fn(f64) -> f64| {
            bins.iter()
                .map(|&(value, count)| of(value) * count)
                .sum::<f64>()
        };
        let (count, sum) = (total(&|_| 1.0), total(&|value| value));
        let pixel_area = (transform[1] * transform[5] - transform[2] * transform[4]).abs();

        for (side, sample) in [
            (4, SampleType::I16),
            (17, SampleType::F32),
            (99, SampleType::I16),
        ] {
            let (found, found_bins) = tally(
                &tiles(&values, sample, transform, side),
                &region(&zone),
                rule,
            );
            assert_near(found.count, count, (case, side));
            assert_near(found.sum / 3000.0, sum / 3000.0, (case, side));
            assert_near(
                found.squares / 1e6,
                total(&|value| (value - sum / count).powi(2)) / 1e6,
                (case, side),
            );
            assert_eq!(found.min, bins.first().map_or(f64::INFINITY, |bin| bin.0));
            assert_eq!(
                found.max,
                bins.last().map_or(f64::NEG_INFINITY, |bin| bin.0)
            );
            assert_eq!(found_bins.len(), bins.len());
            for (bin, &(value, count)) in found_bins.iter().zip(&bins) {
                assert_eq!(bin.value, value);
                assert_near(bin.count, count, (case, side));
                assert_near(bin.area, count * pixel_area, (case, side));
            }
        }
    }
}

#[test]
fn zones_that_share_edges_count_each_pixel_once() {
    let tiles = tiles(
        &[1; SIZE[0] * SIZE[1]],
        SampleType::I16,
        [0.0, 1.0, 0.0, 21.0, 0.0, -1.0],
        8,
    );
    // Every edge runs through the centres of pixels.
    let whole = Rect::new((0.5, 0.5), (20.5, 20.5)).to_polygon();
    let lower = Polygon::new(
        vec![(0.5, 0.5), (10.5, 0.5), (10.5, 10.5)].into(),
        Vec::new(),
    );
    let parts = [lower.clone(), whole.difference(&lower).0.remove(0)];
    for rule in [Rule::Exact, Rule::Centre] {
        let counts = parts
            .iter()
            .map(|part| tally(&tiles, &region(part), rule).0.count);
        assert_near(counts.sum(), 400.0, rule);
    }
}

#[test]
fn a_zone_may_be_tiny_or_endless() {
    let tiles = tiles(&[1; SIZE[0] * SIZE[1]], SampleType::I16, NORTH_UP, 16);
    let tiny = tally(
        &tiles,
        &rectangle(101.0, 49.0, 101.000_02, 49.000_015),
        Rule::Exact,
    )
    .0;
    assert!((tiny.count / 1e-10 - 1.0).abs() < 1e-4, "{tiny:?}");
    let half = rectangle(f64::NEG_INFINITY, f64::NEG_INFINITY, 121.0, f64::INFINITY);
    assert_near(
        tally(&tiles, &half, Rule::Exact).0.count,
        10.5 * 21.0,
        "half",
    );
}

fn on_globe(transform: [f64; 6], size: [usize; 2], code: u32) -> Raster {
    let columns = (0..size[0] * size[1]).map(|pixel| (pixel % size[0]) as u8);
    let mut raster = raster(
        SampleType::U8,
        size,
        None,
        Pixels::of(&columns.collect::<Vec<_>>()),
    );
    raster.header.grid.transform = transform;
    raster.header.ground = Ground::of(Some(&Crs::from_epsg(code).unwrap()));
    raster
}

#[test]
fn areas_are_those_on_the_ellipsoid() {
    const EARTH: f64 = 510_065_621_724_088.4;
    let area = |raster: Raster| {
        let all = rectangle(-1e9, -1e9, 1e9, 1e9);
        tally(&[encoded(&raster)], &all, Rule::Exact)
            .1
            .iter()
            .map(|bin| bin.area)
            .sum::<f64>()
    };
    assert_near(
        area(on_globe(
            [-180.0, 10.0, 0.0, 90.0, 0.0, -10.0],
            [36, 18],
            4326,
        )),
        EARTH,
        "degrees",
    );
    assert_near(
        area(on_globe(
            [-180.0, 0.0, 10.0, 90.0, -10.0, 0.0],
            [18, 36],
            4326,
        )),
        EARTH,
        "turned",
    );
    // From the equator to 45 degrees north, over one degree of longitude.
    let (east, north) = (111_319.490_793_273_57, 5_621_521.486_192_066);
    let mercator = area(on_globe(
        [0.0, east, 0.0, north, 0.0, -north / 5.0],
        [1, 5],
        3857,
    ));
    assert_near(
        mercator,
        area(on_globe([0.0, 1.0, 0.0, 45.0, 0.0, -9.0], [1, 5], 4326)),
        "Mercator",
    );
    assert_near(
        area(on_globe([0.0, 1.0, 0.0, 0.0, 0.0, -1.0], [1, 1], 2263)),
        0.092_903_411_613_274_8,
        "feet",
    );
}

#[test]
fn longitudes_past_the_antimeridian_are_found_either_way() {
    let tile = [encoded(&on_globe(
        [170.0, 1.0, 0.0, 1.0, 0.0, -1.0],
        [20, 1],
        4326,
    ))];
    for zone in [
        rectangle(-176.0, 0.0, -174.5, 1.0),
        rectangle(184.0, 0.0, 185.5, 1.0),
    ] {
        assert_near(
            tally(&tile, &zone, Rule::Exact).0.sum,
            14.0 + 15.0 / 2.0,
            "part",
        );
    }
    assert_near(
        tally(&tile, &rectangle(-180.0, -1.0, 180.0, 2.0), Rule::Exact)
            .0
            .count,
        20.0,
        "all",
    );
    let reader = BandReader::new(&Tile::parse(&tile[0]).unwrap(), 1).unwrap();
    assert_eq!(
        reader.sampler()(Coord { x: -175.5, y: 0.5 }).unwrap(),
        Some(14.0)
    );
}

#[test]
fn an_image_of_more_than_a_turn_counts_each_place_once() {
    for (west, step) in [(-5.0, 10.0), (-365.0, 10.0), (365.0, -10.0), (-185.0, 10.0)] {
        let tile = [encoded(&on_globe(
            [west, step, 0.0, 10.0, 0.0, -10.0],
            [37, 1],
            4326,
        ))];
        for (from, to) in [
            (-180.0, 180.0),
            (-22.0, 18.0),
            (-100.0, -90.0),
            (90.0, 100.0),
        ] {
            for rule in [Rule::Exact, Rule::Centre] {
                let found = tally(&tile, &rectangle(from, 0.0, to, 10.0), rule).0;
                assert_near(found.count, (to - from) / 10.0, (west, from, rule));
            }
        }
    }
}

#[test]
fn a_tile_inside_a_zone_is_not_decoded() {
    let mut tile = encoded(&on_globe([0.0, 1.0, 0.0, 50.0, 0.0, -1.0], [9, 9], 4326));
    let zone = rectangle(-1.0, 0.0, 10.0, 60.0);
    let expected = tally(std::slice::from_ref(&tile), &zone, Rule::Exact);
    let last_frame = tile
        .windows(4)
        .rposition(|bytes| bytes == [0x28, 0xb5, 0x2f, 0xfd])
        .unwrap();
    tile[last_frame..].fill(0);
    assert!(Raster::decode(&Tile::parse(&tile).unwrap()).is_err());
    assert_eq!(tally(&[tile], &zone, Rule::Exact), expected);
}

#[test]
fn a_point_on_an_edge_has_one_value_in_a_tile_whose_footprint_has_it() {
    let transform = [-25.9, 0.002_083_333_333, 0.0, 38.0, 0.0, -0.1];
    let values = Vec::from_iter((0..SIZE[0] * SIZE[1]).map(|pixel| pixel as i16 + 10));
    let tiles = tiles(&values, SampleType::I16, transform, 5);
    let image = Grid {
        transform,
        offset: [0, 0],
        size: SIZE,
    };
    for pixel in (0..values.len()).step_by(5) {
        let corner = image.place((pixel % SIZE[0]) as f64, (pixel / SIZE[0]) as f64);
        let tiles = tiles.iter().map(|tile| Tile::parse(tile).unwrap());
        let joined = tiles.filter(|tile| tile.header.grid.bbox().contains_point(corner));
        let found =
            joined.filter_map(|tile| BandReader::new(&tile, 1).unwrap().sampler()(corner).unwrap());
        assert_eq!(
            found.collect::<Vec<_>>(),
            [10.0 - f64::from(values[pixel]) / 2.0]
        );
    }
}

#[test]
fn a_clip_keeps_the_pixels_that_count() {
    let mut rng = StdRng::seed_from_u64(2);
    for rule in [Rule::Exact, Rule::Centre].repeat(10) {
        let whole = on_globe(NORTH_UP, SIZE, 3035);
        let zone = region(&random_zone(&mut rng, &whole.header.grid));
        let clipped = whole.clipped(&zone, rule, &mut Coverage::default());
        let clipped = Vec::from_iter(clipped.iter().map(encoded));
        let (expected, kept) = (
            tally(&[encoded(&whole)], &zone, rule).0,
            tally(&clipped, &zone, rule).0,
        );
        assert_near(kept.sum, expected.sum, rule);
        if rule == Rule::Centre {
            assert_eq!(
                tally(&clipped, &rectangle(-1e9, -1e9, 1e9, 1e9), rule)
                    .0
                    .count,
                expected.count
            );
        }
    }
}
