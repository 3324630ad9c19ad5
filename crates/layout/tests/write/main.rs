//! The writer, checked by reading its files back with the plain Parquet reader.

mod encodings;
mod failures;
mod format;
mod sorting;
mod support;
mod types;
