//! Rows to sorted GeoParquet and back.
