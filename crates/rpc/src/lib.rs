//! What Quadlake's services share in order to talk to each other.
//!
//! A client is built on a [`Channel`], which leads either over the network or straight into a
//! service of the same process, so embedded and clustered runs take one code path.

mod catalog_client;
mod channel;
mod error;
mod forward;
mod in_place;
mod ingest_client;
mod listener;
mod mapping;
mod schema;
mod table_name;
mod warehouse;

pub use catalog_client::{
    CatalogClient, DEFAULT_HISTORY, LEASE_TIME, MAX_FILES_PER_ROW_GROUP_REQUEST, MIN_HISTORY,
    TableChanges,
};
pub use channel::{Channel, MAX_MESSAGE_BYTES, flight_client, network_endpoint};
pub use error::{Error, Result, describe_error};
pub use forward::Forward;
pub use in_place::{InPlaceFile, is_in_place};
pub use ingest_client::IngestClient;
pub use listener::Listener;
pub use mapping::{FILE_COLUMN, POSITION_COLUMN};
pub use schema::{decode_schema, encode_schema, widens};
pub use table_name::{table_prefix, validate_request_id, validate_table_name};
pub use warehouse::{Location, Warehouse, open_url};

/// The messages, clients and servers generated from `proto/quadlake/v1`.
#[allow(clippy::large_enum_variant, reason = "generated code")]
pub mod v1 {
    tonic::include_proto!("quadlake.v1");
}
