//! The coordinate reference system of a column.

use crate::framework::Parameter::{Geometry, Integer, Srid};
use crate::framework::{Declaration, Family, Function, Returns, Rows};

pub(super) static FAMILY: Family = Family {
    title: "Coordinate systems",
    functions: &[
        &SRID,
        &Function {
            declaration: Declaration {
                name: "ST_SetSRID",
                parameters: &[("geom", Geometry), ("srid", Srid)],
                about: "The same coordinates, declared to be in another CRS; 0 is an unknown one.",
                example: ("ST_SRID(ST_SetSRID('POINT(1 2)', 'EPSG:3857'))", "3857"),
                ..Declaration::DEFAULT
            },
            kernel: Rows::unchanged,
        },
    ],
};

pub(crate) static SRID: Function = Function {
    declaration: Declaration {
        name: "ST_SRID",
        returns: Returns::Integer,
        about: "The EPSG code of the CRS of `geom`; 0 if the CRS is unknown or has no code.",
        example: ("ST_SRID(ST_Point(1, 2, 4326))", "4326"),
        ..Declaration::DEFAULT
    },
    kernel: |_| Err("it is answered in planning, and cannot be run".into()),
};

/// What planning turns `ST_SRID` into, because a worker's plan holds no CRSs.
pub(crate) static KNOWN_SRID: Function = Function {
    declaration: Declaration {
        name: "known_srid",
        parameters: &[("geom", Geometry), ("srid", Integer)],
        returns: Returns::Integer,
        ..Declaration::DEFAULT
    },
    kernel: |rows| {
        let srid = rows.integer_or(1, 0);
        rows.map_integers(|row| Ok(srid(row).try_into().ok()))
    },
};
