//! The header and the index come first, so the features wait in a spool.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, SchemaRef};
use flatbuffers::FlatBufferBuilder;
use flatgeobuf::packed_r_tree::PackedRTree;
use flatgeobuf::{
    Column, ColumnArgs, ColumnType, Crs, CrsArgs, Feature, FeatureArgs, GeometryType, Header,
    HeaderArgs,
};
use quadlake_geometry::Bbox;
use quadlake_layout::{SortBy, WriteOptions};

use super::spool::{Address, Spool};
use super::{MAGIC, geometry, index, properties};
use crate::output::cells::{Attribute, Cells, attributes, definition, geometries, main_crs};
use crate::output::{Encoder, Extent, FileWriter};
use crate::source::BATCH_BYTES;
use crate::survey::survey;
use crate::{Error, Result};

pub(crate) struct FlatGeobufWriter {
    out: File,
    name: String,
    schema: SchemaRef,
    sorts: bool,
    spool: Spool,
    features: Features,
}

#[derive(Default)]
pub(crate) struct Features {
    places: Vec<Place>,
    extent: Extent,
}

struct Place {
    bbox: Bbox,
    address: Address,
}

impl FlatGeobufWriter {
    pub fn new(out: File, name: &str, schema: SchemaRef, layout: &WriteOptions) -> Result<Self> {
        if schema.fields().len() > u16::MAX.into() {
            return Err(Error::invalid("FlatGeobuf holds at most 65,535 columns"));
        }
        Ok(Self {
            out,
            name: name.into(),
            schema,
            sorts: layout.sort_by != SortBy::None,
            spool: Spool::new(layout.memory_limit / 2),
            features: Features::default(),
        })
    }

    fn header(&self, has_index: bool) -> Result<Vec<u8>> {
        let Features { places, extent, .. } = &self.features;
        if extent.dimensions.len() > 1 {
            let cause =
                "in FlatGeobuf all geometries have Z and M alike; use ST_Force2D or another format";
            return Err(Error::invalid(cause));
        }
        let mut builder = FlatBufferBuilder::new();
        let columns = attributes(&self.schema).map(|(_, field)| {
            let column = ColumnArgs {
                name: Some(builder.create_string(field.name())),
                type_: column_type(field),
                ..ColumnArgs::default()
            };
            Column::create(&mut builder, &column)
        });
        let columns: Vec<_> = columns.collect();
        let crs = main_crs(&self.schema)?.map(|crs| {
            let wkt = definition(&crs)?;
            let crs = CrsArgs {
                org: crs.epsg().map(|_| builder.create_string("EPSG")),
                code: crs.epsg().unwrap_or(0).cast_signed(),
                wkt: wkt.map(|wkt| builder.create_string(&wkt)),
                ..CrsArgs::default()
            };
            Ok::<_, Error>(Crs::create(&mut builder, &crs))
        });
        let Bbox {
            xmin,
            ymin,
            xmax,
            ymax,
        } = extent.bbox;
        let header = HeaderArgs {
            crs: crs.transpose()?,
            name: Some(builder.create_string(&self.name)),
            envelope: has_index.then(|| builder.create_vector(&[xmin, ymin, xmax, ymax])),
            geometry_type: GeometryType(extent.only_kind().map_or(0, |kind| kind as u8)),
            has_z: extent.dimensions.iter().any(|own| own.has_z()),
            has_m: extent.dimensions.iter().any(|own| own.has_m()),
            columns: Some(builder.create_vector(&columns)),
            features_count: places.len() as u64,
            index_node_size: if has_index {
                PackedRTree::DEFAULT_NODE_SIZE
            } else {
                0
            },
            ..HeaderArgs::default()
        };
        let header = Header::create(&mut builder, &header);
        builder.finish_size_prefixed(header, None);
        Ok([&MAGIC, builder.finished_data()].concat())
    }
}

impl FileWriter for FlatGeobufWriter {
    type Piece = (Vec<u8>, Features);

    fn encoder(&self) -> Encoder<Self::Piece> {
        Arc::new(|batch, _| encode(batch))
    }

    fn append(&mut self, (bytes, added): Self::Piece) -> Result<()> {
        let (all, locate) = (&mut self.features, self.spool.add(bytes)?);
        let moved = |place: Place| Place {
            address: locate(place.address),
            ..place
        };
        all.places.extend(added.places.into_iter().map(moved));
        all.extent.merge(added.extent);
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        let Features { places, extent, .. } = &mut self.features;
        if self.sorts {
            extent.sort(places, |place| place.bbox);
        }
        let has_index = !extent.bbox.is_empty();
        let mut out = BufWriter::with_capacity(1 << 20, &self.out);
        out.write_all(&self.header(has_index)?)?;
        if has_index {
            let places = &self.features.places;
            index::write(places, |place| (place.bbox, place.address.len), &mut out)?;
        }
        let places = std::mem::take(&mut self.features.places);
        let addresses = Vec::from_iter(places.into_iter().map(|place| place.address));
        let mut bytes = 0;
        let runs = addresses.split_inclusive(|address| {
            bytes += address.len as usize;
            let is_full = bytes >= BATCH_BYTES / 2;
            bytes = if is_full { 0 } else { bytes };
            is_full
        });
        let gather = |run: &[Address]| Ok(self.spool.gather(run)?);
        survey(runs, gather, |bytes| Ok(out.write_all(&bytes)?))?;
        Ok(out.flush()?)
    }
}

fn column_type(field: &Field) -> ColumnType {
    match Attribute::of(field) {
        Attribute::Date | Attribute::Timestamp => ColumnType::DateTime,
        Attribute::Json => ColumnType::Json,
        Attribute::Plain(plain) => {
            let shared = properties::TYPES.into_iter().find(|(_, own)| *own == plain);
            shared.map_or(ColumnType::String, |(column, _)| column)
        }
    }
}

/// The format has no empty geometry, so one is left out like a null.
fn encode(batch: &RecordBatch) -> Result<(Vec<u8>, Features)> {
    let types: Vec<_> = attributes(batch.schema_ref())
        .map(|(_, field)| column_type(field))
        .collect();
    let columns = Cells::of_attributes(batch)?;
    let (mut builder, mut encoder) = (FlatBufferBuilder::new(), geometry::Encoder::default());
    let (mut bytes, mut values, mut features) = (Vec::new(), Vec::new(), Features::default());
    for (row, geometry) in geometries(batch)?.into_iter().enumerate() {
        builder.reset();
        values.clear();
        for (column, (cells, &own)) in columns.iter().zip(&types).enumerate() {
            properties::write(column, own, cells.get(row), &mut values);
        }
        let geometry = geometry.filter(|geometry| !geometry.is_empty());
        let feature = FeatureArgs {
            geometry: geometry.map(|geometry| encoder.encode(&geometry, &mut builder)),
            properties: (!values.is_empty()).then(|| builder.create_vector(&values)),
            columns: None,
        };
        let feature = Feature::create(&mut builder, &feature);
        builder.finish_size_prefixed(feature, None);
        features.places.push(Place {
            bbox: geometry.map_or(Bbox::EMPTY, |geometry| features.extent.add(&geometry)),
            address: Address::relative(bytes.len(), builder.finished_data().len()),
        });
        bytes.extend_from_slice(builder.finished_data());
    }
    bytes.shrink_to_fit();
    Ok((bytes, features))
}
