//! What entities become, and which of them a selection keeps.

use quadlake_osm::{Selection, Table};

use crate::support::{Tables, lattice, node, relation, way};

const SQUARE: [i64; 5] = [0, 10, 11, 1, 0];

fn shapes(tables: &Tables) -> Vec<String> {
    tables.cells(Table::Features, &[1, 3])
}

fn problems(tables: &Tables) -> Vec<String> {
    tables.cells(Table::Problems, &[0, 1, 2])
}

#[test]
fn a_closed_way_is_an_area_or_a_line_by_its_tags() {
    let areas = [
        "building=yes",
        "highway=services",
        "natural=wood",
        "highway=footway area=yes",
    ];
    let lines = [
        "building=no",
        "highway=footway",
        "natural=cliff",
        "building=yes area=no",
        "name=x",
    ];
    for (all, shape) in [
        (&areas[..], "POLYGON((0 0,1 0,1 1,0 1,0 0))"),
        (&lines, "LINESTRING(0 0,1 0,1 1,0 1,0 0)"),
    ] {
        for tags in all {
            assert_eq!(
                shapes(&Tables::of(&(lattice() + &way(1, &SQUARE, tags)))),
                [format!("1|{shape}")],
                "{tags}"
            );
        }
    }
    assert_eq!(
        shapes(&Tables::of(&(lattice() + &way(1, &SQUARE, "")))),
        [""; 0]
    );
}

#[test]
fn what_is_cut_off_keeps_its_stretches_and_is_reported() {
    let entities = [
        lattice(),
        way(1, &[0, 1, 500, 2, 3, 501, 4], "highway=path"),
        way(2, &[0, 10, 500, 0], "building=yes"),
        way(3, &[0, 500], "highway=path"),
        way(4, &[7, 7], "highway=path"),
        way(5, &[8, 9], ""),
        relation(1, &[5, 77], "type=route"),
        relation(2, &[2], "type=multipolygon landuse=grass"),
        relation(3, &[], "type=boundary name=x"),
        relation(4, &[5], "type=multipolygon"),
        relation(5, &[77], "type=restriction"),
    ];
    let tables = Tables::of(&entities.concat());
    assert_eq!(
        shapes(&tables),
        [
            "1|MULTILINESTRING((0 0,0 1),(0 2,0 3))",
            "1|MULTILINESTRING((0 8,0 9))"
        ]
    );
    assert_eq!(
        problems(&tables),
        [
            "way|1|cut_off",
            "way|2|missing_parts",
            "way|3|missing_parts",
            "way|4|too_short",
            "relation|1|cut_off",
            "relation|2|missing_parts",
            "relation|3|no_ways",
            "relation|4|untagged"
        ]
    );
    assert_eq!(
        tables.cells(Table::Problems, &[3])[0],
        "the data lacks 2 of its 7 nodes, the first being node 500; its feature has the rest"
    );
}

#[test]
fn a_route_says_that_it_leaves_out_nested_relations() {
    let route =
        relation(1, &[1], "type=route").replace("<tag", "<member type='relation' ref='2'/><tag");
    let tables = Tables::of(&[lattice(), way(1, &[0, 1], ""), route].concat());
    assert_eq!(shapes(&tables), ["1|MULTILINESTRING((0 0,0 1))"]);
    assert_eq!(problems(&tables), ["relation|1|nested_relations"]);
}

#[test]
fn ids_may_be_any_64_bit_integers() {
    let ids = [i64::MAX, -1, i64::MIN, 1 << 40, 0];
    let nodes: String = (ids.iter().zip(0..))
        .map(|(&id, x)| node(id, x, 0, ""))
        .collect();
    let tables = Tables::of(
        &[
            way(i64::MIN, &ids, "a=b"),
            nodes,
            relation(-7, &[i64::MIN], "type=route"),
        ]
        .concat(),
    );
    let line = "(0 0,1 0,2 0,3 0,4 0)";
    assert_eq!(
        shapes(&tables),
        [
            format!("{}|LINESTRING{line}", i64::MIN),
            format!("-7|MULTILINESTRING({line})")
        ]
    );
}

