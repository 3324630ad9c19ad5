//! Writes docs/functions.md from the functions' own documentation, and runs its examples.

use std::collections::HashSet;
use std::fmt::Write;

use super::{as_text, run, session};
use crate::framework::{Declaration, Returns};
use crate::{aggregates, families};

const PAGE: &str = "../../docs/functions.md";

fn sections() -> Vec<(&'static str, Vec<&'static Declaration>)> {
    let scalars = families::ALL.iter().map(|family| {
        let declarations = family.functions.iter().map(|f| &f.declaration);
        (family.title, declarations.collect())
    });
    let aggregates = aggregates::ALL.iter().map(|a| &a.declaration).collect();
    let zonal = crate::rasters::aggregates::ALL
        .map(|a| &a.declaration)
        .into();
    scalars
        .chain([("Raster aggregates", zonal), ("Aggregates", aggregates)])
        .collect()
}

fn page() -> Result<String, std::fmt::Error> {
    let mut page = include_str!("reference_introduction.md").to_owned();
    let mut seen = HashSet::new();
    writeln!(page, "\n## Index\n\n| family | functions |\n| --- | --- |")?;
    for (title, declarations) in sections() {
        let link = |d: &&Declaration| {
            // Markdown numbers the anchor of a heading that it has seen before.
            let repeat = if seen.insert(d.name) { "" } else { "-1" };
            format!("[{}](#{}{repeat})", d.name, d.name.to_lowercase())
        };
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
        Returns::Geometry | Returns::GeometryOf(_) | Returns::Retyped(_) => "geometry",
        Returns::Geometries => "list of geometry",
        Returns::TextOrBoolean(_) => "text or boolean",
        Returns::Raster | Returns::RasterIn(_) => "raster",
        Returns::Other(name, _) => name,
        Returns::Binary => "binary",
        Returns::Text => "text",
        Returns::Double => "double",
        Returns::Integer => "integer",
        Returns::Boolean => "boolean",
    };
    let (name, usage, about) = (declaration.name, declaration.usage(), declaration.about);
    write!(page, "\n### {name}\n\n`{usage}` → {result}\n\n{about}")?;
    if crate::planning::on_globe(declaration).is_some() {
        write!(page, " Also for geography.")?;
    } else if declaration.planar {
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
    let mut wrong = Vec::new();
    for declaration in sections().into_iter().flat_map(|(_, entries)| entries) {
        let (sql, value) = declaration.example;
        assert!(sql.contains(declaration.name) && !declaration.about.is_empty());
        let sql = format!("SELECT {sql}");
        if value.is_empty() {
            // Only the engine can run a nearest-neighbour join.
            assert_eq!(declaration.name, "ST_KNN");
            crate::resolve_types(session.state().create_logical_plan(&sql).await.unwrap()).unwrap();
        } else {
            let rows = run(&session, &sql)
                .await
                .map(|batches| as_text(&batches).join("; "));
            if !rows.as_ref().is_ok_and(|rows| rows == value) {
                wrong.push(format!("{sql} gives {rows:?}, not {value}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_introduction_counts_the_functions() {
    let names = sections()
        .into_iter()
        .flat_map(|(_, entries)| entries)
        .map(|entry| entry.name);
    let count = names
        .filter(|name| name.starts_with("ST_"))
        .collect::<HashSet<_>>()
        .len();
    let claim = format!("There are {count} `ST_` functions");
    assert!(
        include_str!("reference_introduction.md").contains(&claim),
        "{claim}"
    );
}
