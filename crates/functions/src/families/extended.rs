//! PostGIS's extended text and bytes. Planning gives the SRID to a function that stands in.

use quadlake_geometry::wkb::{Dimensions, Kind};

use super::crs::in_planning;
use super::encodings::with_decimals;
use crate::algorithm::text::extended::{write_wkb, write_wkt};
use crate::framework::Parameter::{Geometry, Integer};
use crate::framework::{Declaration, Family, Function, Returns};

pub(super) static FAMILY: Family = Family {
    title: "Text and binary with an SRID",
    functions: &[&AS_EWKT, &AS_EWKB, &AS_HEX],
};

pub(crate) static AS_EWKT: Function = Function {
    declaration: Declaration {
        name: "ST_AsEWKT",
        parameters: &[("geom", Geometry), ("decimals", Integer)],
        optional: 1,
        returns: Returns::Text,
        about: "The WKT of `geom` in PostGIS's own form, after its SRID if it has one.",
        example: (
            "ST_AsEWKT(ST_PointZ(1, 2, 3, 4326))",
            "SRID=4326;POINT(1 2 3)",
        ),
        ..Declaration::DEFAULT
    },
    kernel: in_planning,
};

pub(crate) static AS_EWKB: Function = Function {
    declaration: Declaration {
        name: "ST_AsEWKB",
        returns: Returns::Binary,
        about: "The little-endian WKB of `geom` in PostGIS's own form, with its SRID if it has \
                one.",
        example: (
            "ST_AsEWKB(ST_Point(1, 2, 4326))",
            "0101000020e6100000000000000000f03f0000000000000040",
        ),
        ..Declaration::DEFAULT
    },
    kernel: in_planning,
};

pub(crate) static AS_HEX: Function = Function {
    declaration: Declaration {
        name: "ST_AsHEXEWKB",
        returns: Returns::Text,
        about: "The bytes of `ST_AsEWKB` in hexadecimal, as PostgreSQL's `COPY` takes them.",
        example: (
            "ST_AsHEXEWKB(ST_Point(1, 2, 4326))",
            "0101000020E6100000000000000000F03F0000000000000040",
        ),
        ..Declaration::DEFAULT
    },
    kernel: in_planning,
};

pub(crate) static KNOWN_EWKT: Function = Function {
    declaration: Declaration {
        name: "known_ewkt",
        parameters: &[("geom", Geometry), ("srid", Integer), ("decimals", Integer)],
        optional: 1,
        returns: Returns::Text,
        ..Declaration::DEFAULT
    },
    kernel: |rows| {
        let srid = rows.integer_or(1, 0);
        with_decimals(rows, 2, |row, geometry, out| {
            write_wkt(geometry, srid(row) as i32, out);
            Ok(())
        })
    },
};

pub(crate) static KNOWN_EWKB: Function = Function {
    declaration: Declaration {
        name: "known_ewkb",
        parameters: &[("geom", Geometry), ("srid", Integer)],
        returns: Returns::Binary,
        ..Declaration::DEFAULT
    },
    kernel: |rows| {
        let srid = rows.integer_or(1, 0);
        rows.edit_unless(
            |row, geometry| {
                srid(row) == 0
                    && geometry.dimensions() == Dimensions::Xy
                    && geometry.kind() != Kind::GeometryCollection
            },
            |row, geometry, out| {
                write_wkb(geometry, srid(row) as i32, out);
                Ok(())
            },
        )
    },
};

pub(crate) static KNOWN_HEX: Function = Function {
    declaration: Declaration {
        name: "known_hexewkb",
        parameters: &[("geom", Geometry), ("srid", Integer)],
        returns: Returns::Text,
        ..Declaration::DEFAULT
    },
    kernel: |rows| {
        let (geometry, srid) = (rows.geometry(0), rows.integer_or(1, 0));
        let mut bytes = Vec::new();
        rows.map_texts(|row, out| {
            bytes.clear();
            write_wkb(&geometry(row)?, srid(row) as i32, &mut bytes);
            let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
            out.extend(digits.map(|digit| char::from(b"0123456789ABCDEF"[usize::from(digit)])));
            Ok(true)
        })
    },
};
