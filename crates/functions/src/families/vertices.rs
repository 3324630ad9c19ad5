//! Changing single vertices of a line.

use arrow::array::ArrayRef;
use quadlake_geometry::wkb::{Position, Wkb, Writer};

use crate::algorithm::members::{vertex_of, vertices_of};
use crate::algorithm::paths::filled;
use crate::framework::Parameter::{Geometry, Integer};
use crate::framework::{Declaration, Family, Function, Outcome, Rows};

pub(super) static FAMILY: Family = Family {
    title: "Vertices of a line",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "ST_AddPoint",
                parameters: &[
                    ("line", Geometry),
                    ("point", Geometry),
                    ("position", Integer),
                ],
                optional: 1,
                about: "The line with a vertex added before `position`, counted from 0; by \
                        default at its end.",
                example: (
                    "ST_AddPoint('LINESTRING(0 0,1 1)', 'POINT(5 5)', 1)",
                    "LINESTRING(0 0,5 5,1 1)",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let (point, position) = (rows.geometry(1), rows.integer_or(2, -1));
                edit_line(rows, |row, line| {
                    let index = if position(row) == -1 {
                        line.len()
                    } else {
                        index_below(position(row), line.len() + 1)?
                    };
                    line.splice(index..index, new_vertex(&point(row)?)?);
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_SetPoint",
                parameters: &[
                    ("line", Geometry),
                    ("position", Integer),
                    ("point", Geometry),
                ],
                about: "The line with another vertex at `position`, counted from 0, or from its \
                        end if negative.",
                example: (
                    "ST_SetPoint('LINESTRING(0 0,1 1)', -1, 'POINT(5 5)')",
                    "LINESTRING(0 0,5 5)",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let (position, point) = (rows.integer_or(1, 0), rows.geometry(2));
                edit_line(rows, |row, line| {
                    let from_start = if position(row) < 0 {
                        position(row) + line.len() as i64
                    } else {
                        position(row)
                    };
                    let index = index_below(from_start, line.len())?;
                    line[index] = new_vertex(&point(row)?)?.ok_or("the point is empty")?;
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_RemovePoint",
                parameters: &[("line", Geometry), ("position", Integer)],
                about: "The line without its vertex at `position`, counted from 0.",
                example: (
                    "ST_RemovePoint('LINESTRING(0 0,1 1,2 0)', 1)",
                    "LINESTRING(0 0,2 0)",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let position = rows.integer_or(1, 0);
                edit_line(rows, |row, line| {
                    line.remove(index_below(position(row), line.len())?);
                    if line.len() < 2 {
                        Err("a line needs two vertices".into())
                    } else {
                        Ok(())
                    }
                })
            },
        },
    ],
};

fn edit_line(
    rows: &Rows,
    change: impl Fn(usize, &mut Vec<Position>) -> Outcome<()>,
) -> Outcome<ArrayRef> {
    let mut vertices = Vec::new();
    rows.edit(|row, line, out| {
        vertices.extend(vertices_of(line)?.positions());
        change(row, &mut vertices)?;
        Writer::new(out, line.dimensions()).line_string(vertices.drain(..));
        Ok(())
    })
}

fn new_vertex(point: &Wkb<'_>) -> Outcome<Option<Position>> {
    Ok(vertex_of(point)?.map(|vertex| filled(vertex, point.dimensions(), 0.0, 0.0)))
}

fn index_below(position: i64, count: usize) -> Outcome<usize> {
    let index = usize::try_from(position)
        .ok()
        .filter(|&index| index < count);
    Ok(index.ok_or_else(|| format!("the line has no position {position}"))?)
}
