//! Formats, order and damage.

use std::io::Read;

use quadlake_osm::{Selection, Table};
use rand::prelude::*;

use crate::support::{Tables, corpus, node, relation, way};

fn refusal(content: &[u8]) -> String {
    Tables::read(content).err().unwrap().to_string()
}

#[test]
fn neither_the_order_of_a_file_nor_the_memory_changes_the_tables() {
    let mut random = StdRng::seed_from_u64(3);
    let mut entities = Vec::from_iter(
        (0..20_000).map(|id| node(id - 500, (id % 170) as i32, (id / 300) as i32, "")),
    );
    for id in 0..300 {
        entities.push(way(
            id,
            &[(); 4].map(|()| random.random_range(-600..20_000)),
            "highway=path",
        ));
    }
    entities.extend((0..20).map(|id| relation(id, &[id * 9, id * 11], "type=route")));
    let selection = Selection::new(&[], &[], &[0.0, 0.0, 90.0, 50.0], false).unwrap();
    let expected = Tables::selected(&entities.concat(), &selection);

    entities.extend_from_within(100..200);
    entities.shuffle(&mut random);
    let shuffled = format!("<osm>{}</osm>", entities.concat());
    let spilled = Tables::load(shuffled.as_bytes(), &selection, 1000).unwrap();
    for table in Table::ALL {
        assert!(
            expected.count(table) > 0 && spilled.lines(table) == expected.lines(table),
            "{table:?}"
        );
    }
}

#[test]
fn an_overpass_answer_may_repeat_skeletons_and_carry_locations() {
    let tables = Tables::of(
        "<note>x</note><meta/>
         <node id='1' lat='2' lon='1'><tag k='a' v='b'/></node>
         <way id='1'><bounds/><nd ref='1' lat='2' lon='1'/><nd ref='2' lat='4' lon='3'/><tag k='c' v='d'/></way>
         <node id='1' lat='2' lon='1'/>",
    );
    assert_eq!(
        tables.lines(Table::Features),
        [
            "node|1|{a: b}|POINT(1 2)",
            "way|1|{c: d}|LINESTRING(1 2,3 4)"
        ]
    );
}

#[test]
fn a_bad_file_is_refused_with_its_line_and_cause() {
    for (content, cause) in [
        ("", "map: the file is empty"),
        ("a,b\n1,2", "not OpenStreetMap"),
        ("<gpx/>", "not OpenStreetMap"),
        ("<osm version='0.5'/>", "version \"0.5\""),
        (
            "<osm>\n<node id='1' lat='1' lon='1'/>",
            "map: line 2: the file is cut short",
        ),
        (
            "<osm>\n\n<node id='1' lat='1,5' lon='1'/></osm>",
            "map: line 3: \"1,5\" is not a valid lat",
        ),
        ("<osm><way/></osm>", "the attribute id is missing"),
        ("<osm><way id='1'></node></osm>", "invalid XML"),
        (
            "<osm><way id='1'><node id='1'/></way></osm>",
            "a <node> cannot stand here",
        ),
        ("<osm><way id='1' user='&x;'/></osm>", "invalid XML"),
        ("<osm><way id='1' visible='false'/></osm>", "history file"),
        (
            "<osm><way id='1' version='1'/><way id='1' version='2'/></osm>",
            "way 1 comes in versions 1 and 2",
        ),
        (
            "<osm><node id='1' lat='1' lon='1'/><node id='1' lat='1' lon='2'/></osm>",
            "node 1 comes twice",
        ),
        (
            "<osm><remark> runtime error: Query timed out</remark></osm>",
            "Query timed out",
        ),
    ] {
        let message = refusal(content.as_bytes());
        assert!(message.contains(cause), "{message}");
    }
    assert!(refusal(format!("<osm>{}", "<a>".repeat(99)).as_bytes()).contains("nest too deeply"));
    assert!(refusal(b"<osm><way id='1' user='\xe9'/></osm>").contains("not UTF-8"));
}

