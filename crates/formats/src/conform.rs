//! Fits batches to a table's columns, and validates their geometry on the way.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::{Field, Schema, SchemaRef};
use quadlake_geometry::crs::{Crs, Transform};
use quadlake_geometry::field::GeometryType;
use quadlake_geometry::native;
use quadlake_raster::field::is_raster;

use crate::geometries::{to_wkb, transform};
use crate::points::points;
use crate::rejects::{Fault, Rows};
use crate::schema::{Making, can_be_geometry, geometry_type, inference};
use crate::types::{Inferred, cast, fits};
use crate::{Error, Result};

/// Turns the batches of one source into batches of a target schema, matching columns by name.
pub struct Conformer {
    target: SchemaRef,
    /// For each column of the target, how to make it if it is geometry.
    geometries: Vec<Option<Geometry>>,
}

struct Geometry {
    making: Making,
    /// That of the source.
    crs: Option<Crs>,
    transform: Option<Transform>,
}

impl Conformer {
    /// Fails, naming the column, unless a source with this [resolved](crate::resolve_schema)
    /// schema has the columns of `target`. `whose` says where `target` comes from.
    pub fn new(source: &Schema, target: SchemaRef, whose: &str) -> Result<Self> {
        let mut own_fields = source.fields().iter();
        if let Some(extra) = own_fields.find(|f| target.fields().find(f.name()).is_none()) {
            return Err(
                Error::Invalid(format!("{whose} has no such column")).in_column(extra.name())
            );
        }
        Self::selecting(source, target, whose)
    }

    /// The same for a source that may have more columns.
    pub(crate) fn selecting(source: &Schema, target: SchemaRef, whose: &str) -> Result<Self> {
        let inferred = inference(source);
        let check = |field: &Field| {
            match source.fields().find(field.name()) {
                Some((_, own)) => check_column(own, field, inferred, whose)?,
                None if inferred != Inferred::No => {}
                None => return Err(Error::Invalid(format!("it is missing, but {whose} has it"))),
            }
            let geometry = geometry_type(field)?;
            let making = || Making::of(source, field.name());
            (geometry.map(|geometry| Geometry::new(making()?, geometry.crs))).transpose()
        };
        let geometries = (target.fields().iter())
            .map(|field| check(field).map_err(|error| error.in_column(field.name())))
            .collect::<Result<_>>()?;
        Ok(Self { target, geometries })
    }

    /// Geometry comes out as little-endian ISO WKB. `first_row` is the batch's place in its
    /// source, from 0, for errors.
    pub fn apply(&self, batch: &RecordBatch, first_row: u64) -> Result<RecordBatch> {
        self.apply_to_all(batch, Vec::new())?.whole(first_row)
    }

    /// Goes on past bad values, and adds them to the faults that the source found.
    pub(crate) fn apply_to_all(&self, batch: &RecordBatch, mut faults: Vec<Fault>) -> Result<Rows> {
        let columns = (self.target.fields().iter().zip(&self.geometries))
            .map(|(field, geometry)| {
                let column = match (geometry, batch.column_by_name(field.name())) {
                    (Some(geometry), _) => geometry.make(batch, field.name(), &mut faults),
                    (None, Some(column)) => cast(column, field.data_type()).map(Some),
                    (None, None) => Ok(None),
                };
                let column = column.map_err(|error| error.in_column(field.name()))?;
                if let Some(tiles) = column.as_ref().filter(|_| is_raster(field)) {
                    crate::geotiff::check_tiles(tiles, field.name(), &mut faults);
                }
                Ok(column.unwrap_or_else(|| new_null_array(field.data_type(), batch.num_rows())))
            })
            .collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        let batch = RecordBatch::try_new_with_options(self.target.clone(), columns, &options)?;
        Ok(Rows { batch, faults })
    }

    /// Whether a column of the source is needed.
    pub(crate) fn reads(&self, name: &str) -> bool {
        let makings = self.geometries.iter().flatten();
        let mut ordinates = makings.flat_map(|geometry| geometry.making.points.iter().flatten());
        self.target.fields().find(name).is_some() || ordinates.any(|own| own == name)
    }
}

impl Geometry {
    fn new(making: Making, target: Option<Crs>) -> Result<Self> {
        let from = making.from_crs.as_deref().map(Crs::parse).transpose();
        let from = from.map_err(Error::invalid)?;
        let both = from.as_ref().zip(target.as_ref());
        let transform = both.map(|(from, to)| Transform::new(from, to)).transpose();
        Ok(Self {
            making,
            transform: transform.map_err(Error::invalid)?,
            crs: from.or(target),
        })
    }

    /// `None` if the batch lacks it.
    fn make(
        &self,
        batch: &RecordBatch,
        name: &str,
        faults: &mut Vec<Fault>,
    ) -> Result<Option<ArrayRef>> {
        let kind = self.making.native.as_deref().and_then(native::kind_named);
        let wkb = match (&self.making.points, batch.column_by_name(name), kind) {
            (Some(names), ..) => {
                let are_degrees = self.crs.as_ref().is_some_and(Crs::is_wgs84);
                points(batch, names, are_degrees, faults)?
            }
            (None, None, _) => return Ok(None),
            (None, Some(column), Some(kind)) => Arc::new(native::to_wkb(column, kind)?),
            (None, Some(column), None) => {
                let on_fault = &mut |row, cause| faults.push(Fault::new(row, Some(name), cause));
                to_wkb(column, self.crs.as_ref(), on_fault)?
            }
        };
        let on_fault = &mut |row, cause| faults.push(Fault::new(row, Some(name), cause));
        match &self.transform {
            Some(by) => transform(&wkb, by, on_fault).map(Some),
            None => Ok(Some(wkb)),
        }
    }
}

fn check_column(own: &Field, target: &Field, inferred: Inferred, whose: &str) -> Result<()> {
    if is_raster(own) && is_raster(target) {
        return crate::geotiff::check_field(own, target, whose);
    }
    let (own_geometry, target_geometry) = (geometry_type(own)?, geometry_type(target)?);
    let agree = match (&own_geometry, &target_geometry) {
        (None, None) => fits(own.data_type(), target.data_type(), inferred),
        (None, Some(_)) => can_be_geometry(own.data_type()),
        (Some(_), None) => false,
        (Some(own), Some(target)) => own.unify(target).is_ok_and(|both| both == *target),
    };
    if agree {
        return Ok(());
    }
    let describe = |field: &Field, geometry: Option<GeometryType>| match geometry {
        Some(geometry) if geometry.crs.is_none() => format!("{geometry} with no CRS"),
        Some(geometry) => geometry.to_string(),
        None => field.data_type().to_string(),
    };
    Err(Error::Invalid(format!(
        "it is {}, but {} in {whose}",
        describe(own, own_geometry),
        describe(target, target_geometry)
    )))
}
