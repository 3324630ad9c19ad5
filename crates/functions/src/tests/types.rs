//! The CRS and edges of a column, through every construct that can carry a geometry.

use datafusion::prelude::SessionContext;
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::{Edges, GeometryType};

use super::{add_table, error_of, query, run, session};

fn tables() -> SessionContext {
    let session = session();
    let epsg = |code| GeometryType::planar(Some(Crs::from_epsg(code).unwrap()));
    let sphere = GeometryType {
        edges: Edges::Spherical,
        ..epsg(4326)
    };
    for (name, ty) in [
        ("metres", epsg(3857)),
        ("degrees", epsg(4326)),
        ("plain", GeometryType::default()),
        ("sphere", sphere),
    ] {
        add_table(&session, name, &ty, &[Some("POINT(1 2)"), None]);
    }
    session
}

/// Each gives one geometry column `g`, made from `metres` and from `{other}`.
const MIXING: [&str; 12] = [
    "SELECT g FROM {other} UNION ALL SELECT g FROM metres",
    "SELECT g FROM metres UNION SELECT g FROM {other}",
    "SELECT g FROM {other} UNION ALL BY NAME SELECT g FROM metres",
    "SELECT g FROM {other} UNION ALL SELECT NULL UNION ALL SELECT g FROM metres",
    "SELECT CASE WHEN a.id = 0 THEN b.g ELSE a.g END AS g FROM metres a, {other} b",
    "SELECT COALESCE(b.g, a.g) AS g FROM metres a, {other} b",
    "SELECT NULLIF(b.g, a.g) AS g FROM metres a, {other} b",
    "SELECT ST_MakeLine(b.g, a.g) AS g FROM metres a, {other} b",
    "SELECT a.g FROM metres a JOIN {other} b ON ST_Intersects(a.g, b.g)",
    "SELECT a.g FROM metres a JOIN {other} b ON a.g = b.g",
    "SELECT g FROM metres WHERE ST_DWithin(g, (SELECT max(g) FROM {other}), 1)",
    "SELECT g FROM metres a WHERE EXISTS \
     (SELECT 1 FROM {other} b WHERE a.id = b.id AND ST_Covers(a.g, b.g))",
];

const CARRYING: [&str; 17] = [
    "SELECT ST_GeomFromWKB(g) AS g FROM metres",
    "SELECT min(g) AS g FROM metres",
    "SELECT max(g) AS g FROM metres GROUP BY ROLLUP (id) HAVING grouping(id) = 0",
    "SELECT first_value(g ORDER BY id) AS g FROM metres",
    "SELECT lag(g) OVER (ORDER BY id) AS g FROM metres",
    "SELECT min(g) OVER (ORDER BY id) AS g FROM metres",
    "SELECT COALESCE(g, ST_Point(0, 0)) AS g FROM metres GROUP BY 1",
    "SELECT DISTINCT ON (id) g FROM metres ORDER BY id",
    "SELECT ST_Collect(g) AS g FROM metres GROUP BY id",
    "SELECT ST_Extent(CASE WHEN id = 0 THEN g END) AS g FROM metres",
    "SELECT (SELECT min(g) FROM metres) AS g",
    "SELECT 'POINT(0 0)' AS g UNION ALL SELECT g FROM metres",
    "SELECT ST_Envelope(ST_Point(1, 2, 3000 + 857)) AS g",
    "SELECT ST_Centroid('SRID=3857;POINT(1 2)') AS g",
    "SELECT ST_SetSRID(g, 3857) AS g FROM degrees",
    "SELECT ST_SetSRID(a.g, ST_SRID(b.g)) AS g FROM plain a, metres b",
    "SELECT g FROM (VALUES (ST_Point(1, 2, 3857)), (ST_Point(3, 4, 3857))) AS t(g)",
];

