//! Geohashes, encoded polylines and SVG.

use arrow::array::ArrayRef;
use quadlake_geometry::Bbox;
use quadlake_geometry::wkb::{Dimensions, Kind, Writer};

use super::encodings::with_decimals;
use crate::algorithm::members::expect;
use crate::algorithm::text::{geohash, polyline, svg};
use crate::framework::Parameter::{Geometry, Integer, Text};
use crate::framework::geometry_type;
use crate::framework::{Declaration, Family, Function, Outcome, Returns, Rows};

pub(super) static FAMILY: Family = Family {
    title: "Other notations",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "ST_GeoHash",
                parameters: &[("geom", Geometry), ("length", Integer)],
                optional: 1,
                returns: Returns::Text,
                about: "The geohash of the centre of the box of `geom`; by default as long as \
                        its cell holds the whole box, up to 20 letters. NULL if `geom` is empty.",
                example: ("ST_GeoHash('POINT(2.35 48.86)', 5)", "u09tv"),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let (geometry, length) = (rows.geometry(0), rows.integer_or(1, 0));
                rows.map_texts(|row, out| match geometry(row)?.bbox() {
                    bbox if bbox.is_empty() => Ok(false),
                    bbox => geohash::write(&bbox, length(row).max(0) as usize, out).map(|()| true),
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_GeomFromGeoHash",
                aliases: &["ST_Box2dFromGeoHash"],
                parameters: &[("hash", Text), ("length", Integer)],
                optional: 1,
                about: "The cell of a geohash, or of its first `length` letters.",
                example: (
                    "ST_GeomFromGeoHash('u')",
                    "POLYGON((0 45,0 90,45 90,45 45,0 45))",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| from_geohash(rows, |cell, mut writer| writer.rectangle(&cell)),
        },
        &Function {
            declaration: Declaration {
                name: "ST_PointFromGeoHash",
                parameters: &[("hash", Text), ("length", Integer)],
                optional: 1,
                about: "The centre of the cell of a geohash.",
                example: ("ST_PointFromGeoHash('u')", "POINT(22.5 67.5)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| from_geohash(rows, |cell, mut writer| writer.point(cell.centre())),
        },
        &Function {
            declaration: Declaration {
                name: "ST_AsEncodedPolyline",
                parameters: &[("geom", Geometry), ("decimals", Integer)],
                optional: 1,
                returns: Returns::Text,
                in_degrees: true,
                about: "A line or multipoint as Google's encoded polyline, with 5 decimals by \
                        default.",
                example: (
                    "ST_AsEncodedPolyline('SRID=4326;LINESTRING(-120.2 38.5,-120.95 40.7)')",
                    "_p~iF~ps|U_ulLnnqC",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let (geometry, decimals) = (rows.geometry(0), rows.integer_or(1, 5));
                let mut vertices = Vec::new();
                rows.map_texts(|row, out| {
                    let geometry = geometry(row)?;
                    if geometry.kind() != Kind::MultiPoint {
                        expect(&geometry, Kind::LineString)?;
                    }
                    geometry.for_each_sequence(|_, path| path.append_to(&mut vertices));
                    polyline::write(vertices.drain(..), polyline::scale(decimals(row))?, out);
                    Ok(true)
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_LineFromEncodedPolyline",
                parameters: &[("polyline", Text), ("decimals", Integer)],
                optional: 1,
                returns: Returns::Retyped(|_| geometry_type(4326)),
                about: "Reads an encoded polyline, as EPSG:4326.",
                example: (
                    "ST_LineFromEncodedPolyline('_p~iF~ps|U_ulLnnqC')",
                    "LINESTRING(-120.2 38.5,-120.95 40.7)",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let (text, decimals) = (rows.text(0), rows.integer_or(1, 5));
                rows.map_geometries(|row, out| {
                    let vertices = polyline::parse(text(row), polyline::scale(decimals(row))?)?;
                    Writer::new(out, Dimensions::Xy).line_string(vertices);
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_AsSVG",
                parameters: &[
                    ("geom", Geometry),
                    ("relative", Integer),
                    ("decimals", Integer),
                ],
                optional: 2,
                returns: Returns::Text,
                about: "SVG path data, or for a point the attributes of a circle, with y \
                        negated. `relative` must be 0.",
                example: ("ST_AsSVG('LINESTRING(0 0,1 2)')", "M 0 0 L 1 -2"),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let relative = rows.integer_or(1, 0);
                with_decimals(rows, 2, |row, geometry, out| {
                    svg::write(geometry, out);
                    if relative(row) == 0 {
                        Ok(())
                    } else {
                        Err("only absolute moves are written; `relative` must be 0".into())
                    }
                })
            },
        },
    ],
};

fn from_geohash(rows: &Rows, write: impl Fn(Bbox, Writer<'_>)) -> Outcome<ArrayRef> {
    let (hash, length) = (rows.text(0), rows.integer_or(1, -1));
    rows.map_geometries(|row, out| {
        let length = usize::try_from(length(row)).unwrap_or(usize::MAX);
        write(
            geohash::cell(hash(row), length)?,
            Writer::new(out, Dimensions::Xy),
        );
        Ok(())
    })
}
