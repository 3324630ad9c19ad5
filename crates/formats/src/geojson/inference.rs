//! The narrowest column types that hold every value without loss.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field};
use quadlake_geometry::crs::Crs;
use serde_json::{Map, Number, Value};

use super::feature::{Feature, legacy_crs};
use super::properties::Property;
use crate::{Error, Result};

const MAX_PROPERTIES: usize = 4096;
/// An object with more keys is a dictionary, not a record, and is kept as JSON text.
const MAX_STRUCT_FIELDS: usize = 256;
/// Arrow's IPC readers refuse deep schemas, so what nests deeper is kept as JSON text.
const MAX_DEPTH: usize = 8;

/// What has been seen in some features.
#[derive(Default)]
pub(super) struct Inference {
    pub id: Option<Kind>,
    pub properties: Keys,
    pub crs: Option<Crs>,
    /// The last `crs` member read. PostGIS repeats it in every geometry.
    crs_member: Value,
}

impl Inference {
    pub fn observe(&mut self, feature: &Feature) -> Result<()> {
        if !matches!(feature.id, Property::Null) {
            self.id
                .get_or_insert_default()
                .observe_property(&feature.id);
        }
        for (position, (key, value)) in feature.properties.iter().enumerate() {
            self.properties.entry(key, position).observe_property(value);
        }
        self.observe_crs(feature.crs.as_deref())?;
        self.check_width()
    }

    pub fn observe_crs(&mut self, member: Option<&Value>) -> Result<()> {
        let Some(member) = member.filter(|&member| *member != self.crs_member) else {
            return Ok(());
        };
        self.crs_member = member.clone();
        self.merge_crs(Some(legacy_crs(member)?))
    }

    /// Adds what was seen in later features.
    pub fn merge(&mut self, later: Self) -> Result<()> {
        if let Some(id) = later.id {
            self.id.get_or_insert_default().merge(id);
        }
        self.properties.merge(later.properties);
        self.merge_crs(later.crs)?;
        self.check_width()
    }

    fn merge_crs(&mut self, other: Option<Crs>) -> Result<()> {
        self.crs = Crs::unify(self.crs.as_ref(), other.as_ref()).map_err(Error::invalid)?;
        Ok(())
    }

    fn check_width(&self) -> Result<()> {
        match self.properties.kinds.len() {
            ..=MAX_PROPERTIES => Ok(()),
            _ => Err(Error::Invalid(format!(
                "there are more than {MAX_PROPERTIES} different properties"
            ))),
        }
    }
}

/// The kinds of an object's members, in the order of their first appearance.
#[derive(Default)]
pub(super) struct Keys {
    kinds: Vec<(String, Kind)>,
    index: HashMap<String, usize>,
}

impl Keys {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Kind)> {
        self.kinds.iter().map(|(key, kind)| (key.as_str(), kind))
    }

    pub fn contains(&self, key: &str) -> bool {
        self.index.contains_key(key)
    }

    fn observe(&mut self, object: &Map<String, Value>, depth: usize) {
        for (position, (key, value)) in object.iter().enumerate() {
            self.entry(key.as_bytes(), position).observe(value, depth);
        }
    }

    fn merge(&mut self, later: Self) {
        for (position, (key, kind)) in later.kinds.into_iter().enumerate() {
            self.entry(key.as_bytes(), position).merge(kind);
        }
    }

    /// Most objects have their keys in one order, so the key's own position is tried first.
    #[inline]
    pub fn find(&self, key: &[u8], position: usize) -> Option<usize> {
        match self.kinds.get(position) {
            Some((own, _)) if own.as_bytes() == key => Some(position),
            _ => self.index.get(str::from_utf8(key).ok()?).copied(),
        }
    }

    fn entry(&mut self, key: &[u8], position: usize) -> &mut Kind {
        let at = self.find(key, position).unwrap_or_else(|| {
            let key = String::from_utf8_lossy(key).into_owned();
            self.index.insert(key.clone(), self.kinds.len());
            self.kinds.push((key, Kind::Null));
            self.kinds.len() - 1
        });
        &mut self.kinds[at].1
    }
}

#[derive(Default)]
pub(super) enum Kind {
    #[default]
    Null,
    Boolean,
    /// Which types hold all of the numbers exactly.
    Number {
        signed: bool,
        unsigned: bool,
        float: bool,
    },
    List(Box<Kind>),
    Struct(Keys),
    /// Strings, or values of mixed kinds.
    Text,
}

impl Kind {
    #[inline]
    fn observe_property(&mut self, property: &Property) {
        match (&*self, property) {
            (Self::Text, _) => {}
            (_, Property::Text(_)) => *self = Self::Text,
            (_, Property::Number(number)) => self.observe_number(number),
            (_, other) => self.observe(&other.to_value(), 0),
        }
    }

    #[inline]
    fn observe_number(&mut self, number: &Number) {
        let is_exact = |n: i128| n.unsigned_abs() <= 1 << 53 || n as f64 as i128 == n;
        self.merge(Self::Number {
            signed: number.is_i64(),
            unsigned: number.is_u64(),
            float: number.as_i128().is_none_or(is_exact),
        });
    }

    fn observe(&mut self, value: &Value, depth: usize) {
        match (&mut *self, value) {
            (Self::Text, _) | (_, Value::Null) => {}
            (Self::Null, Value::Array(_)) if depth < MAX_DEPTH => {
                *self = Self::List(Box::default());
                self.observe(value, depth);
            }
            (Self::Null, Value::Object(_)) if depth < MAX_DEPTH => {
                *self = Self::Struct(Keys::default());
                self.observe(value, depth);
            }
            (Self::List(kind), Value::Array(items)) => {
                items.iter().for_each(|item| kind.observe(item, depth + 1));
            }
            (Self::Struct(keys), Value::Object(object)) => {
                keys.observe(object, depth + 1);
                self.limit_width();
            }
            (_, Value::Bool(_)) => self.merge(Self::Boolean),
            (_, Value::Number(number)) => self.observe_number(number),
            _ => *self = Self::Text,
        }
    }

    fn merge(&mut self, later: Self) {
        match (&mut *self, later) {
            (_, Self::Null) | (Self::Boolean, Self::Boolean) => {}
            (Self::Null, later) => *self = later,
            (
                Self::Number {
                    signed,
                    unsigned,
                    float,
                },
                Self::Number {
                    signed: s,
                    unsigned: u,
                    float: f,
                },
            ) => (*signed, *unsigned, *float) = (*signed && s, *unsigned && u, *float && f),
            (Self::List(kind), Self::List(later)) => kind.merge(*later),
            (Self::Struct(keys), Self::Struct(later)) => {
                keys.merge(later);
                self.limit_width();
            }
            _ => *self = Self::Text,
        }
    }

    fn limit_width(&mut self) {
        if matches!(self, Self::Struct(keys) if keys.kinds.len() > MAX_STRUCT_FIELDS) {
            *self = Self::Text;
        }
    }

    pub fn data_type(&self) -> DataType {
        match self {
            Self::Null => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::Number { signed: true, .. } => DataType::Int64,
            Self::Number { unsigned: true, .. } => DataType::UInt64,
            Self::Number { float: true, .. } => DataType::Float64,
            Self::List(item) => DataType::new_list(item.data_type(), true),
            // Parquet cannot hold a struct with no fields.
            Self::Struct(keys) if !keys.kinds.is_empty() => {
                let field = |(key, kind): (&str, &Kind)| Field::new(key, kind.data_type(), true);
                DataType::Struct(keys.iter().map(field).collect())
            }
            _ => DataType::Utf8,
        }
    }
}
