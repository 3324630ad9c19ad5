//! The same shape, with other ordinates or in another order.

use arrow::array::ArrayRef;
use quadlake_geometry::wkb::{Dimensions, Kind, Position, Role, map_vertices};

use crate::algorithm::measure::ring_area;
use crate::algorithm::normalize::normalize;
use crate::algorithm::paths::{Editor, filled, is_ring, reverse};
use crate::framework::Parameter::{Double, Geometry, Text};
use crate::framework::{Declaration, Family, Function, Outcome, Rows};

pub(super) static FAMILY: Family = Family {
    title: "Dimensions and order",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "ST_Force2D",
                about: "`geom` without Z and M.",
                example: ("ST_Force2D('POINT Z (1 2 3)')", "POINT(1 2)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| force(rows, Dimensions::Xy),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Force3D",
                aliases: &["ST_Force3DZ"],
                parameters: &[("geom", Geometry), ("z", Double)],
                optional: 1,
                about: "`geom` with Z and without M. A missing Z becomes `z`, or 0.",
                example: ("ST_Force3D('POINT(1 2)', 3)", "POINT Z (1 2 3)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| force(rows, Dimensions::Xyz),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Force3DM",
                parameters: &[("geom", Geometry), ("m", Double)],
                optional: 1,
                about: "`geom` with M and without Z. A missing M becomes `m`, or 0.",
                example: ("ST_Force3DM('POINT Z (1 2 3)')", "POINT M (1 2 0)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| force(rows, Dimensions::Xym),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Force4D",
                parameters: &[("geom", Geometry), ("z", Double), ("m", Double)],
                optional: 2,
                about: "`geom` with Z and M. Those that are missing become `z` and `m`, or 0.",
                example: ("ST_Force4D('POINT M (1 2 4)', 3)", "POINT ZM (1 2 3 4)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| force(rows, Dimensions::Xyzm),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Reverse",
                about: "`geom` with each line and ring running the other way.",
                example: ("ST_Reverse('LINESTRING(1 2,3 4)')", "LINESTRING(3 4,1 2)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| rows.rewrite(|_, geometry, out| reverse(geometry, out)),
        },
        &Function {
            declaration: Declaration {
                name: "ST_ForcePolygonCW",
                aliases: &["ST_ForceRHR"],
                about: "`geom` with shells clockwise, and holes the other way.",
                example: (
                    "ST_ForcePolygonCW('POLYGON((0 0,3 0,0 4,0 0))')",
                    "POLYGON((0 0,0 4,3 0,0 0))",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| wind(rows, true),
        },
        &Function {
            declaration: Declaration {
                name: "ST_ForcePolygonCCW",
                about: "`geom` with shells counter-clockwise, and holes the other way.",
                example: (
                    "ST_ForcePolygonCCW('POLYGON((0 0,0 4,3 0,0 0))')",
                    "POLYGON((0 0,3 0,0 4,0 0))",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| wind(rows, false),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Normalize",
                about: "`geom` with its vertices, rings and parts in a standard order.",
                example: (
                    "ST_Normalize('POLYGON((3 0,0 4,0 0,3 0))')",
                    "POLYGON((0 0,0 4,3 0,0 0))",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                rows.edit_unless(
                    |_, geometry| geometry.kind() == Kind::Point,
                    |_, geometry, out| normalize(geometry, out),
                )
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_FlipCoordinates",
                about: "`geom` with x and y swapped.",
                example: ("ST_FlipCoordinates('POINT(1 2)')", "POINT(2 1)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                rows.rewrite(|_, geometry, out| {
                    map_vertices(geometry, geometry.dimensions(), out, &mut |vertex| {
                        Position {
                            x: vertex.y,
                            y: vertex.x,
                            ..vertex
                        }
                    })
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_SwapOrdinates",
                parameters: &[("geom", Geometry), ("pair", Text)],
                about: "`geom` with two of its ordinates swapped, such as `'xz'`.",
                example: (
                    "ST_SwapOrdinates('POINT Z (1 2 3)', 'xz')",
                    "POINT Z (3 2 1)",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let pair = rows.text(1);
                rows.edit(|row, geometry, out| {
                    let has = geometry.dimensions();
                    let index = |name: u8| {
                        "xyzm"
                            .find(char::from(name.to_ascii_lowercase()))
                            .filter(|&index| [true, true, has.has_z(), has.has_m()][index])
                    };
                    let indexes = <[u8; 2]>::try_from(pair(row).as_bytes())
                        .ok()
                        .and_then(|[a, b]| index(a).zip(index(b)));
                    let (a, b) = indexes.ok_or_else(|| {
                        format!(
                            "`{}` does not name two ordinates that the geometry has",
                            pair(row)
                        )
                    })?;
                    map_vertices(geometry, has, out, &mut |Position { x, y, z, m }| {
                        let mut ordinates = [x, y, z, m];
                        ordinates.swap(a, b);
                        let [x, y, z, m] = ordinates;
                        Position { x, y, z, m }
                    });
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_ShiftLongitude",
                about: "Adds 360 to each x below 0, and takes it from each above 180.",
                example: ("ST_ShiftLongitude('POINT(-170 5)')", "POINT(190 5)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                rows.rewrite(|_, geometry, out| {
                    map_vertices(geometry, geometry.dimensions(), out, &mut |vertex| {
                        let turns = i8::from(vertex.x < 0.0) - i8::from(vertex.x > 180.0);
                        Position {
                            x: vertex.x + 360.0 * f64::from(turns),
                            ..vertex
                        }
                    })
                })
            },
        },
    ],
};

fn force(rows: &Rows, dimensions: Dimensions) -> Outcome<ArrayRef> {
    let (z, m) = (
        rows.double_or(1, 0.0),
        rows.double_or(1 + usize::from(dimensions.has_z()), 0.0),
    );
    rows.edit_unless(
        |_, geometry| geometry.dimensions() == dimensions && !geometry.kind().is_collection(),
        |row, geometry, out| {
            let (own, z, m) = (geometry.dimensions(), z(row), m(row));
            map_vertices(geometry, dimensions, out, &mut |vertex| {
                filled(vertex, own, z, m)
            });
            Ok(())
        },
    )
}

fn wind(rows: &Rows, clockwise: bool) -> Outcome<ArrayRef> {
    let mut editor = Editor::default();
    rows.transform(|geometry, out| {
        editor.rewrite(geometry, out, |role, path| {
            let is_clockwise = || ring_area(path.iter().map(Position::xy)) < 0.0;
            if is_ring(role) && is_clockwise() != (clockwise == (role == Role::Shell)) {
                path.reverse();
            }
        })
    })
}
