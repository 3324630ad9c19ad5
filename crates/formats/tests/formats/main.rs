//! Reads files as users save them, and writes results as their tools read them.

mod corpus;
mod geojson;
mod output;
mod parquet;
mod sources;
mod support;
