//! Tilings of the plane, numbered from a cell at the origin.

use quadlake_geometry::wkb::{Dimensions, Writer};
use quadlake_geometry::{Bbox, Coord};

use super::paths::check_size;
use crate::framework::{Outcome, ViewWriter};

#[derive(Clone, Copy)]
pub(crate) enum Tiling {
    Squares,
    /// With flat tops. Odd columns are half a cell higher.
    Hexagons,
}

impl Tiling {
    /// Writes the cell in column `i` and row `j`, whose edges are `size` long. Neighbours compute
    /// their shared vertices alike, so they fit exactly.
    pub fn write_cell(self, size: f64, [i, j]: [f64; 2], origin: Coord, out: &mut Vec<u8>) {
        let mut writer = Writer::new(out, Dimensions::Xy);
        let at = |x: f64, y: f64| origin + Coord { x, y } * size;
        match self {
            Self::Squares => {
                let (low, high) = (at(i, j), at(i + 1.0, j + 1.0));
                writer.rectangle(&Bbox::new(low.x, low.y, high.x, high.y));
            }
            Self::Hexagons => {
                let corners = [
                    (-1.0, 0.0),
                    (-0.5, -0.5),
                    (0.5, -0.5),
                    (1.0, 0.0),
                    (0.5, 0.5),
                    (-0.5, 0.5),
                    (-1.0, 0.0),
                ];
                writer.polygon(1);
                writer.ring(corners.map(|(x, y)| at(1.5 * i + x, 3f64.sqrt() * (j + lift(i) + y))));
            }
        }
    }

    /// Appends, column by column, the cells whose boxes meet `bounds`.
    pub fn cover(self, size: f64, bounds: &Bbox, cells: &mut ViewWriter) -> Outcome<()> {
        if bounds.is_empty() || size.is_nan() || size <= 0.0 {
            return Ok(());
        }
        let span = |low: f64, high: f64, step: f64, before: f64, after: f64| {
            [
                ((low / size - after) / step).floor() + 1.0,
                ((high / size + before) / step).floor(),
            ]
        };
        let [first, last] = match self {
            Self::Squares => span(bounds.xmin, bounds.xmax, 1.0, 0.0, 1.0),
            Self::Hexagons => span(bounds.xmin, bounds.xmax, 1.5, 1.0, 1.0),
        };
        let rows = |i: f64| match (self, 3f64.sqrt()) {
            (Self::Squares, _) => span(bounds.ymin, bounds.ymax, 1.0, 0.0, 1.0),
            (Self::Hexagons, height) => span(
                bounds.ymin,
                bounds.ymax,
                height,
                height * (0.5 - lift(i)),
                height * (0.5 + lift(i)),
            ),
        };
        let count = |[first, last]: [f64; 2]| (last - first).abs() + 1.0;
        check_size(count([first, last]) * count(rows(0.0)), "cells")?;
        let steps = |[first, last]: [f64; 2]| {
            (0..(last - first + 1.0) as usize).map(move |step| first + step as f64)
        };
        for i in steps([first, last]) {
            for j in steps(rows(i)) {
                cells.push(|out| self.write_cell(size, [i, j], Coord::zero(), out))?;
            }
        }
        Ok(())
    }
}

fn lift(column: f64) -> f64 {
    column.rem_euclid(2.0) / 2.0
}
