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

#[tokio::test]
async fn a_raster_keeps_its_crs() {
    let session = session();
    for raster in [
        "CASE WHEN RS_Width(rast) > 1 THEN rast END",
        "coalesce(RS_Clip(rast, 'POLYGON EMPTY'), rast)",
        "RS_Band(rast, 1)",
    ] {
        let sql =
            format!("SELECT RS_SRID(r), RS_Width(r) FROM (SELECT {raster} AS r FROM {TILES})");
        assert_eq!(query(&session, &sql).await, ["32631|3"], "{raster}");
    }
    let union = format!("SELECT rast FROM {TILES} UNION ALL SELECT RS_Example()");
    assert_eq!(
        query(&session, &format!("SELECT RS_SRID(rast) FROM ({union})")).await,
        ["32631"; 2]
    );
    let mixed = format!("{union} UNION ALL SELECT as_raster(RS_Example(), 4326)");
    assert!(error_of(&session, &mixed).await.contains("the CRSs differ"));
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
