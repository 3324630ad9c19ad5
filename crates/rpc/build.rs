//! Compiles every contract in `proto/quadlake/v1`, with no need for `protoc`.

use std::error::Error;
use std::path::Path;

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new("../../proto");
    println!("cargo::rerun-if-changed={}", root.display());

    let mut files = Vec::new();
    for entry in root.join("quadlake/v1").read_dir()? {
        let path = entry?.path();
        if path
            .extension()
            .is_some_and(|extension| extension == "proto")
        {
            files.push(path);
        }
    }
    files.sort();

    tonic_prost_build::configure()
        .bytes(".")
        .build_transport(false)
        .compile_fds(protox::compile(files, [root])?)?;
    Ok(())
}
