//! `quadlake ingest`, embedded and through a server.

use serde_json::json;

use crate::harness::{Lake, Target, points_geojson};

fn data_files(lake: &Lake, table: &str) -> Vec<std::path::PathBuf> {
    let pattern = lake.warehouse().join(table).join("**/*");
    let paths = glob::glob(pattern.to_str().unwrap()).unwrap().flatten();
    paths.filter(|path| path.is_file()).collect()
}

#[test]
fn a_bad_file_or_row_leaves_the_table_as_it_was() {
    let lake = Lake::new();
    let many = points_geojson(6000);
    lake.write("good.geojson", points_geojson(3));
    lake.write("row.geojson", many.replace("[59.99,29.995]", "[59.99]"));
    lake.write("cut.geojson", &many[..many.len() / 2]);
    lake.write("junk.parquet", "PAR1 and nothing else");
    lake.run(&["ingest", "t", "good.geojson"]).success();
    let files = data_files(&lake, "t");

    let server = lake.serve(&[]);
    for target in [&lake as &dyn Target, &server] {
        for mode in ["append", "replace"] {
            for parts in [
                &["row.geojson", "row 6000"][..],
                &["cut.geojson"],
                &["junk.parquet"],
                &["absent.parquet"],
            ] {
                let args = ["ingest", "t", "good.geojson", parts[0], "--mode", mode];
                target.run(&args).fails_with(parts);
            }
        }
        target
            .run(&["ingest", "t", "good.geojson"])
            .fails_with(&["already exists"]);
    }
    assert_eq!(lake.rows("SELECT id FROM t ORDER BY id"), ["0", "1", "2"]);
    assert_eq!(data_files(&lake, "t"), files);
}

#[test]
fn a_table_name_cannot_leave_the_warehouse() {
    let lake = Lake::new();
    lake.write("a.geojson", points_geojson(1));
    let absolute = lake.path("out");
    for name in [
        "../out",
        "a/../../out",
        absolute.to_str().unwrap(),
        "..",
        "%2e%2e",
        "a\\b",
        "",
    ] {
        lake.run(&["ingest", name, "a.geojson"])
            .fails_with(&["table name"]);
    }
    assert!(!absolute.exists());
}

#[test]
fn a_server_opens_only_allowed_sources() {
    let lake = Lake::new();
    lake.write("open/a.geojson", points_geojson(2));
    lake.write("closed/a.geojson", points_geojson(3));
    let url = |name| format!("file://{}", lake.path(name).display());
    let server = lake.serve(&["--allow-source", lake.path("open").to_str().unwrap()]);

    for closed in ["closed/a.geojson", "open/../closed", "*/a.geojson"] {
        server
            .run(&["ingest", "t", &url(closed)])
            .fails_with(&["--allow-source"]);
    }
    server
        .run(&["ingest", "t", &url("open/*.geojson")])
        .success();
    // A plain path is the client's own to read.
    server
        .run(&["ingest", "t", "closed", "--mode", "append"])
        .success();
    assert_eq!(server.rows("SELECT count(*) FROM t"), ["5"]);
}

#[test]
fn geojson_is_appended_in_the_types_of_the_table() {
    let lake = Lake::new();
    let server = lake.serve(&[]);
    let write = |properties| {
        let feature = json!({"type": "Feature", "properties": properties, "geometry": null});
        lake.write("a.geojson", feature.to_string());
    };
    let append = ["ingest", "t", "a.geojson", "--mode", "append"];
    write(json!({"height": 1.5, "floors": 2, "name": null}));
    lake.run(&append).success();
    for target in [&lake as &dyn Target, &server] {
        write(json!({"name": "b", "height": 3}));
        target.run(&append).success();
        write(json!({"floors": "two"}));
        target
            .run(&append)
            .fails_with(&["\"floors\"", "Utf8", "Int64"]);
    }
    let rows = lake.rows("SELECT height, floors, name FROM t ORDER BY height");
    assert_eq!(rows, ["1.5,2,", "3.0,,b", "3.0,,b"]);
}

#[test]
fn quadlakes_own_files_load_again_without_their_coverings() {
    let lake = Lake::new();
    let feature = json!({
        "type": "Feature",
        "crs": {"type": "name", "properties": {"name": "EPSG:2193"}},
        "properties": {"bbox": {"xmin": 7}},
        "geometry": {"type": "Point", "coordinates": [1_600_000, 5_500_000, 3]},
    });
    lake.write("a.geojson", feature.to_string());
    lake.run(&["ingest", "first", "a.geojson"]).success();
    lake.run(&["ingest", "second", "quadlake-data/first"])
        .success();

    let export = |sql| lake.run(&["sql", "--format", "geojson", sql]).success();
    let second = export("SELECT * FROM second");
    assert_eq!(second, export("SELECT * FROM first"));
    assert!(second.contains(r#""properties":{"bbox":{"xmin":7}}"#));
    assert_eq!(lake.rows("SELECT ST_SRID(geometry) FROM second"), ["2193"]);
}
