//! The `RS_` functions. A raster is a `BinaryView` column of tiles, whose CRS is in its field.

pub(crate) mod accessors;
mod accumulator;
pub(crate) mod aggregates;
mod pairs;
pub(crate) mod pixels;
pub(crate) mod planning;
mod tallies;

use crate::framework::{Declaration, Parameter, Returns};

const RASTER: (&str, Parameter) = ("rast", Parameter::Raster);
const BAND: (&str, Parameter) = ("band", Parameter::Integer);

/// What most of them share: they give a number for a tile.
const OF_TILE: Declaration = Declaration {
    parameters: &[RASTER],
    returns: Returns::Double,
    ..Declaration::DEFAULT
};

/// The same for one of its bands.
const OF_BAND: Declaration = Declaration {
    parameters: &[RASTER, BAND],
    optional: 1,
    ..OF_TILE
};
