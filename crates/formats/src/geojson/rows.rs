//! The features of a chunk as columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryBuilder, new_null_array};
use arrow::datatypes::DataType;
use quadlake_geometry::geojson::Encoder;

use super::columns::build_property;
use super::feature::Feature;
use super::inference::{Inference, Keys};
use super::properties::Property;
use crate::Result;
use crate::rejects::Fault;
use crate::types::cast;

/// Values that have no type yet.
pub(super) struct Cells<'a> {
    ids: Vec<Property<'a>>,
    /// In the order of the keys. A column ends with its last value.
    properties: Vec<Vec<Property<'a>>>,
    geometries: BinaryBuilder,
    encoder: Encoder,
    faults: Vec<Fault>,
}

/// Values in the types of some inference.
pub(super) struct Arrays {
    pub id: Option<ArrayRef>,
    pub properties: Vec<(String, ArrayRef)>,
    pub geometry: ArrayRef,
    pub faults: Vec<Fault>,
}

impl<'a> Cells<'a> {
    pub fn new(text: &[u8]) -> Self {
        Self {
            ids: Vec::new(),
            properties: Vec::new(),
            geometries: BinaryBuilder::with_capacity(1024, text.len() / 2),
            encoder: Encoder::default(),
            faults: Vec::new(),
        }
    }

    /// `keys` must have the feature's. A bad feature becomes a row of nulls.
    pub fn push(&mut self, feature: Result<Feature<'a>>, text: &[u8], keys: &Keys) {
        let row = self.ids.len();
        let cells = feature.and_then(|feature| {
            let wkb = feature
                .geometry
                .map(|geometry| self.encoder.encode(&geometry));
            Ok((feature.id, feature.properties, wkb.transpose()?))
        });
        let (id, own, wkb) = cells.unwrap_or_else(|cause| {
            self.faults.push(Fault {
                text: Some(String::from_utf8_lossy(text.trim_ascii()).into_owned()),
                ..Fault::new(row, None, cause)
            });
            (Property::Null, Vec::new(), None)
        });
        for (position, (key, value)) in own.into_iter().enumerate() {
            let Some(column) = keys.find(&key, position) else {
                continue;
            };
            if self.properties.len() <= column {
                self.properties.resize(column + 1, Vec::new());
            }
            // Of a key that is repeated, the last value counts.
            let cells = &mut self.properties[column];
            if cells.len() != row {
                cells.resize(row, Property::Null);
            }
            cells.push(value);
        }
        self.geometries.append_option(wkb);
        self.ids.push(id);
    }

    pub fn finish(self, types: &Inference) -> Result<Arrays> {
        let id = (types.id.as_ref()).map(|kind| build_property(&self.ids, &kind.data_type()));
        let columns = types.properties.iter().zip(self.properties);
        let properties = columns.filter(|(_, cells)| !cells.is_empty());
        let properties = properties.map(|((key, kind), mut cells)| {
            cells.resize(self.ids.len(), Property::Null);
            Ok((key.to_owned(), build_property(&cells, &kind.data_type())?))
        });
        Ok(Arrays {
            id: id.transpose()?,
            properties: properties.collect::<Result<_>>()?,
            geometry: Arc::new(self.geometries.finish_cloned()),
            faults: self.faults,
        })
    }
}

impl Arrays {
    pub fn bytes(&self) -> usize {
        let properties = self.properties.iter().map(|(_, column)| column);
        let all = properties.chain(&self.id).chain([&self.geometry]);
        let texts = self.faults.iter().flat_map(|fault| &fault.text);
        (all.map(|column| column.get_array_memory_size())
            .chain(texts.map(String::len)))
        .sum()
    }

    /// The columns of a load whose types are these, unless one must be read again to get its type.
    pub fn widened(&self, types: &Inference) -> Option<Vec<ArrayRef>> {
        let rows = self.geometry.len();
        let widen = |own: Option<&ArrayRef>, wanted: DataType| {
            let Some(own) = own.filter(|own| !own.data_type().is_null()) else {
                return Some(new_null_array(&wanted, rows));
            };
            // The inference has found that every number fits.
            let are_numbers = own.data_type().is_integer() && wanted.is_numeric();
            (*own.data_type() == wanted || are_numbers).then(|| cast(own, &wanted).ok())?
        };
        let mut own = vec![None; types.properties.iter().count()];
        for (position, (key, column)) in self.properties.iter().enumerate() {
            own[types.properties.find(key.as_bytes(), position)?] = Some(column);
        }
        let id = types.id.iter().map(|kind| (self.id.as_ref(), kind));
        let kinds = types.properties.iter().map(|(_, kind)| kind);
        let columns = id.chain(own.into_iter().zip(kinds));
        let columns = columns.map(|(own, kind)| widen(own, kind.data_type()));
        columns.chain([Some(self.geometry.clone())]).collect()
    }
}
