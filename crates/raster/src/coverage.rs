//! The share of each pixel that a zone covers.
//!
//! Each piece of an edge notes in its pixel how much of that, and of every later pixel of the row,
//! lies behind it. A sweep over the noted pixels then adds these up, so the cost is that of the
//! zone's outline and not of its area.

use std::hint::select_unpredictable;

use quadlake_geometry::{Bbox, Coord, Region};

use crate::Header;
use crate::span::Span;
use crate::tile::Place;

/// A share this near to none or all is that, but for rounding.
const NOISE: f64 = 1e-9;

/// Which pixels count for a zone, and how much.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Each by the share of it that is covered.
    Exact,
    /// Wholly, those whose centres are covered.
    Centre,
}

/// The memory for covering one tile after another.
#[derive(Debug, Default)]
pub struct Coverage {
    /// Of the pixels that the zone's box reaches: the image's column and row of the first, and
    /// their columns and rows.
    origin: Coord,
    size: [usize; 2],
    /// The left and the right side of the columns that may be covered, from `origin`.
    sides: [f64; 2],
    /// For each of them, what to add for it, and what for those after it. Zero between uses.
    notes: Vec<[f64; 2]>,
    /// A bit for each that has a note, in whole words for each row.
    noted: Vec<u64>,
    pub(crate) spans: Vec<Span>,
}

impl Coverage {
    /// Sets `spans` to the pixels of a tile that a zone covers.
    pub(crate) fn find(&mut self, header: &Header, zone: &Region, rule: Rule) {
        self.spans.clear();
        let (grid, places) = (header.grid, header.places());
        let inverse = grid.inverse();
        let to_image = |place: Coord, x: f64| inverse(place - Coord { x, y: 0.0 });
        let Bbox {
            xmin,
            ymin,
            xmax,
            ymax,
        } = zone.shape().bbox();
        let corners = [(xmin, ymin), (xmin, ymax), (xmax, ymin), (xmax, ymax)].map(Coord::from);
        let reach = Bbox::of(
            places
                .clone()
                .flat_map(|place| corners.map(|own| to_image(own, place.east))),
        );
        let index =
            |axis: usize, at: f64| ((at - grid.offset[axis] as f64) as usize).min(grid.size[axis]);
        let first = [index(0, reach.xmin), index(1, reach.ymin)];
        let end = [index(0, reach.xmax + 1.0), index(1, reach.ymax + 1.0)];
        if zone.shape().dimension() < 2 || first[0] >= end[0] || first[1] >= end[1] {
            return;
        }
        self.size = [0, 1].map(|axis| end[axis] - first[axis]);
        self.origin = [0, 1]
            .map(|axis| (grid.offset[axis] + first[axis]) as f64)
            .into();
        let cells = self.stride() * self.size[1];
        if self.notes.len() < cells {
            (self.notes, self.noted) = (vec![[0.0; 2]; cells], vec![0; cells / 64]);
        }
        let bbox = grid.bbox();
        for Place { east: x, columns } in places {
            self.sides =
                columns.map(|column| (column - self.origin.x).clamp(0.0, self.size[0] as f64));
            let window = Bbox::new(bbox.xmin + x, bbox.ymin, bbox.xmax + x, bbox.ymax);
            zone.chains_near(&window, |chain, sense| {
                let mut start = to_image(chain[0], x);
                for end in chain[1..].iter().map(|&vertex| to_image(vertex, x)) {
                    // Two zones that share an edge must round alike, so it always runs downwards.
                    let (top, bottom, sense) = match start.y < end.y {
                        true => (start, end, sense),
                        false => (end, start, -sense),
                    };
                    match rule {
                        Rule::Exact => {
                            self.add_edge(top - self.origin, bottom - self.origin, sense)
                        }
                        Rule::Centre => self.add_crossings(top, bottom, sense),
                    }
                    start = end;
                }
            });
        }
        // A zone may be far smaller than a pixel.
        self.sweep(first, NOISE * (reach.width() * reach.height()).min(1.0));
    }

    fn stride(&self) -> usize {
        self.size[0].next_multiple_of(64)
    }

    #[inline]
    fn note(&mut self, row: usize, column: usize, own: f64, after: f64) {
        let cell = row * self.stride() + column;
        let note = &mut self.notes[cell];
        *note = [note[0] + own, note[1] + after];
        self.noted[cell / 64] |= 1 << (cell % 64);
    }

