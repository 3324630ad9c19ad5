//! Seeded property tests of intersections, buffers and hulls, on shapes that touch and cross a lot.

use geo::{Area, ConvexHull};
use quadlake_geometry::wkb::{self, Wkb};
use quadlake_geometry::{Coord, Location, Shape};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::{query, session, wkb_of};
use crate::algorithm::buffer::{Buffer, Style};
use crate::algorithm::hull::Hull;
use crate::algorithm::measure::ring_area;
use crate::algorithm::sets::intersection;

/// On a 5 by 5 grid. Polygons of more than three corners often cross themselves.
fn random_wkt(rng: &mut StdRng, most_corners: usize) -> String {
    let count = rng.random_range(3..=most_corners);
    let mut vertex = || format!("{} {}", rng.random_range(0..5), rng.random_range(0..5));
    let vertices: Vec<_> = (0..count).map(|_| vertex()).collect();
    let (first, all) = (&vertices[0], vertices.join(","));
    match rng.random_range(0..5) {
        0 => format!("MULTIPOINT({all})"),
        1 => format!("LINESTRING({all})"),
        2 => {
            let parts = [(); 2].map(|()| random_wkt(rng, most_corners));
            format!("GEOMETRYCOLLECTION({})", parts.join(","))
        }
        _ => format!("POLYGON(({all},{first}))"),
    }
}

fn has_flat_ring(geometry: &Wkb<'_>) -> bool {
    let mut found = false;
    geometry.for_each_sequence(|role, ring| {
        found |= role == wkb::Role::Shell && ring_area(ring.iter()) == 0.0;
    });
    found
}

#[test]
fn an_intersection_holds_just_the_points_in_both() {
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..1500 {
        let texts = [(); 2].map(|()| random_wkt(&mut rng, 3));
        let bytes = texts.each_ref().map(|text| wkb_of(text));
        let [a, b] = bytes.each_ref().map(|bytes| Wkb::parse(bytes).unwrap());
        if has_flat_ring(&a) || has_flat_ring(&b) {
            continue;
        }
        let mut shared = Vec::new();
        intersection(&a, &b, &mut shared).unwrap();
        let [a, b, shared] = [a.bytes(), b.bytes(), &shared].map(|g| Shape::from_wkb(g).unwrap());
        assert_eq!(shared.is_empty(), a.distance(&b) != Some(0.0), "{texts:?}");
        for step in 0..81 {
            let point = Coord::from((f64::from(step / 9) / 2.0, f64::from(step % 9) / 2.0));
            let in_both = [&a, &b].map(|s| s.locate(point) != Location::Exterior) == [true; 2];
            let in_result = shared.distance_to_point(point) < 1e-12;
            assert_eq!(in_result, in_both, "{point:?} of {texts:?}");
        }
    }
}

#[test]
fn invalid_polygons_give_readable_results() {
    let mut rng = StdRng::seed_from_u64(2);
    let odd = ["POLYGON((1 1,1 1,1 1,1 1))", "LINESTRING(0 0,0 0)"];
    for round in 0..400 {
        let first = odd.get(round % 20).map(|text| text.to_string());
        let first = wkb_of(&first.unwrap_or_else(|| random_wkt(&mut rng, 8)));
        let second = wkb_of(&random_wkt(&mut rng, 8));
        let [a, b] = [&first, &second].map(|bytes| Wkb::parse(bytes).unwrap());

        let (mut shared, mut grown) = (Vec::new(), Vec::new());
        intersection(&a, &b, &mut shared).unwrap();
        let bbox = wkb::bbox(&shared).unwrap();
        assert!(bbox.is_empty() || a.bbox().grow(1e-12).contains(&bbox));

        let buffer = Buffer::new(Style::parse("2").unwrap());
        buffer
            .write(&a, rng.random_range(-1.0..1.0), &mut grown)
            .unwrap();
        let bbox = wkb::bbox(&grown).unwrap();
        assert!(bbox.is_empty() || a.bbox().grow(1.001).contains(&bbox));
    }
}

#[test]
fn hulls_have_the_area_that_quickhull_finds() {
    let mut rng = StdRng::seed_from_u64(3);
    let mut hull = Hull::new();
    for _ in 0..1000 {
        let bytes = wkb_of(&random_wkt(&mut rng, 12));
        let expected = wkb::to_geo(&Wkb::parse(&bytes).unwrap()).convex_hull();
        let corners = hull.of(&bytes).unwrap().iter().copied();
        assert_eq!(-ring_area(corners), expected.unsigned_area());
    }
}

#[tokio::test]
async fn small_shapes_are_not_lost_beside_large_numbers() {
    let small = "ST_MakeEnvelope(0.001, 0.003, 0.0017, 0.01)";
    let sql = format!(
        "SELECT ST_Equals(ST_Intersection(ST_MakeEnvelope(-180, -90, 180, 90), {small}), {small}), \
             ST_Equals(ST_Buffer({small}, 0), {small}), \
             round(ST_Area(ST_Buffer('LINESTRING(0 0,1e-9 0)', 100)) / 1000), \
             round(ST_Area(ST_Buffer('LINESTRING(0 0,1e7 0)', 1e-4))), \
             ST_Area(ST_Buffer('POLYGON((0 0,2 2,2 0,0 2,0 0))', 0.01)) > 2"
    );
    assert_eq!(
        query(&session(), &sql).await,
        ["true|true|31.0|2000.0|true"]
    );
}

#[tokio::test]
async fn thousands_of_discs_on_one_another_are_one_area() {
    // In one overlay they would cross nine million times.
    let sql = "SELECT round(ST_Area(ST_Union(ST_Buffer(p, 2, 2)))), round(ST_Area(ST_Buffer(ST_Collect(p), 2, 2))) \
               FROM (SELECT ST_Point(x / 3000.0, x / 6000.0) AS p FROM generate_series(0, 3000) AS t(x))";
    assert_eq!(query(&session(), sql).await, ["16.0|16.0"]);
}
