//! Cells of regular grids.

use arrow::array::ArrayRef;
use quadlake_geometry::wkb::{Dimensions, Writer};
use quadlake_geometry::{Bbox, Coord};

use crate::algorithm::grid::Tiling;
use crate::algorithm::members::vertex_of;
use crate::framework::Parameter::{Double, Geometry, Integer};
use crate::framework::geometry_type;
use crate::framework::{Declaration, Family, Function, Outcome, Returns, Rows};

/// Half the width of the world in Web Mercator.
const MERCATOR_EDGE: f64 = 20_037_508.342_789;

const CELL: Declaration = Declaration {
    parameters: &[
        ("size", Double),
        ("i", Integer),
        ("j", Integer),
        ("origin", Geometry),
    ],
    optional: 1,
    ..Declaration::PLANAR
};
const GRID: Declaration = Declaration {
    parameters: &[("size", Double), ("bounds", Geometry)],
    returns: Returns::Geometries,
    ..Declaration::PLANAR
};

pub(super) static FAMILY: Family = Family {
    title: "Grids",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "ST_Square",
                about: "The cell in column `i` and row `j` of a grid of squares.",
                example: ("ST_Square(2, 1, 0)", "POLYGON((2 0,2 2,4 2,4 0,2 0))"),
                ..CELL
            },
            kernel: |rows| cell(rows, Tiling::Squares),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Hexagon",
                about: "The cell in column `i` and row `j` of a grid of hexagons whose edges are \
                        `size` long.",
                example: ("ST_XMax(ST_Hexagon(2, 1, 0))", "5.0"),
                ..CELL
            },
            kernel: |rows| cell(rows, Tiling::Hexagons),
        },
        &Function {
            declaration: Declaration {
                name: "ST_SquareGrid",
                about: "The cells of `ST_Square` that cover the box of `bounds`.",
                example: (
                    "unnest(ST_SquareGrid(2, 'LINESTRING(1 1,3 1)'))",
                    "POLYGON((0 0,0 2,2 2,2 0,0 0)); POLYGON((2 0,2 2,4 2,4 0,2 0))",
                ),
                ..GRID
            },
            kernel: |rows| cover(rows, Tiling::Squares),
        },
        &Function {
            declaration: Declaration {
                name: "ST_HexagonGrid",
                about: "The cells of `ST_Hexagon` that cover the box of `bounds`.",
                example: ("cardinality(ST_HexagonGrid(3, 'LINESTRING(0 0,5 1)'))", "2"),
                ..GRID
            },
            kernel: |rows| cover(rows, Tiling::Hexagons),
        },
        &Function {
            declaration: Declaration {
                name: "ST_TileEnvelope",
                parameters: &[("zoom", Integer), ("x", Integer), ("y", Integer)],
                returns: Returns::Retyped(|_| geometry_type(3857)),
                about: "The square of an XYZ map tile, in EPSG:3857.",
                example: ("ST_XMax(ST_TileEnvelope(1, 0, 0))", "0.0"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let [zoom, x, y] = [0, 1, 2].map(|argument| rows.integer_or(argument, 0));
                rows.map_geometries(|row, out| {
                    let (zoom, x, y) = (zoom(row), x(row), y(row));
                    if !(0..32).contains(&zoom)
                        || [x, y].iter().any(|index| !(0..1 << zoom).contains(index))
                    {
                        return Err(format!("there is no tile {zoom}/{x}/{y}").into());
                    }
                    let edge = |index: i64| {
                        index as f64 * 2.0 * MERCATOR_EDGE / (1i64 << zoom) as f64 - MERCATOR_EDGE
                    };
                    Writer::new(out, Dimensions::Xy).rectangle(&Bbox::new(
                        edge(x),
                        0.0 - edge(y + 1),
                        edge(x + 1),
                        0.0 - edge(y),
                    ));
                    Ok(())
                })
            },
        },
    ],
};

fn cell(rows: &Rows, tiling: Tiling) -> Outcome<ArrayRef> {
    let (size, place) = (
        rows.double(0),
        [1, 2].map(|argument| rows.integer_or(argument, 0)),
    );
    let origin = (rows.argument_count() > 3).then(|| rows.geometry(3));
    rows.map_geometries(|row, out| {
        let origin = match origin {
            Some(origin) => vertex_of(&origin(row)?)?.ok_or("the origin is empty")?.xy(),
            None => Coord::zero(),
        };
        tiling.write_cell(size(row), place.map(|index| index(row) as f64), origin, out);
        Ok(())
    })
}

fn cover(rows: &Rows, tiling: Tiling) -> Outcome<ArrayRef> {
    let (size, bounds) = (rows.double(0), rows.geometry(1));
    rows.map_lists(|row, cells| tiling.cover(size(row), &bounds(row)?.bbox(), cells))
}
