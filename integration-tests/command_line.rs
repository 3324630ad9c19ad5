//! The commands, their output and their errors.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::harness::{Lake, Run, Target, points_geojson, terminate};

fn lake_with_points(count: u32) -> Lake {
    let lake = Lake::new();
    lake.write("points.geojson", points_geojson(count));
    lake.run(&["ingest", "points", "points.geojson"]).success();
    lake
}

fn entries(lake: &Lake) -> Vec<String> {
    let entries = lake.path("").read_dir().unwrap();
    let mut names: Vec<_> = entries
        .map(|e| e.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn the_demo_runs_twice_and_leaves_tables_to_query() {
    let lake = Lake::new();
    for _ in 0..2 {
        let output = lake.run(&["demo"]).success();
        assert!(output.contains("skipped"), "{output}");
    }
    assert_eq!(lake.rows("SELECT count(*) FROM demo_places"), ["200000"]);
}

#[test]
fn tables_and_describe_say_the_same_embedded_and_through_a_server() {
    let lake = lake_with_points(1200);
    let server = lake.serve(&[]);

    let tables = lake.run(&["tables"]).success();
    assert!(
        tables.contains("points") && tables.contains("1,200"),
        "{tables}"
    );
    assert_eq!(server.run(&["tables"]).success(), tables);

    let description = lake.run(&["describe", "points"]).success();
    for part in ["name", "geometry", "EPSG:4326", "1,200", "11.99"] {
        assert!(
            description.contains(part),
            "{part:?} is not in: {description}"
        );
    }
    assert_eq!(server.run(&["describe", "POINTS"]).success(), description);
    lake.run(&["describe", "lines"])
        .fails_with(&["\"lines\"", "quadlake tables"]);
}

#[test]
fn create_is_the_default_mode_and_refuses_an_existing_table() {
    let lake = lake_with_points(10);
    let ingest = |mode| lake.run(&["ingest", "points", "points.geojson", "--mode", mode]);
    let count = || lake.rows("SELECT count(*) FROM points");
    lake.run(&["ingest", "points", "points.geojson"])
        .fails_with(&["points", "exists"]);
    ingest("append").success();
    assert_eq!(count(), ["20"]);
    ingest("replace").success();
    assert_eq!(count(), ["10"]);
}

#[test]
fn simultaneous_processes_append_to_a_new_warehouse() {
    let lake = Lake::new();
    lake.write("points.geojson", points_geojson(10));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                lake.run(&["ingest", "t", "points.geojson", "--mode", "append"])
                    .success()
            });
        }
    });
    assert_eq!(lake.rows("SELECT count(*) FROM t"), ["40"]);
}

#[test]
fn results_come_in_each_format() {
    let lake = lake_with_points(3);
    let query = "SELECT id, NULL AS nothing, geometry FROM points WHERE id = 2";
    let run = |format| lake.run(&["sql", "--format", format, query]).success();
    let parse = |text: String| serde_json::from_str::<serde_json::Value>(&text).unwrap();

    let table = run("table");
    for part in ["nothing", "NULL", "(0.02 0.01)", "1 row"] {
        assert!(table.contains(part), "{part:?} is not in: {table}");
    }
    assert!(run("csv").starts_with("id,nothing,geometry\n2,,POINT"));
    assert_eq!(parse(run("json"))[0]["id"], 2);
    assert_eq!(
        parse(run("geojson"))["features"][0]["geometry"]["coordinates"][0],
        0.02
    );

    for (file, format) in [("out.csv", "csv"), ("out.geojson", "geojson")] {
        assert_eq!(lake.run(&["sql", "--output", file, query]).success(), "");
        assert_eq!(
            std::fs::read_to_string(lake.path(file)).unwrap(),
            run(format)
        );
    }
}

#[test]
fn a_piped_table_is_whole_and_free_of_control_characters() {
    let lake = Lake::new();
    let query = "SELECT 'row' || value || chr(27) AS text FROM generate_series(1, 2500)";
    let table = lake.run(&["sql", query]).success();
    assert_eq!(table.matches("\\u{1b}").count(), 2500);
    assert!(table.ends_with("2,500 rows\n") && !table.contains('\u{1b}'));
}

#[test]
fn standard_input_runs_statement_by_statement_until_one_fails() {
    let lake = Lake::new();
    let script =
        "\u{feff}-- é; a comment\r\nSELECT 'é;' AS a;\r\n;SELECT 2 AS \"b;\" /* ; */; -- end";
    let csv = || lake.command(&["sql", "--format", "csv"]);
    assert_eq!(Run::of(csv(), script).success(), "a\né;\nb;\n2\n");

    let run = Run::of(csv(), "SELECT 1 AS a;\n\nSELECT nope;\nSELECT 3");
    assert_eq!(run.stdout, "a\n1\n");
    run.fails_with(&["line 3", "nope"]);
}

#[test]
fn a_query_may_begin_with_a_comment() {
    let args = ["sql", "-- why\nSELECT 1 AS a", "--format", "csv"];
    assert_eq!(Lake::new().run(&args).success(), "a\n1\n");
}

#[test]
fn an_interrupted_command_leaves_no_file() {
    let lake = Lake::new();
    let endless = "SELECT * FROM generate_series(1, 1000000000000)";
    let child = lake
        .command(&["sql", "--output", "out.csv", endless])
        .spawn()
        .unwrap();
    interrupt_once_it_writes(child, &lake.path(""));
    assert_eq!(entries(&lake), [""; 0]);

    lake.write("points.geojson", points_geojson(50_000));
    let slow = ["ingest", "t", "points.geojson", "--row-group-size", "1"];
    let folder = lake.warehouse().join("t");
    interrupt_once_it_writes(lake.command(&slow).spawn().unwrap(), &folder);
    assert_eq!(folder.read_dir().unwrap().count(), 0);
    lake.run(&["describe", "t"]).fails_with(&["no table"]);
}

