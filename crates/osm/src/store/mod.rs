//! What a load must remember of the entities that have gone by, in memory or else on disk.

mod ids;
mod nodes;
mod pages;
mod scratch;
mod ways;

pub(crate) use ids::IdSet;
pub(crate) use nodes::NodeStore;
pub(crate) use pages::{NewPages, Pages};
pub(crate) use scratch::Scratch;
pub(crate) use ways::{FoundWays, WayStore};
