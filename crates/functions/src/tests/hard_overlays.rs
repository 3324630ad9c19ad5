//! Overlays and buffers of shapes that are degenerate, invalid or far apart in size.

use std::f64::consts::PI;

use quadlake_geometry::wkb::Wkb;

use super::{query, session, wkb_of};
use crate::algorithm::network::node;
use crate::algorithm::segments::Segments;
use crate::algorithm::validity::{is_simple, validate};

const BOW_TIE: &str = "'POLYGON((0 0,2 2,2 0,0 2,0 0))'::geometry";
const SQUARE: &str = "ST_MakeEnvelope(0, 0, 2, 2)";

async fn check(cases: &[(&str, &str)]) {
    let session = session();
    for (call, expected) in cases {
        assert_eq!(
            query(&session, &format!("SELECT {call}")).await,
            [*expected],
            "{call}"
        );
    }
}

#[tokio::test]
async fn an_invalid_polygon_takes_nothing_from_another() {
    let both = format!("ST_Collect({BOW_TIE}, {SQUARE})");
    let rows = format!("FROM (SELECT {BOW_TIE} AS g UNION ALL SELECT {SQUARE}) AS t");
    check(&[
        (&format!("ST_Area(ST_Union({BOW_TIE}, {SQUARE}))"), "4.0"),
        (&format!("ST_Area(ST_Union(g)) {rows}"), "4.0"),
        (&format!("ST_Area(ST_Buffer({both}, 0))"), "4.0"),
        (
            &format!("ST_Area(ST_Intersection(ST_ForceCollection({both}), {SQUARE}))"),
            "4.0",
        ),
    ])
    .await;
}

#[tokio::test]
async fn what_lies_beside_a_line_is_not_on_it() {
    check(&[
        ("ST_Difference('POINT(1 1e-7)', 'LINESTRING(0 0,1e9 0)') = 'POINT(1 1e-7)'::geometry", "true"),
        ("ST_IsEmpty(ST_Difference('POINT(1 0.3333333333333333)', 'LINESTRING(0 0,3 1)'))", "false"),
        (
            "ST_Difference('LINESTRING(1 1,2 2)', 'MULTIPOLYGON(((0 0,1 0,0 -1,0 0)),((1e20 0,2e20 0,2e20 1e20,1e20 0)))')",
            "LINESTRING(1 1,2 2)",
        ),
        ("ST_NumGeometries(ST_UnaryUnion('MULTIPOINT(0 1,-0 2,0 2,-0 1)'))", "2"),
    ])
    .await;
}

#[tokio::test]
async fn lines_that_run_together_count_once_where_a_third_cuts_them() {
    let lines = "'MULTILINESTRING((0 0,4 4),(4 4,2 2))'::geometry";
    let triangle = "'POLYGON((1 3,6 1,6 5,1 3))'::geometry";
    let length = |call: &str| format!("round(ST_Length({call}) / sqrt(2) * 7, 9)");
    check(&[
        (
            &length(&format!("ST_Intersection({lines}, {triangle})")),
            "11.0",
        ),
        (
            &length(&format!("ST_Difference({lines}, {triangle})")),
            "17.0",
        ),
        (&length(&format!("ST_Union({lines}, {triangle})")), "17.0"),
        (
            "ST_NumGeometries(ST_Node('MULTILINESTRING((0 0,7 7),(0 1,1 -1),(-1 1,1 0))'))",
            "6",
        ),
    ])
    .await;
}

#[tokio::test]
async fn a_buffer_goes_around_what_bounds_no_area() {
    check(&[
        (
            "ST_Area(ST_Buffer('POLYGON((0 0,1 0,2 0,0 0))', 1, 1))",
            "6.0",
        ),
        (
            "round(ST_Area(ST_Buffer('POLYGON((0 0,0 0,0 0,0 0))', 1, 1)), 9)",
            "2.0",
        ),
        (
            "ST_XMax(ST_Buffer('POLYGON((0 0,4 0,9 0,4 0,4 4,0 0))', 1))",
            "10.0",
        ),
        (
            "ST_XMax(ST_Buffer('LINESTRING(0 0,4 0,2 0)', 1, 'join=mitre'))",
            "4.0",
        ),
        ("ST_IsValid(ST_Buffer('POINT(1 4)', 1e-15))", "true"),
    ])
    .await;
}

#[test]
fn hundreds_of_lines_through_almost_one_point_meet_there() {
    let spoke = |step: u32| {
        let (sin, cos) = (f64::from(step) * PI / 200.0).sin_cos();
        format!("({} {},{} {})", 0.1 + cos, 0.3 + sin, 0.1 - cos, 0.3 - sin)
    };
    let spokes: Vec<_> = (0..200).map(spoke).collect();
    let (star, mut noded) = (
        wkb_of(&format!("MULTILINESTRING({})", spokes.join(","))),
        Vec::new(),
    );
    node(&Wkb::parse(&star).unwrap(), &mut noded).unwrap();
    let noded = Wkb::parse(&noded).unwrap();
    assert!(is_simple(&noded, &mut Segments::default()));
    // With a node for each pair, there would be ten times as many.
    assert!((400..4000).contains(&noded.parts().len()));
}

#[test]
fn a_nested_hole_is_found_among_thousands_in_a_row() {
    let square = |x: u32, y: u32, side: u32| {
        format!(
            "({x} {y},{0} {y},{0} {1},{x} {1},{x} {y})",
            x + side,
            y + side
        )
    };
    let holes: Vec<_> = (0..5000).map(|step| square(1 + 4 * step, 1, 3)).collect();
    let flaw = |more: &str| {
        let polygon = wkb_of(&format!(
            "POLYGON({},{}{more})",
            square(0, 0, 30_000),
            holes.join(",")
        ));
        validate(&Wkb::parse(&polygon).unwrap(), &mut Segments::default()).map_err(|flaw| flaw.0)
    };
    assert_eq!(flaw(""), Ok(()));
    assert_eq!(
        flaw(&format!(",{}", square(402, 2, 1))),
        Err("Holes are nested")
    );
}