#[test]
fn a_flawed_entity_is_reported_and_stops_nothing() {
    let many: String = (0..50)
        .chain([40])
        .map(|key| format!("k{key}=v "))
        .collect();
    let entities = [
        node(1, 200, 0, "a=b"),
        node(2, 1, 1, "a=first a=second"),
        "<node id='3' lon='1' lat='2' action='delete'/>".into(),
        node(4, 1, 3, &many),
        way(1, &[2, 3], "a=b"),
    ];
    let tables = Tables::of(&entities.concat());
    assert_eq!(
        tables.cells(Table::Nodes, &[0, 7]),
        ["1|", "2|POINT(1 1)", "4|POINT(1 3)"]
    );
    assert_eq!(
        tables.lines(Table::Features)[0],
        "node|2|{a: first}|POINT(1 1)"
    );
    assert_eq!(
        problems(&tables),
        [
            "node|1|no_location",
            "node|2|repeated_key",
            "node|3|deleted",
            "node|4|repeated_key",
            "way|1|missing_parts"
        ]
    );
}

#[test]
fn a_selection_keeps_what_matches_and_what_that_is_made_of() {
    let entities = [
        lattice(),
        node(100, 4, 4, "shop=bakery"),
        node(101, 9, 9, "shop=books"),
        // Its extent meets the box, but it does not.
        way(1, &[0, 90, 99], "highway=path"),
        way(2, &[40, 49], "highway=road"),
        way(3, &[11, 81, 88, 18, 11], ""),
        relation(1, &[3], "type=multipolygon shop=mall"),
        relation(2, &[1], "type=restriction"),
    ];
    let select = |filters: &[&str], bbox: &[f64], all_entities| {
        let filters = Vec::from_iter(filters.iter().map(|own| own.to_string()));
        let selection = Selection::new(&["shop".into()], &filters, bbox, all_entities).unwrap();
        let tables = Tables::selected(&entities.concat(), &selection);
        let ids = |table| tables.cells(table, &[0]).join(" ");
        [
            tables.cells(Table::Features, &[1, 2]).join(" "),
            ids(Table::Nodes),
            ids(Table::Ways),
            ids(Table::Relations),
        ]
    };
    let centre = [3.5, 3.5, 4.5, 4.5];
    assert_eq!(
        select(&["shop=books,mall"], &[], false),
        ["101|books 1|mall", "11 18 81 88 101", "3", "1"]
    );
    assert_eq!(
        select(&["shop", "highway"], &centre, false),
        ["100|bakery 2| 1|mall", "11 18 40 49 81 88 100", "2 3", "1"]
    );
    assert_eq!(
        select(&["type=restriction"], &[], false),
        ["", "0 90 99", "1", "2"]
    );
    assert_eq!(
        select(&["shop"], &[8.5, 0.0, -170.0, 9.0], false),
        ["101|books", "101", "", ""]
    );
    let [features, _, ways, _] = select(&["highway"], &centre, true);
    assert_eq!([features, ways], ["2|", "1 2 3"]);
}

#[test]
fn a_wrong_selection_is_refused() {
    let refusal = |column: &str, filter: &str, bbox: &[f64]| {
        Selection::new(&[column.into()], &[filter.into()], bbox, false)
            .err()
            .unwrap()
            .to_string()
    };
    assert!(refusal("geometry", "a", &[]).contains("--tag-column"));
    assert!(refusal("a", "a!=b", &[]).contains("--tag-filter"));
    assert!(refusal("a", "a", &[0.0, 2.0, 1.0, 1.0]).contains("--bbox"));
    assert!(refusal("a", "a", &[0.0, 0.0, f64::NAN, 1.0]).contains("--bbox"));
}
