//! Tests through SQL.
