//! Geographies, and measures in metres of geometries in degrees.

use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::{Edges, GeometryType};
use quadlake_geometry::wkb::Role;

use super::encodings::{FROM_TEXT, FROM_WKB};
use super::geography::{METRES, sum};
use crate::algorithm::globe::Earth;
use crate::algorithm::projection::check_degrees;
use crate::framework::Parameter::{Binary, Geometry, Text};
use crate::framework::{Declaration, Family, Function, Gap, Outcome, Returns, Rows};

pub(super) static FAMILY: Family = Family {
    title: "On the globe",
    functions: &[
        &GEOGRAPHY,
        &GEOMETRY,
        &Function {
            declaration: Declaration {
                name: "ST_GeogFromText",
                aliases: &["ST_GeographyFromText"],
                parameters: &[("wkt", Text)],
                returns: Returns::Retyped(geography_type),
                about: "Reads WKT as a geography in EPSG:4326.",
                example: ("ST_SRID(ST_GeogFromText('POINT(1 2)'))", "4326"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| (FROM_TEXT.kernel)(rows),
        },
        &Function {
            declaration: Declaration {
                name: "ST_GeogFromWKB",
                parameters: &[("wkb", Binary)],
                returns: Returns::Retyped(geography_type),
                about: "Reads WKB as a geography in EPSG:4326.",
                example: ("ST_GeogFromWKB(ST_AsBinary('POINT(1 2)'))", "POINT(1 2)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| (FROM_WKB.kernel)(rows),
        },
        &DISTANCE_SPHERE,
        &DISTANCE_SPHEROID,
        &Function {
            declaration: Declaration {
                name: "ST_LengthSpheroid",
                parameters: &[("geom", Geometry), ("spheroid", Text)],
                optional: 1,
                about: "The length in metres of the lines and rings of `geom`, on WGS 84 or the \
                        spheroid given, without heights.",
                example: (
                    "round(ST_LengthSpheroid('LINESTRING(0 0,1 0)'))",
                    "111319.0",
                ),
                ..METRES
            },
            kernel: |rows| {
                let given = spheroid(rows, 1)?;
                let earth = given.as_ref().unwrap_or(Earth::wgs84(true));
                sum(rows, |_, role, path| {
                    if role == Role::Point {
                        0.0
                    } else {
                        earth.length(path)
                    }
                })
            },
        },
    ],
};

pub(crate) static GEOGRAPHY: Function = Function {
    declaration: Declaration {
        name: "geography",
        returns: Returns::Retyped(geography_type),
        about: "The same coordinates, with edges that are great circles. Also written \
                `geom::geography`.",
        example: (
            "round(ST_Length(geography('LINESTRING(0 0,1 0)')))",
            "111319.0",
        ),
        ..Declaration::DEFAULT
    },
    kernel: Rows::unchanged,
};

pub(crate) static GEOMETRY: Function = Function {
    declaration: Declaration {
        name: "geometry",
        returns: Returns::Retyped(|own| Ok(GeometryType::planar(own.crs))),
        about: "The same coordinates, with straight edges. Also written `geom::geometry`.",
        example: (
            "ST_Length(geometry('LINESTRING(0 0,1 0)'::geography))",
            "1.0",
        ),
        ..Declaration::DEFAULT
    },
    kernel: Rows::unchanged,
};

pub(crate) static DISTANCE_SPHERE: Function = Function {
    declaration: Declaration {
        name: "ST_DistanceSphere",
        parameters: &[("a", Geometry), ("b", Geometry)],
        about: "The least distance in metres on a sphere of the Earth's mean radius; NULL if \
                either is empty.",
        example: (
            "round(ST_DistanceSphere('POINT(0 0)', 'POINT(1 0)'))",
            "111195.0",
        ),
        ..METRES
    },
    kernel: |rows| {
        let mut gap = Gap::new(rows);
        rows.map_doubles(|row| gap.metres(row, Earth::wgs84(false)))
    },
};

pub(crate) static DISTANCE_SPHEROID: Function = Function {
    declaration: Declaration {
        name: "ST_DistanceSpheroid",
        parameters: &[("a", Geometry), ("b", Geometry), ("spheroid", Text)],
        optional: 1,
        about: "The least distance in metres on WGS 84, or on a spheroid such as \
                `'SPHEROID[\"GRS 1980\",6378137,298.257222101]'`.",
        example: (
            "round(ST_DistanceSpheroid('POINT(0 0)', 'POINT(1 0)'))",
            "111319.0",
        ),
        ..METRES
    },
    kernel: |rows| {
        let (mut gap, given) = (Gap::new(rows), spheroid(rows, 2)?);
        rows.map_doubles(|row| gap.metres(row, given.as_ref().unwrap_or(Earth::wgs84(true))))
    },
};

fn geography_type(own: GeometryType) -> Outcome<GeometryType> {
    check_degrees(own.crs.as_ref())?;
    let edges = if own.edges == Edges::Planar {
        Edges::Spherical
    } else {
        own.edges
    };
    Ok(GeometryType {
        crs: own.crs.or(Some(Crs::WGS84)),
        edges,
    })
}

fn spheroid(rows: &Rows, argument: usize) -> Outcome<Option<Earth>> {
    match argument < rows.argument_count() {
        true if rows.is_constant(argument) => Earth::parse(rows.text(argument)(0)).map(Some),
        true => Err("the spheroid must be a constant".into()),
        false => Ok(None),
    }
}
