//! The scalar functions, a module for each section of the reference.

pub(crate) mod accessors;
pub(crate) mod constructors;
pub(crate) mod crs;
pub(crate) mod encodings;
pub(crate) mod measures;
pub(crate) mod predicates;
pub(crate) mod processing;

use crate::framework::Family;

pub(crate) static ALL: [&Family; 7] = [
    &constructors::FAMILY,
    &encodings::FAMILY,
    &crs::FAMILY,
    &accessors::FAMILY,
    &predicates::FAMILY,
    &measures::FAMILY,
    &processing::FAMILY,
];
