//! Predicates, point location and distance on seeded and on malformed shapes.

use geo::{Distance, Euclidean, Geometry, Intersects, MapCoords, Rect};
use quadlake_geometry::wkb::{self, Dimensions, Kind, Wkb, Writer};
use quadlake_geometry::{Bbox, BoxLocation, Coord, Location, Predicate, Shape};
use rand::prelude::*;

use crate::brute_force::{self, Parts};
use crate::random::{Grid, shape_of};
use crate::shape;

/// The same points with each segment cut into `pieces`, a power of two, so that the index matters.
fn densified(geometry: &Geometry, pieces: u32) -> Shape {
    fn copy(wkb: &Wkb<'_>, pieces: u32, writer: &mut Writer<'_>) {
        let cut = |coords: wkb::Coords<'_>| -> Vec<Coord> {
            let segments = coords.iter().zip(coords.iter().skip(1));
            let inner = segments.flat_map(|(a, b)| {
                (0..pieces).map(move |i| a + (b - a) * (f64::from(i) / f64::from(pieces)))
            });
            inner.chain(coords.iter().last()).collect()
        };
        match wkb.kind() {
            Kind::Point => writer.geometry(wkb),
            Kind::LineString => writer.line_string(cut(wkb.coords())),
            Kind::Polygon => {
                writer.polygon(wkb.rings().len());
                wkb.rings().for_each(|ring| writer.ring(cut(ring)));
            }
            kind => {
                writer.collection(kind, wkb.parts().len());
                wkb.parts().for_each(|part| copy(&part, pieces, writer));
            }
        }
    }
    let (mut plain, mut dense) = (Vec::new(), Vec::new());
    wkb::from_geo(geometry, &mut plain);
    copy(
        &Wkb::parse(&plain).unwrap(),
        pieces,
        &mut Writer::new(&mut dense, Dimensions::Xy),
    );
    Shape::from_wkb(&dense).unwrap()
}

fn assert_predicates_follow(matrix: &str, a: &Shape, b: &Shape, context: &dyn std::fmt::Debug) {
    assert_eq!(a.relate(b).to_string(), matrix, "{context:?}");
    for predicate in Predicate::ALL {
        let expected = brute_force::holds(predicate, matrix, (a.dimension(), b.dimension()));
        assert_eq!(
            predicate.test(a, b),
            expected,
            "{predicate:?} {matrix} {context:?}"
        );
        assert_eq!(
            predicate.converse().test(b, a),
            expected,
            "{predicate:?} {matrix} {context:?}"
        );
    }
}

#[test]
fn relations_equal_brute_force_with_few_vertices_and_with_many() {
    for seed in 0..700 {
        let mut grid = Grid::new(seed);
        let pair = [grid.any(), grid.any()];
        let matrix = brute_force::matrix(&Parts::of(&pair[0]), &Parts::of(&pair[1]));
        assert_predicates_follow(&matrix, &shape_of(&pair[0]), &shape_of(&pair[1]), &pair);
        let [a, b] = [0, 1].map(|side| densified(&pair[side], 1 << grid.rng.random_range(0..8)));
        assert_predicates_follow(&matrix, &a, &b, &pair);
        assert!(Predicate::Equals.test(&a, &shape_of(&pair[0])), "{pair:?}");
    }
}

#[test]
fn an_exact_shear_that_leaves_only_slivers_changes_no_relation() {
    for seed in 0..3000 {
        let mut grid = Grid::new(seed);
        let pair = [grid.any(), grid.any()];
        // The determinant is 1, and every ordinate stays a whole number below 2^53.
        let n = grid.rng.random_range(1u64 << 40..1 << 48) as f64;
        let shear = |Coord { x, y }| Coord {
            x: n * x + (n - 1.0) * y,
            y: (n + 1.0) * x + n * y,
        };
        let [a, b] = pair
            .each_ref()
            .map(|geometry| shape_of(&geometry.map_coords(shear)));
        let matrix = shape_of(&pair[0]).relate(&shape_of(&pair[1])).to_string();
        assert_predicates_follow(&matrix, &a, &b, &pair);
    }
}

#[test]
fn points_and_boxes_are_located_as_by_brute_force() {
    for seed in 0..300 {
        let mut grid = Grid::new(seed);
        let geometry = grid.any();
        let (parts, shape) = (Parts::of(&geometry), densified(&geometry, 1 << (seed % 8)));
        for _ in 0..50 {
            let point = grid.coord() + grid.coord() * 0.25;
            let location = parts.locate(point);
            assert_eq!(shape.locate(point), location, "{point:?} {geometry:?}");

            let corner = point + grid.coord() * 0.125;
            let bbox = Bbox::of([point, corner]);
            let meets_a_path = parts
                .segments()
                .any(|segment| Rect::new(point, corner).intersects(&segment));
            let expected = match location {
                _ if meets_a_path => BoxLocation::Mixed,
                Location::Interior => BoxLocation::Interior,
                _ => BoxLocation::Exterior,
            };
            assert_eq!(shape.locate_box(&bbox), expected, "{bbox:?} {geometry:?}");
        }
    }
}

