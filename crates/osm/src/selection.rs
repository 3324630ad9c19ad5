//! What a user asks a load to keep.

use quadlake_geometry::{Bbox, BoxLocation, Shape, wkb};

use crate::block::Tags;
use crate::{Error, Result, Table};

#[derive(Clone, Default)]
pub struct Selection {
    tag_columns: Vec<String>,
    /// A key, and its values unless any will do.
    filters: Vec<(String, Option<Vec<String>>)>,
    /// Two for a box across the antimeridian.
    boxes: Vec<Bbox>,
    all_entities: bool,
}

impl Selection {
    /// A filter is `KEY` or `KEY=VALUE,VALUE`. `bbox` is empty, or west, south, east and north.
    /// With `all_entities`, these two limit only the features and problems.
    pub fn new(
        tag_columns: &[String],
        filters: &[String],
        bbox: &[f64],
        all_entities: bool,
    ) -> Result<Self> {
        let fields = Table::Features.schema(tag_columns).fields().clone();
        for key in tag_columns {
            if key.is_empty() || fields.iter().filter(|field| field.name() == key).count() > 1 {
                return Err(Error::Invalid(format!(
                    "--tag-column {key:?}: the name is empty or taken"
                )));
            }
        }
        Ok(Self {
            tag_columns: tag_columns.to_vec(),
            filters: filters
                .iter()
                .map(|text| parse_filter(text))
                .collect::<Result<_>>()?,
            boxes: parse_bbox(bbox)?,
            all_entities,
        })
    }

    pub fn tag_columns(&self) -> &[String] {
        &self.tag_columns
    }

    /// Whether the tables of entities get only what is selected, and what that is made of.
    pub fn limits_entities(&self) -> bool {
        !self.all_entities && (self.has_box() || !self.filters.is_empty())
    }

    pub(crate) fn has_box(&self) -> bool {
        !self.boxes.is_empty()
    }

    #[inline]
    pub(crate) fn matches(&self, tags: Tags, row: usize) -> bool {
        let is_met = |(key, values): &(String, Option<Vec<String>>)| {
            let is_listed = |value| {
                values
                    .as_ref()
                    .is_none_or(|all| all.iter().any(|own| own == value))
            };
            tags.get(row, key).is_some_and(is_listed)
        };
        self.filters.is_empty() || self.filters.iter().any(is_met)
    }

    #[inline]
    pub(crate) fn meets_extent(&self, extent: impl FnOnce() -> Bbox) -> bool {
        !self.has_box() || {
            let extent = extent();
            self.boxes.iter().any(|own| own.intersects(&extent))
        }
    }

    #[inline]
    pub(crate) fn meets_geometry(&self, geometry: &[u8]) -> bool {
        let meets = |own: &Bbox| {
            wkb::bbox(geometry).is_ok_and(|extent| own.contains(&extent))
                || Shape::from_wkb(geometry)
                    .is_ok_and(|shape| shape.locate_box(own) != BoxLocation::Exterior)
        };
        !self.has_box() || self.boxes.iter().any(meets)
    }
}

fn parse_filter(text: &str) -> Result<(String, Option<Vec<String>>)> {
    let (key, values) = text.split_once('=').unwrap_or((text, "*"));
    let (key, values) = (
        key.trim(),
        Vec::from_iter(values.split(',').map(|value| value.trim().to_owned())),
    );
    if key.is_empty() || key.ends_with('!') || values.iter().any(String::is_empty) {
        return Err(Error::Invalid(format!(
            "--tag-filter {text:?}: give KEY, KEY=VALUE or KEY=VALUE,VALUE"
        )));
    }
    Ok((key.into(), Some(values).filter(|values| *values != ["*"])))
}

fn parse_bbox(bbox: &[f64]) -> Result<Vec<Bbox>> {
    let is_on_globe = |x: f64, y: f64| x.abs() <= 180.0 && y.abs() <= 90.0;
    match *bbox {
        [] => Ok(Vec::new()),
        [west, south, east, north]
            if is_on_globe(west, south) && is_on_globe(east, north) && south <= north =>
        {
            let between = |west, east| Bbox::new(west, south, east, north);
            Ok(match west <= east {
                true => vec![between(west, east)],
                false => vec![between(west, 180.0), between(-180.0, east)],
            })
        }
        _ => Err(Error::invalid(
            "--bbox takes WEST,SOUTH,EAST,NORTH in degrees, with SOUTH below NORTH",
        )),
    }
}
