//! Tables, pruned scans and spatial joins for DataFusion.

mod aggregate;
mod block_file;
pub mod catalog;
mod client_schema;
pub mod distributed;
mod engine;
pub mod join;
mod prune;
pub mod scan;
pub mod session;
mod statement;

pub use client_schema::client_schema;
pub use engine::{Description, Engine, Query, unknown_table};
pub use statement::{Load, Request, Statement, Write, parameters_in_row, type_name};
