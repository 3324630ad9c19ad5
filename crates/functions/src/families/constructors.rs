//! Geometries made from numbers and from other geometries.

use arrow::array::ArrayRef;
use quadlake_geometry::Bbox;
use quadlake_geometry::wkb::{Dimensions, Position, Wkb, Writer};

use crate::algorithm::line::join_vertices;
use crate::framework::Parameter::{Double, Geometry, Srid};
use crate::framework::{Declaration, Family, Function, Outcome, Rows};

pub(super) static FAMILY: Family = Family {
    title: "Constructors",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "ST_Point",
                parameters: &[("x", Double), ("y", Double), ("srid", Srid)],
                optional: 1,
                about: "A point. `x` is the longitude or easting.",
                example: ("ST_Point(2.35, 48.86, 4326)", "POINT(2.35 48.86)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| points(rows, Dimensions::Xy),
        },
        &Function {
            declaration: Declaration {
                name: "ST_MakePoint",
                parameters: &[("x", Double), ("y", Double), ("z", Double), ("m", Double)],
                optional: 2,
                about: "A point, with a height and a measure if they are given.",
                example: ("ST_MakePoint(1, 2, 3)", "POINT Z (1 2 3)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let count = rows.argument_count();
                points(rows, Dimensions::new(count > 2, count > 3))
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_MakeEnvelope",
                parameters: &[
                    ("xmin", Double),
                    ("ymin", Double),
                    ("xmax", Double),
                    ("ymax", Double),
                    ("srid", Srid),
                ],
                optional: 1,
                about: "A rectangle.",
                example: (
                    "ST_MakeEnvelope(0, 0, 2, 1)",
                    "POLYGON((0 0,0 1,2 1,2 0,0 0))",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let [xmin, ymin, xmax, ymax] = [0, 1, 2, 3].map(|argument| rows.double(argument));
                rows.map_geometries(|row, out| {
                    let bbox = Bbox::new(xmin(row), ymin(row), xmax(row), ymax(row));
                    Writer::new(out, Dimensions::Xy).rectangle(&bbox);
                    Ok(())
                })
            },
        },
        &MAKE_LINE,
    ],
};

pub(crate) static MAKE_LINE: Function = Function {
    declaration: Declaration {
        name: "ST_MakeLine",
        parameters: &[("a", Geometry), ("b", Geometry)],
        about: "The line through the vertices of `a` and then of `b`, which are points, lines or \
                multiples of them. A Z or M that only one has is 0 in the other.",
        example: (
            "ST_MakeLine('POINT(0 0)', 'LINESTRING(0 0,1 2)')",
            "LINESTRING(0 0,1 2)",
        ),
        ..Declaration::DEFAULT
    },
    kernel: |rows| {
        let (a, b) = (rows.bytes(0), rows.bytes(1));
        let mut vertices = Vec::new();
        rows.map_geometries(|row, out| {
            let ends = [Wkb::parse(a(row))?, Wkb::parse(b(row))?];
            let dimensions = join_vertices(&ends, &mut vertices)?;
            Writer::new(out, dimensions).line_string(vertices.iter().copied());
            Ok(())
        })
    },
};

fn points(rows: &Rows, dimensions: Dimensions) -> Outcome<ArrayRef> {
    // The writer ignores the ordinates that its dimensions lack.
    let [x, y, z, m] = [0, 1, 2, 3].map(|argument| rows.double(argument % dimensions.size()));
    rows.map_geometries(|row, out| {
        let (x, y, z, m) = (x(row), y(row), z(row), m(row));
        Writer::new(out, dimensions).point(Position { x, y, z, m });
        Ok(())
    })
}
