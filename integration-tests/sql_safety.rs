//! What a remote client cannot do by SQL, and the limits on what it can.

use crate::harness::{Lake, Run, Server, Target, points_geojson};

fn server_with_a_table(lake: &Lake, args: &[&str]) -> Server {
    lake.write("points.geojson", points_geojson(10));
    lake.run(&["ingest", "points", "points.geojson"]).success();
    lake.serve(args)
}

/// By standard input, since an argument cannot be as long as these statements.
fn long_sql(server: &Server, sql: &str) -> Run {
    Run::of(server.command(&["sql", "--format", "csv"]), sql)
}

#[test]
fn statements_reach_nothing_but_tables() {
    let lake = Lake::new();
    let server = server_with_a_table(&lake, &[]);
    lake.write("secret.csv", "word\nswordfish\n");
    let secret = lake.path("secret.csv").display().to_string();
    let copy = lake.path("copy.csv").display().to_string();

    for statement in [
        &format!("COPY points TO '{copy}'"),
        &format!("COPY (SELECT 1) TO '{copy}' STORED AS CSV"),
        &format!("CREATE EXTERNAL TABLE s STORED AS CSV LOCATION '{secret}'"),
        "CREATE VIEW v AS SELECT 1",
        "SELECT 1 AS n INTO t",
        "DROP SCHEMA public",
        "WITH d AS (DELETE FROM points RETURNING id) SELECT * FROM d",
        "SET datafusion.execution.batch_size = 1",
        "RESET datafusion.execution.batch_size",
        "PREPARE p AS DELETE FROM points",
    ] {
        for prefix in ["", "EXPLAIN ANALYZE "] {
            server
                .run(&["sql", &format!("{prefix}{statement}")])
                .fails_with(&["not allowed"]);
        }
    }
    server
        .run(&["sql", "EXPLAIN ANALYZE DELETE FROM points"])
        .fails_with(&["not allowed"]);
    let sql = format!("CREATE TABLE t LOCATION '{copy}' AS SELECT 1");
    server
        .run(&["sql", &sql])
        .fails_with(&["a table is made with"]);
    for table in [format!("'{secret}'"), format!("\"file://{secret}\"")] {
        let sql = format!("SELECT * FROM {table}");
        server
            .run(&["sql", &sql])
            .fails_with(&["there is no table named"]);
    }
    let sql = format!("SELECT * FROM read_csv('{secret}')");
    server
        .run(&["sql", &sql])
        .fails_with(&["no table function"]);

    assert!(!lake.path("copy.csv").exists());
    assert_eq!(
        server.rows("SELECT count(*), max(id) FROM points"),
        ["10,9"]
    );
}

#[test]
fn statements_past_a_limit_are_refused() {
    let lake = Lake::new();
    let server = server_with_a_table(&lake, &[]);
    let tables: Vec<String> = (0..300).map(|n| format!("points t{n}")).collect();

    for (sql, message) in [
        (
            format!("SELECT '{}'", "x".repeat(1 << 20)),
            "the limit is 1048576",
        ),
        (
            format!("SELECT 1{}", "+1".repeat(200_000)),
            "the limit is 2000",
        ),
        (
            format!("SELECT 1{}", "::int".repeat(100_000)),
            "the limit is 2000",
        ),
        (
            format!("SELECT NULL::int{}", "[]".repeat(100_000)),
            "the limit is 2000",
        ),
        (
            format!("SELECT {}1", "(".repeat(100_000)),
            "the limit is 64",
        ),
        (format!("SELECT {}1", "- ".repeat(500)), "the limit is 64"),
        (
            format!("SELECT 1, 2{}", " UNION SELECT 1, 2".repeat(50_000)),
            "the limit is 256",
        ),
        (
            format!("SELECT 1 FROM {}", tables.join(",")),
            "the limit is 256",
        ),
        (format!("SELECT {}+", "CAST(".repeat(40)), "syntax error"),
        ("SELECT $4000000000".into(), "$1 to $65535"),
    ] {
        long_sql(&server, &sql).fails_with(&[message]);
    }
    assert_eq!(server.rows("SELECT 1"), ["1"]);
}

#[test]
fn statements_near_the_limits_run() {
    let lake = Lake::new();
    let server = server_with_a_table(&lake, &[]);
    let list: Vec<String> = (0..5000).map(|n| n.to_string()).collect();

    for (sql, answer) in [
        (format!("SELECT 0{} AS n", "+1".repeat(1990)), "1990"),
        (
            format!(
                "SELECT count(*) AS n FROM points WHERE id{} > 505",
                "+1".repeat(500)
            ),
            "4",
        ),
        (
            format!("SELECT {}1{} AS n", "abs(".repeat(50), ")".repeat(50)),
            "1",
        ),
        (
            format!(
                "SELECT count(*) AS n FROM (SELECT 1{})",
                " UNION ALL SELECT 1".repeat(250)
            ),
            "251",
        ),
        (
            format!(
                "SELECT count(*) AS n FROM points WHERE id IN ({})",
                list.join(",")
            ),
            "10",
        ),
    ] {
        assert_eq!(long_sql(&server, &sql).success(), format!("n\n{answer}\n"));
    }
}

#[test]
fn past_the_memory_limit_a_query_spills_or_fails_clearly() {
    let lake = Lake::new();
    let server = server_with_a_table(&lake, &["--memory-limit", "32MB"]);
    let rows = "(SELECT value, repeat('x', 200) || value AS text FROM generate_series(1, 300000))";

    let groups = format!("SELECT count(*) FROM (SELECT DISTINCT text FROM {rows})");
    assert_eq!(server.rows(&groups), ["300000"]);
    let list = format!("SELECT cardinality(array_agg(text)) FROM {rows}");
    server.run(&["sql", &list]).fails_with(&["--memory-limit"]);
    assert_eq!(server.rows("SELECT 1"), ["1"]);
}
