//! Facts read straight from a geometry.

use arrow::array::ArrayRef;
use quadlake_geometry::Bbox;
use quadlake_geometry::wkb::{self, Dimensions, Kind, Position, Wkb};

use super::measures::MEASURE;
use crate::algorithm::envelope::corners;
use crate::algorithm::members::vertex_of;
use crate::framework::{Declaration, Family, Function, Outcome, Returns, Rows};

const ORDINATE: Declaration = Declaration {
    returns: Returns::Double,
    ..Declaration::DEFAULT
};

pub(super) static FAMILY: Family = Family {
    title: "Accessors",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "ST_X",
                about: "The x of a point; NULL if it is empty. Any other geometry is an error.",
                example: ("ST_X('POINT(1 2)')", "1.0"),
                ..ORDINATE
            },
            kernel: |rows| ordinate(rows, |point, _| Some(point.x)),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Y",
                about: "The y of a point; NULL if it is empty.",
                example: ("ST_Y('POINT(1 2)')", "2.0"),
                ..ORDINATE
            },
            kernel: |rows| ordinate(rows, |point, _| Some(point.y)),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Z",
                about: "The height of a point; NULL if it has none.",
                example: ("ST_Z('POINT Z (1 2 3)')", "3.0"),
                ..ORDINATE
            },
            kernel: |rows| ordinate(rows, |point, has| has.has_z().then_some(point.z)),
        },
        &Function {
            declaration: Declaration {
                name: "ST_M",
                about: "The measure of a point; NULL if it has none.",
                example: ("ST_M('POINT ZM (1 2 3 4)')", "4.0"),
                ..ORDINATE
            },
            kernel: |rows| ordinate(rows, |point, has| has.has_m().then_some(point.m)),
        },
        &Function {
            declaration: Declaration {
                name: "ST_XMin",
                about: "The least x of `geom`; NULL if it is empty.",
                example: ("ST_XMin('LINESTRING(1 4,3 2)')", "1.0"),
                ..MEASURE
            },
            kernel: |rows| bound(rows, |bbox| bbox.xmin),
        },
        &Function {
            declaration: Declaration {
                name: "ST_YMin",
                about: "The least y of `geom`; NULL if it is empty.",
                example: ("ST_YMin('LINESTRING(1 4,3 2)')", "2.0"),
                ..MEASURE
            },
            kernel: |rows| bound(rows, |bbox| bbox.ymin),
        },
        &Function {
            declaration: Declaration {
                name: "ST_XMax",
                about: "The greatest x of `geom`; NULL if it is empty.",
                example: ("ST_XMax('LINESTRING(1 4,3 2)')", "3.0"),
                ..MEASURE
            },
            kernel: |rows| bound(rows, |bbox| bbox.xmax),
        },
        &Function {
            declaration: Declaration {
                name: "ST_YMax",
                about: "The greatest y of `geom`; NULL if it is empty.",
                example: ("ST_YMax('LINESTRING(1 4,3 2)')", "4.0"),
                ..MEASURE
            },
            kernel: |rows| bound(rows, |bbox| bbox.ymax),
        },
        &Function {
            declaration: Declaration {
                name: "ST_GeometryType",
                returns: Returns::Text,
                about: "The type of `geom`, as SQL/MM names it.",
                example: ("ST_GeometryType('LINESTRING(1 4,3 2)')", "ST_LineString"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let (names, types) = (Kind::ALL.map(|kind| format!("ST_{kind}")), rows.types());
                rows.map_choices(names, |row| Ok(types(row)?.0 as usize - 1))
            },
        },
        &Function {
            declaration: Declaration {
                name: "GeometryType",
                returns: Returns::Text,
                about: "The type of `geom` in capitals, ending in M if it has measures but no Z.",
                example: ("GeometryType('POINT M (1 2 3)')", "POINTM"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let names = |kind: Kind| ["", "M"].map(|end| kind.name().to_uppercase() + end);
                let types = rows.types();
                rows.map_choices(Kind::ALL.into_iter().flat_map(names), |row| {
                    let (kind, dimensions) = types(row)?;
                    Ok(2 * (kind as usize - 1) + usize::from(dimensions == Dimensions::Xym))
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_IsEmpty",
                returns: Returns::Boolean,
                about: "Whether `geom` has no vertex.",
                example: ("ST_IsEmpty('GEOMETRYCOLLECTION(POINT EMPTY)')", "true"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| rows.test(|geometry| geometry.is_empty()),
        },
        &Function {
            declaration: Declaration {
                name: "ST_NPoints",
                returns: Returns::Integer,
                about: "The number of vertices of `geom`. A ring's first counts again as its last.",
                example: ("ST_NPoints('POLYGON((0 0,3 0,0 4,0 0))')", "4"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| rows.count(|geometry| Some(geometry.vertex_count())),
        },
        &Function {
            declaration: Declaration {
                name: "ST_ZMin",
                about: "The least height of `geom`; 0 if it has no Z, and NULL if it is empty.",
                example: ("ST_ZMin('LINESTRING Z (0 0 5,1 1 3)')", "3.0"),
                ..ORDINATE
            },
            kernel: |rows| {
                rows.measure(|geometry| corners(geometry).map(|[low, _]| height(geometry, low)))
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_ZMax",
                about: "The greatest height of `geom`; 0 if it has no Z, and NULL if it is \
                        empty.",
                example: ("ST_ZMax('LINESTRING Z (0 0 5,1 1 3)')", "5.0"),
                ..ORDINATE
            },
            kernel: |rows| {
                rows.measure(|geometry| corners(geometry).map(|[_, high]| height(geometry, high)))
            },
        },
    ],
};

fn ordinate(rows: &Rows, pick: impl Fn(Position, Dimensions) -> Option<f64>) -> Outcome<ArrayRef> {
    let bytes = rows.bytes(0);
    rows.map_doubles(|row| {
        if let Some(point) = wkb::point_xy(bytes(row)) {
            return Ok(pick(point.into(), Dimensions::Xy));
        }
        let wkb = Wkb::parse(bytes(row))?;
        let position = vertex_of(&wkb)?;
        Ok(position.and_then(|position| pick(position, wkb.dimensions())))
    })
}

fn bound(rows: &Rows, pick: impl Fn(&Bbox) -> f64) -> Outcome<ArrayRef> {
    let bytes = rows.bytes(0);
    rows.map_doubles(|row| {
        let bbox = wkb::bbox(bytes(row))?;
        Ok((!bbox.is_empty()).then(|| pick(&bbox)))
    })
}

fn height(geometry: &Wkb<'_>, corner: Position) -> f64 {
    if geometry.dimensions().has_z() {
        corner.z
    } else {
        0.0
    }
}
