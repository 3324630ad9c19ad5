//! Spatial SQL functions for DataFusion.
