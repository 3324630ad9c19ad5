//! The `quadlake` command.

fn main() {}
