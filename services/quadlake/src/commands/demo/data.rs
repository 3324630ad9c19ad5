//! A made-up country: places that cluster in towns, and hexagonal districts.

use std::f64::consts::TAU;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, BinaryArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema};
use quadlake_geometry::Coord;
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::GeometryType;
use quadlake_geometry::wkb::{self, Dimensions, Writer};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

const PLACES: usize = 200_000;
const TOWNS: usize = 40;
const KINDS: [&str; 5] = ["cafe", "school", "park", "clinic", "shop"];

/// The middle of the country and of its first town, in degrees.
const CENTRE: Coord = Coord { x: 10.0, y: 50.0 };
/// How far towns lie from the middle, in degrees.
const REACH: f64 = 2.0;
const DISTRICT_RADIUS: f64 = 0.15;

pub fn places() -> Result<RecordBatch> {
    let mut random = StdRng::seed_from_u64(1);
    let mut towns = vec![CENTRE];
    towns.resize_with(TOWNS, || {
        around(
            CENTRE,
            random.random::<f64>().sqrt() * REACH,
            random.random(),
        )
    });

    let points = (0..PLACES).map(|place| {
        let distance = -0.05 * (1.0 - random.random::<f64>()).ln();
        wkb::point_bytes(around(towns[place % TOWNS], distance, random.random()))
    });
    let points = BinaryArray::from_iter_values(points);
    let kinds = (0..PLACES).map(|_| KINDS[random.random_range(0..KINDS.len())]);
    batch("kind", StringArray::from_iter_values(kinds), points)
}

pub fn districts() -> Result<RecordBatch> {
    let (mut names, mut shapes) = (Vec::new(), Vec::new());
    for (column, letter) in (-10..=10).zip('A'..) {
        for row in -10..=10 {
            let (column, lift) = (f64::from(column), f64::from(column & 1) / 2.0);
            let centre = Coord {
                x: CENTRE.x + column * 1.5 * DISTRICT_RADIUS,
                y: CENTRE.y + (f64::from(row) + lift) * 3f64.sqrt() * DISTRICT_RADIUS,
            };
            let corner = |n: u8| around(centre, DISTRICT_RADIUS, f64::from(n % 6) / 6.0);
            let mut shape = Vec::new();
            let mut writer = Writer::new(&mut shape, Dimensions::Xy);
            writer.polygon(1);
            writer.ring((0..=6).map(corner));
            shapes.push(shape);
            names.push(format!("District {letter}{}", row + 11));
        }
    }
    batch(
        "name",
        StringArray::from(names),
        BinaryArray::from_iter_values(shapes),
    )
}

/// The point at this distance from a centre, in the direction that is this share of a full turn.
fn around(centre: Coord, distance: f64, turn: f64) -> Coord {
    let (sin, cos) = (turn * TAU).sin_cos();
    Coord {
        x: centre.x + distance * cos,
        y: centre.y + distance * sin,
    }
}

fn batch(label: &str, labels: StringArray, geometries: BinaryArray) -> Result<RecordBatch> {
    let schema = Schema::new(vec![
        Field::new("id", DataType::Int64, false),
        Field::new(label, DataType::Utf8, false),
        GeometryType::planar(Some(Crs::WGS84)).to_field("geometry", DataType::Binary),
    ]);
    let ids = Int64Array::from_iter_values(1..=labels.iter().len() as i64);
    let columns: Vec<ArrayRef> = vec![Arc::new(ids), Arc::new(labels), Arc::new(geometries)];
    Ok(RecordBatch::try_new(schema.into(), columns)?)
}
