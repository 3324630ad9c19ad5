//! The share of each pixel that a zone covers.
//!
//! Each piece of an edge notes in its pixel how much of that, and of every later pixel of the row,
//! lies behind it. A sweep over the noted pixels then adds these up, so the cost is that of the
//! zone's outline and not of its area.

use quadlake_geometry::{Bbox, Coord, Region};

use crate::Header;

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

/// Pixels of one row that a zone covers equally.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub row: usize,
    pub start: usize,
    pub end: usize,
    pub share: f64,
}

impl Span {
    pub fn all(width: usize, height: usize) -> Vec<Self> {
        let whole = |row| Self {
            row,
            start: 0,
            end: width,
            share: 1.0,
        };
        (0..height).map(whole).collect()
    }

    #[inline]
    pub fn of<'a, T>(&self, pixels: &'a [T], width: usize) -> &'a [T] {
        &pixels[self.row * width..][self.start..self.end]
    }

    /// Leaves out the pixels where `mask` is zero.
    pub fn unmasked(spans: &mut Vec<Self>, mask: &[u8], width: usize) {
        for span in std::mem::take(spans) {
            let mut start = span.start;
            for run in span.of(mask, width).chunk_by(u8::eq) {
                let end = start + run.len();
                spans.extend((run[0] != 0).then_some(Self { start, end, ..span }));
                start = end;
            }
        }
    }
}

/// The memory for covering one tile after another.
#[derive(Debug, Default)]
pub struct Coverage {
    /// Of the pixels that the zone's box reaches: the image's column and row of the first, and
    /// their columns and rows.
    origin: Coord,
    size: [usize; 2],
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
        let (grid, turns) = (header.grid, header.turns());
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
            turns
                .iter()
                .flat_map(|&x| corners.map(|own| to_image(own, x))),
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
        for &x in turns {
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

    #[inline]
    fn add_edge(&mut self, top: Coord, bottom: Coord, sense: f64) {
        let (mut y, last) = (top.y.max(0.0), bottom.y.min(self.size[1] as f64));
        let slope = (bottom.x - top.x) / (bottom.y - top.y);
        let (left, right) = (top.x.min(bottom.x), top.x.max(bottom.x));
        let x_at = |y: f64| (top.x + (y - top.y) * slope).max(left).min(right);
        let (mut row, mut x) = (y as i32, if y == top.y { top.x } else { x_at(y) });
        while y < last {
            let next_y = f64::from(row + 1).min(last);
            let next_x = if next_y == bottom.y {
                bottom.x
            } else {
                x_at(next_y)
            };
            self.add_piece(
                row as usize,
                x.min(next_x),
                x.max(next_x),
                (next_y - y) * sense,
            );
            (row, x, y) = (row + 1, next_x, next_y);
        }
    }

    /// Adds the piece of an edge that lies in one row, and has a signed `height`.
    #[inline]
    fn add_piece(&mut self, row: usize, left: f64, right: f64, height: f64) {
        let width = self.size[0] as f64;
        if right <= 0.0 {
            return self.note(row, 0, height, height);
        }
        let (mut x, last) = (left.max(0.0), right.min(width));
        let mut column = x as i32;
        if left >= 0.0 && left < width && right <= f64::from(column + 1) {
            let own = height * (f64::from(column + 1) - (left + right) / 2.0);
            return self.note(row, column as usize, own, height);
        }
        let rate = height / (right - left);
        if left < 0.0 {
            self.note(row, 0, -left * rate, -left * rate);
        }
        while x < last {
            let edge = f64::from(column + 1);
            let next = edge.min(last);
            let part = (next - x) * rate;
            self.note(row, column as usize, part * (edge - (x + next) / 2.0), part);
            (column, x) = (column + 1, next);
        }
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
            let column = (x + 0.5 - self.origin.x) as usize;
            if y >= top.y && column < self.size[0] {
                self.note(row, column, sense, sense);
            }
            row += 1;
        }
    }

    /// Turns the notes into spans, and clears them. `first` is the tile's column and row of `origin`.
    fn sweep(&mut self, first: [usize; 2], least: f64) {
        let stride = self.stride();
        for row in 0..self.size[1] {
            let mut add = |start: usize, end: usize, winding: f64| {
                let share = winding.abs();
                if start < end && share > least {
                    self.spans.push(Span {
                        row: first[1] + row,
                        start: first[0] + start,
                        end: first[0] + end,
                        share: if share > 1.0 - NOISE { 1.0 } else { share },
                    });
                }
            };
            let (mut start, mut winding) = (0, 0.0);
            for word in 0..stride / 64 {
                let mut bits = std::mem::take(&mut self.noted[row * stride / 64 + word]);
                while bits != 0 {
                    let column = 64 * word + bits.trailing_zeros() as usize;
                    let [own, after] = std::mem::take(&mut self.notes[row * stride + column]);
                    add(start, column, winding);
                    add(column, column + 1, winding + own);
                    (start, winding, bits) = (column + 1, winding + after, bits & (bits - 1));
                }
            }
            add(start, self.size[0], winding);
        }
    }
}
