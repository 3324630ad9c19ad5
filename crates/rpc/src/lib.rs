//! What Quadlake's services share in order to talk to each other.
//!
//! A client is built on a [`Channel`], which leads either over the network or straight into a
//! service of the same process, so embedded and clustered runs take one code path.

mod auth;
mod call;
mod catalog_client;
mod channel;
mod cloud;
mod error;
mod follow;
mod forward;
mod gate;
mod in_place;
mod ingest_client;
mod listener;
mod load_options;
mod mapping;
mod memory;
mod network;
mod outbound;
mod retry;
mod schema;
mod secret;
mod table_name;
pub mod telemetry;
mod tls;
mod warehouse;

pub use auth::{Caller, Right, TokenSources, in_current_call};
pub use catalog_client::{
    CatalogClient, DEFAULT_HISTORY, LEASE_TIME, MAX_FILES_PER_ROW_GROUP_REQUEST, MIN_HISTORY,
    TableChanges,
};
pub use channel::{Channel, MAX_MESSAGE_BYTES, flight_client};
pub use cloud::open_url;
pub use error::{Error, Result, describe_error};
pub use forward::Forward;
pub use gate::presented_token;
pub use in_place::{InPlaceFile, is_in_place};
pub use ingest_client::IngestClient;
pub use listener::{Listener, Protection};
pub use mapping::{FILE_COLUMN, POSITION_COLUMN};
pub use memory::total_memory;
pub use network::NetworkChannel;
pub use outbound::Outbound;
pub use schema::{decode_schema, encode_schema, widens};
pub use secret::{Secret, redact};
pub use table_name::{table_prefix, validate_request_id, validate_table_name};
pub use tls::{KeyPair, ServerTls};
pub use warehouse::{Location, Warehouse};

/// The messages, clients and servers generated from `proto/quadlake/v1`.
#[allow(clippy::large_enum_variant, reason = "generated code")]
pub mod v1 {
    tonic::include_proto!("quadlake.v1");
}
