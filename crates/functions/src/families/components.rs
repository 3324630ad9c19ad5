//! The parts, rings and vertices of a geometry.

use arrow::array::ArrayRef;
use quadlake_geometry::wkb::{Coords, Kind, Position, Wkb, Writer};

use crate::algorithm::members::{
    boundary, expect, extract, homogenize, leaves, multiple, write_collection, write_path,
};
use crate::framework::Parameter::{Geometry, Integer};
use crate::framework::ViewWriter;
use crate::framework::{Declaration, Family, Function, Outcome, Returns, Rows};

pub(super) static FAMILY: Family = Family {
    title: "Parts",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "ST_GeometryN",
                parameters: &[("geom", Geometry), ("n", Integer)],
                about: "Part `n` of a collection, counted from 1. Any other geometry is its own \
                        first part.",
                example: ("ST_GeometryN('MULTIPOINT(1 2,3 4)', 2)", "POINT(3 4)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let n = rows.integer_or(1, 0);
                rows.pick(|row, geometry, _| {
                    Ok(match geometry.kind().is_collection() {
                        _ if geometry.is_empty() => None,
                        true => from_one(n(row)).and_then(|index| geometry.parts().nth(index)),
                        false => (n(row) == 1).then_some(*geometry),
                    })
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_PointN",
                parameters: &[("line", Geometry), ("n", Integer)],
                about: "Vertex `n` of a line, counted from 1, or from its end if negative; NULL \
                        for any other geometry.",
                example: ("ST_PointN('LINESTRING(1 2,3 4)', -1)", "POINT(3 4)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let n = rows.integer_or(1, 0);
                vertex(rows, |row, line| nth(line, n(row)))
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_StartPoint",
                about: "The first vertex of `geom`; NULL if it is empty.",
                example: ("ST_StartPoint('LINESTRING(1 2,3 4)')", "POINT(1 2)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                vertex(rows, |_, geometry| {
                    let mut first = None;
                    geometry.for_each_sequence(|_, path| {
                        first = first.or_else(|| path.positions().next())
                    });
                    first
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_EndPoint",
                parameters: &[("line", Geometry)],
                about: "The last vertex of a line; NULL for any other geometry.",
                example: ("ST_EndPoint('LINESTRING(1 2,3 4)')", "POINT(3 4)"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| vertex(rows, |_, line| nth(line, -1)),
        },
        &Function {
            declaration: Declaration {
                name: "ST_ExteriorRing",
                parameters: &[("polygon", Geometry)],
                about: "The shell of a polygon, as a line; NULL for any other geometry.",
                example: (
                    "ST_ExteriorRing('POLYGON((0 0,3 0,0 4,0 0))')",
                    "LINESTRING(0 0,3 0,0 4,0 0)",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                rows.rewrite(|_, polygon, out| {
                    if polygon.kind() == Kind::Polygon {
                        write_path(
                            &polygon.rings().next().unwrap_or(polygon.coords()),
                            polygon.dimensions(),
                            out,
                        );
                    }
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_InteriorRingN",
                parameters: &[("polygon", Geometry), ("n", Integer)],
                about: "Hole `n` of a polygon, counted from 1, as a line; NULL if there is none.",
                example: (
                    "ST_InteriorRingN('POLYGON((0 0,9 0,0 9,0 0),(1 1,1 2,2 1,1 1))', 1)",
                    "LINESTRING(1 1,1 2,2 1,1 1)",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let n = rows.integer_or(1, 0);
                rows.rewrite(|row, polygon, out| {
                    if let Some(hole) =
                        from_one(n(row)).and_then(|index| polygon.rings().nth(index + 1))
                    {
                        write_path(&hole, polygon.dimensions(), out);
                    }
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_Boundary",
                about: "The rings of polygons, and the points where an odd number of lines end.",
                example: (
                    "ST_Boundary('LINESTRING(1 2,3 4)')",
                    "MULTIPOINT((1 2),(3 4))",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| rows.transform(boundary),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Points",
                about: "A multipoint of all vertices, repeats included.",
                example: (
                    "ST_Points('LINESTRING(1 2,3 4)')",
                    "MULTIPOINT((1 2),(3 4))",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                rows.rewrite(|_, geometry, out| {
                    let mut writer = Writer::new(out, geometry.dimensions());
                    writer.collection(Kind::MultiPoint, geometry.vertex_count());
                    geometry.for_each_sequence(|_, path| {
                        path.positions().for_each(|point| writer.point(point))
                    });
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_Dump",
                returns: Returns::Geometries,
                about: "The points, lines and polygons of `geom`, at any depth.",
                example: (
                    "unnest(ST_Dump('MULTIPOINT(1 2,3 4)'))",
                    "POINT(1 2); POINT(3 4)",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let (geometry, source) = (rows.geometry(0), rows.source());
                rows.map_lists(|row, items| {
                    let geometry = geometry(row)?;
                    let mut share =
                        |part| items.append_or_share(source(row), |_| Ok(Some(Wkb::bytes(&part))));
                    match geometry.kind().is_collection() || geometry.is_empty() {
                        true => leaves(&geometry).into_iter().try_for_each(share),
                        false => share(geometry),
                    }
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_DumpPoints",
                returns: Returns::Geometries,
                about: "Each vertex as a point.",
                example: (
                    "unnest(ST_DumpPoints('LINESTRING(1 2,3 4)'))",
                    "POINT(1 2); POINT(3 4)",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                dump_paths(rows, |geometry, path, items| {
                    path.positions().try_for_each(|point| {
                        items.push(|out| Writer::new(out, geometry.dimensions()).point(point))
                    })
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_DumpSegments",
                returns: Returns::Geometries,
                about: "Each segment as a line.",
                example: (
                    "unnest(ST_DumpSegments('LINESTRING(0 0,1 0,1 1)'))",
                    "LINESTRING(0 0,1 0); LINESTRING(1 0,1 1)",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                dump_paths(rows, |geometry, path, items| {
                    let mut segments = path.positions().zip(path.positions().skip(1));
                    segments.try_for_each(|(a, b)| {
                        items
                            .push(|out| Writer::new(out, geometry.dimensions()).line_string([a, b]))
                    })
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_DumpRings",
                parameters: &[("polygon", Geometry)],
                returns: Returns::Geometries,
                about: "The shell and the holes of a polygon, each as a polygon.",
                example: (
                    "unnest(ST_DumpRings('POLYGON((0 0,3 0,0 4,0 0))'))",
                    "POLYGON((0 0,3 0,0 4,0 0))",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                dump_paths(rows, |polygon, ring, items| {
                    expect(polygon, Kind::Polygon)?;
                    items.push(|out| {
                        let mut writer = Writer::new(out, polygon.dimensions());
                        writer.polygon(1);
                        writer.sequence(&ring);
                    })
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_Multi",
                about: "A point, line or polygon as a multi-geometry of one part. A collection \
                        is unchanged.",
                example: ("ST_Multi('POINT(1 2)')", "MULTIPOINT((1 2))"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                rows.rewrite(|_, geometry, out| match geometry.kind() {
                    kind if kind.is_collection() => out.extend(geometry.bytes()),
                    kind => write_collection(
                        multiple(kind),
                        geometry.dimensions(),
                        Some(*geometry).filter(|only| !only.is_empty()).as_slice(),
                        out,
                    ),
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_ForceCollection",
                about: "`geom`, or its parts, as a geometry collection.",
                example: (
                    "ST_ForceCollection('MULTIPOINT(1 2)')",
                    "GEOMETRYCOLLECTION(POINT(1 2))",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                rows.rewrite(|_, geometry, out| {
                    let parts: Vec<_> = match geometry.kind().is_collection() {
                        true => geometry.parts().collect(),
                        false => vec![*geometry],
                    };
                    write_collection(Kind::GeometryCollection, geometry.dimensions(), &parts, out);
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_CollectionExtract",
                parameters: &[("geom", Geometry), ("type", Integer)],
                optional: 1,
                about: "The points (`type` 1), lines (2) or polygons (3) of `geom`; by default, \
                        those with the most dimensions.",
                example: (
                    "ST_CollectionExtract('GEOMETRYCOLLECTION(POINT(1 2),LINESTRING(0 0,1 1))', 1)",
                    "MULTIPOINT((1 2))",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let code = rows.integer_or(1, 0);
                let is_wanted = |row, geometry: &Wkb<'_>| {
                    !geometry.kind().is_collection()
                        && [0, geometry.kind() as i64].contains(&code(row))
                };
                rows.edit_unless(is_wanted, |row, geometry, out| {
                    if !(0..=3).contains(&code(row)) {
                        return Err(format!("the type is {}, not 1, 2 or 3", code(row)).into());
                    }
                    extract(
                        geometry,
                        from_one(code(row)).map(|index| Kind::ALL[index]),
                        out,
                    );
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_CollectionHomogenize",
                about: "The simplest geometry that has the same points, lines and polygons.",
                example: (
                    "ST_CollectionHomogenize('GEOMETRYCOLLECTION(POINT(1 2),POINT(3 4))')",
                    "MULTIPOINT((1 2),(3 4))",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| rows.rewrite(|_, geometry, out| homogenize(geometry, out)),
        },
    ],
};

fn from_one(number: i64) -> Option<usize> {
    usize::try_from(number).ok()?.checked_sub(1)
}

fn nth(line: &Wkb<'_>, n: i64) -> Option<Position> {
    let vertices = line.coords();
    let index = from_one(if n < 0 {
        n + 1 + vertices.len() as i64
    } else {
        n
    })?;
    (line.kind() == Kind::LineString && index < vertices.len()).then(|| vertices.position(index))
}

fn vertex(rows: &Rows, pick: impl Fn(usize, &Wkb<'_>) -> Option<Position>) -> Outcome<ArrayRef> {
    rows.rewrite(|row, geometry, out| {
        if let Some(point) = pick(row, geometry) {
            Writer::new(out, geometry.dimensions()).point(point);
        }
    })
}

fn dump_paths(
    rows: &Rows,
    dump: impl Fn(&Wkb<'_>, Coords<'_>, &mut ViewWriter) -> Outcome<()>,
) -> Outcome<ArrayRef> {
    let (geometry, mut paths) = (rows.geometry(0), Vec::new());
    rows.map_lists(|row, items| {
        let geometry = geometry(row)?;
        geometry.for_each_sequence(|_, path| paths.push(path));
        paths
            .drain(..)
            .try_for_each(|path| dump(&geometry, path, items))
    })
}
