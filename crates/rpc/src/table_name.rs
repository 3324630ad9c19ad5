//! What a table may be called, and where its files go.

use object_store::path::Path;

use crate::{Error, Result};

const MAX_TABLE_NAME_BYTES: usize = 128;
const MAX_REQUEST_ID_BYTES: usize = 256;

/// Accepts 1 to 128 bytes of letters, digits, `_` and `-`.
///
/// The name is also a folder of the warehouse. With neither dots nor slashes it can neither leave
/// the warehouse nor collide with the catalog's files.
pub fn validate_table_name(name: &str) -> Result<()> {
    if name.is_empty() || name.len() > MAX_TABLE_NAME_BYTES {
        return Err(Error::InvalidArgument(format!(
            "a table name must be 1 to {MAX_TABLE_NAME_BYTES} bytes long, not {}",
            name.len()
        )));
    }
    match name
        .chars()
        .find(|&c| !(c.is_alphanumeric() || c == '_' || c == '-'))
    {
        None => Ok(()),
        Some(character) => Err(Error::InvalidArgument(format!(
            "the table name {name:?} contains {character:?}; use letters, digits, '_' and '-'"
        ))),
    }
}

/// Accepts 1 to 256 bytes of text without control characters.
pub fn validate_request_id(id: &str) -> Result<()> {
    if id.is_empty() || id.len() > MAX_REQUEST_ID_BYTES || id.contains(char::is_control) {
        return Err(Error::InvalidArgument(format!(
            "a request id must be 1 to {MAX_REQUEST_ID_BYTES} bytes of printable text"
        )));
    }
    Ok(())
}

/// The folder of the warehouse that holds a table's files. Validates the name.
pub fn table_prefix(name: &str) -> Result<Path> {
    validate_table_name(name)?;
    Path::parse(name).map_err(|error| Error::InvalidArgument(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_one_plain_folder() {
        for name in ["trips", "Trips_2024", "land-use", "Straßen", "建物"] {
            assert_eq!(table_prefix(name).unwrap().as_ref(), name);
        }
        let long = "a".repeat(129);
        for name in [
            "", "..", "../x", "/x", "a/b", "a\\b", "a.b", "a b", "a\0", "%2e", &long,
        ] {
            assert!(table_prefix(name).is_err(), "{name:?}");
        }
    }
}
