//! One side of a join: its geometries and the boxes in which they look for partners.

use arrow::array::{Array, BinaryViewArray};
use geo::Coord;

use crate::Bbox;
use crate::wkb::{self, WkbError};

/// A column of geometries with their search boxes.
#[derive(Debug)]
pub struct Geometries {
    column: BinaryViewArray,
    reach: Option<Vec<f64>>,
    boxes: Vec<Bbox>,
}

impl Geometries {
    /// `reach` is each row's share of the distance in a distance join; NaN matches nothing.
    pub fn new(column: BinaryViewArray, reach: Option<Vec<f64>>) -> Result<Self, WkbError> {
        let mut boxes = Vec::with_capacity(column.len());
        for value in &column {
            boxes.push(match value {
                None => Bbox::EMPTY,
                Some(bytes) => match wkb::point_xy(bytes) {
                    Some(point) => Bbox::point(point.x, point.y),
                    None => wkb::bbox(bytes)?,
                },
            });
        }
        for (bbox, &reach) in boxes.iter_mut().zip(reach.iter().flatten()) {
            // The other side's share may make up for a negative one.
            *bbox = bbox.grow(if reach < 0.0 { 0.0 } else { reach });
        }
        Ok(Self {
            column,
            reach,
            boxes,
        })
    }

    /// For a search that has its own kind of boxes, one for each row.
    pub fn with_boxes(column: BinaryViewArray, boxes: Vec<Bbox>) -> Self {
        Self {
            column,
            reach: None,
            boxes,
        }
    }

    /// The parts one after the other. `column` is their columns, concatenated.
    pub fn concat(column: BinaryViewArray, parts: Vec<Self>) -> Self {
        let has_reach = parts.iter().any(|part| part.reach.is_some());
        let mut reach = Vec::with_capacity(if has_reach { column.len() } else { 0 });
        let mut boxes = Vec::with_capacity(column.len());
        for part in parts {
            reach.extend(part.reach.unwrap_or_default());
            boxes.extend(part.boxes);
        }
        Self {
            column,
            reach: has_reach.then_some(reach),
            boxes,
        }
    }

    /// Gives all empty geometries one box, so that they meet: they are equal to each other.
    pub fn with_empties_meeting(mut self) -> Self {
        for (row, bbox) in self.boxes.iter_mut().enumerate() {
            if bbox.is_empty() && self.column.is_valid(row) {
                *bbox = Bbox::point(0.0, 0.0);
            }
        }
        self
    }

    /// Two rows can pair up only if their boxes meet. Null and empty geometries have empty boxes.
    pub fn boxes(&self) -> &[Bbox] {
        &self.boxes
    }

    #[inline]
    pub(super) fn wkb(&self, row: u32) -> &[u8] {
        self.column.value(row as usize)
    }

    #[inline]
    pub(super) fn point(&self, row: u32) -> Option<Coord> {
        wkb::point_xy(self.wkb(row))
    }

    #[inline]
    pub(super) fn reach(&self, row: u32) -> f64 {
        self.reach.as_ref().map_or(0.0, |reach| reach[row as usize])
    }
}
