//! Rasters in planning and in aggregation. The kernels are tested in their own crate.

use super::{error_of, query, session};

const TILES: &str = "(SELECT RS_Example() AS rast, RS_Footprint(RS_Example()) AS g) AS t";

#[tokio::test]
async fn a_zone_in_another_crs_is_refused_with_the_transform_that_mends_it() {
    let session = session();
    let zones = "(SELECT ST_Transform(ST_MakeEnvelope(-5, -5, 35, 25, 32631), 4326) AS g) AS z";
    let from = format!("FROM {TILES}, {zones}");
    for call in [
        "RS_SummaryStatsAgg(t.rast, z.g)",
        "RS_HistogramAgg(t.rast, z.g)",
        "RS_Value(t.rast, z.g)",
        "RS_Clip(t.rast, z.g)",
        "ST_Intersects(z.g, t.g)",
    ] {
        let error = error_of(&session, &format!("SELECT {call} {from}")).await;
        assert!(error.contains("the CRSs differ"), "{error}");
        assert!(error.contains("; use ST_Transform(z.g, 32631)"), "{error}");
    }
    for srid in ["32631", "RS_SRID(t.rast)", "RS_CRS(t.rast)"] {
        let call = format!("RS_SummaryStatsAgg(t.rast, ST_Transform(z.g, {srid}))");
        assert_eq!(
            query(&session, &format!("SELECT {call}['sum'] {from}")).await,
            ["11.0"]
        );
    }
}

/// Queries that give a column `r` of the tiles `a` and `b`, or of one of them.
const PASSAGES: [&str; 13] = [
    "SELECT CASE WHEN RS_Width(a) > 1 THEN a ELSE b END AS r FROM t",
    "SELECT coalesce(RS_Clip(a, 'POLYGON EMPTY'), b) AS r FROM t",
    "SELECT nullif(a, RS_Clip(b, 'POLYGON EMPTY')) AS r FROM t",
    "SELECT nvl2(a, a, b) AS r FROM t",
    "SELECT greatest(a, b) AS r FROM t",
    "SELECT least(max(a), min(b)) AS r FROM t",
    "SELECT coalesce(first_value(a), last_value(b)) AS r FROM t",
    "SELECT coalesce(lag(a) OVER (), max(b) OVER ()) AS r FROM t",
    "SELECT coalesce((SELECT max(a) FROM t), RS_Band(b, 1)) AS r FROM t",
    "SELECT a AS r FROM t UNION SELECT b FROM t",
    "SELECT NULL AS r UNION ALL SELECT max(a) FROM t UNION ALL SELECT b FROM t",
    "SELECT a AS r FROM t UNION ALL BY NAME SELECT 1 AS n, b AS r FROM t",
    "SELECT DISTINCT r FROM (SELECT min(a) AS r FROM t GROUP BY b UNION ALL SELECT b FROM t)",
];

fn srids(passage: &str, b: &str) -> String {
    format!(
        "WITH t AS (SELECT RS_Example() AS a, {b} AS b) \
         SELECT DISTINCT RS_SRID(r), RS_Width(r) FROM ({passage}) WHERE r IS NOT NULL"
    )
}

#[tokio::test]
async fn a_raster_keeps_its_crs_and_meets_no_other() {
    let session = session();
    for passage in PASSAGES {
        let same = srids(passage, "RS_Example()");
        assert_eq!(query(&session, &same).await, ["32631|3"], "{passage}");
        let mixed = srids(passage, "as_raster(RS_Example(), 4326)");
        let error = error_of(&session, &mixed).await;
        assert!(error.contains("the CRSs differ"), "{passage}: {error}");
    }
}

#[tokio::test]
async fn a_raster_that_has_lost_its_crs_is_refused() {
    let session = session();
    for (passage, cause) in [
        ("SELECT a::bytea AS r FROM t", "has lost its CRS"),
        (
            "SELECT unnest(array_agg(a)) AS r FROM t",
            "has lost its CRS",
        ),
        ("SELECT [a, b][2] AS r FROM t", "has lost its CRS"),
        (
            "SELECT named_struct('x', a)['x'] AS r FROM t",
            "has lost its CRS",
        ),
        (
            "SELECT a AS r FROM t UNION ALL SELECT b::bytea FROM t",
            "not rasters",
        ),
        (
            "SELECT coalesce(a, RS_Footprint(b)) AS r FROM t",
            "not rasters",
        ),
    ] {
        let error = error_of(&session, &srids(passage, "RS_Example()")).await;
        assert!(error.contains(cause), "{passage}: {error}");
    }
}

#[tokio::test]
async fn groups_take_their_own_zones_rules_and_filters() {
    let rows = "(VALUES (1, 14, 'exact'), (1, 14, 'centre'), (2, 30, 'center'), (3, 0, 'exact'), \
                (4, NULL, 'exact'), (5, 30, 'exact')) AS z(id, east, rule)";
    let arguments = "(rast, ST_MakeEnvelope(0, 0, east, 20), 1, rule) FILTER (WHERE id < 5)";
    let sql = format!(
        "SELECT id, round(s['count'], 9), round(s['sum'], 9), s['max'], cardinality(h) FROM (SELECT id, \
         RS_SummaryStatsAgg{arguments} AS s, RS_HistogramAgg{arguments} AS h \
         FROM {TILES}, {rows} GROUP BY id) ORDER BY id"
    );
    let expected = [
        "1|4.4|12.4|5.0|2",
        "2|5.0|11.0|5.0|3",
        "3|0.0|0.0|NULL|0",
        "4|0.0|0.0|NULL|0",
        "5|0.0|0.0|NULL|0",
    ];
    assert_eq!(query(&session(), &sql).await, expected);
}

#[tokio::test]
async fn a_collection_counts_as_the_union_of_its_parts() {
    let part = "POLYGON((0 0,5 0,5 5,0 5,0 0))";
    let zone = format!("'GEOMETRYCOLLECTION({part},{part},POINT(25 5))'");
    let sql = format!("SELECT round(RS_SummaryStatsAgg(RS_Example(), {zone})['count'], 9)");
    assert_eq!(query(&session(), &sql).await, ["0.25"]);
}

#[tokio::test]
async fn mistakes_are_named() {
    let session = session();
    for (call, cause) in [
        ("RS_Value(rast, ST_Point(1, 1), 2)", "there is no band 2"),
        ("RS_Value(rast, g)", "it takes a point"),
        (
            "RS_HistogramAgg(rast, g, 1, 'touched')",
            "'exact' or 'centre'",
        ),
        ("RS_HistogramAgg(DISTINCT rast, g)", "DISTINCT"),
        ("RS_Width(g)", "not a raster tile"),
        ("ST_Area(rast)", "is a raster, not a geometry"),
    ] {
        let error = error_of(&session, &format!("SELECT {call} FROM {TILES}")).await;
        assert!(error.contains(cause), "{call}: {error}");
    }
}
