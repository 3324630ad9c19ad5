//! Moving, scaling and turning.

use arrow::array::ArrayRef;
use quadlake_geometry::wkb::{Position, Wkb, map_vertices};

use crate::framework::Parameter::{Double, Geometry};
use crate::framework::{Declaration, Family, Function, Outcome, Rows};

/// For each of x, y and z: the factors of x, y and z, and what is added.
type Matrix = [[f64; 4]; 3];

pub(super) static FAMILY: Family = Family {
    title: "Affine transformations",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "ST_Translate",
                parameters: &[
                    ("geom", Geometry),
                    ("dx", Double),
                    ("dy", Double),
                    ("dz", Double),
                ],
                optional: 1,
                about: "`geom` moved.",
                example: ("ST_Translate('POINT(1 2)', 10, 20)", "POINT(11 22)"),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                apply(rows, [0.0; 3], |[dx, dy, dz]| {
                    [
                        [1.0, 0.0, 0.0, dx],
                        [0.0, 1.0, 0.0, dy],
                        [0.0, 0.0, 1.0, dz],
                    ]
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_Scale",
                parameters: &[
                    ("geom", Geometry),
                    ("x", Double),
                    ("y", Double),
                    ("z", Double),
                ],
                optional: 1,
                about: "`geom` with each ordinate multiplied by its factor.",
                example: ("ST_Scale('POINT(1 2)', 10, 20)", "POINT(10 40)"),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                apply(rows, [1.0; 3], |[x, y, z]| {
                    [[x, 0.0, 0.0, 0.0], [0.0, y, 0.0, 0.0], [0.0, 0.0, z, 0.0]]
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_TransScale",
                parameters: &[
                    ("geom", Geometry),
                    ("dx", Double),
                    ("dy", Double),
                    ("x", Double),
                    ("y", Double),
                ],
                about: "`geom` moved, and then scaled.",
                example: ("ST_TransScale('POINT(1 2)', 1, 1, 10, 20)", "POINT(20 60)"),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                apply(rows, [0.0; 4], |[dx, dy, x, y]| {
                    flat([x, 0.0, 0.0, y, dx * x, dy * y])
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_Rotate",
                aliases: &["ST_RotateZ"],
                parameters: &[
                    ("geom", Geometry),
                    ("radians", Double),
                    ("x", Double),
                    ("y", Double),
                ],
                optional: 2,
                about: "`geom` turned counter-clockwise around (`x`, `y`), or the origin.",
                example: (
                    "ST_AsText(ST_Rotate('POINT(2 1)', pi(), 1, 0), 9)",
                    "POINT(0 -1)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                if rows.argument_count() == 3 {
                    return Err("give both x and y of the centre".into());
                }
                apply(rows, [0.0; 3], |[angle, x, y]| {
                    let (sin, cos) = angle.sin_cos();
                    flat([
                        cos,
                        -sin,
                        sin,
                        cos,
                        x - cos * x + sin * y,
                        y - sin * x - cos * y,
                    ])
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_RotateX",
                parameters: &[("geom", Geometry), ("radians", Double)],
                about: "`geom` turned around the x axis.",
                example: (
                    "ST_AsText(ST_RotateX('POINT Z (1 2 3)', pi()), 9)",
                    "POINT Z (1 -2 -3)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                apply(rows, [0.0], |[angle]| {
                    let (sin, cos) = angle.sin_cos();
                    [
                        [1.0, 0.0, 0.0, 0.0],
                        [0.0, cos, -sin, 0.0],
                        [0.0, sin, cos, 0.0],
                    ]
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_RotateY",
                parameters: &[("geom", Geometry), ("radians", Double)],
                about: "`geom` turned around the y axis.",
                example: (
                    "ST_AsText(ST_RotateY('POINT Z (1 2 3)', pi()), 9)",
                    "POINT Z (-1 2 -3)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                apply(rows, [0.0], |[angle]| {
                    let (sin, cos) = angle.sin_cos();
                    [
                        [cos, 0.0, sin, 0.0],
                        [0.0, 1.0, 0.0, 0.0],
                        [-sin, 0.0, cos, 0.0],
                    ]
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_Affine",
                parameters: &[("geom", Geometry), ("factor", Double)],
                repeats: true,
                about: "With six numbers `a, b, d, e, xoff, yoff`, maps a vertex to (a·x + b·y + \
                        xoff, d·x + e·y + yoff). With twelve, they are the rows of a 3 by 3 \
                        matrix, and then the three offsets.",
                example: (
                    "ST_Affine('POINT(1 2)', 0, 1, 1, 0, 10, 20)",
                    "POINT(12 21)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| match rows.argument_count() {
                7 => apply(rows, [0.0; 6], flat),
                13 => apply(rows, [0.0; 12], |[a, b, c, d, e, f, g, h, i, x, y, z]| {
                    [[a, b, c, x], [d, e, f, y], [g, h, i, z]]
                }),
                _ => Err("it takes 6 or 12 numbers".into()),
            },
        },
    ],
};

fn flat([a, b, d, e, x, y]: [f64; 6]) -> Matrix {
    [[a, b, 0.0, x], [d, e, 0.0, y], [0.0, 0.0, 1.0, 0.0]]
}

/// `matrix` takes the numbers after the geometry, which are the `defaults` where left out.
fn apply<const N: usize>(
    rows: &Rows,
    defaults: [f64; N],
    matrix: impl Fn([f64; N]) -> Matrix,
) -> Outcome<ArrayRef> {
    let numbers: [_; N] = std::array::from_fn(|index| rows.double_or(index + 1, defaults[index]));
    let matrix_at = |row| matrix(numbers.map(|number| number(row)));
    let write = |matrix: &Matrix, geometry: &Wkb<'_>, out: &mut Vec<u8>| {
        let (dimensions, [[a, b, _, dx], [d, e, _, dy], _]) = (geometry.dimensions(), *matrix);
        if !dimensions.has_z() {
            return map_vertices(geometry, dimensions, out, &mut |vertex| Position {
                x: a * vertex.x + b * vertex.y + dx,
                y: d * vertex.x + e * vertex.y + dy,
                ..vertex
            });
        }
        map_vertices(geometry, dimensions, out, &mut |Position { x, y, z, m }| {
            let [x, y, z] = matrix.map(|[a, b, c, offset]| a * x + b * y + c * z + offset);
            Position { x, y, z, m }
        });
    };
    let varies = !(1..rows.argument_count()).all(|argument| rows.is_constant(argument));
    let mut last = if varies {
        Matrix::default()
    } else {
        matrix_at(0)
    };
    rows.rewrite(|row, geometry, out| {
        if varies {
            last = matrix_at(row);
        }
        write(&last, geometry, out);
    })
}
