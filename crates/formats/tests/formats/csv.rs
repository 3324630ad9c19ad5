use std::io::Write;

use flate2::write::GzEncoder;
use quadlake_formats::ReadOptions;
use quadlake_geometry::crs::Crs;

use crate::support::*;

#[tokio::test]
async fn a_column_takes_the_type_that_gives_every_value_back() {
    for (values, data_type, expected) in [
        ("1|-2|", "Int64", "1|-2|NULL"),
        ("4210|007", "Utf8", "4210|007"),
        ("+4930123|5", "Utf8", "+4930123|5"),
        ("12E3|5", "Utf8", "12E3|5"),
        ("9007199254740993|1", "Int64", "9007199254740993|1"),
        ("18446744073709551615|1", "UInt64", "18446744073709551615|1"),
        ("9007199254740993|0.5", "Utf8", "9007199254740993|0.5"),
        ("1|0.5|1e-3|NA", "Float64", "1.0|0.5|0.001|NULL"),
        ("NA|US", "Utf8", "NA|US"),
        ("1,5|2", "Float64", "1.5|2.0"),
        ("1,234|2", "Utf8", "1,234|2"),
        ("TRUE|false", "Boolean", "true|false"),
        ("2024-02-29|0999-01-01", "Date32", "2024-02-29|0999-01-01"),
        (
            "2024/02/29 10:00:00+01",
            "Timestamp(µs, \"UTC\")",
            "2024-02-29T09:00:00Z",
        ),
        ("2024-02-30", "Utf8", "2024-02-30"),
        ("01/02/2024", "Utf8", "01/02/2024"),
        (
            "2024-01-01 10:00:00|2024-01-02",
            "Timestamp(µs)",
            "2024-01-01T10:00:00|2024-01-02T00:00:00",
        ),
        (
            "2024-01-01T10:00:00+02:00",
            "Timestamp(µs, \"UTC\")",
            "2024-01-01T08:00:00Z",
        ),
    ] {
        let rows: String = values
            .split('|')
            .map(|value| format!("x;{value}\n"))
            .collect();
        let batch = read_content("a.csv", format!("k;v\n{rows}")).await.unwrap();
        assert_eq!(columns(&batch)[1], format!("v {data_type}"), "{values}");
        assert_eq!(cells(&batch, "v").join("|"), expected);
    }
    let lists = read_content("a.csv", "k,v\nx,\"1,5\"\n").await.unwrap();
    assert_eq!(cells(&lists, "v"), ["1,5"]);
}

