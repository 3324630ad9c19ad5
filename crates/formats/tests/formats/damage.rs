//! Files with random damage are read, or refused by name. None makes a reader panic.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::support::*;
use crate::{export, ipc, shapefile};

/// `QUADLAKE_TEST_ROUNDS` asks for a longer search.
fn rounds() -> u64 {
    std::env::var("QUADLAKE_TEST_ROUNDS").map_or(150, |text| text.parse().unwrap())
}

fn damaged(whole: &[u8], seed: u64) -> Vec<u8> {
    let (mut rng, mut bytes) = (StdRng::seed_from_u64(seed), whole.to_vec());
    for _ in 0..rng.random_range(1..4) {
        let at = rng.random_range(0..bytes.len());
        let telling = b"\0\x01\x7f\x80\xff\",;\n\r-e{}[]";
        match rng.random_range(0..8) {
            0 => bytes.truncate(at + 1),
            1 => bytes.insert(at, rng.random()),
            2..5 => bytes[at] = telling[rng.random_range(0..telling.len())],
            _ => bytes[at] = rng.random(),
        }
    }
    bytes
}

async fn check(path: &str, seed: u64) {
    if let Err(error) = read(path, &options(&[], None)).await {
        let error = error.to_string();
        assert!(
            error.contains(path) && !error.contains("panicked"),
            "seed {seed}: {error}"
        );
    }
}

#[tokio::test]
async fn in_formats_of_one_file() {
    let (folder, rows) = (Folder::new(), export::sample().await);
    for extension in [
        "csv", "geojson", "geojsonl", "fgb", "gpkg", "arrow", "arrows",
    ] {
        let name = format!("a.{extension}");
        let whole = std::fs::read(export(&folder, &name, &rows).await.unwrap()).unwrap();
        for seed in 0..rounds() {
            check(&folder.write(&name, damaged(&whole, seed)), seed).await;
        }
    }
}

#[tokio::test]
async fn in_arrow_of_every_type() {
    let folder = Folder::new();
    for whole in ipc::files(&ipc::sample()) {
        for seed in 0..rounds() {
            check(&folder.write("a.arrow", damaged(&whole, seed)), seed).await;
        }
    }
}

#[tokio::test]
async fn in_a_shapefile() {
    let (folder, parts) = (Folder::new(), shapefile::parts());
    for seed in 0..3 * rounds() {
        for ((extension, whole), turn) in parts.iter().zip(0..) {
            let content = if seed % 3 == turn {
                damaged(whole, seed)
            } else {
                whole.clone()
            };
            folder.write(&format!("a.{extension}"), content);
        }
        check(&folder.path("a.shp"), seed).await;
    }
    let whole =
        shapefile::zipped(parts.map(|(extension, content)| (format!("a.{extension}"), content)));
    for seed in 0..rounds() {
        check(&folder.write("a.zip", damaged(&whole, seed)), seed).await;
    }
}
