//! The predicate and distance cases of the JTS Topology Suite.

use std::path::PathBuf;

use quadlake_geometry::{Predicate, Shape};

const DISAGREEMENTS: [&str; 2] = [
    // As floats, 0.95 and 0.05 add up to less than 1: the point is inside, not on the edge.
    r#"robust/TestRobustRelateFloat.xml case 0: name="contains" arg1="A" arg2="B""#,
    // A point and a line of no length are equal by the matrix that the same case expects.
    r#"validate/TestRelatePL.xml case 1: name="equalsTopo" arg1="A" arg2="B""#,
];

/// The attributes and content of each `<name>` element. The suites need no more of XML.
fn elements<'a>(xml: &'a str, name: &str) -> Vec<(&'a str, &'a str)> {
    let (open, close) = (format!("<{name}"), format!("</{name}>"));
    xml.split(&open)
        .skip(1)
        .filter(|rest| rest.starts_with(['>', ' ']))
        .map(|rest| rest.split_once(&close).unwrap().0.split_once('>').unwrap())
        .collect()
}

fn attribute<'a>(attributes: &'a str, name: &str) -> &'a str {
    let (_, rest) = attributes.split_once(&format!("{name}=")).unwrap();
    rest.split(['"', '\'']).nth(1).unwrap()
}

fn without_comments(xml: &str) -> String {
    xml.split("<!--")
        .map(|part| part.split_once("-->").map_or(part, |(_, after)| after))
        .collect()
}

fn operand(case: &str, name: &str) -> Shape {
    let text = elements(case, &name.to_lowercase())[0].1.trim();
    if !text.starts_with('0') {
        return crate::shape(&text.replace("LINEARRING", "LINESTRING"));
    }
    Shape::from_wkb(&crate::from_hex(text)).unwrap()
}

/// Whether the operation gives what is expected; `None` if it is not a relation or a distance.
fn check(case: &str, attributes: &str, expected: &str) -> Option<bool> {
    let operands = || ["arg1", "arg2"].map(|arg| operand(case, attribute(attributes, arg)));
    let test = |predicate: Predicate| {
        let [a, b] = operands();
        assert_eq!(
            predicate.test(&a, &b),
            predicate.converse().test(&b, &a),
            "{case}"
        );
        predicate.test(&a, &b)
    };
    let answer = match attribute(attributes, "name").to_lowercase().as_str() {
        "relate" => {
            let [a, b] = operands();
            crate::brute_force::matches(&a.relate(&b).to_string(), attribute(attributes, "arg3"))
        }
        "distance" => {
            let [a, b] = operands();
            // JTS gives 0 for an empty operand, where PostGIS gives NULL.
            let distance = a.distance(&b).unwrap_or(0.0);
            return Some((distance - expected.parse::<f64>().unwrap()).abs() < 1e-12);
        }
        "iswithindistance" => {
            let [a, b] = operands();
            a.within_distance(&b, attribute(attributes, "arg3").parse().unwrap())
        }
        "disjoint" => !test(Predicate::Intersects),
        "equalstopo" => test(Predicate::Equals),
        name => test(Predicate::from_sql_name(&format!("st_{name}"))?),
    };
    Some(answer == expected.parse::<bool>().unwrap())
}

#[test]
#[ignore = "needs QUADLAKE_TEST_DATA"]
fn relations_and_distances_are_as_the_suites_expect() {
    let root =
        PathBuf::from(std::env::var_os("QUADLAKE_TEST_DATA").unwrap()).join("corpus/predicates");
    let (mut checked, mut failures) = (0, Vec::new());
    for folder in root.read_dir().unwrap() {
        for file in folder.unwrap().path().read_dir().unwrap() {
            let path = file.unwrap().path();
            let xml = without_comments(&String::from_utf8_lossy(&std::fs::read(&path).unwrap()));
            for (index, (_, case)) in elements(&xml, "case").into_iter().enumerate() {
                for (attributes, expected) in elements(case, "op") {
                    let Some(passed) = check(case, attributes, expected.trim()) else {
                        continue;
                    };
                    checked += 1;
                    if !passed {
                        let name = path.strip_prefix(&root).unwrap().display();
                        failures.push(format!("{name} case {index}:{attributes}"));
                    }
                }
            }
        }
    }
    failures.sort();
    assert_eq!(failures, DISAGREEMENTS);
    assert_eq!(checked, 6657);
}
