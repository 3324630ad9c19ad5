//! The multipolygon cases of osmcode's `osm-testdata`.

use std::collections::HashMap;

use geo::{Relate, Validation};
use quadlake_osm::Table;
use serde_json::Value;

use crate::support::{Tables, corpus, geometry};

/// Old-style tagging, which OpenStreetMap gave up in 2017: the case expects the tags of the outer
/// ways on the relation. Here they stay on the ways. The geometry is still compared.
const TAGS_ON_WAYS: [u64; 7] = [911, 912, 921, 923, 925, 927, 931];

/// Where `default` is INVALID, and the area is the repair that the case lists.
const REPAIRED: [u64; 12] = [742, 747, 748, 757, 780, 781, 782, 790, 791, 792, 794, 795];

#[test]
#[ignore = "needs QUADLAKE_TEST_DATA"]
fn each_case_gives_its_area_or_its_repair_or_a_problem() {
    let tables = Tables::read(&corpus("grid/all.osm")).unwrap();
    let features = tables.lines(Table::Features);
    let areas = features
        .iter()
        .filter(|line| line.contains("POLYGON"))
        .map(|line| {
            let [kind, id, tags, shape] = Vec::from_iter(line.split('|'))[..] else {
                panic!("{line}")
            };
            (format!("{kind}|{id}"), (tags, geometry(shape)))
        });
    let areas: HashMap<_, _> = areas.collect();
    let problems = tables.cells(Table::Problems, &[0, 1]);
    assert!(areas.values().all(|(_, area)| area.is_valid()));

    let cases: Vec<Value> = serde_json::from_slice(&corpus("grid/tests.json")).unwrap();
    let cases = Vec::from_iter(cases.iter().filter(|case| case.get("areas").is_some()));
    let (mut built, mut refused, mut repaired, mut other_tags) = (0, 0, Vec::new(), Vec::new());
    for case in &cases {
        let number = case["test_id"].as_u64().unwrap();
        for expected in case["areas"]["default"].as_array().unwrap() {
            let key = format!(
                "{}|{}",
                expected["from_type"].as_str().unwrap(),
                expected["from_id"]
            );
            let is_equal = |listed: &Value| match listed["wkt"].as_str().unwrap() {
                "INVALID" => false,
                wkt => areas
                    .get(&key)
                    .is_some_and(|own| own.1.relate(&geometry(wkt)).is_equal_topo()),
            };
            if expected["wkt"] != "INVALID" {
                assert!(is_equal(expected), "{number}");
                built += 1;
                let has = |(name, value): (_, &Value)| {
                    areas[&key]
                        .0
                        .contains(&format!("{name}: {}", value.as_str().unwrap()))
                };
                if !expected["tags"].as_object().into_iter().flatten().all(has) {
                    other_tags.push(number);
                }
            } else if areas.contains_key(&key) {
                let mut repairs = case["areas"]
                    .as_object()
                    .unwrap()
                    .values()
                    .map(|listed| &listed[0]);
                assert!(repairs.any(is_equal), "{number}");
                repaired.push(number);
            } else {
                assert!(problems.contains(&key), "{number}");
                refused += 1;
            }
        }
    }
    assert_eq!(
        (cases.len(), built, refused, &repaired[..], &other_tags[..]),
        (102, 76, 18, &REPAIRED[..], &TAGS_ON_WAYS[..])
    );
}
