//! Cuts a table into spans of row ids, and counts their rows and types their times on all cores.

use std::ops::{Range, RangeInclusive};

use rusqlite::Connection;

use super::quoted;
use super::read::connect;
use crate::guess::Guess;
use crate::source::MAX_BATCH_ROWS;
use crate::survey::survey;
use crate::{InputFile, Result};

/// Several batches, so that a connection is worth opening.
const PART_BYTES: u64 = 12 << 20;

pub(super) struct Part {
    pub ids: RangeInclusive<i64>,
    pub rows: Range<u64>,
}

/// The parts that have rows, and what each of the columns `times` holds.
pub(super) fn cut(
    file: &InputFile,
    database: &Connection,
    table: &str,
    times: &[&str],
) -> Result<(Vec<Part>, Vec<Guess>)> {
    let selected = match times {
        [] => "count(*)".into(),
        _ => Vec::from_iter(
            times
                .iter()
                .map(|name| format!("CAST({} AS TEXT)", quoted(name))),
        )
        .join(", "),
    };
    let query = format!("SELECT {selected} FROM {table} WHERE _rowid_ BETWEEN ? AND ?");
    let look = |span: RangeInclusive<i64>| {
        let database = connect(file)?;
        let (mut statement, ids) = (database.prepare(&query)?, [*span.start(), *span.end()]);
        let (mut count, mut guesses) = (0i64, vec![Guess::TIME; times.len()]);
        if times.is_empty() {
            return Ok((span, statement.query_row(ids, |row| row.get(0))?, guesses));
        }
        let mut rows = statement.query(ids)?;
        while let Some(row) = rows.next()? {
            count += 1;
            for (column, guess) in guesses.iter_mut().enumerate() {
                guess.observe(row.get_ref(column)?.as_bytes().unwrap_or_default());
            }
        }
        Ok((span, count, guesses))
    };
    let (mut parts, mut all) = (Vec::<Part>::new(), vec![Guess::TIME; times.len()]);
    survey(spans(file, database, table)?, look, |(ids, count, own)| {
        (all.iter_mut().zip(&own)).for_each(|(all, own)| all.merge(own));
        let first = parts.last().map_or(0, |part| part.rows.end);
        parts.extend((count > 0).then(|| Part {
            ids,
            rows: first..first + count as u64,
        }));
        Ok(())
    })?;
    Ok((parts, all))
}

fn spans(file: &InputFile, database: &Connection, table: &str) -> Result<Vec<RangeInclusive<i64>>> {
    let ends =
        format!("SELECT (SELECT min(_rowid_) FROM {table}), (SELECT max(_rowid_) FROM {table})");
    let ends: (Option<i64>, Option<i64>) = database.query_row(&ends, [], |row| row.try_into())?;
    let (Some(first), Some(last)) = ends else {
        return Ok(Vec::new());
    };
    let step = (last.abs_diff(first) / file.len().div_ceil(PART_BYTES).max(1)).max(MAX_BATCH_ROWS);
    let starts = std::iter::successors(Some(first), |start| {
        let next = start.checked_add_unsigned(step)?.checked_add(1)?;
        (next <= last).then_some(next)
    });
    Ok(starts
        .map(|start| start..=start.saturating_add_unsigned(step))
        .collect())
}
