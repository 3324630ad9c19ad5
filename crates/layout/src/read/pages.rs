//! What the page index says about the rows of each page.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use quadlake_geometry::Bbox;
use quadlake_geometry::wkb::Kind;

use super::footer::PageIndex;

/// A borrowed bound of a column's values, in the column's own unit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Bound<'a> {
    /// For booleans, integers, temporal types and unscaled decimals.
    Integer(i128),
    Float(f64),
    /// For strings and binary values.
    Bytes(&'a [u8]),
}

/// Bounds of different kinds have no order, and neither has NaN.
impl PartialOrd for Bound<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => a.partial_cmp(b),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(b),
            (Self::Bytes(a), Self::Bytes(b)) => a.partial_cmp(b),
            _ => None,
        }
    }
}

/// The values of one page.
#[derive(Debug, Clone)]
pub struct PageRange<'a> {
    pub rows: Range<usize>,
    pub null_count: Option<u64>,
    /// Bounds of the values that are neither null nor NaN.
    pub range: Option<(Bound<'a>, Bound<'a>)>,
}

/// The geometries of one page of a covering.
#[derive(Debug, Clone)]
pub struct PageBox {
    pub rows: Range<usize>,
    pub bbox: Bbox,
    /// Whether no geometry is null or empty.
    pub complete: bool,
}

/// Whether the mask has any of these rows.
#[inline]
pub fn any_selected(mask: &BooleanBuffer, rows: &Range<usize>) -> bool {
    let bits = mask.inner();
    bits.count_set_bits_offset(mask.offset() + rows.start, rows.len()) > 0
}

/// The rows of each page.
pub(super) fn page_rows(
    locations: &[PageLocation],
    group_rows: usize,
) -> impl Iterator<Item = Range<usize>> {
    let start = move |page: &PageLocation| (page.first_row_index as usize).min(group_rows);
    let ends = locations.iter().skip(1).map(start).chain([group_rows]);
    locations.iter().map(start).zip(ends).map(|(a, b)| a..b)
}

/// The index of a leaf's values, if it has an entry for each page.
fn values(index: &PageIndex, leaf: usize) -> Option<&ColumnIndexMetaData> {
    let pages = index.locations(leaf).len() as u64;
    let values = index.values.get(leaf)?;
    (!matches!(values, ColumnIndexMetaData::NONE) && values.num_pages() == pages).then_some(values)
}

pub(super) fn ranges<'a>(
    index: &'a PageIndex,
    leaf: usize,
    data_type: &DataType,
    group_rows: usize,
) -> Option<Vec<PageRange<'a>>> {
    let values = values(index, leaf)?;
    let pages = page_rows(index.locations(leaf), group_rows).enumerate();
    let pages = pages.map(|(page, rows)| PageRange {
        rows,
        null_count: values.null_count(page).map(|count| count as u64),
        range: bounds(values, page, data_type),
    });
    Some(pages.collect())
}

fn bounds<'a>(
    values: &'a ColumnIndexMetaData,
    page: usize,
    data_type: &DataType,
) -> Option<(Bound<'a>, Bound<'a>)> {
    use ColumnIndexMetaData::*;
    macro_rules! both {
        ($index:expr, $bound:expr) => {
            Some((
                $index.min_value(page).map($bound)?,
                $index.max_value(page).map($bound)?,
            ))
        };
    }
    let unsigned = data_type.is_unsigned_integer();
    match values {
        BOOLEAN(index) => both!(index, |&v| Bound::Integer(v.into())),
        INT32(index) if unsigned => both!(index, |&v| Bound::Integer((v as u32).into())),
        INT64(index) if unsigned => both!(index, |&v| Bound::Integer((v as u64).into())),
        INT32(index) => both!(index, |&v| Bound::Integer(v.into())),
        INT64(index) => both!(index, |&v| Bound::Integer(v.into())),
        FLOAT(index) => both!(index, |&v| Bound::Float(v.into())),
        DOUBLE(index) => both!(index, |&v| Bound::Float(v)),
        FIXED_LEN_BYTE_ARRAY(index) if matches!(data_type, DataType::Decimal128(..)) => Some((
            decimal(index.min_value(page)?)?,
            decimal(index.max_value(page)?)?,
        )),
        BYTE_ARRAY(index) if !data_type.is_numeric() => both!(index, Bound::Bytes),
        _ => None,
    }
}

/// Reads big-endian two's complement.
fn decimal(bytes: &[u8]) -> Option<Bound<'static>> {
    let mut wide = [if *bytes.first()? > 0x7f { 0xff } else { 0 }; 16];
    wide[16usize.checked_sub(bytes.len())?..].copy_from_slice(bytes);
    Some(Bound::Integer(i128::from_be_bytes(wide)))
}

/// The boxes of a covering's pages, whose leaves are xmin, ymin, xmax and ymax.
pub(super) fn boxes(
    index: &PageIndex,
    leaves: Range<usize>,
    group_rows: usize,
) -> Option<Vec<PageBox>> {
    let pages = |leaf| page_rows(index.locations(leaf), group_rows);
    let side = |offset| {
        let leaf = leaves.clone().nth(offset)?;
        match values(index, leaf)? {
            ColumnIndexMetaData::FLOAT(side) if pages(leaf).eq(pages(leaves.start)) => Some(side),
            _ => None,
        }
    };
    let [xmin, ymin, xmax, ymax] = [side(0)?, side(1)?, side(2)?, side(3)?];
    let bbox = |page| {
        Some(Bbox {
            xmin: f64::from(*xmin.min_value(page)?),
            ymin: f64::from(*ymin.min_value(page)?),
            xmax: f64::from(*xmax.max_value(page)?),
            ymax: f64::from(*ymax.max_value(page)?),
        })
    };
    let boxes = pages(leaves.start).enumerate().map(|(page, rows)| PageBox {
        rows,
        bbox: bbox(page).unwrap_or(Bbox::EMPTY),
        complete: xmin.null_count(page) == Some(0),
    });
    Some(boxes.collect())
}

/// The boxes of the pages of a geometry whose first two leaves are x and y.
pub(super) fn native_boxes(
    index: &PageIndex,
    leaf: usize,
    kind: Kind,
    group_rows: usize,
) -> Option<Vec<PageBox>> {
    use ColumnIndexMetaData::DOUBLE;
    let pages = |leaf| page_rows(index.locations(leaf), group_rows);
    let (DOUBLE(x), DOUBLE(y)) = (values(index, leaf)?, values(index, leaf + 1)?) else {
        return None;
    };
    // An empty point is NaN, which no statistic counts.
    let counts_empties = !matches!(kind, Kind::Point | Kind::MultiPoint);
    let bbox = |page| {
        Some(Bbox::new(
            *x.min_value(page)?,
            *y.min_value(page)?,
            *x.max_value(page)?,
            *y.max_value(page)?,
        ))
    };
    let boxes = pages(leaf).enumerate().map(|(page, rows)| PageBox {
        rows,
        bbox: bbox(page).unwrap_or(Bbox::EMPTY),
        complete: counts_empties && x.null_count(page) == Some(0),
    });
    pages(leaf).eq(pages(leaf + 1)).then(|| boxes.collect())
}
