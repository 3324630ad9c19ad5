//! Change files, against a fresh load of their result.

use std::collections::BTreeMap;

use quadlake_osm::{Error, Selection, Table};
use rand::prelude::*;

use crate::support::{PLENTY, Tables, lattice, node, relation, way};

fn with_version(entity: &str, version: usize) -> String {
    entity.replacen(" id=", &format!(" version='{version}' id="), 1)
}

/// Few ids and few places, so that things often depend on each other and make rings.
fn any_entity(random: &mut StdRng) -> ((u8, i64), String) {
    let (kind, id) = (random.random_range(0..3), random.random_range(-2..6));
    let mut parts =
        Vec::from_iter((0..random.random_range(1..4)).map(|_| random.random_range(-2..6)));
    let mut choose = |all: &[&'static str]| *all.choose(random).unwrap();
    let entity = match kind {
        0 => {
            let tags = choose(&["", "name=a", "name=b"]);
            node(
                id,
                random.random_range(0..9),
                random.random_range(0..9),
                tags,
            )
        }
        1 => {
            parts.push(parts[0]);
            way(
                id,
                &parts,
                choose(&["", "building=yes", "highway=path name=a"]),
            )
        }
        _ => relation(
            id,
            &parts,
            choose(&["type=route", "type=multipolygon name=a", "type=site"]),
        ),
    };
    ((kind, id), entity)
}

#[test]
fn random_changes_give_what_a_fresh_load_gives_and_only_once() {
    let filtered = Selection::new(
        &["name".into()],
        &["name=a".into()],
        &[0.0, 0.0, 4.0, 4.0],
        true,
    )
    .unwrap();
    let mut random = StdRng::seed_from_u64(5);
    for selection in [Selection::default(), filtered] {
        let (mut state, mut tables, mut version) = (BTreeMap::new(), Tables::default(), 0);
        for _ in 0..60 {
            let mut changes = Vec::new();
            for _ in 0..random.random_range(1..8) {
                version += 1;
                let (key, entity) = any_entity(&mut random);
                let entity = with_version(&entity, version);
                if random.random_bool(0.1) {
                    changes.push(format!("<delete>{entity}</delete>"));
                    state.remove(&key);
                } else {
                    changes.push(format!("<modify>{entity}</modify>"));
                    state.insert(key, entity);
                }
            }
            changes.shuffle(&mut random);
            let file = format!("<osmChange>{}</osmChange>", changes.concat());
            tables.update(file.as_bytes(), &selection, PLENTY).unwrap();
            let fresh = Tables::selected(&String::from_iter(state.values().cloned()), &selection);
            assert_eq!(tables.contents(), fresh.contents());
            assert_eq!(
                tables.update(file.as_bytes(), &selection, PLENTY).unwrap(),
                0
            );
        }
    }
}

#[test]
fn versions_decide_whether_a_change_counts() {
    let stored = Tables::of(&with_version(&node(1, 0, 0, ""), 5));
    let moved = node(1, 1, 1, "");
    for (action, entity, left) in [
        ("modify", with_version(&moved, 4), &["POINT(0 0)"][..]),
        ("modify", with_version(&moved, 5), &["POINT(1 1)"]),
        ("modify", moved.clone(), &["POINT(1 1)"]),
        ("delete", with_version(&moved, 4), &["POINT(0 0)"]),
        ("delete", "<node id='1' version='5'/>".into(), &[]),
    ] {
        let (mut tables, file) = (
            stored.clone(),
            format!("<osmChange><{action}>{entity}</{action}></osmChange>"),
        );
        tables
            .update(file.as_bytes(), &Selection::default(), PLENTY)
            .unwrap();
        assert_eq!(tables.cells(Table::Nodes, &[7]), left, "{file}");
    }
}

#[test]
fn changes_that_do_not_fit_in_memory_are_refused() {
    let file = format!("<osmChange><create>{}</create></osmChange>", lattice());
    let outcome = Tables::default().update(file.as_bytes(), &Selection::default(), 1000);
    assert!(matches!(outcome, Err(Error::TooManyChanges)));
}
