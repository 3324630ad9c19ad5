//! Seeded random geometries for property tests.
//!
//! Vertices lie on a small integer grid, so shapes often touch, coincide, and sit exactly on the
//! borders of boxes and cells.

use rand::Rng;

/// A valid geometry near the square from 0 to `extent`, as WKT: mostly small, a few as large as
/// the square, some empty and some null.
pub fn geometry(rng: &mut impl Rng, extent: i32) -> Option<String> {
    let (x, y) = (rng.random_range(0..=extent), rng.random_range(0..=extent));
    let most = if rng.random_ratio(1, 12) {
        extent.max(1)
    } else {
        3
    };
    let (w, h) = (rng.random_range(1..=most), rng.random_range(1..=most));
    let (x, y) = (x - w / 2, y - h / 2);
    let (east, north) = (x + w, y + h);
    Some(match rng.random_range(0..24) {
        0 => return None,
        1 => ["POINT EMPTY", "POLYGON EMPTY", "GEOMETRYCOLLECTION EMPTY"][rng.random_range(0..3)]
            .into(),
        2..=7 => format!("POINT({x} {y})"),
        8 => format!("POINT Z({x} {y} {w})"),
        9 => format!("MULTIPOINT(({x} {y}),({east} {north}))"),
        10 => format!("LINESTRING({x} {y},{east} {y})"),
        11..=13 => format!("LINESTRING({x} {north},{east} {y},{east} {north})"),
        14..=17 => format!("POLYGON({})", ring(x, y, east, north)),
        18..=20 => format!("POLYGON(({x} {y},{east} {y},{x} {north},{x} {y}))"),
        21 | 22 => format!(
            "POLYGON({},{})",
            ring(x - 1, y - 1, east + 1, north + 1),
            ring(x, y, east, north)
        ),
        _ => format!(
            "MULTIPOLYGON(({}),({}))",
            ring(x, y, east, north),
            ring(east + 1, y, east + 2, north)
        ),
    })
}

/// A point of the square from 0 to `extent`, as WKT; half of them lie between the grid's lines.
pub fn point(rng: &mut impl Rng, extent: i32) -> String {
    let mut ordinate = || f64::from(rng.random_range(0..=2 * extent)) / 2.0;
    format!("POINT({} {})", ordinate(), ordinate())
}

fn ring(west: i32, south: i32, east: i32, north: i32) -> String {
    format!("({west} {south},{east} {south},{east} {north},{west} {north},{west} {south})")
}
