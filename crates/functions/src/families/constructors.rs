//! Geometries made from numbers and from other geometries.

use arrow::array::ArrayRef;
use quadlake_geometry::Bbox;
use quadlake_geometry::wkb::{Dimensions, Kind, Position, Wkb, Writer, point_bytes};

use crate::algorithm::line::write_line;
use crate::algorithm::members::{
    common_dimensions, expect, is_closed, multiple, vertex_of, vertices_of, write_collection,
};
use crate::algorithm::memory::check_memory;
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
        &Function {
            declaration: Declaration {
                name: "ST_PointZ",
                parameters: &[("x", Double), ("y", Double), ("z", Double), ("srid", Srid)],
                optional: 1,
                about: "A point with a height.",
                example: ("ST_PointZ(1, 2, 3)", "POINT Z (1 2 3)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| points(rows, Dimensions::Xyz),
        },
        &Function {
            declaration: Declaration {
                name: "ST_PointM",
                aliases: &["ST_MakePointM"],
                parameters: &[("x", Double), ("y", Double), ("m", Double), ("srid", Srid)],
                optional: 1,
                about: "A point with a measure.",
                example: ("ST_PointM(1, 2, 3)", "POINT M (1 2 3)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| points(rows, Dimensions::Xym),
        },
        &Function {
            declaration: Declaration {
                name: "ST_PointZM",
                parameters: &[
                    ("x", Double),
                    ("y", Double),
                    ("z", Double),
                    ("m", Double),
                    ("srid", Srid),
                ],
                optional: 1,
                about: "A point with a height and a measure.",
                example: ("ST_PointZM(1, 2, 3, 4)", "POINT ZM (1 2 3 4)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| points(rows, Dimensions::Xyzm),
        },
        &Function {
            declaration: Declaration {
                name: "ST_MakeBox2D",
                parameters: &[("low", Geometry), ("high", Geometry)],
                about: "The rectangle that has two points as opposite corners.",
                example: (
                    "ST_MakeBox2D('POINT(0 0)', 'POINT(2 1)')",
                    "POLYGON((0 0,0 1,2 1,2 0,0 0))",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                rows.combine(|low, high, out| {
                    let corners = vertex_of(low)?
                        .zip(vertex_of(high)?)
                        .ok_or("a corner is empty")?;
                    Writer::new(out, Dimensions::Xy)
                        .rectangle(&Bbox::of([corners.0.xy(), corners.1.xy()]));
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_LineFromMultiPoint",
                about: "The line through the points of a multipoint.",
                example: (
                    "ST_LineFromMultiPoint('MULTIPOINT(0 0,1 2)')",
                    "LINESTRING(0 0,1 2)",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let mut vertices = Vec::new();
                rows.transform(|points, out| {
                    expect(points, Kind::MultiPoint)?;
                    write_line(&[*points], &mut vertices, out)
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_MakePolygon",
                parameters: &[("shell", Geometry), ("hole", Geometry)],
                optional: 1,
                repeats: true,
                about: "The polygon inside a closed line, with any number of closed lines as \
                        holes.",
                example: (
                    "ST_MakePolygon('LINESTRING(0 0,3 0,0 4,0 0)')",
                    "POLYGON((0 0,3 0,0 4,0 0))",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| match rows.argument_count() {
                1 => rows.transform(|shell, out| polygon(&[*shell], out)),
                _ => of_all(rows, polygon),
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_Polygon",
                parameters: &[("shell", Geometry), ("srid", Srid)],
                about: "The polygon inside a closed line, declared to be in a CRS.",
                example: (
                    "ST_Polygon('LINESTRING(0 0,3 0,0 4,0 0)', 4326)",
                    "POLYGON((0 0,3 0,0 4,0 0))",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| rows.transform(|shell, out| polygon(&[*shell], out)),
        },
        &COLLECT,
    ],
};

pub(crate) static MAKE_LINE: Function = Function {
    declaration: Declaration {
        name: "ST_MakeLine",
        parameters: &[("a", Geometry), ("b", Geometry)],
        optional: 1,
        repeats: true,
        takes_nulls: true,
        about: "The line through the vertices of points, lines or multiples of them, given as \
                arguments or as an `ARRAY`. A Z or M that only some have is 0 in the others.",
        example: (
            "ST_MakeLine('POINT(0 0)', 'LINESTRING(0 0,1 2)')",
            "LINESTRING(0 0,1 2)",
        ),
        ..Declaration::DEFAULT
    },
    kernel: |rows| {
        let mut vertices = Vec::new();
        of_list(rows, |all, out| write_line(all, &mut vertices, out))
    },
};

fn points(rows: &Rows, dimensions: Dimensions) -> Outcome<ArrayRef> {
    if dimensions == Dimensions::Xy {
        let (x, y) = (rows.double(0), rows.double(1));
        return rows.map_arrays(|row| point_bytes((x(row), y(row)).into()));
    }
    // The writer ignores the ordinates that its dimensions lack.
    let last = dimensions.size() - 1;
    let [x, y, z, m] = [0, 1, last.min(2), last].map(|argument| rows.double(argument));
    rows.map_geometries(|row, out| {
        let (x, y, z, m) = (x(row), y(row), z(row), m(row));
        Writer::new(out, dimensions).point(Position { x, y, z, m });
        Ok(())
    })
}

pub(crate) static COLLECT: Function = Function {
    declaration: Declaration {
        name: "ST_Collect",
        parameters: &[("a", Geometry), ("b", Geometry)],
        optional: 1,
        repeats: true,
        takes_nulls: true,
        about: "Gathers its arguments, or the items of an `ARRAY`, as the aggregate of this name \
                gathers rows. If only one of several is not NULL, it gives that one.",
        example: (
            "ST_Collect('POINT(1 2)', 'POINT(3 4)')",
            "MULTIPOINT((1 2),(3 4))",
        ),
        ..Declaration::DEFAULT
    },
    kernel: |rows| {
        of_all(rows, |all, out| {
            match all {
                [] => {}
                [only] if rows.argument_count() > 1 => out.extend(only.bytes()),
                [first, ..] => {
                    let are_alike = all.iter().all(|other| other.kind() == first.kind());
                    let kind = if are_alike {
                        multiple(first.kind())
                    } else {
                        Kind::GeometryCollection
                    };
                    write_collection(kind, common_dimensions(all)?, all, out);
                }
            }
            Ok(())
        })
    },
};

/// A geometry of each row's arguments, which are all geometries, without those that are NULL.
fn of_all(
    rows: &Rows,
    mut write: impl FnMut(&[Wkb<'_>], &mut Vec<u8>) -> Outcome<()>,
) -> Outcome<ArrayRef> {
    let arguments: Vec<_> = (0..rows.argument_count())
        .map(|argument| rows.geometry(argument))
        .collect();
    let mut all = Vec::new();
    rows.map_geometries(|row, out| {
        all.clear();
        for (argument, geometry) in arguments.iter().enumerate() {
            if !rows.is_null(argument, row) {
                all.push(geometry(row)?);
            }
        }
        check_memory(all.iter().map(|one| one.bytes().len()).sum())?;
        write(&all, out)
    })
}

/// Like [`of_all`], where PostGIS skips the NULLs of an array, but gives NULL for one of a pair.
pub(super) fn of_list(
    rows: &Rows,
    mut write: impl FnMut(&[Wkb<'_>], &mut Vec<u8>) -> Outcome<()>,
) -> Outcome<ArrayRef> {
    let least = if rows.argument_count() == 2 { 2 } else { 1 };
    if least == 2 && !rows.has_nulls(0) && !rows.has_nulls(1) {
        return rows.combine(|a, b, out| write(&[*a, *b], out));
    }
    of_all(rows, |all, out| {
        if all.len() < least {
            Ok(())
        } else {
            write(all, out)
        }
    })
}

fn polygon(rings: &[Wkb<'_>], out: &mut Vec<u8>) -> Outcome<()> {
    let mut writer = Writer::new(out, common_dimensions(rings)?);
    writer.polygon(rings.len());
    for ring in rings {
        match vertices_of(ring)? {
            vertices if vertices.len() >= 4 && is_closed(ring) => writer.sequence(&vertices),
            _ => {
                return Err(
                    "a ring needs four or more vertices, and must end where it starts".into(),
                );
            }
        }
    }
    Ok(())
}