#[tokio::test]
async fn files_as_people_save_them_read_alike() {
    let plain = "id,name,lat,lon\n1,\"Zoë, A\",40.5,-74\n2,5\" pipe,51,0.25\n";
    let expected = read_content("a.csv", plain).await.unwrap();
    assert_eq!(
        cells(&expected, "geometry"),
        ["POINT(-74 40.5)", "POINT(0.25 51)"]
    );
    assert_eq!(cells(&expected, "name"), ["Zoë, A", "5\" pipe"]);

    let mut gzip = GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(plain.as_bytes()).unwrap();
    let utf16 = format!("\u{feff}{plain}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let semicolons = "id;name;lat;lon\n1;Zoë, A;40,5;-74\n2;5\" pipe;51;0,25";
    for (name, content) in [
        ("a.csv.gz", gzip.finish().unwrap()),
        ("a.csv", utf16),
        (
            "a.CSV",
            format!("\u{feff}{}", plain.replace('\n', "\r\n")).into(),
        ),
        ("a.csv", plain.replace('\n', "\r").into()),
        ("a.csv", plain.replace('\n', ",\n").into()),
        ("a.csv", format!("Places,,,\n,,,\n{plain},,,\n \n").into()),
        ("a.csv", format!("Places\nExported,today\n\n{plain}").into()),
        (
            "a.csv",
            "id, name, lat, lon\n1, \"Zoë, A\", 40.5, -74\n2, 5\" pipe, 51, 0.25\n".into(),
        ),
        ("a.txt", semicolons.into()),
        ("a.csv", format!("sep=;\n{semicolons}").into()),
        ("a.tsv", semicolons.replace(';', "\t").into()),
    ] {
        let batch = read_content(name, &content).await;
        assert_eq!(batch.unwrap(), expected, "{}", content.escape_ascii());
    }
}

#[tokio::test]
async fn another_character_set_must_be_named() {
    let folder = Folder::new();
    let path = folder.write("a.csv", b"name,n\nZo\xeb,1\n");
    assert_fails(
        read(&path, &options(&[], None)).await,
        &["row 1", "\"name\"", "--charset"],
    );
    let named = ReadOptions {
        charset: Some("cp1252".into()),
        ..ReadOptions::default()
    };
    assert_eq!(cells(&read(&path, &named).await.unwrap(), "name"), ["Zoë"]);
}

#[tokio::test]
async fn quoted_lines_and_a_late_type_cross_chunks() {
    let note = format!("{}\"\n,", "x".repeat(1000));
    let quoted = note.replace('"', "\"\"");
    let rows: String = (0..4500)
        .map(|row| format!("{row},\"{quoted}\"\n"))
        .collect();
    let batch = read_content("a.csv", format!("n,note\n{rows}0.5,\n"))
        .await
        .unwrap();
    assert_eq!(columns(&batch), ["n Float64", "note Utf8"]);
    assert_eq!(cells(&batch, "note")[..4500], vec![note; 4500]);
    let stray = read_content("a.csv", "n,note\n1,a\n2,\"b\n3,\"c\"\n").await;
    assert_fails(stray, &["a.csv", "line 3", "quote"]);
}

#[tokio::test]
async fn geometry_is_found_or_named_and_transformed() {
    let hex = "0101000020E6100000000000000000F03F0000000000000040";
    let batch = read_content("a.csv", format!("n,geom,place\n1,{hex},POINT(3 4)\n"))
        .await
        .unwrap();
    assert_eq!(
        columns(&batch),
        ["n Int64", "geom geometry(EPSG:4326)", "place geometry"]
    );
    assert_eq!(cells(&batch, "geom"), ["POINT(1 2)"]);

    let folder = Folder::new();
    let path = folder.write("a.csv", "E,N\n1113194.9079327357,0\n,\n5,\n");
    let mut named = ReadOptions {
        point_columns: Some(["e", "n"].map(String::from)),
        ..ReadOptions::default()
    };
    assert_fails(
        read(&path, &named).await,
        &["row 1", "no longitude", "--crs"],
    );
    (named.crs, named.to_crs) = (Crs::from_epsg(3857).ok(), Some(Crs::WGS84));
    let batch = read(&path, &named).await.unwrap();
    assert_eq!(columns(&batch)[2], "geometry geometry(EPSG:4326)");
    let points = cells(&batch, "geometry");
    let lon: f64 = points[0][6..].split(' ').next().unwrap().parse().unwrap();
    assert!(
        (lon - 10.0).abs() < 1e-9 && points[1] == "NULL",
        "{points:?}"
    );
}

#[tokio::test]
async fn bad_rows_stop_the_read_or_are_set_aside() {
    let table = "n,lon,lat\n1,1,1\n2,east,2\n3,3\n4,4,95\n5,5,5\n";
    assert_fails(
        read_content("a.csv", table).await,
        &["a.csv", "\"lon\"", "row 2", "\"east\""],
    );
    let totals = read_content("a.csv", "n,lon,lat\na,1,1\nb,2,2\nTotal,3,3\n").await;
    assert_fails(totals, &["row 3", "totals"]);
    let (batch, skipped) = read_skipping("a.csv", table).await.unwrap();
    assert_eq!(cells(&batch, "n"), ["1", "5"]);
    assert_eq!(
        Vec::from_iter(skipped.iter().map(|own| own["row"].as_u64().unwrap())),
        [2, 3, 4]
    );
    assert_eq!(skipped[1]["record"], "3,3");
    assert_eq!(
        skipped[1]["reason"],
        "it has 2 fields, but the header has 3"
    );
    assert_eq!(skipped[2]["record"]["lat"], 95.0);

    let point = |n| format!(r#"{{"type":"Feature","properties":{{"n":{n}}},"geometry":null}}"#);
    let open_ring = r#"{"type":"Polygon","coordinates":[[[0,0],[1,0],[1,1],[0,1]]]}"#;
    let sequence = [&point(1), "{\"type\":", "", open_ring, &point(2)].join("\n");
    let collection = [&point(1), "7", open_ring, &point(2)].join(",");
    for (name, content) in [
        (
            "a.geojson",
            format!(r#"{{"type":"FeatureCollection","features":[{collection}]}}"#),
        ),
        ("a.json", sequence.clone()),
        (
            "a.geojsons",
            format!("\x1e{}", sequence.replace('\n', "\n\x1e")),
        ),
    ] {
        let (batch, skipped) = read_skipping(name, content).await.unwrap();
        assert_eq!(cells(&batch, "n"), ["1", "2"], "{name}");
        assert_eq!(
            (&skipped[1]["row"], &skipped[1]["record"]),
            (&3.into(), &open_ring.into())
        );
    }
}
