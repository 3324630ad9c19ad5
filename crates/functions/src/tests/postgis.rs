//! Compares every function with the answers of PostGIS, on each shape or pair of shapes.
//!
//! The first line of postgis.tsv holds the shapes. Each other line holds an expression of `a`, or of
//! `a` and `b`, and what PostGIS 3.6 gave for each shape or pair in turn.

use quadlake_geometry::field::GeometryType;

use super::{add_table, query, session};

fn agree(ours: &str, theirs: &str) -> bool {
    match (ours.parse::<f64>(), theirs.parse::<f64>()) {
        (Ok(ours), Ok(theirs)) => (ours - theirs).abs() <= 1e-9,
        _ => ours == theirs,
    }
}

#[tokio::test]
async fn answers_are_those_of_postgis() {
    let mut lines = include_str!("postgis.tsv").lines();
    let shapes = lines.next().unwrap().split('\t');
    let shapes: Vec<_> = shapes.map(|s| (s != "NULL").then_some(s)).collect();
    let session = session();
    add_table(&session, "t", &GeometryType::default(), &shapes);

    let (mut compared, mut differences) = (0, Vec::new());
    for line in lines {
        let (expression, answers) = line.split_once('\t').unwrap();
        let answers: Vec<_> = answers.split('\t').collect();
        let source = match answers.len() == shapes.len() {
            true => "SELECT id AS i, 0 AS j, g AS a, NULL AS b FROM t",
            false => "SELECT t.id AS i, u.id AS j, t.g AS a, u.g AS b FROM t, t AS u",
        };
        let sql = format!("SELECT {expression}, a, b FROM ({source}) ORDER BY i, j");
        let rows = query(&session, &sql).await;
        assert_eq!(rows.len(), answers.len());
        for (row, theirs) in rows.iter().zip(answers) {
            compared += 1;
            if !agree(row.split('|').next().unwrap(), theirs) {
                differences.push(format!("{expression}: {row}, but PostGIS gives {theirs}"));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert_eq!(compared, 4270);
}

#[tokio::test]
async fn a_constant_gives_the_same_answers_as_a_column() {
    let shapes = include_str!("postgis.tsv").lines().next().unwrap();
    let shapes: Vec<_> = shapes.split('\t').filter(|s| *s != "NULL").collect();
    let session = session();
    let rows: Vec<_> = shapes.iter().copied().map(Some).collect();
    add_table(&session, "t", &GeometryType::default(), &rows);
    let calls = "ST_Contains(t.g, {}), ST_Contains({}, t.g), ST_Distance({}, t.g)";
    for (id, shape) in shapes.iter().enumerate() {
        let [constant, column] = [&format!("'{shape}'"), "u.g"].map(|other| {
            let calls = calls.replace("{}", other);
            format!("SELECT {calls} FROM t, t AS u WHERE u.id = {id} ORDER BY t.id")
        });
        let expected = query(&session, &column).await;
        assert_eq!(query(&session, &constant).await, expected, "{shape}");
    }
}
