//! The catalog service: tables, snapshots, files and row groups.
