//! WKB and WKT.

use quadlake_geometry::wkb::{self, MAX_NESTING, Wkb};
use quadlake_geometry::{Bbox, Shape, WkbError, wkt};
use rand::prelude::*;

use crate::random::Grid;
use crate::{from_hex, wkb_of};

fn text_of(bytes: &[u8]) -> String {
    let mut text = String::new();
    wkt::write(&Wkb::parse(bytes).unwrap(), &mut text);
    text
}

#[test]
fn text_survives_a_round_trip() {
    for text in [
        "POINT(0.1 -123456.789)",
        "POINT(1e-9 1.5e300)",
        "POINT EMPTY",
        "POINT Z EMPTY",
        "POINT M (1 2 3)",
        "LINESTRING ZM (1 2 3 4,5 6 NaN -Infinity)",
        "POLYGON((0 0,4 0,0 4,0 0),(1 1,2 1,1 2,1 1))",
        "MULTIPOINT((1 2),EMPTY)",
        "MULTILINESTRING Z ((1 2 3,4 5 6),EMPTY)",
        "MULTIPOLYGON(EMPTY,((0 0,4 0,0 4,0 0)))",
        "GEOMETRYCOLLECTION(POINT EMPTY,GEOMETRYCOLLECTION(POINT(1 2)),POLYGON EMPTY)",
    ] {
        assert_eq!(text_of(&wkb_of(text)), text);
    }
}

#[test]
fn other_spellings_are_read() {
    for (given, canonical) in [
        (" point ( +1.\t.2e1 )\n", "POINT(1 2)"),
        ("POINT(1 2 3)", "POINT Z (1 2 3)"),
        ("POINT(1 2 3 4)", "POINT ZM (1 2 3 4)"),
        ("SRID=4326;POINTM(1 2 3)", "POINT M (1 2 3)"),
        ("MULTIPOINT(1 2, 3 4)", "MULTIPOINT((1 2),(3 4))"),
        (
            "GEOMETRYCOLLECTION(POINT EMPTY,POINT M(1 2 3))",
            "GEOMETRYCOLLECTION M (POINT M EMPTY,POINT M (1 2 3))",
        ),
        (
            "GEOMETRYCOLLECTIONM(POINT(1 2 3))",
            "GEOMETRYCOLLECTION M (POINT M (1 2 3))",
        ),
    ] {
        assert_eq!(text_of(&wkb_of(given)), canonical);
    }
    assert_eq!(
        wkt::parse("srid=3857;POINT(1 2)", &mut Vec::new()),
        Ok(Some(3857))
    );
}

#[test]
fn bad_text_is_refused_with_its_position() {
    for (text, message) in [
        ("", "a geometry type at character 1"),
        ("POINTé(1 2)", "a geometry type at character 1"),
        ("POINT(1)", "a number at character 8"),
        ("POINT Z (1 2)", "a number at character 13"),
        ("LINESTRING(0 0,1 1 1)", "',' or ')' at character 20"),
        ("POLYGON(0 0,1 1)", "'(' or EMPTY at character 9"),
        ("POINT(1 2) x", "the end of the text at character 12"),
        (
            &"GEOMETRYCOLLECTION(".repeat(1000),
            "fewer nested collections at character 1235",
        ),
    ] {
        let mut out = vec![7];
        let error = wkt::parse(text, &mut out).unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("invalid WKT: expected {message}")
        );
        assert_eq!(out, [7]);
    }
}

#[test]
fn big_endian_and_extended_wkb_are_normalized() {
    for (hex, text, srid) in [
        (
            "00000000013FF00000000000004000000000000000",
            "POINT(1 2)",
            None,
        ),
        (
            "01010000A0E6100000000000000000F03F00000000000000400000000000000840",
            "POINT Z (1 2 3)",
            Some(4326),
        ),
        (
            "0040000002000000013FF000000000000040000000000000004008000000000000",
            "LINESTRING M (1 2 3)",
            None,
        ),
        (
            "01040000000100000000000000013FF00000000000004000000000000000",
            "MULTIPOINT((1 2))",
            None,
        ),
    ] {
        let bytes = from_hex(hex);
        let given = Wkb::parse(&bytes).unwrap();
        let mut normalized = Vec::new();
        wkb::normalize(&given, &mut normalized);
        assert_eq!(normalized, wkb_of(text));
        assert_eq!((given.srid(), given.bbox()), (srid, Bbox::point(1.0, 2.0)));
        assert!(!given.is_normalized() && Wkb::parse(&normalized).unwrap().is_normalized());
    }
}

#[test]
fn bad_bytes_are_refused_with_their_cause() {
    for (hex, error) in [
        ("", WkbError::Truncated),
        ("0102000000FFFFFFFF", WkbError::Truncated),
        ("0107000000FFFFFFFF", WkbError::Truncated),
        ("02", WkbError::ByteOrder(2)),
        ("010800000000000000", WkbError::UnsupportedType(8)),
        ("01020000000000000000", WkbError::TrailingBytes(1)),
        (
            "010400000001000000010200000000000000",
            WkbError::WrongPart {
                parent: wkb::Kind::MultiPoint,
                part: wkb::Kind::LineString,
            },
        ),
        (
            &"010700000001000000".repeat(MAX_NESTING + 1),
            WkbError::TooDeep,
        ),
    ] {
        assert_eq!(wkb::bbox(&from_hex(hex)), Err(error));
    }
}

#[test]
fn every_reader_agrees_on_damaged_bytes() {
    let mut shape = Shape::default();
    for seed in 0..1000 {
        let mut grid = Grid::new(seed);
        let (geometry, mut bytes) = (grid.any(), Vec::new());
        wkb::from_geo(&geometry, &mut bytes);
        assert_eq!(wkb::to_geo(&Wkb::parse(&bytes).unwrap()), geometry);
        assert_eq!(wkb_of(&text_of(&bytes)), bytes);
        shape.read_wkb(&bytes).unwrap();
        assert_eq!(Ok(shape.bbox()), wkb::bbox(&bytes));

        for _ in 0..5 {
            *bytes.choose_mut(&mut grid.rng).unwrap() = grid.rng.random_range(0..8);
            let read = shape.read_wkb(&bytes).map(|()| shape.vertex_count());
            assert_eq!(read, Wkb::parse(&bytes).map(|wkb| wkb.vertex_count()));
            assert!(read.is_ok() || shape.is_empty());
        }
    }
}
