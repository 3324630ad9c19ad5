//! Tables for people to read.

use std::io::Write;

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use comfy_table::{CellAlignment, ContentArrangement, Table};

use super::{count, number};

/// Column widths depend on all rows, so a long result is written as tables of this many.
const ROWS_PER_TABLE: usize = 1000;

const MAX_ROWS_ON_TERMINAL: u64 = 100;
const MAX_CHARACTERS_ON_TERMINAL: usize = 120;

/// An empty table with these columns, given as a title and whether they hold numbers.
pub fn table<'a>(columns: impl IntoIterator<Item = (&'a str, bool)>) -> Table {
    let (titles, numeric): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    let mut table = Table::new();
    table.load_preset("││──├─┼┤│    ┬┴┌┐└┘");
    table.set_header(titles.into_iter().map(printable));
    for (column, numeric) in table.column_iter_mut().zip(numeric) {
        if numeric {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table
}

/// Writes a query's result. On a terminal it shows the start of long results and long values.
pub struct ResultTable<W> {
    out: W,
    on_terminal: bool,
    /// Plans are read in full, however long their lines.
    cut_values: bool,
    empty: Table,
    pending: Table,
    shown: u64,
    total: u64,
}

impl<W: Write> ResultTable<W> {
    pub fn new(out: W, schema: &Schema, on_terminal: bool) -> Self {
        let fields = schema.fields().iter();
        let mut empty = table(fields.map(|f| (f.name().as_str(), f.data_type().is_numeric())));
        if on_terminal {
            empty.set_content_arrangement(ContentArrangement::Dynamic);
        }
        Self {
            out,
            on_terminal,
            cut_values: on_terminal && schema.index_of("plan_type").is_err(),
            pending: empty.clone(),
            empty,
            shown: 0,
            total: 0,
        }
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.total += batch.num_rows() as u64;
        let mut rows = batch.num_rows();
        if self.on_terminal {
            rows = rows.min((MAX_ROWS_ON_TERMINAL - self.shown) as usize);
        }
        let columns = quadlake_formats::as_text(&batch.slice(0, rows))?;
        let mut columns: Vec<_> = columns.iter().map(|column| column.iter()).collect();
        for _ in 0..rows {
            if self.pending.row_count() == ROWS_PER_TABLE {
                let full = std::mem::replace(&mut self.pending, self.empty.clone());
                writeln!(self.out, "{full}")?;
            }
            let cells = columns
                .iter_mut()
                .map(|column| cell(column.next().flatten(), self.cut_values));
            self.pending.add_row(cells);
        }
        self.shown += rows as u64;
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        write!(self.out, "{}\n{}", self.pending, count(self.total, "row"))?;
        if self.shown < self.total {
            write!(
                self.out,
                " ({} shown; --format csv gives all)",
                number(self.shown)
            )?;
        }
        writeln!(self.out)?;
        Ok(self.out.flush()?)
    }
}

fn cell(value: Option<&str>, cut: bool) -> String {
    let Some(text) = value else {
        return "NULL".into();
    };
    match cut
        .then(|| text.char_indices().nth(MAX_CHARACTERS_ON_TERMINAL))
        .flatten()
    {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

/// Spells out control characters, which could otherwise drive the terminal.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && character != '\n' {
            printable.extend(character.escape_default());
        } else {
            printable.push(character);
        }
    }
    printable
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, StringArray};

    use super::*;

    #[test]
    fn a_terminal_is_told_what_was_left_out() {
        let column: ArrayRef = Arc::new(StringArray::from(vec!["é".repeat(500); 70]));
        let batch = RecordBatch::try_from_iter([("text", column)]).unwrap();
        let mut out = Vec::new();
        let mut table = ResultTable::new(&mut out, &batch.schema(), true);
        for _ in 0..3 {
            table.write(&batch).unwrap();
        }
        table.finish().unwrap();

        let text = String::from_utf8(out).unwrap();
        assert_eq!(text.matches('…').count(), 100);
        assert_eq!(text.matches('é').count(), 100 * 120);
        assert!(text.ends_with("210 rows (100 shown; --format csv gives all)\n"));
    }
}
