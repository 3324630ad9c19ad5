//! Generated gRPC code, clients and the mapping of errors to statuses.
