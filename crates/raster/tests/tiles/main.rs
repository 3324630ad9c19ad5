//! Tiles against brute force. integration-tests/outside compares them with GDAL and exactextract.

mod geotiff;
mod storage;
mod support;
mod zones;
