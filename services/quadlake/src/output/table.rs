//! Tables for people to read.

use std::io::Write;

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use comfy_table::{Cell, CellAlignment, ColumnConstraint, ContentArrangement, Row, Table, Width};

use super::{count, number};

/// Column widths depend on all rows, so a long result is written as tables of this many.
const ROWS_PER_TABLE: usize = 1000;

const MAX_ROWS_ON_TERMINAL: u64 = 100;
const MAX_CHARACTERS_ON_TERMINAL: usize = 120;
const MAX_UNWRAPPED_CHARACTERS: u16 = 26;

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
        let empty = table(fields.map(|f| (f.name().as_str(), f.data_type().is_numeric())));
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
        let columns = quadlake_formats::as_text(&super::tiles::described(batch.slice(0, rows))?)?;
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
        let width = self.pending.width().filter(|_| self.on_terminal);
        for table in fit(self.pending, width) {
            writeln!(self.out, "{table}")?;
        }
        write!(self.out, "{}", count(self.total, "row"))?;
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

/// Wraps long values to fit a width. If that is not enough, each row becomes a table of its own.
fn fit(mut rows: Table, width: Option<u16>) -> Vec<Table> {
    let Some(width) = width else {
        return vec![rows];
    };
    if wrap_to(&mut rows, width) || rows.is_empty() {
        return vec![rows];
    }
    let titles = rows.header().into_iter().flat_map(Row::cell_iter);
    let titles: Vec<_> = titles.map(Cell::content).collect();
    let record = |(row, number): (&Row, u64)| {
        let mut record = table([("row", false), (&number.to_string(), false)]);
        let cells = titles.iter().zip(row.cell_iter());
        record.add_rows(cells.map(|(title, cell)| [title.clone(), cell.content()]));
        wrap_to(&mut record, width);
        record
    };
    rows.row_iter().zip(1..).map(record).collect()
}

/// Whether the table fits, given that short values such as numbers must stay on one line.
fn wrap_to(table: &mut Table, width: u16) -> bool {
    let padded = |content: u16| content.min(MAX_UNWRAPPED_CHARACTERS) + 2;
    let least: Vec<_> = table
        .column_max_content_widths()
        .into_iter()
        .map(padded)
        .collect();
    let with_borders = least
        .iter()
        .map(|&width| usize::from(width) + 1)
        .sum::<usize>()
        + 1;
    table
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(width)
        .set_constraints(
            least
                .into_iter()
                .map(|w| ColumnConstraint::LowerBoundary(Width::Fixed(w))),
        );
    with_borders <= usize::from(width)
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
    fn a_table_wraps_long_values_and_then_turns_on_its_side() {
        let mut rows = table([("id", true), ("total", true), ("text", false)]);
        rows.add_rows([["1234567890123", "0.12345678901234", &"x".repeat(100)]; 2]);
        for (width, tables) in [(70, 1), (50, 2)] {
            let fitted = fit(rows.clone(), Some(width));
            assert_eq!(fitted.len(), tables);
            let text = fitted[0].to_string();
            assert!(
                text.lines()
                    .all(|line| line.chars().count() <= width.into()),
                "{text}"
            );
            assert!(
                text.contains("1234567890123") && text.contains("0.12345678901234"),
                "{text}"
            );
        }
    }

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