    /// What is beyond a side counts as if it ran along it.
    #[inline]
    fn add_edge(&mut self, top: Coord, bottom: Coord, sense: f64) {
        let [width, height] = self.size.map(|side| f64::from(side as i32));
        let [left, right] = self.sides;
        let is_within = |Coord { x, y }| (x >= left) & (x <= right) & (y >= 0.0) & (y <= height);
        if is_within(top) & is_within(bottom) {
            return self.walk(top, bottom, sense);
        }
        let (first, last) = (top.y.max(0.0), bottom.y.min(height));
        if first >= last || (right == width && top.x >= width && bottom.x >= width) {
            return;
        }
        let slope = (bottom.x - top.x) / (bottom.y - top.y);
        let at = |y: f64| Coord {
            x: (top.x + (y - top.y) * slope).max(left).min(right),
            y,
        };
        let [a, b] = self
            .sides
            .map(|x| (top.y + (x - top.x) / slope).max(first).min(last));
        for &[from, to] in [first, a.min(b), a.max(b), last].array_windows() {
            self.walk(at(from), at(to), sense);
        }
    }

    /// Follows an edge that lies within the pixels from one to the next. Which way it leaves a
    /// pixel cannot be predicted, so that is no branch.
    #[inline]
    fn walk(&mut self, top: Coord, bottom: Coord, sense: f64) {
        let way = bottom - top;
        if way.y == 0.0 {
            return;
        }
        let index = |at: f64, axis: usize| (at as i32).min(self.size[axis] as i32 - 1);
        let (mut column, mut row) = (index(top.x, 0), index(top.y, 1));
        let (last_column, last_row) = (index(bottom.x, 0), index(bottom.y, 1));
        let (is_rightward, height) = (way.x > 0.0, way.y * sense);
        // As shares of the edge: the gaps between columns and rows, and where the next are.
        let (across, down) = (way.x.abs().recip(), way.y.recip());
        let mut next_column = (f64::from(column + i32::from(is_rightward)) - top.x).abs() * across;
        let mut next_row = (f64::from(row + 1) - top.y) * down;
        let mut from = 0.0;
        let mut note = |column: i32, row: i32, to: f64| {
            let (part, middle) = ((to - from) * height, top.x + (from + to) * 0.5 * way.x);
            self.note(
                row as usize,
                column as usize,
                part * (f64::from(column + 1) - middle),
                part,
            );
            from = to;
        };
        for _ in 0..(last_column - column).abs() + last_row - row {
            let is_sideways =
                (row == last_row) | (column != last_column) & (next_column < next_row);
            let pick = |a: f64, b: f64| {
                f64::from_bits(select_unpredictable(is_sideways, a.to_bits(), b.to_bits()))
            };
            note(column, row, pick(next_column, next_row));
            next_column += pick(across, 0.0);
            next_row += pick(0.0, down);
            column += i32::from(is_sideways) * (2 * i32::from(is_rightward) - 1);
            row += i32::from(!is_sideways);
        }
        note(column, row, 1.0);
    }

    /// Notes the first centre behind an edge in each row. Ties go as in GDAL's rasterizer.
    #[inline]
    fn add_crossings(&mut self, top: Coord, bottom: Coord, sense: f64) {
        let mut row = (top.y - self.origin.y) as usize;
        while row < self.size[1] {
            let y = self.origin.y + row as f64 + 0.5;
            if y >= bottom.y {
                break;
            }
            let x = (y - top.y) * (bottom.x - top.x) / (bottom.y - top.y) + top.x;
            let column = (x + 0.5 - self.origin.x)
                .max(self.sides[0])
                .min(self.sides[1]) as usize;
            if y >= top.y && column < self.size[0] {
                self.note(row, column, sense, sense);
            }
            row += 1;
        }
    }

    /// Turns the notes into spans, and clears them. `first` is where `origin` is in the tile.
    fn sweep(&mut self, first: [usize; 2], least: f64) {
        let (stride, [width, height]) = (self.stride(), self.size);
        let noted = &mut self.noted[..height * stride / 64];
        let cells: usize = noted.iter().map(|bits| bits.count_ones() as usize).sum();
        self.spans.resize(2 * cells + height, Span::default());
        let mut count = 0;
        let rows = noted
            .chunks_exact_mut(stride / 64)
            .zip(self.notes.chunks_exact_mut(stride));
        for (row, (noted, notes)) in rows.enumerate() {
            let mut add = |start: usize, end: usize, winding: f64| {
                let share = winding.abs();
                self.spans[count] = Span::new(
                    first[1] + row,
                    first[0] + start..first[0] + end,
                    if share > 1.0 - NOISE { 1.0 } else { share },
                );
                count += usize::from((start < end) & (share > least));
            };
            let (mut start, mut winding) = (0, 0.0);
            for (word, bits) in noted.iter_mut().enumerate() {
                while *bits != 0 {
                    let column = 64 * word + bits.trailing_zeros() as usize;
                    let [own, after] = std::mem::take(&mut notes[column]);
                    add(start, column, winding);
                    add(column, column + 1, winding + own);
                    (start, winding, *bits) = (column + 1, winding + after, *bits & (*bits - 1));
                }
            }
            add(start, width, winding);
        }
        self.spans.truncate(count);
    }
}
