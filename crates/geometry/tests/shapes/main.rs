//! Shapes and their encodings, against JTS's suites, the `geo` crate and brute force.

mod brute_force;
mod encodings;
mod jts;
mod random;
mod relations;
mod trees;

use quadlake_geometry::{Shape, wkt};

fn wkb_of(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    wkt::parse(text, &mut bytes).unwrap_or_else(|error| panic!("{error}: {text}"));
    bytes
}

fn shape(text: &str) -> Shape {
    Shape::from_wkb(&wkb_of(text)).unwrap()
}

fn from_hex(hex: &str) -> Vec<u8> {
    (0..hex.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
        .collect()
}
