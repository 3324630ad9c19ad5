//! What planning puts in the place of planar functions that are given geographies.

use arrow::array::ArrayRef;
use quadlake_geometry::Coord;
use quadlake_geometry::wkb::{Coords, Dimensions, Position, Role};

use super::generalization::positive;
use super::processing::buffers;
use super::proximity::{ends, project};
use crate::algorithm::globe::buffer::buffer;
use crate::algorithm::globe::covers::covers;
use crate::algorithm::globe::{Earth, along_arc, centroid, check_place, check_places};
use crate::algorithm::members::write_point;
use crate::algorithm::paths::{Editor, is_ring};
use crate::algorithm::refine::segmentize;
use crate::framework::Parameter::{Boolean, Double, Geometry, Style};
use crate::framework::{Declaration, Function, Gap, Outcome, Returns, Rows};

/// The name of each function that takes geographies, and what it becomes for them.
pub(crate) static VARIANTS: [(&str, &Function); 13] = [
    ("ST_Area", &AREA),
    ("ST_Length", &LENGTH),
    ("ST_Perimeter", &PERIMETER),
    ("ST_Distance", &DISTANCE),
    ("ST_DWithin", &WITHIN_DISTANCE),
    ("ST_Intersects", &INTERSECTS),
    ("ST_Covers", &COVERS),
    ("ST_CoveredBy", &COVERED_BY),
    ("ST_Azimuth", &AZIMUTH),
    ("ST_Project", &PROJECT),
    ("ST_Buffer", &BUFFER),
    ("ST_Centroid", &CENTROID),
    ("ST_Segmentize", &SEGMENTIZE),
];

const GLOBE: Declaration = Declaration {
    in_degrees: true,
    ..Declaration::DEFAULT
};
pub(super) const METRES: Declaration = Declaration {
    returns: Returns::Double,
    ..GLOBE
};

pub(crate) static AREA: Function = Function {
    declaration: Declaration {
        name: "ST_Area_Geography",
        parameters: &[("geom", Geometry), ("use_spheroid", Boolean)],
        optional: 1,
        ..METRES
    },
    kernel: |rows| {
        let earth = earth(rows, 1);
        sum(rows, |row, role, ring| match role {
            Role::Shell => earth(row).area(ring),
            Role::Hole => -earth(row).area(ring),
            Role::Point | Role::Line => 0.0,
        })
    },
};

pub(crate) static LENGTH: Function = Function {
    declaration: Declaration {
        name: "ST_Length_Geography",
        parameters: &[("geom", Geometry), ("use_spheroid", Boolean)],
        optional: 1,
        ..METRES
    },
    kernel: |rows| {
        let earth = earth(rows, 1);
        sum(rows, |row, role, line| {
            if role == Role::Line {
                earth(row).length(line)
            } else {
                0.0
            }
        })
    },
};

pub(crate) static PERIMETER: Function = Function {
    declaration: Declaration {
        name: "ST_Perimeter_Geography",
        parameters: &[("geom", Geometry), ("use_spheroid", Boolean)],
        optional: 1,
        ..METRES
    },
    kernel: |rows| {
        let earth = earth(rows, 1);
        sum(rows, |row, role, ring| {
            if is_ring(role) {
                earth(row).length(ring)
            } else {
                0.0
            }
        })
    },
};

pub(crate) static DISTANCE: Function = Function {
    declaration: Declaration {
        name: "ST_Distance_Geography",
        parameters: &[("a", Geometry), ("b", Geometry), ("use_spheroid", Boolean)],
        optional: 1,
        ..METRES
    },
    kernel: |rows| {
        let (mut gap, earth) = (Gap::new(rows), earth(rows, 2));
        rows.map_doubles(|row| gap.metres(row, earth(row)))
    },
};

pub(crate) static WITHIN_DISTANCE: Function = Function {
    declaration: Declaration {
        name: "ST_DWithin_Geography",
        parameters: &[
            ("a", Geometry),
            ("b", Geometry),
            ("metres", Double),
            ("use_spheroid", Boolean),
        ],
        optional: 1,
        returns: Returns::Boolean,
        ..GLOBE
    },
    kernel: |rows| {
        let (mut gap, metres, earth) = (Gap::new(rows), rows.double(2), earth(rows, 3));
        rows.map_booleans(|row| {
            Ok(gap
                .ends(row)?
                .is_some_and(|[a, b]| earth(row).is_within(a, b, metres(row))))
        })
    },
};

