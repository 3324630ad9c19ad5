//! Workers against one process, on seeded tables with tiny row groups.

use std::path::Path;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::{Client, Cluster, load, point};
use crate::harness::Lake;

const CONDITIONS: &[&str] = &[
    "ST_Intersects(a.geometry, b.geometry)",
    "ST_Intersects(a.geometry, b.geometry) AND a.id % 3 <> b.id % 3",
    "ST_Contains(a.geometry, b.geometry)",
    "ST_Within(a.geometry, b.geometry)",
    "ST_Covers(b.geometry, a.geometry) AND a.kind = b.kind",
    "ST_Touches(a.geometry, b.geometry)",
    "ST_Crosses(a.geometry, b.geometry)",
    "ST_Equals(a.geometry, b.geometry)",
    "ST_DWithin(a.geometry, b.geometry, 2)",
    "ST_DWithin(a.geometry, b.geometry, a.reach)",
    "ST_DWithin(a.geometry, b.geometry, a.reach + b.reach)",
    "ST_Intersects(ST_Point(a.id % 16, a.kind), b.geometry)",
    "ST_Intersects(ST_Envelope(a.geometry), ST_Envelope(b.geometry))",
];

/// `A` and `B` stand for the inputs, and `?` for the condition.
const JOINS: &[&str] = &[
    "SELECT a.id, b.id, b.geometry FROM A a JOIN B b ON ?",
    "SELECT a.id, b.id FROM A a LEFT JOIN B b ON ?",
    "SELECT a.id, b.id FROM A a RIGHT JOIN B b ON ?",
    "SELECT a.id, b.id, a.geometry FROM A a FULL JOIN B b ON ?",
    "SELECT count(*) FROM A a FULL JOIN B b ON ?",
    "SELECT a.id FROM A a WHERE EXISTS (SELECT 1 FROM B b WHERE ?)",
    "SELECT a.id FROM A a WHERE NOT EXISTS (SELECT 1 FROM B b WHERE ?)",
    "SELECT a.id FROM A a WHERE a.kind = 1 OR EXISTS (SELECT 1 FROM B b WHERE ?)",
    "SELECT a.id, count(b.id), min(b.name) FROM A a LEFT JOIN B b ON ? GROUP BY a.id",
];

const NEAREST: &[&str] = &[
    "SELECT a.id, b.id FROM A a JOIN B b ON ST_KNN(a.geometry, b.geometry, 3)",
    "SELECT a.id, b.id FROM A a JOIN B b \
     ON ST_KNN(ST_Scale(a.geometry, 2, 0.5), ST_Scale(b.geometry, 2, 0.5), 2, true)",
    "SELECT a.id, b.id, ST_Distance(a.geometry, b.geometry) FROM A a \
     LEFT JOIN B b ON ST_KNN(a.geometry, b.geometry, 2) AND a.kind <> b.kind",
];

const TABLES: &[&str] = &["many", "few", "unsorted"];

/// Inputs that tasks cannot simply read for themselves.
const SUBQUERIES: &[&str] = &[
    "(SELECT * FROM many ORDER BY id DESC LIMIT 30)",
    "(SELECT * FROM many WHERE kind IN (SELECT kind FROM few WHERE id < 3))",
    "(SELECT * FROM few UNION ALL SELECT * FROM unsorted WHERE kind = 0)",
    "(SELECT min(id) AS id, kind, name, max(reach) AS reach, ST_Extent(geometry) AS geometry \
      FROM many GROUP BY kind, name)",
];

/// On a small grid, so that shapes share vertices with each other and with the cells' borders.
fn geometry(rng: &mut StdRng) -> Value {
    let corner = *[0, 0, 0, 64].choose(rng).unwrap();
    let mut near = || f64::from(corner + rng.random_range(0..=16));
    let (x, y) = (near(), near());
    let size = *[1.0, 1.0, 2.0, 4.0, 4.0, 70.0].choose(rng).unwrap();
    let (right, top) = (x + size, y + size);
    match rng.random_range(0..20) {
        0 => Value::Null,
        1 => json!({"type": "MultiPoint", "coordinates": []}),
        2..11 => point(x, y),
        11..15 => json!({"type": "LineString", "coordinates": [[x, top], [right, y]]}),
        _ => {
            let ring = [[x, y], [right, y], [right, top], [x, top], [x, y]];
            json!({"type": "Polygon", "coordinates": [ring]})
        }
    }
}

