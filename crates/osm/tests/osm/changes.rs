//! Change files, against a fresh load of their result.

use std::collections::BTreeMap;

use quadlake_osm::{Error, History, Result, Selection, Table};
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

/// A file of nodes in one version, made at a minute of 1970 unless that is `None`.
fn change(
    action: &str,
    ids: impl IntoIterator<Item = i64>,
    version: i32,
    minute: Option<u8>,
) -> String {
    let time = minute.map_or(String::new(), |own| {
        format!("timestamp='1970-01-01T00:{own:02}:00Z'")
    });
    let node = |id| format!("<node id='{id}' version='{version}' {time} lon='1' lat='1'/>");
    let nodes = String::from_iter(ids.into_iter().map(node));
    format!("<osmChange><{action}>{nodes}</{action}></osmChange>")
}

fn apply(tables: &mut Tables, files: &[&String]) -> Result<usize> {
    let files = Vec::from_iter(files.iter().map(|file| file.as_bytes()));
    tables.update_with_all(&files, &Selection::default(), PLENTY)
}

#[track_caller]
fn assert_refused(outcome: Result<usize>, cause: &str) {
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn files_in_any_order_give_what_they_give_in_theirs() {
    let mut random = StdRng::seed_from_u64(6);
    for _ in 0..10 {
        let (mut state, mut files) = (BTreeMap::new(), Vec::new());
        for version in 1..30 {
            let (key, entity) = any_entity(&mut random);
            let entity = with_version(&entity, version);
            let action = *["modify", "delete"].choose(&mut random).unwrap();
            files.push(format!(
                "<osmChange><{action}>{entity}</{action}></osmChange>"
            ));
            state.insert(
                key,
                if action == "delete" {
                    String::new()
                } else {
                    entity
                },
            );
        }
        files.shuffle(&mut random);
        let mut tables = Tables::default();
        for file in &files {
            apply(&mut tables, &[file]).unwrap();
        }
        let fresh = Tables::of(&String::from_iter(state.into_values()));
        assert_eq!(tables.contents(), fresh.contents());
    }
}

#[test]
fn an_old_file_is_refused_once_deletions_are_forgotten() {
    for (minute, cause) in [
        (
            Some as fn(u8) -> Option<u8>,
            "it ends at 1970-01-01T00:01:00Z",
        ),
        (|_| None, "no timestamps"),
    ] {
        let mut tables = Tables::default();
        let first = change("create", 0..2000, 1, minute(1));
        let (second, third) = (
            change("delete", 0..2000, 2, minute(2)),
            change("create", [2000], 1, minute(3)),
        );
        assert_eq!(apply(&mut tables, &[&first]).unwrap(), 2000);
        assert_eq!(apply(&mut tables, &[&second]).unwrap(), 2000);
        assert_eq!(apply(&mut tables, &[&first]).unwrap(), 0);
        assert_refused(
            apply(&mut tables, &[&change("modify", [7], 1, minute(1))]),
            cause,
        );
        assert_refused(apply(&mut tables, &[&first, &third]), cause);
        assert_eq!(apply(&mut tables, &[&first, &second, &third]).unwrap(), 1);
        assert_eq!(tables.cells(Table::Nodes, &[0]), ["2000"]);
    }
}

#[test]
fn a_file_from_before_the_load_adds_nothing() {
    let mut tables = Tables::of(&with_version(&node(1, 0, 0, ""), 2));
    tables.1 = History::new(Some(5 * 60_000), Vec::new());
    assert_eq!(
        apply(&mut tables, &[&change("create", [1], 1, Some(4))]).unwrap(),
        0
    );
    let old = change("create", [2], 1, Some(4));
    assert_refused(
        apply(&mut tables, &[&old]),
        "its node 2 may have been deleted",
    );
    assert_eq!(
        apply(&mut tables, &[&change("create", [2], 1, Some(5))]).unwrap(),
        1
    );
}

#[test]
fn an_entity_can_leave_a_region_and_come_back() {
    let mut tables = Tables::default();
    apply(&mut tables, &[&change("create", [1], 3, Some(1))]).unwrap();
    apply(&mut tables, &[&change("delete", [1], 3, Some(2))]).unwrap();
    let old = change("create", [1, 2], 3, Some(1));
    assert_refused(apply(&mut tables, &[&old]), "its node 1");
    assert_eq!(
        apply(&mut tables, &[&change("create", [1, 2], 3, Some(3))]).unwrap(),
        2
    );
}
