//! What each gRPC method asks of its caller.

use super::Caller;
use crate::{Error, Result};

/// Methods, or with a closing slash whole services, whose handlers check the caller's rights on
/// each table that they touch.
const OPEN: &[&str] = &[
    "/arrow.flight.protocol.FlightService/",
    "/grpc.reflection.v1.ServerReflection/",
    "/grpc.reflection.v1alpha.ServerReflection/",
    "/quadlake.v1.Catalog/GetChanges",
    "/quadlake.v1.Catalog/GetHistory",
    "/quadlake.v1.Catalog/GetTable",
    "/quadlake.v1.Catalog/ListTables",
    "/quadlake.v1.Catalog/PinSnapshot",
    "/quadlake.v1.Ingest/Alter",
    "/quadlake.v1.Ingest/Compact",
    "/quadlake.v1.Ingest/ListFiles",
    "/quadlake.v1.Ingest/Load",
    "/quadlake.v1.Ingest/Vacuum",
];

fn is_open(path: &str) -> bool {
    (OPEN.iter()).any(|open| path == *open || open.ends_with('/') && path.starts_with(open))
}

/// Whether a service that makes this call passes its own caller on, in place of its own rights.
pub(crate) fn acts_for_caller(path: &str) -> bool {
    is_open(path) || path.starts_with("/quadlake.v1.Ingest/")
}

pub(crate) fn authorize(caller: &Caller, path: &str) -> Result<()> {
    let needed = match is_open(path) {
        _ if caller.is_admin() => return Ok(()),
        true if caller.has_any_right() => return Ok(()),
        true => "a right on a table",
        false => "the admin right on all tables",
    };
    Err(Error::PermissionDenied(format!(
        "{path} needs {needed}, which the token of {:?} does not have",
        caller.name()
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_that_is_not_listed_needs_admin_on_all_tables() {
        let caller = Caller::new("c", "write,admin:t").unwrap();
        assert!(authorize(&caller, "/quadlake.v1.Catalog/GetTable").is_ok());
        for path in [
            "/quadlake.v1.Catalog/Commit",
            "/quadlake.v1.Catalog/GetTableAndMore",
            "/new.Service/Method",
        ] {
            assert!(authorize(&caller, path).is_err(), "{path}");
            assert!(authorize(&Caller::unrestricted(), path).is_ok(), "{path}");
        }
    }
}
