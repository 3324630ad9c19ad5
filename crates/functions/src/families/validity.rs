//! Finding and mending geometries that break the rules of Simple Features.

use std::fmt::Write;

use quadlake_geometry::wkb::Kind;

use super::properties::TEST;
use crate::algorithm::members::{expect, is_closed};
use crate::algorithm::repair::make_valid;
use crate::algorithm::segments::Segments;
use crate::algorithm::validity::{is_simple, validate};
use crate::framework::Parameter::Geometry;
use crate::framework::{Declaration, Family, Function, Returns};

pub(super) static FAMILY: Family = Family {
    title: "Validity",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "ST_IsValid",
                planar: true,
                about: "Whether `geom` is valid: its coordinates are finite, and its rings are \
                        closed, cross nothing and leave each interior in one piece.",
                example: ("ST_IsValid('POLYGON((0 0,2 2,2 0,0 2,0 0))')", "false"),
                ..TEST
            },
            kernel: |rows| {
                let mut segments = Segments::default();
                rows.test(|geometry| validate(geometry, &mut segments).is_ok())
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_IsValidReason",
                returns: Returns::Text,
                about: "`Valid Geometry`, or a flaw of `geom` and where it is.",
                example: (
                    "ST_IsValidReason('POLYGON((0 0,2 2,2 0,0 2,0 0))')",
                    "Self-intersection[1 1]",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let mut segments = Segments::default();
                rows.describe(|geometry, out| {
                    Ok(match validate(geometry, &mut segments) {
                        Ok(()) => out.write_str("Valid Geometry"),
                        Err((flaw, place)) => write!(out, "{flaw}[{} {}]", place.x, place.y),
                    }?)
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_IsSimple",
                planar: true,
                about: "Whether no point repeats, no ring meets itself, and lines meet only at \
                        their ends.",
                example: ("ST_IsSimple('LINESTRING(0 0,2 2,2 0,0 2)')", "false"),
                ..TEST
            },
            kernel: |rows| {
                let mut segments = Segments::default();
                rows.test(|geometry| is_simple(geometry, &mut segments))
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_IsRing",
                parameters: &[("line", Geometry)],
                planar: true,
                about: "Whether a line is closed and simple.",
                example: ("ST_IsRing('LINESTRING(0 0,1 0,1 1,0 0)')", "true"),
                ..TEST
            },
            kernel: |rows| {
                let (line, mut segments) = (rows.geometry(0), Segments::default());
                rows.map_booleans(|row| {
                    let line = line(row)?;
                    if !line.is_empty() {
                        expect(&line, Kind::LineString)?;
                    }
                    Ok(is_closed(&line) && is_simple(&line, &mut segments))
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_MakeValid",
                about: "A valid geometry with all the vertices of `geom`, by PostGIS's linework \
                        method. What bounds no area becomes a line or a point. A valid geometry \
                        is unchanged.",
                example: (
                    "ST_Area(ST_MakeValid('POLYGON((0 0,2 2,2 0,0 2,0 0))'))",
                    "2.0",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let [mut checked, mut repaired] = <[Segments; 2]>::default();
                rows.edit_unless(
                    |_, geometry| validate(geometry, &mut checked).is_ok(),
                    |_, geometry, out| make_valid(geometry, &mut repaired, out),
                )
            },
        },
    ],
};
