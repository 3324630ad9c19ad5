use geo::{Area, Contains, Geometry, MultiPolygon, Point, Validation, Winding};
use quadlake_geometry::wkb::{Wkb, to_geo};
use rand::prelude::*;

use super::{Flaw, write_area};
use crate::location::Location;

const DEGREE: i64 = 10_000_000;

fn way(points: &[(i64, i64)]) -> Vec<Location> {
    points
        .iter()
        .map(|&(x, y)| Location::new(x * DEGREE, y * DEGREE))
        .collect()
}

/// The area, once it has proved valid.
fn area(ways: &[Vec<Location>]) -> Result<MultiPolygon, Flaw> {
    let mut bytes = Vec::new();
    write_area(&Vec::from_iter(ways.iter().map(Vec::as_slice)), &mut bytes)?;
    let area = match to_geo(&Wkb::parse(&bytes).unwrap()) {
        Geometry::Polygon(polygon) => polygon.into(),
        other => MultiPolygon::try_from(other).unwrap(),
    };
    assert!(area.is_valid(), "{area:?}");
    for polygon in &area {
        assert!(polygon.exterior().is_ccw() && polygon.interiors().iter().all(Winding::is_cw));
    }
    Ok(area)
}

/// Random cells of a grid touch along edges and at corners, and make islands in holes.
#[test]
fn any_cells_of_a_grid_become_valid_polygons_that_cover_just_them() {
    let mut random = StdRng::seed_from_u64(1);
    for round in 0..150 {
        let (size, share) = (
            if round % 30 == 0 { 16 } else { 6 },
            random.random_range(0.3..0.9),
        );
        let cells = (0..size * size).map(|cell| (cell % size, cell / size));
        let filled: Vec<_> = cells
            .clone()
            .filter(|_| random.random_bool(share))
            .collect();
        // A shear leaves no edge upright, in every other round.
        let shear = round % 2;
        let mut ways = Vec::new();
        for &(x, y) in &filled {
            let ring = [(x, y), (x + 1, y), (x + 1, y + 1), (x, y + 1), (x, y)]
                .map(|(x, y)| (x - shear * y, y));
            let cut = random.random_range(0..5);
            ways.extend([way(&ring[..=cut]), way(&ring[cut..])]);
        }
        ways.shuffle(&mut random);
        ways.iter_mut().step_by(2).for_each(|way| way.reverse());

        let area = area(&ways).unwrap();
        assert_eq!(area.unsigned_area(), filled.len() as f64);
        for (x, y) in cells {
            let centre = Point::new(
                x as f64 + 0.5 - shear as f64 * (y as f64 + 0.5),
                y as f64 + 0.5,
            );
            assert_eq!(area.contains(&centre), filled.contains(&(x, y)));
        }
        assert_eq!(area.0.len(), connected_pieces(filled));
    }
}

fn connected_pieces(mut cells: Vec<(i64, i64)>) -> usize {
    let mut pieces = 0;
    while let Some(seed) = cells.pop() {
        let mut reached = vec![seed];
        while let Some((x, y)) = reached.pop() {
            reached.extend(cells.extract_if(.., |own| (own.0 - x).abs() + (own.1 - y).abs() == 1));
        }
        pieces += 1;
    }
    pieces
}

#[test]
fn a_random_ring_is_refused_only_if_it_is_invalid_and_else_keeps_its_area() {
    let mut random = StdRng::seed_from_u64(2);
    let mut built = 0;
    for _ in 0..3000 {
        let count = random.random_range(3..8);
        let mut points: Vec<_> = (0..count)
            .map(|_| (random.random_range(-2..3), random.random_range(-2..3)))
            .collect();
        points.push(points[0]);
        let ring = way(&points);
        let given = geo::Polygon::new(ring.iter().map(|own| own.degrees()).collect(), Vec::new());
        let is_sound = given.is_valid() && given.unsigned_area() > 0.0;
        match area(&[ring]) {
            Ok(area) if is_sound => assert_eq!(area.unsigned_area(), given.unsigned_area()),
            Ok(_) => built += 1,
            Err(flaw) => assert!(!is_sound || has_spike(&points), "{points:?}: {flaw:?}"),
        }
    }
    assert!(
        built > 50,
        "rings that touch themselves at a node are built too"
    );
}

/// Whether a ring turns back along itself, which geo lets pass.
fn has_spike(ring: &[(i64, i64)]) -> bool {
    let mut ring = ring.to_vec();
    ring.dedup();
    ring.push(ring[1]);
    ring.array_windows().any(|&[a, b, c]| {
        let (back, on) = ((a.0 - b.0, a.1 - b.1), (c.0 - b.0, c.1 - b.1));
        back.0 * on.1 == back.1 * on.0 && back.0 * on.0 + back.1 * on.1 > 0
    })
}

#[test]
fn a_flaw_says_where_it_is() {
    let at = |x, y| way(&[(x, y)])[0];
    let bow_tie = way(&[(0, 0), (2, 2), (2, 0), (0, 2), (0, 0)]);
    assert_eq!(area(&[bow_tie]), Err(Flaw::Crossing(at(1, 1))));
    assert_eq!(
        area(&[way(&[(0, 0), (2, 2), (2, 0)])]),
        Err(Flaw::Open(at(0, 0)))
    );
    assert_eq!(area(&[way(&[(0, 0), (2, 2), (0, 0)])]), Err(Flaw::Empty));
}

#[test]
fn the_whole_globe_does_not_overflow() {
    let globe = way(&[(-180, -90), (180, -90), (180, 90), (-180, 90), (-180, -90)]);
    let hole = way(&[(-180, -90), (179, 0), (180, 90), (-180, -90)]);
    assert_eq!(area(&[globe, hole]).unwrap().0.len(), 2);
}

#[test]
fn a_gap_that_degrees_cannot_hold_counts_as_a_touch() {
    let long = 100 * DEGREE;
    let ring = [
        (0, 0),
        (long + 1, long / 2),
        (0, long / 2),
        (long - 1, long / 2 - 1),
        (0, 0),
    ];
    let ring = ring.map(|(x, y)| Location::new(x, y)).to_vec();
    assert!(matches!(area(&[ring]), Err(Flaw::Crossing(_))));
}
