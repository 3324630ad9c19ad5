//! The scalar functions, a module for each section of the reference.

pub(crate) mod accessors;
pub(crate) mod affine;
pub(crate) mod components;
pub(crate) mod constructors;
pub(crate) mod crs;
pub(crate) mod editors;
pub(crate) mod encodings;
pub(crate) mod extended;
pub(crate) mod generalization;
pub(crate) mod geography;
pub(crate) mod globe;
pub(crate) mod grids;
pub(crate) mod linear;
pub(crate) mod measures;
pub(crate) mod notations;
pub(crate) mod overlay;
pub(crate) mod predicates;
pub(crate) mod processing;
pub(crate) mod properties;
pub(crate) mod proximity;
pub(crate) mod relations;
pub(crate) mod validity;
pub(crate) mod vertices;

use crate::framework::Family;

pub(crate) static ALL: [&Family; 24] = [
    &constructors::FAMILY,
    &grids::FAMILY,
    &encodings::FAMILY,
    &extended::FAMILY,
    &notations::FAMILY,
    &crs::FAMILY,
    &accessors::FAMILY,
    &properties::FAMILY,
    &components::FAMILY,
    &editors::FAMILY,
    &affine::FAMILY,
    &vertices::FAMILY,
    &predicates::FAMILY,
    &relations::FAMILY,
    &validity::FAMILY,
    &measures::FAMILY,
    &proximity::FAMILY,
    &globe::FAMILY,
    &processing::FAMILY,
    &generalization::FAMILY,
    &overlay::FAMILY,
    &linear::FAMILY,
    &crate::rasters::pixels::FAMILY,
    &crate::rasters::accessors::FAMILY,
];
