//! Tables in memory, and files to fill them from.

use std::io::Cursor;
use std::path::PathBuf;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Int64Type;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use geo::Geometry;
use quadlake_geometry::wkb::{Wkb, to_geo};
use quadlake_geometry::wkt;
use quadlake_osm::{
    Batches, Error, Files, History, Ids, Input, Kind, Result, Selection, Sink, Stored, Table,
};

pub const PLENTY: usize = 1 << 30;

pub fn corpus(path: &str) -> Vec<u8> {
    let root = PathBuf::from(std::env::var_os("QUADLAKE_TEST_DATA").unwrap());
    std::fs::read(root.join("corpus/osm").join(path)).unwrap()
}

fn files(contents: &[&[u8]]) -> Result<Files> {
    let input = |content: &&[u8]| {
        let content = content.to_vec();
        Input::new("map", move || Cursor::new(content.clone()))
    };
    Files::open(contents.iter().map(input).collect())
}

#[derive(Clone, Default)]
pub struct Tables([Vec<RecordBatch>; 5], pub History);

impl Tables {
    /// From the entities of an XML file.
    pub fn of(entities: &str) -> Self {
        Self::selected(entities, &Selection::default())
    }

    pub fn selected(entities: &str, selection: &Selection) -> Self {
        Self::load(
            format!("<osm>{entities}</osm>").as_bytes(),
            selection,
            PLENTY,
        )
        .unwrap()
    }

    pub fn read(content: &[u8]) -> Result<Self> {
        Self::load(content, &Selection::default(), PLENTY)
    }

    pub fn load(content: &[u8], selection: &Selection, memory: usize) -> Result<Self> {
        let load = |files: Files| {
            let mut tables = Self::default();
            quadlake_osm::load(&files, selection, memory, &mut tables).map(|_| tables)
        };
        match load(files(&[content])?) {
            Err(Error::Unsorted) => load(files(&[content])?.sorting()),
            outcome => outcome,
        }
    }

    /// Gives the number of entities that changed.
    pub fn update(
        &mut self,
        changes: &[u8],
        selection: &Selection,
        memory: usize,
    ) -> Result<usize> {
        self.update_with_all(&[changes], selection, memory)
    }

    pub fn update_with_all(
        &mut self,
        changes: &[&[u8]],
        selection: &Selection,
        memory: usize,
    ) -> Result<usize> {
        let (mut new, history) = (Self::default(), self.1.clone());
        let replaced =
            quadlake_osm::update(&files(changes)?, self, history, selection, memory, &mut new)?;
        if let Some(history) = replaced.history {
            self.1 = history;
        }
        for (table, new) in Table::ALL.into_iter().zip(new.0) {
            for rows in &mut self.0[table as usize] {
                *rows = with_ids(rows, table, |kind, id| match table.kind() {
                    Some(_) => !replaced.entities[kind as usize].contains(id),
                    None => !replaced.features[kind as usize].contains(id),
                });
            }
            self.0[table as usize].extend(new);
        }
        Ok(replaced.entities.iter().map(Ids::count).sum())
    }

    /// Each row as text, in the order that they came in.
    pub fn lines(&self, table: Table) -> Vec<String> {
        let mut lines = Vec::new();
        for rows in &self.0[table as usize] {
            let options = FormatOptions::new();
            let columns = rows
                .columns()
                .iter()
                .map(|own| (own, ArrayFormatter::try_new(own, &options).unwrap()));
            let columns = Vec::from_iter(columns);
            for row in 0..rows.num_rows() {
                let cells =
                    columns
                        .iter()
                        .map(|(column, text)| match column.as_binary_opt::<i32>() {
                            Some(shapes) if column.is_valid(row) => as_wkt(shapes.value(row)),
                            _ => text.value(row).to_string(),
                        });
                lines.push(Vec::from_iter(cells).join("|"));
            }
        }
        lines
    }

