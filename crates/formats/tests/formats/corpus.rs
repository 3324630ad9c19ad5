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
        for ending in [".parquet", "_geo.parquet", "_native.parquet"] {
            let path = answer.to_str().unwrap().replace(".tsv", ending);
            if ending == "_native.parquet" && !Path::new(&path).exists() {
                continue;
            }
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
        let rows = ::csv::Reader::from_path(&answer).unwrap().into_records();
        let expected = compact(rows.map(|row| row.unwrap()[1].to_owned()));
        for path in corpus(
            &answer
                .to_str()
                .unwrap()
                .split_once("corpus/")
                .unwrap()
                .1
                .replace("wkt.csv", "encoding_*"),
        ) {
            let batch = read_path(&path).await.unwrap();
            assert_eq!(compact(cells(&batch, "geometry")), expected, "{path:?}");
            checked += 1;
        }
    }
    assert_eq!(checked, 116);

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
    let mut paths = corpus("geoparquet/**/*.parquet");
    for extension in ["shp", "zip", "fgb", "gpkg", "csv", "tsv", "txt", "*json"] {
        paths.extend(corpus(&format!("vector/**/*.{extension}")));
    }
    let mut refused = Vec::new();
    for path in &paths {
        if let Err(error) = read_path(path).await {
            println!("{error}");
            refused.push(path.file_name().unwrap().to_str().unwrap());
        }
    }
    // FlatGeobuf 2, which GDAL does not read either.
    assert_eq!(refused, ["topp_states.fgb"]);
    assert_eq!(paths.len(), 241);
}

#[tokio::test]
#[ignore = "needs QUADLAKE_TEST_DATA"]
async fn geomesa_encodings_agree_with_its_wkb() {
    let wkb = read_path(&corpus("geoparquet/geomesa/convert-2025/geoparquet-wkb*")[0])
        .await
        .unwrap();
    for name in ["geomesav1-test", "geoparquet-native-test"] {
        let own = read_path(&corpus(&format!("geoparquet/geomesa/convert-2025/{name}*"))[0])
            .await
            .unwrap();
        for column in [
            "pt",
            "line",
            "poly",
            "multipt",
            "multiline",
            "multipoly",
            "geom",
            "__fid__",
            "uuid",
        ] {
            assert_eq!(cells(&own, column), cells(&wkb, column), "{name} {column}");
        }
    }
    let stores = corpus("geoparquet/geomesa/fsds/*/example-csv");
    let (old, new) = (
        read_path(&stores[0]).await.unwrap(),
        read_path(&stores[1]).await.unwrap(),
    );
    assert_eq!(columns(&old), columns(&new));
    assert_eq!(cells(&old, "geom")[0], "POINT(-100.2365 23)");
    for column in ["geom", "lastseen", "__fid__", "name"] {
        assert_eq!(cells(&old, column), cells(&new, column));
    }
}

#[tokio::test]
#[ignore = "needs QUADLAKE_TEST_DATA"]
async fn code_pages_are_those_declared() {
    for (name, expected) in [
        ("big5", "國語"),
        ("chinese", "简体"),
        ("euckr", "한국말"),
        ("koi8r", "русский"),
        ("latin2", "čeština"),
        ("shiftjis", "カタカナひらがな"),
        ("win1251", "РУССКИЙ"),
        ("win874", "ภาษาไทย"),
    ] {
        let batch = read_path(&corpus(&format!("vector/codepages/{name}.dbf"))[0])
            .await
            .unwrap();
        assert_eq!(cells(&batch, "NAME"), [expected]);
    }
    let countries = read_path(&corpus("vector/naturalearth_lowres")[0])
        .await
        .unwrap();
    assert!(cells(&countries, "name").contains(&"Côte d'Ivoire".into()));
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