fn interrupt_once_it_writes(mut child: Child, folder: &Path) {
    while !folder
        .read_dir()
        .is_ok_and(|mut files| files.next().is_some())
    {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(terminate(&mut child).code(), Some(143));
}

#[test]
fn a_failed_output_leaves_what_was_there() {
    let lake = Lake::new();
    lake.write("old.csv", "old");
    let fails_late = "SELECT 1 / (100000 - value) FROM generate_series(1, 100000)";
    for file in ["old.csv", "new.csv"] {
        lake.run(&["sql", "--output", file, fails_late])
            .fails_with(&["zero"]);
    }
    lake.run(&["sql", "--output", "new.xyz", "SELECT 1"])
        .fails_with(&["new.xyz"]);
    lake.run(&["sql", "--output", "no/new.csv", "SELECT 1"])
        .fails_with(&["no/new.csv"]);
    lake.run(&["sql", "--output", "new.csv", "SELECT 1; SELECT 2"])
        .fails_with(&["one statement"]);
    assert_eq!(entries(&lake), ["old.csv"]);
    assert_eq!(
        std::fs::read_to_string(lake.path("old.csv")).unwrap(),
        "old"
    );
}

#[test]
fn a_closed_pipe_is_quiet() {
    let lake = Lake::new();
    for format in ["table", "csv", "json"] {
        let query = "SELECT * FROM generate_series(1, 100000000)";
        let mut command = lake.command(&["sql", "--format", format, query]);
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        BufReader::new(child.stdout.take().unwrap())
            .read_line(&mut String::new())
            .unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{format}");
        assert!(output.status.success(), "{format}");
    }
}

#[test]
fn reading_commands_create_no_warehouse() {
    let lake = Lake::new();
    assert_eq!(lake.rows("SELECT 1 + 1"), ["2"]);
    let tables = lake.run(&["tables"]);
    assert!(tables.stderr.contains("no warehouse"), "{tables:?}");
    lake.run(&["describe", "t"])
        .fails_with(&["no warehouse", "quadlake-data"]);
    lake.run(&["sql", "SELECT * FROM t"])
        .fails_with(&["no warehouse"]);
    assert_eq!(entries(&lake), [""; 0]);
}

#[test]
fn a_table_name_cannot_leave_the_warehouse() {
    let lake = Lake::new();
    lake.write("points.geojson", points_geojson(1));
    lake.run(&["ingest", "../outside", "points.geojson"])
        .fails_with(&["table name"]);
    assert_eq!(entries(&lake), ["points.geojson"]);
}

#[test]
fn a_warehouse_and_its_catalog_accept_only_each_other() {
    let lake = Lake::new();
    lake.write("points.geojson", points_geojson(5));
    let ingest = |warehouse, catalog| {
        let places = ["--warehouse", warehouse, "--catalog", catalog];
        lake.run(
            &[
                &["ingest", "t", "points.geojson", "--mode", "append"][..],
                &places,
            ]
            .concat(),
        )
    };
    ingest("a", "sqlite:a.db").success();
    ingest("b", "sqlite:b.db").success();

    ingest("a", "sqlite:b.db").fails_with(&["belongs to", "--catalog"]);
    ingest("a", "sqlite:new.db").fails_with(&["belongs to", "--catalog"]);
    ingest("new", "sqlite:a.db").fails_with(&["another warehouse"]);
    lake.run(&["tables", "--warehouse", "a"])
        .fails_with(&["belongs to", "--catalog"]);
    assert!(!lake.path("new.db").exists() && !lake.path("a/catalog.sqlite").exists());
}

#[test]
fn a_flag_beats_the_environment() {
    let lake = lake_with_points(3);
    let count = |args: &[&str], name, value| {
        let mut command =
            lake.command(&["sql", "--format=csv", "SELECT count(*) AS n FROM points"]);
        command.args(args).env(name, value);
        Run::of(command, "")
    };
    assert_eq!(count(&[], "QUADLAKE_SERVER", "").success(), "n\n3\n");
    let flag = ["--warehouse", "quadlake-data"];
    count(&[], "QUADLAKE_WAREHOUSE", "elsewhere").fails_with(&["elsewhere"]);
    assert_eq!(
        count(&flag, "QUADLAKE_WAREHOUSE", "elsewhere").success(),
        "n\n3\n"
    );
    assert_eq!(
        count(&flag, "QUADLAKE_SERVER", "unused").success(),
        "n\n3\n"
    );
}

#[test]
fn bad_settings_are_explained() {
    let lake = Lake::new();
    for (args, cause) in [
        (&["tables", "--memory-limit", "lots"][..], "512MB"),
        (&["tables", "--memory-limit", "512"], "512MB"),
        (&["tables", "--catalog", "mysql://localhost/x"], "sqlite:"),
        (&["tables", "--server", "localhost"], "grpc://HOST:PORT"),
        (&["tables", "--warehouse", "s3://bucket/lake"], "--catalog"),
        (
            &["tables", "--server", "unused", "--warehouse", "w"],
            "--warehouse",
        ),
        (
            &["ingest", "t", "f", "--row-group-size", "0"],
            "--row-group-size",
        ),
        (&["serve", "catalog", "--workers", "unused"], "--workers"),
        (&["serve", "--server", "unused"], "--server"),
    ] {
        lake.run(args).fails_with(&[cause]);
    }
    assert_eq!(entries(&lake), [""; 0]);
}