pub(crate) static INTERSECTS: Function = Function {
    declaration: Declaration {
        name: "ST_Intersects_Geography",
        parameters: &[("a", Geometry), ("b", Geometry)],
        returns: Returns::Boolean,
        ..GLOBE
    },
    kernel: |rows| {
        let mut gap = Gap::new(rows);
        rows.map_booleans(|row| Ok(gap.ends(row)?.is_some_and(meet)))
    },
};

pub(crate) static COVERS: Function = Function {
    declaration: Declaration {
        name: "ST_Covers_Geography",
        parameters: &[("a", Geometry), ("b", Geometry)],
        returns: Returns::Boolean,
        ..GLOBE
    },
    kernel: |rows| covering(rows, 0, 1),
};

pub(crate) static COVERED_BY: Function = Function {
    declaration: Declaration {
        name: "ST_CoveredBy_Geography",
        parameters: &[("a", Geometry), ("b", Geometry)],
        returns: Returns::Boolean,
        ..GLOBE
    },
    kernel: |rows| covering(rows, 1, 0),
};

pub(crate) static AZIMUTH: Function = Function {
    declaration: Declaration {
        name: "ST_Azimuth_Geography",
        parameters: &[("from", Geometry), ("to", Geometry)],
        ..METRES
    },
    kernel: |rows| {
        rows.compare(|from, to| {
            Ok(match ends(from, to)? {
                Some([from, to]) if from != to => Some(
                    Earth::wgs84(true)
                        .course(check_place(from)?, check_place(to)?)
                        .1,
                ),
                _ => None,
            })
        })
    },
};

pub(crate) static PROJECT: Function = Function {
    declaration: Declaration {
        name: "ST_Project_Geography",
        parameters: &[("point", Geometry), ("metres", Double), ("azimuth", Double)],
        ..GLOBE
    },
    kernel: |rows| {
        project(rows, |from, metres, azimuth| {
            Ok(Earth::wgs84(true).destination(check_place(from)?, metres, azimuth))
        })
    },
};

pub(crate) static BUFFER: Function = Function {
    declaration: Declaration {
        name: "ST_Buffer_Geography",
        parameters: &[("geom", Geometry), ("metres", Double), ("style", Style)],
        optional: 1,
        ..GLOBE
    },
    kernel: |rows| {
        buffers(rows, |style, geometry, metres, out| {
            buffer(geometry, metres, style, out)
        })
    },
};

pub(crate) static CENTROID: Function = Function {
    declaration: Declaration {
        name: "ST_Centroid_Geography",
        ..GLOBE
    },
    kernel: |rows| {
        rows.transform(|geometry, out| {
            check_places(geometry)?;
            write_point(centroid(geometry), Dimensions::Xy, out);
            Ok(())
        })
    },
};

pub(crate) static SEGMENTIZE: Function = Function {
    declaration: Declaration {
        name: "ST_Segmentize_Geography",
        parameters: &[("geom", Geometry), ("metres", Double)],
        ..GLOBE
    },
    kernel: |rows| {
        let (metres, mut editor) = (rows.double(1), Editor::default());
        rows.edit(|row, geometry, out| {
            check_places(geometry)?;
            let longest = positive(metres(row))?;
            // PostGIS halves a segment until it is short enough.
            let pieces = |a: Position, b: Position| {
                (Earth::wgs84(false).distance(a.xy(), b.xy()) / longest)
                    .log2()
                    .ceil()
                    .exp2()
            };
            segmentize(geometry, &mut editor, pieces, along_arc, out)
        })
    },
};

fn earth(rows: &Rows, argument: usize) -> impl Fn(usize) -> &'static Earth {
    let use_spheroid = rows.boolean_or(argument, true);
    move |row| Earth::wgs84(use_spheroid(row))
}

/// Adds up a measure of each point, line and ring.
pub(super) fn sum(
    rows: &Rows,
    measure: impl Fn(usize, Role, Coords<'_>) -> f64,
) -> Outcome<ArrayRef> {
    let geometry = rows.geometry(0);
    rows.map_doubles(|row| {
        let (geometry, mut total) = (geometry(row)?, 0.0);
        check_places(&geometry)?;
        geometry.for_each_sequence(|role, path| total += measure(row, role, path));
        Ok(Some(total))
    })
}

fn meet([a, b]: [Coord; 2]) -> bool {
    Earth::wgs84(false).distance(a, b) < 1e-7
}

fn covering(rows: &Rows, outer: usize, inner: usize) -> Outcome<ArrayRef> {
    let mut gap = Gap::new(rows);
    rows.map_booleans(|row| gap.arcs(row).map(|arcs| covers(arcs[outer], arcs[inner])))
}
