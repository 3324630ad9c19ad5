//! Files from other writers, against the answers that were published with them.

use std::path::{Path, PathBuf};

use quadlake_formats::ReadOptions;
use serde_json::Value;

use crate::support::*;

fn corpus(pattern: &str) -> Vec<PathBuf> {
    let root = std::env::var("QUADLAKE_TEST_DATA").unwrap();
    let paths = glob::glob(&format!("{root}/corpus/{pattern}")).unwrap();
    paths.map(Result::unwrap).collect()
}

async fn read_path(path: &Path) -> quadlake_formats::Result<arrow::array::RecordBatch> {
    read(path.to_str().unwrap(), &ReadOptions::default()).await
}

/// Writers of WKT differ in their spaces.
fn compact(texts: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    let compact = |text: &str| {
        if text.is_empty() {
            "NULL".into()
        } else {
            text.replace(' ', "")
        }
    };
    texts
        .into_iter()
        .map(|text| compact(text.as_ref()))
        .collect()
}

#[tokio::test]
#[ignore = "needs QUADLAKE_TEST_DATA"]
async fn geometries_equal_their_published_wkt() {
    let mut checked = 0;
    for answer in corpus("geoparquet/geoarrow-data/example_*.tsv") {
        let text = std::fs::read_to_string(&answer).unwrap();
        for ending in [".parquet", "_geo.parquet"] {
            let path = answer.to_str().unwrap().replace(".tsv", ending);
            let batch = read_path(path.as_ref()).await.unwrap();
            assert_eq!(
                compact(cells(&batch, "geometry")),
                compact(text.lines().skip(1)),
                "{path}"
            );
            checked += 1;
        }
    }
    for answer in corpus("geoparquet/spec-*/data-*-wkt.csv") {
        let rows = csv::Reader::from_path(&answer).unwrap().into_records();
        let expected = compact(rows.map(|row| row.unwrap()[1].to_owned()));
        let path = answer
            .to_str()
            .unwrap()
            .replace("wkt.csv", "encoding_wkb.parquet");
        let batch = read_path(path.as_ref()).await.unwrap();
        assert_eq!(compact(cells(&batch, "geometry")), expected, "{path}");
        checked += 1;
    }
    assert_eq!(checked, 86);

    let batch = read_path(&corpus("geoparquet/parquet-testing/geospatial.parquet")[0])
        .await
        .unwrap();
    assert_eq!(
        compact(cells(&batch, "geometry")),
        compact(cells(&batch, "wkt"))
    );
}

#[tokio::test]
#[ignore = "needs QUADLAKE_TEST_DATA"]
async fn each_way_to_name_a_crs_is_understood() {
    for (pattern, expected) in [
        ("geopandas/*", "geometry(EPSG:4326)"),
        (
            "geoarrow-data/example-crs_vermont-crs84*",
            "geometry(EPSG:4326)",
        ),
        (
            "geoarrow-data/example-crs_vermont-utm*",
            "geometry(EPSG:32618)",
        ),
        (
            "geoarrow-data/example-crs_vermont-custom*",
            "geometry(custom CRS",
        ),
        ("geoparquet-io/*5070*", "geometry(EPSG:5070)"),
        ("parquet-testing/crs-[asp]*", "geometry(EPSG:5070)"),
        ("parquet-testing/crs-default", "geometry(EPSG:4326)"),
        (
            "parquet-testing/crs-geography",
            "geometry(EPSG:4326, spherical)",
        ),
    ] {
        let paths = corpus(&format!("geoparquet/{pattern}.parquet"));
        assert!(!paths.is_empty(), "{pattern}");
        for path in paths {
            let columns = columns(&read_path(&path).await.unwrap()).join("; ");
            assert!(columns.contains(expected), "{path:?}: {columns}");
        }
    }
}

#[tokio::test]
#[ignore = "needs QUADLAKE_TEST_DATA"]
async fn every_file_is_read_or_refused_for_a_known_reason() {
    let (mut read, mut native, mut malformed) = (0, 0, 0);
    for path in corpus("geoparquet/**/*.parquet") {
        match read_path(&path).await.map_err(|error| error.to_string()) {
            Ok(_) => read += 1,
            Err(error) if error.contains("write it as WKB") => native += 1,
            Err(error) if error.contains("metadata is malformed") => malformed += 1,
            Err(error) => panic!("{error}"),
        }
    }
    assert_eq!((read, native, malformed), (156, 42, 1));
}

#[tokio::test]
#[ignore = "needs QUADLAKE_TEST_DATA"]
async fn geojson_keeps_every_feature_and_string() {
    let paths = corpus("vector/geojson/*json");
    assert_eq!(paths.len(), 4);
    for path in paths {
        let document: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let features = document["features"].as_array().unwrap();
        let batch = read_path(&path).await.unwrap();
        assert_eq!(batch.num_rows(), features.len());
        for key in features[0]["properties"].as_object().unwrap().keys() {
            for (cell, feature) in cells(&batch, key).iter().zip(features) {
                match &feature["properties"][key] {
                    Value::String(text) => assert_eq!(cell, text),
                    Value::Null => assert_eq!(cell, "NULL"),
                    number => assert_eq!(cell.parse().ok(), number.as_f64(), "{key}"),
                }
            }
        }
    }
}
