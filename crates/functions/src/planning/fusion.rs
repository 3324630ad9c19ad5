//! Measures of geometries that then need never be written.

use datafusion::logical_expr::Expr;
use quadlake_geometry::wkb::{self, Position, Wkb};

use crate::algorithm::hull::Hull;
use crate::algorithm::line::join_vertices;
use crate::algorithm::measure::{path_length, ring_area, segment_length};
use crate::families::constructors::MAKE_LINE;
use crate::families::measures::{AREA, LENGTH, MEASURE};
use crate::families::processing::CONVEX_HULL;
use crate::framework::Parameter::Geometry;
use crate::framework::{Declaration, Function};

/// The first function of the second is the third, on the arguments of the second.
static FUSIONS: [[&Function; 3]; 2] = [
    [&LENGTH, &MAKE_LINE, &LINE_LENGTH],
    [&AREA, &CONVEX_HULL, &HULL_AREA],
];

/// One call that does the work of `outer` and of the call in its argument, if there is one.
pub(super) fn fuse(outer: &Function, arguments: &[Expr]) -> Option<Expr> {
    let [Expr::ScalarFunction(call)] = arguments else {
        return None;
    };
    let inner = Function::of(&call.func)?;
    let [.., fused] = FUSIONS.iter().find(|f| f[0] == outer && f[1] == inner)?;
    let fits = call.args.len() == fused.declaration.parameters.len();
    fits.then(|| fused.call(call.args.clone()))
}

pub(super) static LINE_LENGTH: Function = Function {
    declaration: Declaration {
        name: "ST_Length_MakeLine",
        parameters: &[("a", Geometry), ("b", Geometry)],
        ..MEASURE
    },
    kernel: |rows| {
        let (a, b) = (rows.bytes(0), rows.bytes(1));
        let mut vertices = Vec::new();
        rows.map_doubles(|row| {
            let (a, b) = (a(row), b(row));
            if let (Some(start), Some(end)) = (wkb::point_xy(a), wkb::point_xy(b)) {
                return Ok(Some(segment_length(start, end)));
            }
            join_vertices(&[Wkb::parse(a)?, Wkb::parse(b)?], &mut vertices)?;
            Ok(Some(path_length(vertices.iter().map(Position::xy))))
        })
    },
};

pub(super) static HULL_AREA: Function = Function {
    declaration: Declaration {
        name: "ST_Area_ConvexHull",
        ..MEASURE
    },
    kernel: |rows| {
        let bytes = rows.bytes(0);
        let mut hull = Hull::new();
        rows.map_doubles(|row| {
            let ring = hull.of(bytes(row))?.iter().copied();
            Ok(Some(ring_area(ring).abs()))
        })
    },
};
