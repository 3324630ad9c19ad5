//! Tables, pruned scans and spatial joins for DataFusion.

pub mod catalog;
mod prune;
pub mod scan;
pub mod session;
