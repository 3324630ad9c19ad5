//! Parameters such as `$1` in spatial functions.

use arrow::datatypes::DataType::{Binary, Float64, Int64, Utf8};
use datafusion::common::ScalarValue;
use quadlake_geometry::field::GeometryType;

use super::{add_table, as_text, session, wkb_of};

#[tokio::test]
async fn parameters_get_types_and_take_values() {
    let session = session();
    let points = [Some("POINT(0 0)"), Some("POINT(5 5)")];
    add_table(&session, "t", &GeometryType::default(), &points);
    let wkb = ScalarValue::Binary(Some(wkb_of("POINT(5 5)")));
    let wkt = ScalarValue::from("POINT(5 5)");
    for (condition, parameters) in [
        ("ST_Equals(g, $1)", vec![(Binary, wkb.clone())]),
        ("ST_Equals(g, $1)", vec![(Binary, wkt.clone())]),
        ("ST_Equals(g, ST_GeomFromWKB($1))", vec![(Binary, wkb)]),
        (
            "ST_X(g) > 0 AND ST_SRID(ST_GeomFromText($1, $2)) = 4326",
            vec![(Utf8, wkt), (Int64, 4326.into())],
        ),
        (
            "ST_DWithin(g, ST_MakePoint($1, $1), $2)",
            vec![(Float64, 4.into()), (Float64, 2.5.into())],
        ),
    ] {
        let sql = format!("SELECT id FROM t WHERE {condition}");
        let plan = session.state().create_logical_plan(&sql).await.unwrap();
        let plan = crate::resolve_types(plan).unwrap();
        let types = plan.get_parameter_types().unwrap();
        let (expected, values): (Vec<_>, Vec<ScalarValue>) = parameters.into_iter().unzip();
        for (index, expected) in expected.into_iter().enumerate() {
            assert_eq!(types[&format!("${}", index + 1)], Some(expected), "{sql}");
        }
        let bound = plan.with_param_values(values).unwrap();
        let frame = session.execute_logical_plan(bound).await.unwrap();
        assert_eq!(as_text(&frame.collect().await.unwrap()), ["1"], "{sql}");
    }
}