    /// Some cells of each line.
    pub fn cells(&self, table: Table, columns: &[usize]) -> Vec<String> {
        let pick = |line: &String| {
            Vec::from_iter(columns.iter().map(|&own| line.split('|').nth(own).unwrap())).join("|")
        };
        self.lines(table).iter().map(pick).collect()
    }

    /// All rows of all tables, whatever their order.
    pub fn contents(&self) -> [Vec<String>; 5] {
        let mut contents = Table::ALL.map(|table| self.lines(table));
        contents.iter_mut().for_each(|lines| lines.sort());
        contents
    }

    pub fn count(&self, table: Table) -> usize {
        self.0[table as usize]
            .iter()
            .map(RecordBatch::num_rows)
            .sum()
    }
}

fn as_wkt(wkb: &[u8]) -> String {
    let mut text = String::new();
    wkt::write(&Wkb::parse(wkb).unwrap(), &mut text);
    text
}

pub fn geometry(text: &str) -> Geometry {
    let mut wkb = Vec::new();
    wkt::parse(text, &mut wkb).unwrap();
    to_geo(&Wkb::parse(&wkb).unwrap())
}

fn with_ids(rows: &RecordBatch, table: Table, keeps: impl Fn(Kind, i64) -> bool) -> RecordBatch {
    let ids = rows
        .column(usize::from(table.kind().is_none()))
        .as_primitive::<Int64Type>();
    let kind = |row| {
        table
            .kind()
            .or_else(|| Kind::named(rows.column(0).as_string::<i32>().value(row).as_bytes()))
    };
    let mask = (0..rows.num_rows()).map(|row| keeps(kind(row).unwrap(), ids.value(row)));
    filter_record_batch(rows, &BooleanArray::from(Vec::from_iter(mask))).unwrap()
}

impl Sink for Tables {
    fn progress(&mut self, _: usize) -> Result<()> {
        Ok(())
    }

    fn rows(&mut self, table: Table, rows: RecordBatch) -> Result<()> {
        self.0[table as usize].push(rows);
        Ok(())
    }
}

impl Stored for Tables {
    fn rows(&self, kind: Kind, ids: &Ids) -> Batches<'_> {
        let (table, ids) = (kind.table(), ids.clone());
        Box::new(
            self.0[table as usize]
                .iter()
                .map(move |rows| Ok(with_ids(rows, table, |_, id| ids.contains(id)))),
        )
    }

    fn references(&self, kind: Kind) -> Batches<'_> {
        Box::new(
            self.0[kind.table() as usize]
                .iter()
                .map(|rows| Ok(rows.project(&[0, rows.num_columns() - 1])?)),
        )
    }
}

/// `key=value` pairs, between spaces.
fn tags(tags: &str) -> String {
    let pairs = tags.split(' ').filter_map(|tag| tag.split_once('='));
    pairs
        .map(|(key, value)| format!("<tag k='{key}' v='{value}'/>"))
        .collect()
}

pub fn node(id: i64, x: i32, y: i32, own: &str) -> String {
    format!("<node id='{id}' lon='{x}' lat='{y}'>{}</node>\n", tags(own))
}

pub fn way(id: i64, nodes: &[i64], own: &str) -> String {
    let nodes: String = nodes.iter().map(|id| format!("<nd ref='{id}'/>")).collect();
    format!("<way id='{id}'>{nodes}{}</way>\n", tags(own))
}

pub fn relation(id: i64, ways: &[i64], own: &str) -> String {
    let ways: String = ways
        .iter()
        .map(|id| format!("<member type='way' ref='{id}' role=''/>"))
        .collect();
    format!("<relation id='{id}'>{ways}{}</relation>\n", tags(own))
}

/// Nodes 0 to 99, where 37 lies at (3, 7).
pub fn lattice() -> String {
    (0..100)
        .map(|id| node(id.into(), id / 10, id % 10, ""))
        .collect()
}
