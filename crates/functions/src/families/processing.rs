//! Geometries computed from geometries.

use std::f64::consts::FRAC_PI_2;

use arrow::array::ArrayRef;
use quadlake_geometry::wkb::{self, Dimensions, Kind, Position, Wkb, Writer};
use quadlake_geometry::{Bbox, Coord};

use crate::algorithm::buffer::{Buffer, Style as BufferStyle};
use crate::algorithm::centre::{centroid, point_on_surface};
use crate::algorithm::enclosure::{smallest_circle, smallest_rectangle};
use crate::algorithm::envelope::{corners, write_envelope};
use crate::algorithm::hull::Hull;
use crate::algorithm::members::{dimension, write_point};
use crate::algorithm::paths::check_size;
use crate::framework::Parameter::{Double, Geometry, Integer, Style};
use crate::framework::{Declaration, Family, Function, Outcome, Rows};

pub(super) static FAMILY: Family = Family {
    title: "Processing",
    functions: &[
        &ENVELOPE,
        &CONVEX_HULL,
        &Function {
            declaration: Declaration {
                name: "ST_Centroid",
                about: "The centre of mass of the parts of `geom` that have the most dimensions.",
                example: ("ST_Centroid('POLYGON((0 0,3 0,0 6,0 0))')", "POINT(1 2)"),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                rows.edit_unless(is_plain_point, |_, geometry, out| {
                    write_point(centroid(geometry), Dimensions::Xy, out);
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_PointOnSurface",
                about: "A point that is sure to be on `geom`, and inside it if it has polygons.",
                example: (
                    "ST_PointOnSurface('POLYGON((0 0,4 0,0 3,0 0))')",
                    "POINT(1 1.5)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let mut crossings = Vec::new();
                rows.edit_unless(is_plain_point, |_, geometry, out| {
                    let point = point_on_surface(geometry, &mut crossings);
                    let has_z =
                        dimension(geometry) == 1 && point.is_some_and(|point| !point.z.is_nan());
                    write_point(point, Dimensions::new(has_z, false), out);
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_Buffer",
                parameters: &[("geom", Geometry), ("distance", Double), ("style", Style)],
                optional: 1,
                about: "The area within `distance` of `geom`; a negative distance shrinks \
                        polygons. `style` is the number of segments in a quarter circle, or \
                        settings: `quad_segs=8`, `endcap=round|flat|square`, \
                        `join=round|mitre|bevel`, `mitre_limit=5`. A quarter circle has at most \
                        1,000 segments.",
                example: ("ST_NPoints(ST_Buffer('POINT(0 0)', 1, 'quad_segs=2'))", "9"),
                ..Declaration::PLANAR
            },
            kernel: |rows| buffers(rows, Buffer::write),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Expand",
                parameters: &[
                    ("geom", Geometry),
                    ("dx", Double),
                    ("dy", Double),
                    ("dz", Double),
                    ("dm", Double),
                ],
                optional: 3,
                about: "The box of `geom`, grown by `dx` in every direction, or by an amount for \
                        each.",
                example: (
                    "ST_Expand('POINT(1 1)', 1)",
                    "POLYGON((0 0,0 2,2 2,2 0,0 0))",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let is_uniform = rows.argument_count() == 2;
                let amounts = [1, 2, 3, 4]
                    .map(|argument| rows.double_or(if is_uniform { 1 } else { argument }, 0.0));
                rows.rewrite(|row, geometry, out| {
                    let Some([low, high]) = corners(geometry) else {
                        return out.extend(geometry.bytes());
                    };
                    let [dx, dy, dz, dm] = amounts.map(|amount| amount(row));
                    let [low, high] =
                        [(low, -1.0), (high, 1.0)].map(|(Position { x, y, z, m }, sign)| {
                            Position {
                                x: x + sign * dx,
                                y: y + sign * dy,
                                z: z + sign * dz,
                                m: m + sign * dm,
                            }
                        });
                    let mut writer = Writer::new(out, geometry.dimensions());
                    if geometry.dimensions() == Dimensions::Xy {
                        return writer.rectangle(&Bbox::new(low.x, low.y, high.x, high.y));
                    }
                    writer.polygon(1);
                    writer.ring([
                        low,
                        Position { y: high.y, ..low },
                        high,
                        Position { y: low.y, ..high },
                        low,
                    ]);
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_BoundingDiagonal",
                about: "The line from the least to the greatest of each ordinate.",
                example: (
                    "ST_BoundingDiagonal('LINESTRING(0 1,2 0)')",
                    "LINESTRING(0 0,2 1)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                rows.rewrite(|_, geometry, out| {
                    Writer::new(out, geometry.dimensions())
                        .line_string(corners(geometry).into_iter().flatten())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_OrientedEnvelope",
                aliases: &["ST_MinimumRotatedRectangle"],
                about: "The rectangle of least area around `geom`, at any angle; a line or point \
                        if it is flat.",
                example: (
                    "ST_Area(ST_OrientedEnvelope('MULTIPOINT(0 1,1 0,2 1,1 2)'))",
                    "2.0",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let mut hull = Hull::<Coord>::new();
                rows.transform(|geometry, out| {
                    let mut writer = Writer::new(out, Dimensions::Xy);
                    match *hull.of(geometry.bytes())? {
                        [] => writer.empty(Kind::Polygon),
                        [point] => writer.point(point),
                        [start, end, _] => writer.line_string([start, end]),
                        ref ring => {
                            writer.polygon(1);
                            writer.ring(smallest_rectangle(ring));
                        }
                    }
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_MinimumBoundingCircle",
                parameters: &[("geom", Geometry), ("quad_segs", Integer)],
                optional: 1,
                about: "A polygon just around the smallest circle that holds `geom`, with 48 \
                        segments in a quarter by default.",
                example: (
                    "ST_NPoints(ST_MinimumBoundingCircle('LINESTRING(0 0,2 0)', 2))",
                    "9",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let (mut hull, quad_segs) = (Hull::<Coord>::new(), rows.integer_or(1, 48));
                let mut directions = Vec::new();
                rows.edit(|row, geometry, out| {
                    let count = 4.0 * quad_segs(row).max(1) as f64;
                    check_size(count, "vertices")?;
                    let step = 4.0 * FRAC_PI_2 / count;
                    if directions.len() != count as usize {
                        directions = (0..count as usize)
                            .map(|index| {
                                Coord::from((index as f64 * step).sin_cos()) / (step / 2.0).cos()
                            })
                            .collect();
                    }
                    match *hull.of(geometry.bytes())? {
                        ref lone @ ([] | [_]) => {
                            write_point(lone.first().copied(), Dimensions::Xy, out)
                        }
                        ref ring => {
                            let (centre, radius) = smallest_circle(ring);
                            let mut writer = Writer::new(out, Dimensions::Xy);
                            writer.polygon(1);
                            writer.ring(
                                directions
                                    .iter()
                                    .chain(&directions[..1])
                                    .map(|&direction| centre + direction * radius),
                            );
                        }
                    }
                    Ok(())
                })
            },
        },
    ],
};

pub(crate) static ENVELOPE: Function = Function {
    declaration: Declaration {
        name: "ST_Envelope",
        about: "The bounding box of `geom`: a polygon, or a line or point if it is flat.",
        example: (
            "ST_Envelope('LINESTRING(0 1,2 0)')",
            "POLYGON((0 0,0 1,2 1,2 0,0 0))",
        ),
        ..Declaration::PLANAR
    },
    kernel: |rows| {
        rows.edit_unless(is_plain_point, |_, geometry, out| {
            match geometry.bbox() {
                bbox if bbox.is_empty() => out.extend(geometry.bytes()),
                bbox => write_envelope(&bbox, out),
            }
            Ok(())
        })
    },
};

pub(crate) static CONVEX_HULL: Function = Function {
    declaration: Declaration {
        name: "ST_ConvexHull",
        about: "The smallest convex geometry that covers `geom`. It keeps Z and drops M.",
        example: (
            "ST_ConvexHull('MULTIPOINT(0 0,4 0,1 1,0 4)')",
            "POLYGON((0 0,0 4,4 0,0 0))",
        ),
        ..Declaration::PLANAR
    },
    kernel: |rows| {
        let (mut hull, mut flat) = (Hull::<Position>::new(), Hull::<Coord>::new());
        rows.edit_unless(is_plain_point, |_, geometry, out| {
            match geometry.dimensions().has_z() {
                true => write_hull(geometry, hull.of(geometry.bytes())?, out),
                false => write_hull(geometry, flat.of(geometry.bytes())?, out),
            }
            Ok(())
        })
    },
};

/// Such a point is its own hull, centre and box.
fn is_plain_point(_row: usize, geometry: &Wkb<'_>) -> bool {
    wkb::point_xy(geometry.bytes()).is_some()
}

fn write_hull(geometry: &Wkb<'_>, hull: &[impl Into<Position> + Copy], out: &mut Vec<u8>) {
    let mut writer = Writer::new(out, Dimensions::new(geometry.dimensions().has_z(), false));
    match *hull {
        [] => out.extend(geometry.bytes()),
        [point] => writer.point(point),
        [start, end, _] => writer.line_string([start, end]),
        _ => {
            writer.polygon(1);
            writer.ring(hull.iter().copied());
        }
    }
}

/// Calls `write` with each row's style, geometry and distance.
pub(super) fn buffers(
    rows: &Rows,
    write: impl Fn(&Buffer, &Wkb<'_>, f64, &mut Vec<u8>) -> Outcome<()>,
) -> Outcome<ArrayRef> {
    let (distance, style) = (
        rows.double(1),
        (rows.argument_count() > 2).then(|| rows.text(2)),
    );
    let mut last = ("", Buffer::new(BufferStyle::parse("")?));
    rows.edit(|row, geometry, out| {
        if let Some(style) = style
            .map(|style| style(row))
            .filter(|&style| style != last.0)
        {
            last = (style, Buffer::new(BufferStyle::parse(style)?));
        }
        write(&last.1, geometry, distance(row), out)
    })
}
