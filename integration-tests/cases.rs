//! Runs the files in `cases/`: embedded, through a server, and with two workers.
//!
//! After a free description, a file has sections that each start with a line of `--- ` and:
//!
//! - `table FILE`: the content of a file, to load as the table named by its stem;
//! - `query`: SQL, followed by `rows` (CSV without a header) or `error` (part of the message).

use std::path::Path;

use crate::harness::{Lake, Target};

/// Pinned, so that a file that goes missing fails the tests.
const CASE_FILES: usize = 23;

struct Case {
    name: String,
    /// Each heading, with the text under it.
    sections: Vec<(String, String)>,
}

impl Case {
    fn read(path: &Path) -> Self {
        let text = std::fs::read_to_string(path).unwrap();
        let sections = text.split("\n--- ").skip(1).map(|section| {
            let (heading, body) = section.split_once('\n').unwrap_or((section, ""));
            (heading.to_owned(), body.trim().to_owned())
        });
        Self {
            name: path.file_stem().unwrap().to_string_lossy().into_owned(),
            sections: sections.collect(),
        }
    }

    fn run(&self, target: &dyn Target, lake: &Lake) {
        println!("case {}", self.name);
        let mut sections = self.sections.iter();
        while let Some((heading, body)) = sections.next() {
            if let Some(file) = heading.strip_prefix("table ") {
                lake.write(file, body);
                let (table, _) = file.split_once('.').unwrap();
                // Tiny row groups give pruning and partitioning something to get wrong.
                target
                    .run(&["ingest", table, file, "--row-group-size", "2"])
                    .success();
                continue;
            }
            assert_eq!(heading, "query");
            let (outcome, expected) = sections.next().expect("a query needs an outcome");
            match outcome.as_str() {
                "rows" => assert_eq!(target.rows(body).join("\n"), *expected, "{body}"),
                "error" => target.run(&["sql", body]).fails_with(&[expected]),
                other => panic!("unknown section {other}"),
            }
        }
    }
}

fn for_each_case(run: impl Fn(&Case, &Lake)) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../integration-tests/cases");
    let files = std::fs::read_dir(folder).unwrap();
    let cases: Vec<Case> = files
        .map(|file| Case::read(&file.unwrap().path()))
        .collect();
    assert_eq!(cases.len(), CASE_FILES);
    for case in &cases {
        run(case, &Lake::new());
    }
}

#[test]
fn embedded() {
    for_each_case(|case, lake| case.run(lake, lake));
}

#[test]
fn through_a_server() {
    for_each_case(|case, lake| case.run(&lake.serve(&[]), lake));
}

#[test]
fn with_two_workers() {
    for_each_case(|case, lake| {
        std::fs::create_dir(lake.warehouse()).unwrap();
        let workers = [lake.serve(&["worker"]), lake.serve(&["worker"])];
        let urls = format!("{},{}", workers[0].url, workers[1].url);
        case.run(
            &lake.serve(&["--workers", &urls, "--workers-from", "1B"]),
            lake,
        );
    });
}
