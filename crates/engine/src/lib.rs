//! Tables, pruned scans and spatial joins for DataFusion.

pub mod session;
