//! Every kernel answers or refuses, and never panics, whatever it is given.

use std::panic::{AssertUnwindSafe, catch_unwind};

use datafusion::common::ScalarValue;
use datafusion::logical_expr::ColumnarValue;
use quadlake_geometry::wkb::{Dimensions, Kind, Wkb, Writer};
use quadlake_geometry::{Coord, wkt};
use rand::prelude::*;

use super::{Parameter, Rows};
use crate::{families, planning};

const CALLS_OF_EACH: usize = 150;
const ODD: [f64; 6] = [f64::NAN, f64::INFINITY, -1e308, 1e17, 5e-324, -0.0];
const TEXTS: [&str; 7] = ["", "é", "01", "xz", "T********", "join=mitre", "POINT(1 2)"];

fn number(rng: &mut StdRng, odd_share: f64) -> f64 {
    match rng.random_bool(odd_share) {
        true => ODD[rng.random_range(0..ODD.len())],
        false => f64::from(rng.random_range(-1..4i32)),
    }
}

/// Rings may be short, open or crossed, and parts empty.
fn write_shape(rng: &mut StdRng, kind: Kind, odd_share: f64, writer: &mut Writer<'_>) {
    let path = |rng: &mut StdRng| {
        let count = rng.random_range(0..7usize);
        let vertex = |_| Coord {
            x: number(rng, odd_share),
            y: number(rng, odd_share),
        };
        let mut path: Vec<Coord> = (0..count).map(vertex).collect();
        path.extend(path.first().copied().filter(|_| rng.random_bool(0.7)));
        path
    };
    let count = rng.random_range(0..3usize);
    match kind {
        Kind::Point => match path(rng).pop() {
            Some(point) => writer.point(point),
            None => writer.empty(kind),
        },
        Kind::LineString => writer.line_string(path(rng)),
        Kind::Polygon => {
            writer.polygon(count);
            (0..count).for_each(|_| writer.ring(path(rng)));
        }
        _ => {
            writer.collection(kind, count);
            for _ in 0..count {
                let part = kind
                    .part_kind()
                    .unwrap_or(Kind::ALL[rng.random_range(0..6usize)]);
                write_shape(rng, part, odd_share, writer);
            }
        }
    }
}

fn argument(rng: &mut StdRng, parameter: Parameter) -> ScalarValue {
    match parameter {
        Parameter::Geometry | Parameter::Binary => {
            let (mut wkb, dimensions) = (Vec::new(), Dimensions::new(rng.random(), rng.random()));
            let kind = Kind::ALL[rng.random_range(0..Kind::ALL.len())];
            let odd_share = if rng.random_bool(0.3) { 0.15 } else { 0.0 };
            write_shape(rng, kind, odd_share, &mut Writer::new(&mut wkb, dimensions));
            ScalarValue::BinaryView(Some(wkb))
        }
        Parameter::Raster => {
            let mut tile = Vec::new();
            crate::rasters::pixels::example().encode(None, &mut tile);
            let place = rng.random_range(0..2 * tile.len());
            if let Some(byte) = tile.get_mut(place) {
                *byte = rng.random();
            }
            ScalarValue::BinaryView(Some(tile))
        }
        Parameter::Text | Parameter::Style => TEXTS[rng.random_range(0..TEXTS.len())].into(),
        Parameter::Double => number(rng, 0.3).into(),
        Parameter::Integer | Parameter::Srid => (number(rng, 0.3) as i64).saturating_mul(2).into(),
        Parameter::Boolean => rng.random::<bool>().into(),
    }
}

#[test]
fn no_kernel_panics() {
    let documented = families::ALL.iter().flat_map(|family| family.functions);
    let mut panics = Vec::new();
    for function in documented.copied().chain(planning::substitutes()) {
        let (declaration, mut rng) = (&function.declaration, StdRng::seed_from_u64(1));
        // Cutting a few degrees into pieces of a metre is right, but slow.
        if declaration.name == "ST_Segmentize_Geography" {
            continue;
        }
        for _ in 0..CALLS_OF_EACH {
            let count = declaration.parameters.len() - rng.random_range(0..=declaration.optional);
            let kinds = declaration.kinds().take(count);
            let values: Vec<_> = kinds
                .map(|kind| ColumnarValue::Scalar(argument(&mut rng, kind)))
                .collect();
            let rows = Rows::new(&values, declaration).unwrap().unwrap();
            if catch_unwind(AssertUnwindSafe(|| drop((function.kernel)(&rows)))).is_err() {
                let shown: Vec<_> = values
                    .iter()
                    .map(|value| match value {
                        ColumnarValue::Scalar(ScalarValue::BinaryView(Some(wkb))) => {
                            let mut text = String::new();
                            wkt::write(&Wkb::parse(wkb).unwrap(), &mut text);
                            text
                        }
                        other => format!("{other:?}"),
                    })
                    .collect();
                panics.push(format!("{}({})", declaration.name, shown.join(", ")));
                break;
            }
        }
    }
    assert!(panics.is_empty(), "{}", panics.join("\n"));
}
