//! Tables, pruned scans and spatial joins for DataFusion.

pub mod catalog;
pub mod join;
mod prune;
pub mod scan;
pub mod session;
