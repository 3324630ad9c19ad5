//! Black-box tests: they run the `quadlake` binary and talk to it as users do.
//!
//! All modules are one test binary, because each binary links the whole engine.

mod cases;
mod command_line;
mod files;
mod fixtures;
mod harness;
mod loading;
mod serving;
mod sql_safety;
mod traces;
mod workers;
