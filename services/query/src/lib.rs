//! The query service: Flight, Flight SQL and the worker role.
//!
//! Three layers: `flight` is the gRPC service and plain Flight, `flight_sql` is the Flight SQL
//! protocol, and `node` plans and runs statements on the right threads.

mod admission;
mod encode;
mod error;
mod flight;
mod flight_sql;
mod handle;
mod head_start;
mod metadata;
mod node;
mod pools;
mod put;
mod running;
mod sql_types;
mod trace;
mod weight;
mod window;
mod worker;
mod writes;

pub use admission::Limits;
pub use flight::QueryService;
pub use node::QueryConfig;
pub use quadlake_engine::distributed::{ClusterConfig, WorkerAddress};
pub use quadlake_engine::type_name;
pub use trace::trace_engine_tasks;
pub use worker::WorkerService;
pub use writes::creates_table;
