use quadlake_formats::{ReadOptions, Rejects, Room};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::support::*;

fn collection(features: impl IntoIterator<Item = Value>) -> Value {
    json!({"type": "FeatureCollection", "features": features.into_iter().collect::<Vec<_>>()})
}

fn with_properties(properties: impl IntoIterator<Item = Value>) -> String {
    let feature = |own| json!({"type": "Feature", "properties": own, "geometry": null});
    collection(properties.into_iter().map(feature)).to_string()
}

fn with_geometries(geometries: &[&str]) -> String {
    let feature = |own: &&str| format!(r#"{{"type":"Feature","geometry":{own}}}"#);
    let features: Vec<_> = geometries.iter().map(feature).collect();
    format!(
        r#"{{"features":[{}],"type":"FeatureCollection"}}"#,
        features.join(",")
    )
}

#[tokio::test]
async fn every_kind_of_geometry_is_read() {
    let cases = [
        (r#"{"coordinates":[1,2.5],"type":"Point"}"#, "POINT(1 2.5)"),
        (
            r#"{"type":"Point","coordinates":[1,2,3,4]}"#,
            "POINT ZM (1 2 3 4)",
        ),
        (r#"{"type":"Point","coordinates":[]}"#, "POINT EMPTY"),
        (r#"{"type":"Polygon","coordinates":[]}"#, "POLYGON EMPTY"),
        (
            r#"{"type":"LineString","coordinates":[[0,0],[1,1,5]]}"#,
            "LINESTRING Z (0 0 0,1 1 5)",
        ),
        (
            r#"{"type":"MultiLineString","coordinates":[[[0,0],[1,1]]]}"#,
            "MULTILINESTRING((0 0,1 1))",
        ),
        (
            r#"{"type":"MultiPolygon","coordinates":[[[[0,0],[1,0],[0,1],[0,0]]]]}"#,
            "MULTIPOLYGON(((0 0,1 0,0 1,0 0)))",
        ),
        (
            r#"{"type":"GeometryCollection","geometries":[{"type":"Point","coordinates":[1,2]}]}"#,
            "GEOMETRYCOLLECTION(POINT(1 2))",
        ),
        ("null", "NULL"),
    ];
    let file = with_geometries(&cases.map(|case| case.0));
    let batch = read_content("a.geojson", file).await.unwrap();
    assert_eq!(columns(&batch), ["geometry geometry(EPSG:4326)"]);
    assert_eq!(cells(&batch, "geometry"), cases.map(|case| case.1));
}

#[tokio::test]
async fn a_bare_feature_or_geometry_is_one_row() {
    let point = r#"{"type":"Point","coordinates":[1,2]}"#;
    let feature = format!("\u{feff}\r\n{{\"type\":\"Feature\",\"id\":7,\"geometry\":{point}}}\r\n");
    for file in [point, &feature] {
        let batch = read_content("a.json", file).await.unwrap();
        assert_eq!(cells(&batch, "geometry"), ["POINT(1 2)"]);
    }
}

#[tokio::test]
async fn types_hold_every_value_exactly() {
    let file = with_properties([
        json!({"int": i64::MIN, "big": 1, "float": 1, "wide": 0.5, "mixed": 1, "none": null, "list": [1], "object": {"a": 1}}),
        json!({"int": i64::MAX, "big": u64::MAX, "float": 0.1, "wide": i64::MAX, "mixed": "x", "list": [2.5, null], "object": {"b": [true]}, "empty": {}}),
    ]);
    let batch = read_content("a.geojson", file).await.unwrap();
    let expected = [
        (
            "int",
            "Int64",
            ["-9223372036854775808", "9223372036854775807"],
        ),
        ("big", "UInt64", ["1", "18446744073709551615"]),
        ("float", "Float64", ["1.0", "0.1"]),
        ("wide", "Utf8", ["0.5", "9223372036854775807"]),
        ("mixed", "Utf8", ["1", "x"]),
        ("none", "Utf8", ["NULL", "NULL"]),
        ("list", "List", ["[1.0]", "[2.5,null]"]),
        (
            "object",
            "Struct",
            [r#"{"a":1,"b":null}"#, r#"{"a":null,"b":[true]}"#],
        ),
        ("empty", "Utf8", ["NULL", "{}"]),
    ];
    for ((name, data_type, values), column) in expected.into_iter().zip(columns(&batch)) {
        assert!(
            column.starts_with(&format!("{name} {data_type}")),
            "{column}"
        );
        assert_eq!(cells(&batch, name), values);
    }
}

#[tokio::test]
async fn the_last_row_of_the_last_file_can_change_the_columns() {
    let folder = Folder::new();
    folder.write(
        "1.geojson",
        with_properties((0..9000).map(|n| json!({"n": n}))),
    );
    folder.write(
        "2.geojson",
        with_properties([json!({"n": 0.5, "late": true})]),
    );
    let batch = read(&folder.path(""), &options(&[], None)).await.unwrap();
    assert_eq!(columns(&batch)[..2], ["n Float64", "late Boolean"]);
    assert_eq!(cells(&batch, "n")[8999..], ["8999.0", "0.5"]);
    assert_eq!(cells(&batch, "late")[8999..], ["NULL", "true"]);
}

#[tokio::test]
async fn colliding_names_lose_no_column() {
    let feature = json!({"type": "Feature", "id": "f", "properties": {"id": 1, "geometry": "g"}});
    let batch = read_content("a.geojson", feature.to_string())
        .await
        .unwrap();
    let expected = [
        "feature_id Utf8",
        "id Int64",
        "geometry_property Utf8",
        "geometry geometry(EPSG:4326)",
    ];
    assert_eq!(columns(&batch), expected);
}

#[tokio::test]
async fn a_crs_comes_from_the_file_or_else_the_user() {
    let folder = Folder::new();
    let crs = json!({"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}});
    let mut document = collection([]);
    let silent = folder.write("silent.geojson", document.to_string());
    document["crs"] = crs.clone();
    let named = folder.write("named.geojson", document.to_string());
    let geometry = json!({"type": "Point", "crs": crs, "coordinates": [1, 2]}).to_string();
    let postgis = folder.write("postgis.geojson", with_geometries(&[&geometry]));

    for (path, given) in [
        (&named, None),
        (&postgis, None),
        (&silent, Some("EPSG:3857")),
    ] {
        let batch = read(path, &options(&[], given)).await.unwrap();
        assert_eq!(columns(&batch), ["geometry geometry(EPSG:3857)"]);
    }
    let conflict = read(&named, &options(&[], Some("EPSG:2263"))).await;
    assert_fails(conflict, &["named.geojson", "EPSG:3857", "EPSG:2263"]);
    let mixed = read(&folder.path(""), &options(&[], None)).await;
    assert_fails(
        mixed,
        &["silent.geojson", "\"geometry\"", "EPSG:3857", "EPSG:4326"],
    );
}

#[tokio::test]
async fn a_bad_row_is_named_with_its_cause() {
    let deep = r#"{"type":"GeometryCollection","geometries":["#.repeat(500) + &"]}".repeat(500);
    for (geometry, cause) in [
        (
            r#"{"type":"Circle","coordinates":[1,2]}"#,
            "\"Circle\" is not a GeoJSON type",
        ),
        (r#"{"type":"Point","coordinates":[1]}"#, "both x and y"),
        (
            r#"{"type":"Point","coordinates":["1","2"]}"#,
            "invalid type: string",
        ),
        (r#"{"type":"Point","coordinates":[NaN,1]}"#, "no NaN"),
        (r#"{"type":"Point"}"#, "no \"coordinates\""),
        (
            r#"{"type":"Polygon","coordinates":[[0,0],[1,1]]}"#,
            "an array of coordinates",
        ),
        (
            r#"{"type":"Polygon","coordinates":[[[0,0],[1,0],[1,1],[0,1]]]}"#,
            "end where it starts",
        ),
        (&deep, "collections nest more than"),
    ] {
        let result = read_content("bad.geojson", with_geometries(&["null", geometry])).await;
        assert_fails(result, &["bad.geojson", "row 2", cause]);
    }
}

#[tokio::test]
async fn a_file_cut_anywhere_is_refused() {
    let whole = with_geometries(&[r#"{"type":"Point","coordinates":[-1.5e3,2]}"#, "null"]);
    for len in 0..whole.len() {
        assert_fails(
            read_content("cut.geojson", &whole[..len]).await,
            &["cut.geojson"],
        );
    }
    assert_fails(
        read_content("two.geojson", whole.repeat(2)).await,
        &["more text follows"],
    );
}

#[tokio::test]
async fn a_value_may_straddle_two_reads_at_any_byte() {
    let tail = r#""n":-12.5e+3,"features":[{"type":"Point","é":"\u00e9\"","t":true,"coordinates":[-1.5e-1,2]}]}"#;
    let head = r#"{"type":"FeatureCollection","#;
    for before_the_edge in 0..tail.len() {
        let padding = " ".repeat((1 << 20) - head.len() - before_the_edge);
        let batch = read_content("a.geojson", [head, &padding, tail].concat()).await;
        assert_eq!(cells(&batch.unwrap(), "geometry"), ["POINT(-0.15 2)"]);
    }
}

#[tokio::test]
async fn random_properties_are_read_as_serde_reads_them() {
    fn value(rng: &mut StdRng, depth: u32) -> Value {
        match rng.random_range(0..if depth < 3 { 7 } else { 5 }) {
            0 => Value::Null,
            1 => rng.random::<bool>().into(),
            2 => (rng.random::<i64>() >> rng.random_range(0..64)).into(),
            3 => rng.random::<f64>().into(),
            4 => "a \"b\", é".into(),
            5 => (0..rng.random_range(0..3))
                .map(|_| value(rng, depth + 1))
                .collect(),
            _ => json!({["a", "b"][rng.random_range(0..2)]: value(rng, depth + 1)}),
        }
    }
    /// Allows for what a column may do: widen a number, add null members, or become text.
    fn agrees(read: &Value, written: &Value) -> bool {
        match (read, written) {
            (Value::Array(a), Value::Array(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agrees(a, b))
            }
            (Value::Object(_), Value::Object(_)) => ["a", "b"]
                .iter()
                .all(|key| agrees(&read[key], &written[key])),
            (Value::Number(a), Value::Number(b)) if a.is_f64() && b.is_i64() => {
                a.as_f64().map(|a| a as i128) == b.as_i128()
            }
            (Value::String(text), other) if !other.is_string() => {
                serde_json::from_str::<Value>(text).unwrap() == *other
            }
            _ => read == written,
        }
    }
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..200 {
        let written: Vec<_> = (0..3).map(|_| value(&mut rng, 0)).collect();
        let file = with_properties(written.iter().map(|own| json!({"v": {"a": own}})));
        let batch = read_content("a.geojson", file).await.unwrap();
        for (cell, written) in cells(&batch, "v").iter().zip(&written) {
            let read: Value = serde_json::from_str(cell).unwrap();
            assert!(agrees(&read["a"], written), "{cell} from {written}");
        }
    }
}

#[tokio::test]
async fn a_whole_number_past_64_bits_keeps_its_digits() {
    let (long, round) = ("123456789012345678901234567890", "100000000000000000000");
    let feature = format!(r#"{{"type":"Feature","properties":{{"a":{long},"b":{round}}}}}"#);
    let batch = read_content("a.geojsonl", feature).await.unwrap();
    assert_eq!(columns(&batch)[..2], ["a Utf8", "b Float64"]);
    assert_eq!(cells(&batch, "a"), [long]);
}

#[tokio::test]
async fn rows_are_numbered_across_the_chunks_of_a_sequence() {
    let good = r#"{"type":"Point","coordinates":[1,2]}"#.to_owned() + "\n\n";
    let text = good.repeat(70_000) + "{}\n" + good.trim_end();
    assert_fails(read_content("a.geojsonl", &text).await, &["row 70001"]);
    let (batch, skipped) = read_skipping("a.geojsonl", &text).await.unwrap();
    assert_eq!(
        (batch.num_rows(), &skipped[0]["row"]),
        (70_001, &70_001.into())
    );
}

#[tokio::test]
async fn rows_that_the_first_pass_keeps_are_those_of_a_second() {
    // Each list is one property's values, a new one for each chunk of 4,096 rows.
    let properties = [
        ("same", ["1", "2", "3"]),
        ("wider", ["1", "2.5", "null"]),
        ("unsigned", ["1", "18446744073709551615", "2"]),
        ("mixed", ["1", "1", r#""x""#]),
        ("nested", ["[]", "[1]", "[1.5]"]),
        ("object", ["{}", r#"{"a":1}"#, r#"{"b":true}"#]),
    ];
    for count in [3, 4, 5, 6] {
        let lines = (0..8200).map(|row| {
            let members = properties[..count].iter().filter(|_| row % 7 != 0);
            let members = members.map(|(key, values)| format!(r#""{key}":{},"#, values[row / 4096]));
            let id = if row > 5000 { r#""id":4,"# } else { "" };
            let y = if row % 1000 == 3 { "" } else { ",2" };
            format!(
                r#"{{"type":"Feature",{id}"properties":{{{}"k{}":true}},"geometry":{{"type":"Point","coordinates":[{row}{y}]}}}}"#,
                String::from_iter(members),
                row / 3000
            )
        });
        let folder = Folder::new();
        let path = folder.write("a.geojsonl", Vec::from_iter(lines).join("\n"));
        let mut outcomes = Vec::new();
        for memory_limit in [0, 1 << 30] {
            let rejects = Rejects::new(std::fs::File::create(folder.path("rejects")).unwrap());
            let options = ReadOptions {
                rejects: Some(rejects.clone()),
                room: Room::before_sort(memory_limit),
                ..ReadOptions::default()
            };
            outcomes.push((read(&path, &options).await.unwrap(), rejects.count()));
        }
        assert_eq!((outcomes[0].0.num_rows(), outcomes[0].1), (8191, 9));
        assert!(outcomes[0] == outcomes[1], "{count}");
    }
}

#[tokio::test]
async fn an_array_of_rows_is_refused_as_such() {
    let result = read_content("a.json", r#"[{"a":1}]"#).await;
    assert_fails(result, &["a.json", "a JSON array"]);
}
