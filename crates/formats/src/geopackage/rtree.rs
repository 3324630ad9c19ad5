//! The spatial index. Inserting into SQLite's R*Tree takes ten times as long as the rest of an
//! export, so the tree is packed here and written to the tables in which SQLite keeps it.

use quadlake_geometry::Bbox;
use rayon::slice::ParallelSliceMut;
use rusqlite::{Connection, params, params_from_iter};

use super::quoted;
use crate::Result;

const ROOT: i64 = 1;
/// A node begins with the depth of the tree, if it is the root, and the number of its entries.
const NODE_HEADER_BYTES: usize = 4;
const ENTRY_BYTES: usize = 24;
const PAIRS_AT_ONCE: usize = 256;

/// A row or a node, and its box as xmin, ymin, xmax and ymax.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub id: i64,
    pub sides: [f32; 4],
}

impl Entry {
    pub fn bbox(&self) -> Bbox {
        let [xmin, ymin, xmax, ymax] = self.sides.map(f64::from);
        Bbox::new(xmin, ymin, xmax, ymax)
    }
}

/// Indexes a column. The entries come in the order in which to pack them.
pub(super) fn create(
    database: &Connection,
    table: &str,
    column: &str,
    id: &str,
    entries: Vec<Entry>,
) -> Result<()> {
    let name = format!("rtree_{table}_{column}");
    let create = format!(
        "CREATE VIRTUAL TABLE {} USING rtree(id, minx, maxx, miny, maxy)",
        quoted(&name)
    );
    database.execute_batch(&create)?;
    pack(database, &name, entries)?;
    database.execute(
        "INSERT INTO gpkg_extensions VALUES
         (?, ?, 'gpkg_rtree_index', 'http://www.geopackage.org/spec120/#extension_rtree', 'write-only')",
        [table, column],
    )?;
    Ok(database.execute_batch(&triggers(
        &name,
        &quoted(table),
        &quoted(column),
        &quoted(id),
    ))?)
}

fn pack(database: &Connection, name: &str, mut level: Vec<Entry>) -> Result<()> {
    let own_table = |ending: &str| quoted(&format!("{name}_{ending}"));
    let nodes = own_table("node");
    let node_bytes: u32 =
        database.query_row(&format!("SELECT length(data) FROM {nodes}"), [], |row| {
            row.get(0)
        })?;
    let capacity = (node_bytes as usize - NODE_HEADER_BYTES) / ENTRY_BYTES;
    let mut put = database.prepare(&format!("INSERT OR REPLACE INTO {nodes} VALUES (?, ?)"))?;
    let (mut last_id, mut depth) = (ROOT, 0u16);
    while !level.is_empty() {
        let is_root = level.len() <= capacity;
        let (mut above, mut parents) = (Vec::new(), Vec::with_capacity(level.len()));
        for entries in level.chunks(capacity) {
            last_id += 1;
            let id = if is_root { ROOT } else { last_id };
            let mut node = [if is_root { depth } else { 0 }, entries.len() as u16]
                .map(u16::to_be_bytes)
                .concat();
            for entry in entries {
                let [xmin, ymin, xmax, ymax] = entry.sides;
                node.extend(entry.id.to_be_bytes());
                node.extend(
                    [xmin, xmax, ymin, ymax]
                        .map(f32::to_be_bytes)
                        .as_flattened(),
                );
                parents.push([entry.id, id]);
            }
            node.resize(node_bytes as usize, 0);
            put.execute(params![id, node])?;
            let bbox = Bbox::around(entries.iter().map(Entry::bbox));
            above.extend((!is_root).then(|| Entry {
                id,
                sides: bbox.to_f32(),
            }));
        }
        parents.par_sort_unstable();
        insert_pairs(
            database,
            &own_table(if depth == 0 { "rowid" } else { "parent" }),
            &parents,
        )?;
        (level, depth) = (above, depth + 1);
    }
    Ok(())
}

fn insert_pairs(database: &Connection, table: &str, pairs: &[[i64; 2]]) -> Result<()> {
    let (lots, rest) = pairs.split_at(pairs.len() - pairs.len() % PAIRS_AT_ONCE);
    for (pairs, len) in [(lots, PAIRS_AT_ONCE), (rest, 1)]
        .into_iter()
        .filter(|(own, _)| !own.is_empty())
    {
        let mut insert = database.prepare(&format!(
            "INSERT INTO {table} VALUES {}",
            vec!["(?, ?)"; len].join(", ")
        ))?;
        for lot in pairs.chunks(len) {
            insert.execute(params_from_iter(lot.as_flattened()))?;
        }
    }
    Ok(())
}

/// The triggers, by the names that GeoPackage 1.4 gives them, which keep the index up to date
/// when another program edits the layer.
fn triggers(name: &str, table: &str, column: &str, id: &str) -> String {
    let index = quoted(name);
    let [had_box, has_box] = ["OLD", "NEW"]
        .map(|row| format!("({row}.{column} NOT NULL AND NOT ST_IsEmpty({row}.{column}))"));
    let sides = ["MinX", "MaxX", "MinY", "MaxY"]
        .map(|side| format!("ST_{side}(NEW.{column})"))
        .join(", ");
    let put = format!("INSERT OR REPLACE INTO {index} VALUES (NEW.{id}, {sides});");
    let update =
        format!("UPDATE {index} SET (minx, maxx, miny, maxy) = ({sides}) WHERE id = NEW.{id};");
    let remove = format!("DELETE FROM {index} WHERE id = OLD.{id};");
    let (changed, same_id) = (
        format!("UPDATE OF {column}"),
        format!("OLD.{id} = NEW.{id}"),
    );
    let all = [
        ("insert", "INSERT", has_box.clone(), put.clone()),
        (
            "update2",
            &changed,
            format!("{same_id} AND NOT {has_box}"),
            remove.clone(),
        ),
        (
            "update4",
            "UPDATE",
            format!("NOT {same_id} AND NOT {has_box}"),
            remove.clone(),
        ),
        (
            "update5",
            "UPDATE",
            format!("NOT {same_id} AND {has_box}"),
            format!("{remove} {put}"),
        ),
        (
            "update6",
            &changed,
            format!("{same_id} AND {has_box} AND {had_box}"),
            update,
        ),
        (
            "update7",
            &changed,
            format!("{same_id} AND {has_box} AND NOT {had_box}"),
            put,
        ),
        ("delete", "DELETE", format!("OLD.{column} NOT NULL"), remove),
    ];
    let create = all.map(|(ending, event, condition, action)| {
        let trigger = quoted(&format!("{name}_{ending}"));
        format!(
            "CREATE TRIGGER {trigger} AFTER {event} ON {table} WHEN {condition} BEGIN {action} END;"
        )
    });
    create.concat()
}
