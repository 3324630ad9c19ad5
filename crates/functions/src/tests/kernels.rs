//! What the short cuts of kernels must not change.

use super::{error_of, query, session};

#[tokio::test]
async fn a_slow_call_keeps_the_order_and_the_nulls_of_its_rows() {
    let sql = "SELECT count(b), count(*) FILTER (WHERE round(ST_X(ST_Centroid(b))) = x) \
               FROM (SELECT x, ST_Buffer(ST_MakeEnvelope(nullif(x, 7) - 1, 0, x + 1, 1), 1, 64) AS b \
                     FROM generate_series(1, 200) AS t(x))";
    assert_eq!(query(&session(), sql).await, ["199|199"]);
}

#[tokio::test]
async fn geojson_is_read_in_any_order_or_refused_with_the_cause() {
    let session = session();
    let read = |json: &str| format!("SELECT ST_GeomFromGeoJSON('{json}')");
    for (json, expected) in [
        (
            r#" { "coordinates" : [ [1, 2] ,[3e0,-4,5,6]], "bbox": [0], "a\"": {}, "type":"LineString"} "#,
            "LINESTRING Z (1 2 0,3 -4 5)",
        ),
        (
            r#"{"geometries":[{"type":"Point","coordinates":[]}],"type":"GeometryCollection"}"#,
            "GEOMETRYCOLLECTION(POINT EMPTY)",
        ),
        (
            r#"{"type":"MultiPoint","coordinates":[[1,2,null]],"id":7}"#,
            "MULTIPOINT((1 2))",
        ),
    ] {
        assert_eq!(query(&session, &read(json)).await, [expected]);
    }
    for (json, expected) in [
        (r#"{"type":"Feature"}"#, "not a GeoJSON type of geometry"),
        (r#"{"type":"Point","coordinates":[1]}"#, "both x and y"),
        (
            r#"{"type":"Point","coordinates":[1,NaN]}"#,
            "JSON has no NaN",
        ),
        (r#"{"type":"Point"}"#, r#"no "coordinates""#),
        (
            r#"{"type":"Point","coordinates":[1,2]}}"#,
            "the end of the text",
        ),
    ] {
        let error = error_of(&session, &read(json)).await;
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn rows_that_are_shared_written_and_null_mix() {
    let session = session();
    let rows = [
        Some("POINT(1 2)"),
        Some("POINT Z (3 4 5)"),
        None,
        Some("MULTIPOINT(6 7,8 9)"),
    ];
    super::add_table(&session, "t", &Default::default(), &rows);
    let sql = "SELECT ST_Force2D(g), ST_GeometryN(g, 2), ST_GeometryType(g), ST_HasZ(g), \
               ST_Point(ST_XMin(g), id) FROM t ORDER BY id";
    let expected = [
        "POINT(1 2)|NULL|ST_Point|false|POINT(1 0)",
        "POINT(3 4)|NULL|ST_Point|true|POINT(3 1)",
        "NULL|NULL|NULL|NULL|NULL",
        "MULTIPOINT((6 7),(8 9))|POINT(8 9)|ST_MultiPoint|false|POINT(6 3)",
    ];
    assert_eq!(query(&session, sql).await, expected);
}