#[test]
fn distances_equal_those_of_geo() {
    for seed in 0..2000 {
        let mut grid = Grid::new(seed);
        let shift = grid.coord();
        let pair = [
            grid.any(),
            geo::Translate::translate(&grid.any(), shift.x, shift.y * 0.25),
        ];
        let [a, b] = [0, 1].map(|side| densified(&pair[side], 1 << grid.rng.random_range(0..7)));
        let distance = a.distance(&b).unwrap();
        assert!(
            (distance - Euclidean.distance(&pair[0], &pair[1])).abs() < 1e-12,
            "{pair:?}"
        );
        assert_eq!(b.distance(&a), Some(distance));
        assert!(distance >= a.bbox().distance(&b.bbox()));
        assert!(a.bbox().grow(distance).intersects(&b.bbox()));
        assert!(a.within_distance(&b, distance) && a.within_distance(&b, f64::INFINITY));
        assert!(!a.within_distance(&b, distance.next_down()) && !a.within_distance(&b, f64::NAN));
        if let Some(point) = b.as_point() {
            assert_eq!(a.distance_to_point(point), distance);
        }
    }
}

#[test]
fn many_parts_relate_as_their_union_does() {
    let mut rng = StdRng::seed_from_u64(0);
    for seed in 0..100 {
        let cell = |i: u8| {
            Rect::new((0.0, 0.0), (0.5, 0.5))
                .to_polygon()
                .exterior()
                .coords()
                .map(|&c| c + Coord::from((f64::from(i % 8), f64::from(i / 8))) * 0.5)
                .collect()
        };
        let cells = (0..64)
            .filter(|_| rng.random_bool(0.8))
            .map(|i| Geometry::from(geo::Polygon::new(cell(i), Vec::new())));
        let pair = [
            Geometry::GeometryCollection(cells.collect()),
            Grid::new(seed).simple(),
        ];
        let (a, b) = (shape_of(&pair[0]), shape_of(&pair[1]));
        if seed < 4 {
            let matrix = brute_force::matrix(&Parts::of(&pair[0]), &Parts::of(&pair[1]));
            assert_predicates_follow(&matrix, &a, &b, &pair);
        }
        assert!((a.distance(&b).unwrap() - Euclidean.distance(&pair[0], &pair[1])).abs() < 1e-12);
    }
}

#[test]
fn an_empty_shape_only_equals_another() {
    let empties = [
        "POINT EMPTY",
        "POLYGON EMPTY",
        "GEOMETRYCOLLECTION(LINESTRING EMPTY)",
    ]
    .map(shape);
    let plane = Shape::from_bbox(&Bbox::PLANE);
    for empty in &empties {
        for predicate in Predicate::ALL {
            assert_eq!(
                predicate.test(empty, &empties[0]),
                predicate == Predicate::Equals
            );
            assert!(!predicate.test(empty, &plane) && !predicate.test(&plane, empty));
            assert!(!predicate.test_point(empty, Coord::zero()));
        }
        assert_eq!(empty.distance(&plane), None);
        assert_eq!(empty.distance_to_point(Coord::zero()), f64::INFINITY);
        assert!(!empty.within_distance(&plane, f64::INFINITY));
    }
    assert!(Predicate::Contains.test(&plane, &shape("LINESTRING(-1e30 0,5 5)")));
}

#[test]
fn malformed_rings_keep_their_evident_meaning() {
    let square = shape("POLYGON((0 0,4 0,4 4,0 4,0 0))");
    for text in [
        "POLYGON((0 0,4 0,4 4,0 4))",
        "POLYGON((0 0,4 0,NaN 1,4 4,4 4,0 4,0 0),EMPTY)",
    ] {
        assert!(Predicate::Equals.test(&shape(text), &square), "{text}");
    }
    let bow_tie = shape("POLYGON((0 0,4 4,4 0,0 4,0 0))");
    assert!(Predicate::Contains.test(&bow_tie, &shape("MULTILINESTRING((0 1,1 2),(4 1,3 2))")));
    assert!(Predicate::Touches.test(&bow_tie, &shape("LINESTRING(2 0,2 4)")));
    assert!(Predicate::Covers.test(&square, &bow_tie));
}

#[test]
fn arbitrary_rings_give_consistent_answers() {
    const ORDINATES: [f64; 12] = [
        0.0,
        1.0,
        2.0,
        3.0,
        -0.0,
        0.1,
        1e-200,
        -1e-320,
        1e200,
        f64::MAX,
        f64::NEG_INFINITY,
        f64::NAN,
    ];
    let mut rng = StdRng::seed_from_u64(0);
    for round in 0..6000 {
        let is_tame = round % 2 == 0;
        let ordinates = &ORDINATES[..if is_tame { 6 } else { ORDINATES.len() }];
        let [a, b] = [(); 2].map(|()| {
            let mut bytes = Vec::new();
            let mut writer = Writer::new(&mut bytes, Dimensions::Xy);
            let parts = rng.random_range(1..3);
            writer.collection(Kind::GeometryCollection, parts);
            for _ in 0..parts {
                let (kind, count) = (rng.random_range(0..4), rng.random_range(0..12));
                let mut vertex =
                    || Coord::from([(); 2].map(|()| *ordinates.choose(&mut rng).unwrap()));
                match kind {
                    0 => writer.point(vertex()),
                    1 => writer.line_string((0..count).map(|_| vertex())),
                    _ => {
                        writer.polygon(kind - 1);
                        (1..kind).for_each(|_| writer.ring((0..count).map(|_| vertex())));
                    }
                }
            }
            Shape::from_wkb(&bytes).unwrap()
        });
        let answers = Predicate::ALL.map(|predicate| predicate.test(&a, &b));
        let (matrix, distance) = (a.relate(&b).to_string(), a.distance(&b));
        assert_eq!(distance.is_none(), a.is_empty() || b.is_empty());
        if is_tame && distance.is_some() {
            let intersects = Predicate::Intersects.test(&a, &b);
            assert_eq!(intersects, answers.contains(&true));
            assert_eq!(
                intersects,
                !brute_force::matches(&matrix, "FF*FF****"),
                "{a:?} {b:?}"
            );
        }
    }
}
