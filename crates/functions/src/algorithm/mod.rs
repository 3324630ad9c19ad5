//! The geometry behind the kernels. Nothing here knows of Arrow or DataFusion.

pub(crate) mod buffer;
pub(crate) mod envelope;
pub(crate) mod hull;
pub(crate) mod intersection;
pub(crate) mod line;
pub(crate) mod measure;
mod noding;
mod overlay;
mod parts;
