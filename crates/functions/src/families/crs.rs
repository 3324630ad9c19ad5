//! The coordinate reference system of a column.

use arrow::array::ArrayRef;
use quadlake_geometry::crs::TransformError;

use crate::algorithm::projection::transform_between;
use crate::framework::Parameter::{Double, Geometry, Integer, Srid, Text};
use crate::framework::{Declaration, Family, Function, Outcome, Returns, Rows};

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
        &TRANSFORM,
        &TRANSFORM_APPROX,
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
    kernel: in_planning,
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

pub(crate) static TRANSFORM: Function = Function {
    declaration: Declaration {
        name: "ST_Transform",
        parameters: &[("geom", Geometry), ("srid", Srid), ("to", Srid)],
        optional: 1,
        about: "The geometry in the CRS `srid`; or, given two, from the first in the second. Z \
                and M are unchanged. It is an error where the best datum shift needs a grid, \
                and outside the areas of all shifts.",
        example: (
            "round(ST_X(ST_Transform(ST_Point(10, 50, 4326), 3857)))",
            "1113195.0",
        ),
        ..Declaration::PLANAR
    },
    kernel: in_planning,
};

pub(crate) static TRANSFORM_APPROX: Function = Function {
    declaration: Declaration {
        name: "ST_TransformApprox",
        parameters: &[("geom", Geometry), ("srid", Srid), ("metres", Double)],
        about: "Like `ST_Transform`, but accepts a datum shift with no grid if it is right to \
                `metres`. PostGIS has no such function: it accepts any.",
        example: (
            "round(ST_X(ST_TransformApprox(ST_Point(-0.1276, 51.5072, 4326), 27700, 2)))",
            "530043.0",
        ),
        ..Declaration::PLANAR
    },
    kernel: in_planning,
};

pub(crate) static REPROJECT: Function = Function {
    declaration: Declaration {
        name: "ST_Transform_Between",
        parameters: &[
            ("geom", Geometry),
            ("from", Text),
            ("to", Srid),
            ("metres", Double),
        ],
        ..Declaration::DEFAULT
    },
    kernel: |rows| {
        let transform = transform_between(rows.text(1)(0), rows.text(2)(0))?;
        let accepted = rows.double(3);
        rows.edit_each_once(rows.is_constant(3), |row, geometry, out| {
            let outcome = transform.wkb(geometry, accepted(row), out);
            outcome.map_err(|error| with_advice(&error).into())
        })
    },
};

/// The kernel of a function that planning puts another in the place of.
pub(crate) fn in_planning(_: &Rows) -> Outcome<ArrayRef> {
    Err("it is answered in planning, and cannot be run".into())
}

fn with_advice(error: &TransformError) -> String {
    let metres = match error {
        TransformError::NeedsGrid { metres, .. } if metres.is_finite() => metres.to_string(),
        TransformError::NeedsGrid { .. }
        | TransformError::NoShift(..)
        | TransformError::OutsideArea { .. } => "'Infinity'::double".into(),
        _ => return error.to_string(),
    };
    format!("{error}; to accept that, use ST_TransformApprox(geom, srid, {metres})")
}
