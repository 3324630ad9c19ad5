//! Geometries to and from text and bytes.

use datafusion::common::ScalarValue;
use quadlake_geometry::field::GeometryType;
use quadlake_geometry::wkb::{self, Wkb};
use quadlake_geometry::{geojson, wkt};

use crate::framework::Parameter::{Binary, Srid, Text};
use crate::framework::{Declaration, Family, Function, Outcome, Returns, Rows, geometry_type};

pub(super) static FAMILY: Family = Family {
    title: "Text and binary",
    functions: &[
        &FROM_TEXT,
        &FROM_WKB,
        &Function {
            declaration: Declaration {
                name: "ST_AsText",
                aliases: &["ST_AsWKT"],
                returns: Returns::Text,
                about: "The WKT of `geom`, with the fewest digits that read back exactly.",
                example: ("ST_AsText(ST_Point(0.1, 2))", "POINT(0.1 2)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                rows.describe(|geometry, out| {
                    wkt::write(geometry, out);
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_AsGeoJSON",
                returns: Returns::Text,
                about: "The GeoJSON geometry object of `geom`, with its coordinates as they are, \
                        and without M.",
                example: (
                    "ST_AsGeoJSON('POINT(1 2.5)')",
                    r#"{"type":"Point","coordinates":[1.0,2.5]}"#,
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let mut json = Vec::new();
                rows.describe(|geometry, out| {
                    json.clear();
                    geojson::write(geometry, &mut json)?;
                    out.push_str(str::from_utf8(&json)?);
                    Ok(())
                })
            },
        },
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
    ],
};

pub(crate) static FROM_TEXT: Function = Function {
    declaration: Declaration {
        name: "ST_GeomFromText",
        aliases: &["ST_GeometryFromText", "ST_GeomFromWKT", "ST_GeomFromEWKT"],
        parameters: &[("wkt", Text), ("srid", Srid)],
        optional: 1,
        returns: Returns::GeometryOf(embedded_type),
        about: "Reads WKT or EWKT. An SRID inside the text counts only if the text is a constant.",
        example: ("ST_GeomFromText('POINT M (1 2 3)')", "POINT M (1 2 3)"),
        ..Declaration::DEFAULT
    },
    kernel: |rows| {
        let text = rows.text(0);
        rows.map_geometries(|row, out| Ok(wkt::parse(text(row), out).map(drop)?))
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
        rows.transform(|geometry, out| {
            wkb::normalize(geometry, out);
            Ok(())
        })
    },
};

/// The type that constant EWKT or EWKB gives itself. What cannot be read fails when it is run.
fn embedded_type(constants: &[Option<&ScalarValue>]) -> Outcome<GeometryType> {
    use ScalarValue::{Binary, BinaryView, LargeBinary};
    let srid = match constants[0] {
        Some(Binary(Some(bytes)) | LargeBinary(Some(bytes)) | BinaryView(Some(bytes))) => {
            Wkb::parse(bytes).ok().and_then(|wkb| wkb.srid())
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

fn split_srid(ewkt: &str) -> Option<(&str, &str)> {
    ewkt.split_once(';')
}
