//! Reads files as users save them, and writes results as their tools read them.

mod corpus;
mod csv;
mod curves;
mod damage;
mod export;
mod geojson;
mod ipc;
mod output;
mod parquet;
mod shapefile;
mod sources;
mod support;
