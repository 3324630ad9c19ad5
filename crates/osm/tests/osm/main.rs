//! Loads and updates, with tables in memory. `integration-tests/outside` compares them with osmium.

mod changes;
mod features;
mod files;
mod grid;
mod support;