#[tokio::test]
async fn a_known_crs_survives_and_an_unknown_one_takes_it() {
    let session = tables();
    for sql in MIXING.iter().chain(&CARRYING) {
        let sql = sql.replace("{other}", "plain");
        let described = session.state().create_logical_plan(&sql).await.unwrap();
        let described = crate::resolve_types(described).unwrap();
        let plan = session.state().create_physical_plan(&described).await;
        let planned = plan.unwrap_or_else(|e| panic!("{sql}: {e}")).schema();
        let batches = run(&session, &sql).await.unwrap();
        for schema in [described.schema().inner(), &planned, &batches[0].schema()] {
            let ty = GeometryType::from_field(schema.field(0)).unwrap();
            assert_eq!(ty.and_then(|ty| ty.crs?.epsg()), Some(3857), "{sql}");
        }
        let outer = format!("SELECT count(*) FROM ({sql}) WHERE ST_SRID(g) <> 3857");
        assert_eq!(query(&session, &outer).await, ["0"], "{sql}");
    }
}

#[tokio::test]
async fn two_crss_are_refused_in_planning() {
    let session = tables();
    let mixed = MIXING.map(|sql| sql.replace("{other}", "degrees"));
    let carried = CARRYING
        .map(|sql| format!("SELECT 1 FROM ({sql}) a JOIN degrees b ON ST_KNN(a.g, b.g, 1)"));
    for sql in mixed.iter().chain(&carried) {
        let error = error_of(&session, sql).await;
        let names_both = error.contains("EPSG:3857") && error.contains("EPSG:4326");
        assert!(names_both && error.contains("planning"), "{sql}: {error}");
    }
}

#[tokio::test]
async fn spherical_edges_are_not_taken_as_straight() {
    let session = tables();
    for call in [
        "ST_Envelope(g)",
        "ST_Contains('POINT(1 2)', g)",
        "ST_ConvexHull(ST_MakeLine(g, g))",
        "ST_Simplify(COALESCE(g, ST_Point(0, 0)), 1)",
        "ST_Extent(ST_SetSRID(g, 4269))",
    ] {
        let error = error_of(&session, &format!("SELECT {call} FROM sphere")).await;
        assert!(error.contains("spherical edges"), "{call}: {error}");
    }
    let sql = "SELECT ST_X(g), ST_Distance(ST_AsBinary(g), 'POINT(1 0)') FROM sphere";
    assert_eq!(query(&session, sql).await, ["1.0|2.0", "NULL|NULL"]);
    let sql = "SELECT round(ST_Length(ST_MakeLine(g, 'POINT(1 0)'))), \
               ST_Distance(g::geometry, 'POINT(1 0)') FROM sphere";
    assert_eq!(query(&session, sql).await, ["221149.0|2.0", "NULL|NULL"]);
}

#[tokio::test]
async fn bad_arguments_name_their_cause() {
    let session = tables();
    for (call, cause) in [
        ("ST_SetSRID(g, id)", "must be a constant"),
        ("ST_Point(1, 2, 999999)", "EPSG:999999"),
        (
            "ST_Point(1)",
            "ST_Point(x double, y double[, srid integer])",
        ),
        ("ST_Area(id)", "ST_Area(geom geometry["),
        ("ST_Area('POLYGON((0 0')", "invalid WKT"),
        ("ST_Area(X'0103')", "invalid WKB"),
        ("ST_X(ST_MakeLine(g, g))", "not a LineString"),
        ("ST_Buffer(g, 1, 1000000)", "quad_segs"),
        ("ST_Buffer(ST_Point(1e300, 0), 1)", "beyond"),
        ("ST_KNN(g, g, 1)", "condition of a join"),
    ] {
        let error = error_of(&session, &format!("SELECT {call} FROM plain")).await;
        assert!(error.contains(cause), "{call}: {error}");
    }
}

#[tokio::test]
async fn rewriting_keeps_column_names_and_leaves_plain_columns() {
    let session = tables();
    let sql = "SELECT ST_Length(ST_MakeLine(ST_GeomFromWKB(g), g)) FROM metres \
               WHERE ST_Intersects(ST_GeomFromWKB(g), 'POINT(1 2)')";
    let written = session.state().create_logical_plan(sql).await.unwrap();
    let optimized = session.state().optimize(&written).unwrap();
    assert_eq!(written.schema().columns(), optimized.schema().columns());
    let text = optimized.display_indent().to_string();
    assert!(text.contains("st_length_makeline(metres.g, metres.g)"));
    assert!(
        text.contains("st_intersects(metres.g, BinaryView("),
        "{text}"
    );
}
