//! The query service: Flight, Flight SQL and the worker role.
