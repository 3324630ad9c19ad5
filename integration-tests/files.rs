//! Files in and out: the flags of `ingest`, `convert`, `sql --output` and `encodings`.

use crate::harness::{Lake, Target, points_geojson};

const PLACES: &str = "code;east;north\n007;1113194.9079327357;0\n008;none;0\n009;0;0\n";

#[test]
fn reading_flags_work_embedded_and_through_a_server() {
    let lake = Lake::new();
    lake.write("places.csv", PLACES);
    lake.write("good.csv", PLACES.replace("none", "5"));
    let flags = [
        "--lon", "east", "--lat", "north", "--crs", "3857", "--to-crs", "4326",
    ];
    let server = lake.serve(&[]);
    for (table, target) in [("a", &lake as &dyn Target), ("b", &server)] {
        let load = |more: &[&str]| target.run(&[&["ingest", table], &flags[..], more].concat());
        load(&["places.csv"]).fails_with(&["places.csv", "row 2", "\"none\""]);
        let skipping = load(&["places.csv", "--on-error", "skip"]);
        assert!(skipping.stderr.contains("Skipped 1 row"), "{skipping:?}");
        let rejects = std::fs::read_to_string(lake.path(&format!("{table}.rejects.jsonl")));
        assert!(rejects.unwrap().contains("008;none;0"));
        load(&["good.csv", "--mode", "append"]).success();
        let sql = format!(
            "SELECT code, round(ST_X(geometry)), ST_SRID(geometry) FROM {table} ORDER BY 1"
        );
        let rows = target.rows(&sql);
        assert_eq!((rows.len(), rows[0].as_str()), (5, "007,10.0,4326"));
    }
}

#[test]
fn a_result_in_any_format_can_be_queried_by_its_path() {
    let lake = Lake::new();
    lake.write("in/points.geojson", points_geojson(50));
    let select = |from: &str| format!("SELECT id, name, geometry FROM '{from}'");
    let expected = lake.rows(&format!("{} ORDER BY id DESC", select("in/")));
    for extension in ["parquet", "gpkg", "fgb", "geojsonl", "arrow", "csv"] {
        let (saved, converted) = (
            format!("saved.{extension}"),
            format!("converted.{extension}"),
        );
        let ordered = format!("{} ORDER BY id DESC", select("in/*.geojson"));
        lake.run(&["sql", &ordered, "--output", &saved]).success();
        assert_eq!(lake.rows(&select(&saved)), expected, "{extension}");
        lake.run(&["convert", "in", &converted]).success();
        assert_eq!(
            lake.rows(&format!("SELECT count(*) FROM '{converted}'")),
            ["50"]
        );
    }
    lake.run(&["convert", "saved.csv", "saved.csv", "converted.csv"])
        .fails_with(&["looks like one of the inputs"]);
    assert!(!lake.warehouse().exists());
    lake.run(&["sql", "SELECT * FROM 'no.csv'"])
        .fails_with(&["no.csv: no such file"]);
    lake.run(&["convert", "in", "a.fgb", "--codec", "lz4"])
        .fails_with(&["--codec is for GeoParquet"]);
    let server = lake.serve(&[]);
    server
        .run(&["sql", &select("saved.csv")])
        .fails_with(&["there is no table"]);
}

#[test]
fn native_tables_prune_and_join_as_wkb_does() {
    let lake = Lake::new();
    lake.write("points.geojson", points_geojson(3000));
    let squares = "SELECT id, ST_Envelope(ST_Buffer(geometry, 0.025)) AS geometry FROM 'points.geojson' WHERE id % 7 = 0";
    lake.run(&["sql", squares, "--output", "squares.fgb"])
        .success();
    let answers = ["wkb", "native"].map(|encoding| {
        for (table, file) in [("p", "points.geojson"), ("s", "squares.fgb")] {
            let flags = [
                "--mode",
                "replace",
                "--row-group-size",
                "2000",
                "--encoding",
                encoding,
            ];
            lake.run(&[&["ingest", table, file], &flags[..]].concat())
                .success();
        }
        lake.run(&["sql", "DELETE FROM s WHERE id = 350"]).success();
        let window = "ST_Intersects(geometry, ST_MakeEnvelope(3, 0, 4, 90, 4326))";
        [
            format!("SELECT count(*), sum(id) FROM p WHERE {window}"),
            format!("SELECT * FROM s WHERE {window} ORDER BY id"),
            format!("SELECT count(*) FROM p WHERE NOT {window}"),
            "SELECT count(*), sum(p.id * s.id) FROM p JOIN s ON ST_Within(p.geometry, s.geometry)"
                .into(),
        ]
        .map(|sql| lake.rows(&sql))
    });
    assert_eq!(answers[0][0], ["101,35350"]);
    assert_eq!(answers[0], answers[1]);
}

#[test]
fn a_bound_stays_with_its_table_alone() {
    let lake = Lake::new();
    lake.write("a.csv", "h,lon,lat\n1.3,1.3,2.2\n");
    lake.run(&[
        "ingest",
        "t",
        "a.csv",
        "--max-error",
        "H=0.25",
        "--max-error",
        "geometry=0.5",
    ])
    .success();
    lake.run(&["ingest", "t", "a.csv", "--mode", "append"])
        .success();
    lake.run(&["compact", "t", "--full"]).success();
    assert_eq!(lake.rows("SELECT * FROM t"), ["1.5,1.3,2.2,POINT(1 2)"; 2]);
    assert!(
        lake.run(&["describe", "t"])
            .success()
            .contains("within 0.25")
    );
    lake.run(&[
        "ingest",
        "t",
        "a.csv",
        "--mode",
        "append",
        "--max-error",
        "lon=1",
    ])
    .fails_with(&["--max-error", "replace"]);

    let mixed = "SELECT h FROM t UNION ALL SELECT lon FROM t ORDER BY 1";
    lake.run(&["sql", mixed, "--output", "mixed.parquet"])
        .success();
    assert_eq!(
        lake.rows("SELECT * FROM 'mixed.parquet'"),
        ["1.3", "1.3", "1.5", "1.5"]
    );
    lake.run(&["ingest", "copy", "quadlake-data/t"]).success();
    lake.run(&["ingest", "copy", "a.csv", "--mode", "append"])
        .success();
    assert_eq!(lake.rows("SELECT min(h) FROM copy"), ["1.3"]);
}

#[test]
fn encodings_reports_on_files_and_tables() {
    let lake = Lake::new();
    lake.write("points.geojson", points_geojson(256));
    lake.run(&["ingest", "t", "points.geojson"]).success();
    let csv = lake
        .run(&["encodings", "t", "--format", "csv", "--tolerance", "0.1"])
        .success();
    assert!(
        csv.contains("\ngeometry.y,256,8.000,zfp,none,1e-1,"),
        "{csv}"
    );
    lake.run(&["encodings", "points.geojson", "--output", "chart.svg"])
        .success();
    let chart = std::fs::read_to_string(lake.path("chart.svg")).unwrap();
    assert!(chart.contains("geometry.x: 256 values, entropy 8.00 of 64 bits"));
}
