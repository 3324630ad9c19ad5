//! The three orders that a table can be written in.

use arrow::compute::SortOptions;
use arrow::datatypes::Schema;
use arrow::row::{RowConverter, SortField};
use quadlake_geometry::field::is_geometry;
use rayon::prelude::*;

use super::error::{Result, WriteError};
use super::options::SortBy;
use super::rows::Rows;

pub(super) enum Order {
    Arrival,
    Space {
        column: usize,
    },
    Value {
        column: usize,
        converter: RowConverter,
    },
}

impl Order {
    pub fn new(schema: &Schema, sort_by: &SortBy) -> Result<Self> {
        let name = match sort_by {
            SortBy::None => return Ok(Self::Arrival),
            SortBy::FirstGeometry => {
                let column = schema.fields().iter().position(|field| is_geometry(field));
                return Ok(column.map_or(Self::Arrival, |column| Self::Space { column }));
            }
            SortBy::Column(name) => name,
        };
        let refuse =
            |why: &str| WriteError::InvalidInput(format!("cannot sort by \"{name}\": {why}"));
        let (column, field) = schema
            .column_with_name(name)
            .ok_or_else(|| refuse("there is no such column"))?;
        if is_geometry(field) {
            return Ok(Self::Space { column });
        }
        let nulls_last = SortOptions::default().nulls_last();
        let key = SortField::new_with_options(field.data_type().clone(), nulls_last);
        let converter =
            RowConverter::new(vec![key]).map_err(|_| refuse("its type has no order"))?;
        Ok(Self::Value { column, converter })
    }

    /// Sorts the references if the order is by value. Space is sorted as it is cut into groups.
    pub fn sort_by_value(&self, rows: &mut Rows) {
        if let Self::Value { .. } = self {
            let values = &rows.values;
            rows.refs.par_sort_by_key(|row| {
                let (chunk, row) = row.position();
                values[chunk].row(row)
            });
        }
    }
}
