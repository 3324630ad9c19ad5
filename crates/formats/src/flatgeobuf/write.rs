//! The header and the index come first, so the features wait in a spool.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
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
use rayon::slice::ParallelSliceMut;

use super::spool::Spool;
use super::{MAGIC, geometry, index, properties};
use crate::output::cells::{Attribute, Cells, attributes, definition, geometries, main_crs};
use crate::output::{Encoder, Extent, FileWriter};
use crate::{Error, Result};

/// The features are put in order a lot at a time. Few lots keep the reads of the spool long.
const LOTS: u64 = 32;
const LEAST_LOT_BYTES: u64 = 4 << 20;

/// A spool of up to this size stays in memory.
const SMALL_SPOOL_BYTES: usize = 32 << 20;

pub(crate) struct FlatGeobufWriter {
    out: File,
    name: String,
    schema: SchemaRef,
    sorts: bool,
    memory_limit: usize,
    spool: Spool,
    /// Where each piece starts in the spool, and its features.
    pieces: Vec<(u64, Vec<Place>)>,
    extent: Extent,
}

/// The features of one batch.
pub(crate) struct Piece {
    bytes: Vec<u8>,
    places: Vec<Place>,
    extent: Extent,
}

struct Place {
    bbox: Bbox,
    /// Of the feature's bytes, within its piece.
    end: u64,
}

/// A feature's rank, its piece, and its position in that.
type Turn = (u64, u32, u32);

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
            memory_limit: layout.memory_limit,
            spool: Spool::new(SMALL_SPOOL_BYTES.min(layout.memory_limit / 8)),
            pieces: Vec::new(),
            extent: Extent::default(),
        })
    }

    fn order(&self) -> Vec<Turn> {
        let count = self.pieces.iter().map(|(_, places)| places.len()).sum();
        let mut order = Vec::with_capacity(count);
        for (piece, (_, places)) in (0..).zip(&self.pieces) {
            let ranks = places.iter().map(|place| self.extent.rank(&place.bbox));
            order.extend((0..).zip(ranks).map(|(row, rank)| (rank, piece, row)));
        }
        if self.sorts {
            order.par_sort_unstable();
        }
        order
    }

    fn header(&self, count: usize, has_index: bool) -> Result<Vec<u8>> {
        let extent = &self.extent;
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
            features_count: count as u64,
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
    type Piece = Piece;

    fn encoder(&self) -> Encoder<Piece> {
        let sorts = self.sorts;
        Arc::new(move |batch, _| encode(batch, sorts))
    }

    fn append(&mut self, piece: Piece) -> Result<()> {
        self.pieces
            .push((self.spool.add(&piece.bytes)?, piece.places));
        self.extent.merge(piece.extent);
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        let (order, has_index) = (self.order(), !self.extent.bbox.is_empty());
        let mut out = BufWriter::with_capacity(256 << 10, &self.out);
        out.write_all(&self.header(order.len(), has_index)?)?;
        let locate = |&(_, piece, row): &Turn| -> (Bbox, Range<u64>) {
            let ((start, places), row) = (&self.pieces[piece as usize], row as usize);
            let before = places[..row].last().map_or(0, |place| place.end);
            (places[row].bbox, start + before..start + places[row].end)
        };
        if has_index {
            let describe = |turn: &Turn| {
                let (bbox, bytes) = locate(turn);
                (bbox, (bytes.end - bytes.start) as u32)
            };
            index::write(&order, describe, &mut out)?;
        }
        let ends = self.pieces.iter().filter_map(|(_, places)| places.last());
        let total: u64 = ends.map(|place| place.end).sum();
        let lot_bytes = (total / LOTS)
            .max(LEAST_LOT_BYTES)
            .min(self.memory_limit as u64 / 8);
        let mut ranges = order.iter().map(|turn| locate(turn).1);
        let (mut ready, mut next) = (Vec::new(), Vec::new());
        loop {
            let mut bytes = 0;
            let lot = std::iter::from_fn(|| {
                let range = (bytes <= lot_bytes).then(|| ranges.next())??;
                bytes += range.end - range.start;
                Some(range)
            });
            let gather = || self.spool.gather(lot, &mut next);
            let (gathered, written) = rayon::join(gather, || out.write_all(&ready));
            gathered.and(written)?;
            if next.is_empty() {
                return Ok(out.flush()?);
            }
            std::mem::swap(&mut ready, &mut next);
        }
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

/// The format has no empty geometry, so one is left out like a null. Features that are to be sorted
/// are sorted here already, so that those of one lot lie together in the spool.
fn encode(batch: &RecordBatch, sorts: bool) -> Result<Piece> {
    let types: Vec<_> = attributes(batch.schema_ref())
        .map(|(_, field)| column_type(field))
        .collect();
    let columns = Cells::of_attributes(batch)?;
    let (mut builder, mut encoder) = (FlatBufferBuilder::new(), geometry::Encoder::default());
    let (mut bytes, mut values, mut extent) = (Vec::new(), Vec::new(), Extent::default());
    let mut geometries = geometries(batch)?;
    let boxes = geometries.iter_mut().map(|geometry| {
        geometry.take_if(|geometry| geometry.is_empty());
        geometry.map_or(Bbox::EMPTY, |geometry| extent.add(&geometry))
    });
    let mut rows = Vec::from_iter(boxes.enumerate());
    if sorts {
        rows.sort_by_cached_key(|(_, bbox)| extent.rank(bbox));
    }
    let mut places = Vec::with_capacity(rows.len());
    for (row, bbox) in rows {
        builder.reset();
        values.clear();
        for (column, (cells, &own)) in columns.iter().zip(&types).enumerate() {
            properties::write(column, own, cells.get(row), &mut values);
        }
        let feature = FeatureArgs {
            geometry: geometries[row].map(|geometry| encoder.encode(&geometry, &mut builder)),
            properties: (!values.is_empty()).then(|| builder.create_vector(&values)),
            columns: None,
        };
        let feature = Feature::create(&mut builder, &feature);
        builder.finish_size_prefixed(feature, None);
        bytes.extend_from_slice(builder.finished_data());
        let end = bytes.len() as u64;
        places.push(Place { bbox, end });
    }
    Ok(Piece {
        bytes,
        places,
        extent,
    })
}
