//! A warehouse of each format version, as `fixtures/make.sh` made it, must open and go on working.

use std::path::Path;

use crate::harness::{Lake, Target};

fn copy(from: &Path, to: &Path) {
    if from.is_file() {
        std::fs::copy(from, to).unwrap();
        return;
    }
    std::fs::create_dir(to).unwrap();
    for entry in from.read_dir().unwrap() {
        let name = entry.unwrap().file_name();
        copy(&from.join(&name), &to.join(&name));
    }
}

#[test]
fn a_warehouse_of_every_format_version_works() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../integration-tests/fixtures");
    for version in 1..=quadlake_catalog::FORMAT_VERSION {
        let lake = Lake::new();
        copy(
            &fixtures.join(format!("warehouse-{version}")),
            &lake.warehouse(),
        );
        let check = || {
            let totals =
                "SELECT count(*), sum(id), count(seen), sum(height), min(ST_SRID(g)) FROM places";
            assert_eq!(lake.rows(totals), ["20,5000000173,19,1.5,3857"]);
            assert_eq!(
                lake.rows("SELECT name, g FROM places WHERE id = 3"),
                ["changed,POINT(3 3)"]
            );
            let near =
                "SELECT name FROM places WHERE ST_DWithin(g, ST_Point(16, 1), 1.5) ORDER BY id";
            assert_eq!(lake.rows(near), ["place 15", "place 16"]);
        };
        check();
        let first = "SELECT label, doomed FROM snapshot('places', 1) WHERE id = 17";
        assert_eq!(lake.rows(first), ["place 17,17"]);
        lake.write("none.csv", "id\n99\n");
        let retry = ["ingest", "places", "none.csv", "--request-id", "fixture"];
        assert!(lake.run(&retry).success().contains("before"));

        lake.run(&["restore", "dropped", "6"]).success();
        lake.run(&["compact", "places", "--full"]).success();
        assert_eq!(lake.run(&["vacuum", "--keep", "0", "--force"]).stderr, "");
        assert_eq!(lake.rows("SELECT n FROM dropped"), ["7"]);
        check();
    }
}
