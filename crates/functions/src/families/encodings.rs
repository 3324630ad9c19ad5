//! Geometries to and from text and bytes.

use arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use quadlake_geometry::field::GeometryType;
use quadlake_geometry::wkb::{self, Kind, Wkb};
use quadlake_geometry::{geojson, wkt};

use crate::algorithm::text::rounded;
use crate::framework::Parameter::{Binary, Geometry, Integer, Srid, Text};
use crate::framework::{Declaration, Family, Function, Outcome, Returns, Rows, geometry_type};

pub(super) static FAMILY: Family = Family {
    title: "Text and binary",
    functions: &[
        &FROM_TEXT,
        &FROM_WKB,
        &Function {
            declaration: Declaration {
                name: "ST_AsBinary",
                aliases: &["ST_AsWKB"],
                returns: Returns::Binary,
                about: "The little-endian ISO WKB of `geom`, as plain bytes with no CRS.",
                example: (
                    "ST_AsBinary('POINT(1 2)')",
                    "0101000000000000000000f03f0000000000000040",
                ),
                ..Declaration::DEFAULT
            },
            kernel: Rows::unchanged,
        },
        &Function {
            declaration: Declaration {
                name: "ST_AsText",
                aliases: &["ST_AsWKT"],
                parameters: &[("geom", Geometry), ("decimals", Integer)],
                optional: 1,
                returns: Returns::Text,
                about: "The WKT of `geom`; by default with the fewest digits that read back \
                        exactly.",
                example: ("ST_AsText(ST_Point(0.126, 2), 2)", "POINT(0.13 2)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                with_decimals(rows, 1, |_, geometry, out| {
                    wkt::write(geometry, out);
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_AsGeoJSON",
                parameters: &[("geom", Geometry), ("decimals", Integer)],
                optional: 1,
                returns: Returns::Text,
                about: "The GeoJSON geometry object of `geom`, in its own CRS and without M.",
                example: (
                    "ST_AsGeoJSON('POINT(1 2.5)')",
                    r#"{"type":"Point","coordinates":[1,2.5]}"#,
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let mut json = Vec::new();
                with_decimals(rows, 1, |_, geometry, out| {
                    json.clear();
                    geojson::write_short(geometry, &mut json)?;
                    out.push_str(str::from_utf8(&json)?);
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_GeomFromGeoJSON",
                parameters: &[("json", Text)],
                returns: Returns::Retyped(|_| geometry_type(4326)),
                about: "Reads a GeoJSON geometry object, as EPSG:4326.",
                example: (
                    r#"ST_GeomFromGeoJSON('{"type":"Point","coordinates":[1,2]}')"#,
                    "POINT(1 2)",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let (json, mut encoder) = (rows.text(0), geojson::Encoder::like_postgis());
                rows.map_geometries(|row, out| {
                    out.extend(encoder.encode(&geojson::Object::parse(json(row))?)?);
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_PointFromText",
                about: "Reads the WKT of a point; NULL for any other type.",
                example: ("ST_PointFromText('POINT(1 2)')", "POINT(1 2)"),
                ..TYPED_TEXT
            },
            kernel: |rows| of_kind(rows, Kind::Point),
        },
        &Function {
            declaration: Declaration {
                name: "ST_LineFromText",
                aliases: &["ST_LineStringFromText"],
                about: "Reads the WKT of a line; NULL for any other type.",
                example: (
                    "ST_LineFromText('LINESTRING(0 0,1 2)')",
                    "LINESTRING(0 0,1 2)",
                ),
                ..TYPED_TEXT
            },
            kernel: |rows| of_kind(rows, Kind::LineString),
        },
        &Function {
            declaration: Declaration {
                name: "ST_PolygonFromText",
                aliases: &["ST_PolyFromText"],
                about: "Reads the WKT of a polygon; NULL for any other type.",
                example: ("ST_PolygonFromText('POINT(1 2)') IS NULL", "true"),
                ..TYPED_TEXT
            },
            kernel: |rows| of_kind(rows, Kind::Polygon),
        },
        &Function {
            declaration: Declaration {
                name: "ST_MPointFromText",
                about: "Reads the WKT of a multipoint; NULL for any other type.",
                example: ("ST_MPointFromText('MULTIPOINT(1 2)')", "MULTIPOINT((1 2))"),
                ..TYPED_TEXT
            },
            kernel: |rows| of_kind(rows, Kind::MultiPoint),
        },
        &Function {
            declaration: Declaration {
                name: "ST_MLineFromText",
                about: "Reads the WKT of a multiline; NULL for any other type.",
                example: (
                    "ST_MLineFromText('MULTILINESTRING((0 0,1 2))')",
                    "MULTILINESTRING((0 0,1 2))",
                ),
                ..TYPED_TEXT
            },
            kernel: |rows| of_kind(rows, Kind::MultiLineString),
        },
        &Function {
            declaration: Declaration {
                name: "ST_MPolyFromText",
                about: "Reads the WKT of a multipolygon; NULL for any other type.",
                example: (
                    "ST_MPolyFromText('MULTIPOLYGON EMPTY')",
                    "MULTIPOLYGON EMPTY",
                ),
                ..TYPED_TEXT
            },
            kernel: |rows| of_kind(rows, Kind::MultiPolygon),
        },
        &Function {
            declaration: Declaration {
                name: "ST_GeomCollFromText",
                about: "Reads the WKT of a collection; NULL for any other type.",
                example: (
                    "ST_GeomCollFromText('GEOMETRYCOLLECTION(POINT(1 2))')",
                    "GEOMETRYCOLLECTION(POINT(1 2))",
                ),
                ..TYPED_TEXT
            },
            kernel: |rows| of_kind(rows, Kind::GeometryCollection),
        },
    ],
};

pub(crate) static FROM_TEXT: Function = Function {
    declaration: Declaration {
        name: "ST_GeomFromText",
        aliases: &["ST_GeometryFromText", "ST_GeomFromWKT", "ST_GeomFromEWKT"],
        parameters: &[("wkt", Text), ("srid", Srid)],
        optional: 1,
        returns: Returns::GeometryOf(embedded_type),
        about: "Reads WKT, EWKT or hexadecimal WKB. An SRID inside the text counts only if the \
                text is a constant.",
        example: ("ST_GeomFromText('POINT M (1 2 3)')", "POINT M (1 2 3)"),
        ..Declaration::DEFAULT
    },
    kernel: |rows| {
        let text = rows.text(0);
        rows.map_geometries(|row, out| {
            match from_hex(text(row)) {
                Some(bytes) => wkb::normalize(&Wkb::parse(&bytes)?, out),
                None => _ = wkt::parse(text(row), out)?,
            }
            Ok(())
        })
    },
};

pub(crate) static FROM_WKB: Function = Function {
    declaration: Declaration {
        name: "ST_GeomFromWKB",
        aliases: &["ST_GeomFromEWKB"],
        parameters: &[("wkb", Binary), ("srid", Srid)],
        optional: 1,
        returns: Returns::GeometryOf(embedded_type),
        about: "Reads WKB or EWKB. An SRID inside the bytes counts only if they are a constant. \
                Given a geometry, it returns that geometry.",
        example: (
            "ST_GeomFromWKB(X'0101000000000000000000f03f0000000000000040')",
            "POINT(1 2)",
        ),
        ..Declaration::DEFAULT
    },
    kernel: |rows| {
        // Bytes that are right already are checked once, and stay where they are.
        let geometry = rows.geometry(0);
        if rows.all(|row| geometry(row).is_ok_and(|geometry| geometry.is_normalized())) {
            return rows.unchanged();
        }
        rows.rewrite(|_, geometry, out| wkb::normalize(geometry, out))
    },
};

/// The type that constant EWKT or EWKB gives itself. What cannot be read fails when it is run.
fn embedded_type(constants: &[Option<&ScalarValue>]) -> Outcome<GeometryType> {
    use ScalarValue::{Binary, BinaryView, LargeBinary};
    let srid = match constants[0] {
        Some(Binary(Some(bytes)) | LargeBinary(Some(bytes)) | BinaryView(Some(bytes))) => {
            Wkb::parse(bytes).ok().and_then(|wkb| wkb.srid())
        }
        Some(text) if let Some(bytes) = text.try_as_str().flatten().and_then(from_hex) => {
            Wkb::parse(&bytes).ok().and_then(|wkb| wkb.srid())
        }
        // Planning asks often, so the coordinates are left unread.
        Some(text) if let Some((prefix, _)) = text.try_as_str().flatten().and_then(split_srid) => {
            let empty = format!("{prefix};POINT EMPTY");
            wkt::parse(&empty, &mut Vec::new()).ok().flatten()
        }
        _ => None,
    };
    geometry_type(srid.unwrap_or(0).into())
}

/// The bytes, if the text is WKB in hexadecimal, as PostGIS prints a geometry.
fn from_hex(text: &str) -> Option<Vec<u8>> {
    let (pairs @ [[b'0', _], ..], []) = text.as_bytes().as_chunks::<2>() else {
        return None;
    };
    let digit = |letter: u8| char::from(letter).to_digit(16);
    let bytes = pairs
        .iter()
        .map(|&[high, low]| Some((digit(high)? * 16 + digit(low)?) as u8));
    bytes.collect()
}

fn split_srid(ewkt: &str) -> Option<(&str, &str)> {
    ewkt.split_once(';')
}

const TYPED_TEXT: Declaration = Declaration {
    parameters: &[("wkt", Text), ("srid", Srid)],
    optional: 1,
    returns: Returns::GeometryOf(embedded_type),
    ..Declaration::DEFAULT
};

fn of_kind(rows: &Rows, kind: Kind) -> Outcome<ArrayRef> {
    let text = rows.text(0);
    rows.map_geometries(|row, out| {
        let start = out.len();
        wkt::parse(text(row), out)?;
        if Wkb::parse(&out[start..])?.kind() != kind {
            out.truncate(start);
        }
        Ok(())
    })
}

/// The text of each row's geometry, rounded if the `argument` with the decimals is given.
pub(super) fn with_decimals(
    rows: &Rows,
    argument: usize,
    mut write: impl FnMut(usize, &Wkb<'_>, &mut String) -> Outcome<()>,
) -> Outcome<ArrayRef> {
    let (geometry, decimals) = (rows.geometry(0), rows.integer_or(argument, 0));
    let mut buffer = Vec::new();
    rows.map_texts(|row, out| {
        let decimals = (argument < rows.argument_count()).then(|| decimals(row));
        write(row, &rounded(geometry(row)?, decimals, &mut buffer)?, out).map(|()| true)
    })
}