fn seeded_lake(rng: &mut StdRng) -> Lake {
    let lake = Lake::new();
    let mut append = |table, ids: std::ops::Range<u32>, flags: &[&str]| {
        let row = |id: u32| {
            let properties = json!({
                "id": id,
                "kind": (id % 11 != 7).then(|| rng.random_range(0..5)),
                "name": format!("a name that is long, {}", rng.random_range(0..9)),
                "reach": (id % 7 != 5).then(|| f64::from(rng.random_range(-1..6)) + 0.5),
            });
            (properties, geometry(rng))
        };
        load(&lake, table, ids.map(row), flags);
    };
    append("many", 0..130, &["--row-group-size", "4"]);
    append("many", 130..160, &["--row-group-size", "7"]);
    append("few", 0..40, &["--row-group-size", "6"]);
    append(
        "unsorted",
        0..60,
        &["--row-group-size", "9", "--sort-by", "none"],
    );
    lake
}

/// One process and a cluster, over the same tables.
struct Rivals {
    alone: Client,
    together: Client,
}

impl Rivals {
    /// Gives the cluster's plan.
    async fn agree(&mut self, sql: &str) -> String {
        let (mut expected, mut got) = tokio::join!(self.alone.rows(sql), self.together.rows(sql));
        let is_ordered = sql.rsplit(')').next().unwrap().contains("ORDER BY");
        if !is_ordered {
            expected.sort();
            got.sort();
        }
        let plan = self.together.plan("EXPLAIN", sql).await;
        assert_eq!(got, expected, "{sql}\n{plan}");
        plan
    }
}

async fn compare(seed: u64, workers: usize, test: impl AsyncFnOnce(&mut Rivals, &mut StdRng)) {
    let mut rng = StdRng::seed_from_u64(seed);
    let lake = seeded_lake(&mut rng);
    let (alone, cluster) = (
        lake.serve(&["--no-compaction"]),
        Cluster::start(&lake, workers),
    );
    let mut rivals = Rivals {
        alone: Client::of(&alone).await,
        together: Client::of(&cluster.node).await,
    };
    test(&mut rivals, &mut rng).await;
}

fn filled(join: &str, a: &str, b: &str, rng: &mut StdRng) -> String {
    let sql = join.replace('?', CONDITIONS.choose(rng).unwrap());
    let sql = sql.replace(" B b", &format!(" {b} b"));
    sql.replace(" A a", &format!(" {a} a"))
}

#[tokio::test]
async fn spatial_joins_of_tables_run_on_workers() {
    for (seed, workers) in [(1, 2), (2, 5)] {
        compare(seed, workers, async |rivals, rng| {
            for join in JOINS.iter().chain(NEAREST).flat_map(|join| [join; 3]) {
                let (a, b) = (TABLES.choose(rng).unwrap(), TABLES.choose(rng).unwrap());
                let plan = rivals.agree(&filled(join, a, b, rng)).await;
                let (on_query_node, _) = plan.split_once("NetworkCoalesceExec").expect(&plan);
                assert!(!on_query_node.contains("Join"), "{plan}");
            }
        })
        .await;
    }
}

#[tokio::test]
async fn spatial_joins_of_subqueries() {
    compare(3, 3, async |rivals, rng| {
        let inputs = [TABLES, SUBQUERIES].concat();
        for join in JOINS.iter().chain(NEAREST) {
            let (a, b) = (SUBQUERIES.choose(rng).unwrap(), inputs.choose(rng).unwrap());
            rivals.agree(&filled(join, a, b, rng)).await;
            rivals.agree(&filled(join, b, a, rng)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn other_statements() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../integration-tests/workers");
    let text = std::fs::read_to_string(folder.join("statements.sql")).unwrap();
    for (seed, workers) in [(4, 1), (5, 3)] {
        compare(seed, workers, async |rivals, _| {
            for sql in text
                .lines()
                .filter(|line| !line.is_empty() && !line.starts_with("--"))
            {
                let plan = rivals.agree(sql).await;
                assert!(plan.contains("NetworkCoalesceExec"), "{sql}\n{plan}");
            }
        })
        .await;
    }
}

#[tokio::test]
async fn an_error_on_a_worker_is_the_same_error() {
    compare(6, 2, async |rivals, _| {
        for sql in [
            "SELECT 100 / (id - 77) FROM many",
            "SELECT kind, sum(100 / (id - 77)) FROM many GROUP BY kind",
            "SELECT ST_GeomFromText(CASE WHEN id = 9 THEN 'POINT (1' END) FROM many",
            "SELECT id FROM few WHERE id = (SELECT id FROM many)",
        ] {
            let expected = rivals.alone.try_rows(sql).await.unwrap_err();
            assert_eq!(rivals.together.try_rows(sql).await, Err(expected));
        }
    })
    .await;
}