#[test]
#[ignore = "needs QUADLAKE_TEST_DATA"]
fn the_parser_cases_load() {
    let nodes = |path: &str, columns: &[usize]| {
        Tables::read(&corpus(path))
            .unwrap()
            .cells(Table::Nodes, columns)
    };
    assert_eq!(nodes("xml/100-correct_but_no_data/data.osm", &[0]).len(), 0);
    assert_eq!(
        nodes("xml/120-correct_gzip_file_without_data/data.osm.gz", &[0]).len(),
        0
    );
    assert!(
        nodes("xml/140-unicode/data.osm", &[1])
            .concat()
            .contains('\u{1d11e}')
    );
    assert_eq!(
        nodes("xml/141-entities/data.osm", &[1]),
        ["{less-than: <, greater-than: >, apostrophe: ', ampersand: &, quote: \"}"]
    );
    assert_eq!(
        nodes("xml/142-whitespace/data.osm", &[6]),
        [
            "user name",
            "line\nfeed",
            "carriage\rreturn",
            "tab\tulator",
            "unencoded linefeed"
        ]
    );
    assert_eq!(
        nodes("xml/200-nodes/data.osm", &[0, 2, 3, 4, 5, 6, 7])[0],
        "36966060|25|2012-12-09T06:54:34Z|14209137|55843|flaktack|POINT(0.3149312 -79.4063075)"
    );
    assert_eq!(nodes("misc/tag_lengths.osm", &[1])[3], "{foo: , : bar}");
}

#[test]
#[ignore = "needs QUADLAKE_TEST_DATA"]
fn pbf_and_xml_of_the_same_data_give_the_same_tables() {
    let read = |name: &str| {
        Tables::read(&corpus(&format!("extracts/{name}")))
            .unwrap()
            .contents()
    };
    assert!(read("liechtenstein-2013-08-03.osm.pbf") == read("liechtenstein-2013-08-03.osm.bz2"));
    assert!(read("monaco-latest.osm.pbf") == read("monaco-latest.lz4.osm.pbf"));
}

/// The header and the last two blocks of a PBF file, without compression.
fn small_raw_pbf() -> Vec<u8> {
    let varint = |number: usize| {
        [
            number as u8 | 0x80,
            (number >> 7) as u8 | 0x80,
            (number >> 14) as u8,
        ]
    };
    let (file, mut blobs) = (
        corpus("extracts/liechtenstein-2013-08-03.osm.pbf"),
        Vec::new(),
    );
    let mut rest = &file[..];
    while let Some(start) = rest.windows(2).position(|two| two == [0x78, 0x9c]) {
        let (mut inflater, mut raw) = (
            flate2::bufread::ZlibDecoder::new(&rest[start..]),
            Vec::new(),
        );
        inflater.read_to_end(&mut raw).unwrap();
        rest = inflater.into_inner();
        let name: &[u8] = if blobs.is_empty() {
            b"OSMHeader"
        } else {
            b"OSMData"
        };
        let blob = [&[0x0a], &varint(raw.len())[..], &raw].concat();
        let header = [
            &[0x0a, name.len() as u8],
            name,
            &[0x18],
            &varint(blob.len()),
        ]
        .concat();
        blobs.push([&(header.len() as u32).to_be_bytes()[..], &header, &blob].concat());
    }
    // The last block of nodes is short.
    [
        &blobs[0][..],
        &blobs[blobs.len() - 3],
        &blobs[blobs.len() - 1],
    ]
    .concat()
}

#[test]
#[ignore = "needs QUADLAKE_TEST_DATA"]
fn a_damaged_pbf_file_never_panics() {
    let (file, mut random) = (small_raw_pbf(), StdRng::seed_from_u64(4));
    assert_eq!(Tables::read(&file).unwrap().count(Table::Relations), 113);
    assert!(refusal(&file[..file.len() - 1]).contains("cut short"));
    let with_index = [&file[..], b"\0\0\0\x09\x0a\x05Index\x18\x03\x0a\x01x"].concat();
    assert_eq!(
        Tables::read(&with_index).unwrap().count(Table::Relations),
        113
    );
    for _ in 0..100 {
        let mut damaged = file.clone();
        damaged[random.random_range(0..file.len())] = random.random();
        if let Err(error) = Tables::read(&damaged) {
            assert!(error.to_string().starts_with("map: "), "{error}");
        }
    }
}
