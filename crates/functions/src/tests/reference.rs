//! Writes docs/functions.md from the functions' own documentation, and runs its examples.

use std::fmt::Write;

use super::{query, session};
use crate::framework::{Declaration, Returns};
use crate::{aggregates, families};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/functions.md");

fn sections() -> Vec<(&'static str, Vec<&'static Declaration>)> {
    let scalars = families::ALL.iter().map(|family| {
        let declarations = family.functions.iter().map(|f| &f.declaration);
        (family.title, declarations.collect())
    });
    let aggregates = aggregates::ALL.iter().map(|a| &a.declaration).collect();
    scalars.chain([("Aggregates", aggregates)]).collect()
}

fn page() -> Result<String, std::fmt::Error> {
    let mut page = include_str!("reference_introduction.md").to_owned();
    writeln!(page, "\n## Index\n\n| family | functions |\n| --- | --- |")?;
    for (title, declarations) in sections() {
        let link = |d: &&Declaration| format!("[{}](#{})", d.name, d.name.to_lowercase());
        let links: Vec<_> = declarations.iter().map(link).collect();
        writeln!(page, "| {title} | {} |", links.join(", "))?;
    }
    for (title, declarations) in sections() {
        writeln!(page, "\n## {title}")?;
        for declaration in declarations {
            write_entry(declaration, &mut page)?;
        }
    }
    Ok(page)
}

fn write_entry(declaration: &Declaration, page: &mut String) -> std::fmt::Result {
    let result = match declaration.returns {
        Returns::Geometry | Returns::GeometryOf(_) => "geometry",
        Returns::Binary => "binary",
        Returns::Text => "text",
        Returns::Double => "double",
        Returns::Integer => "integer",
        Returns::Boolean => "boolean",
    };
    let (name, usage, about) = (declaration.name, declaration.usage(), declaration.about);
    write!(page, "\n### {name}\n\n`{usage}` → {result}\n\n{about}")?;
    if declaration.planar {
        write!(page, " Planar.")?;
    }
    if !declaration.aliases.is_empty() {
        write!(page, " Also called `{}`.", declaration.aliases.join("`, `"))?;
    }
    match declaration.example {
        (sql, "") => writeln!(page, "\n\n```sql\nSELECT {sql};\n```"),
        (sql, value) => writeln!(page, "\n\n```sql\nSELECT {sql};\n-- {value}\n```"),
    }
}

#[test]
fn the_page_is_current() {
    let page = page().unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(PAGE).unwrap() == page,
        "run `UPDATE_DOCS=1 cargo test -p quadlake-functions` to renew docs/functions.md"
    );
}

#[tokio::test]
async fn the_examples_give_their_results() {
    let session = session();
    for declaration in sections().into_iter().flat_map(|(_, entries)| entries) {
        let (sql, value) = declaration.example;
        assert!(sql.contains(declaration.name) && !declaration.about.is_empty());
        let sql = format!("SELECT {sql}");
        if value.is_empty() {
            // Only the engine can run a nearest-neighbour join.
            assert_eq!(declaration.name, "ST_KNN");
            crate::resolve_types(session.state().create_logical_plan(&sql).await.unwrap()).unwrap();
        } else {
            assert_eq!(query(&session, &sql).await, [value], "{sql}");
        }
    }
}
