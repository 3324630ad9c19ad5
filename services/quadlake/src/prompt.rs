//! `quadlake sql` on a terminal, with no query.

use std::collections::BTreeSet;
use std::io::{Write, stderr};
use std::time::Instant;

use anyhow::Result;
use arrow::array::AsArray;
use datafusion::common::utils::quote_identifier;
use quadlake_query::creates_table;
use quadlake_rpc::{Channel, describe_error};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config, Context, Editor, Helper};

use crate::flight_sql::Rows;
use crate::output::printable;
use crate::services::Connection;
use crate::settings::Settings;
use crate::statements;

const HISTORY_FILE: &str = ".quadlake_history";
const HISTORY_LEN: usize = 10_000;
const KEYWORDS: &str = "AND BETWEEN CASE DESCRIBE DISTINCT EXISTS EXPLAIN ANALYZE FROM GROUP \
                        HAVING JOIN LEFT LIMIT NULL ORDER SELECT SHOW TABLES UNION WHERE WITH";
const WAYS_OUT: [&str; 3] = ["\\q", "exit", "quit"];
const HELP: &str = "End a statement with a semicolon. SHOW TABLES; and DESCRIBE name; say what there is.\n\
                    Tab completes, Ctrl-C cancels, Ctrl-D leaves.";

/// Reads statements and gives each to `run`, until Ctrl-D. Ctrl-C stops only the statement.
pub async fn converse(
    settings: &Settings,
    run: impl AsyncFn(&Channel, &str) -> Result<()>,
) -> Result<()> {
    let mut connection = Connection::for_reading(settings).await?;
    let mut service = connection.query()?;
    let config = Config::builder()
        .completion_type(CompletionType::List)
        .max_history_size(HISTORY_LEN)?;
    let mut editor =
        Editor::<Words, FileHistory>::with_config(config.auto_add_history(true).build())?;
    // A history that cannot be read or written is no reason to stop working.
    let history = std::env::home_dir().map(|home| home.join(HISTORY_FILE));
    history
        .iter()
        .for_each(|path| drop(editor.load_history(path)));
    editor.set_helper(Some(Words::load(&service).await));
    writeln!(stderr(), "{HELP}")?;
    loop {
        let script = match tokio::task::block_in_place(|| editor.readline("quadlake> ")) {
            Ok(line) if is_way_out(&line) => return Ok(()),
            Ok(line) if wants_help(&line) => {
                writeln!(stderr(), "{HELP}")?;
                continue;
            }
            Ok(line) => line,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(ReadlineError::Interrupted) => continue,
            Err(error) => return Err(error.into()),
        };
        history
            .iter()
            .for_each(|path| drop(editor.append_history(path)));
        let work = async {
            for statement in statements::split(&script)? {
                if connection.missing_warehouse().is_some() && creates_table(statement.sql) {
                    connection = Connection::for_writing(settings).await?;
                    service = connection.query()?;
                }
                let began = Instant::now();
                run(&service, statement.sql).await?;
                writeln!(stderr(), "Time: {:.1?}", began.elapsed())?;
                // Any other statement may have changed the tables.
                if !statement
                    .sql
                    .get(..6)
                    .is_some_and(|word| word.eq_ignore_ascii_case("select"))
                {
                    editor.set_helper(Some(Words::load(&service).await));
                }
            }
            anyhow::Ok(())
        };
        tokio::select! {
            biased;
            _ = tokio::signal::ctrl_c() => writeln!(stderr(), "\nCancelled.")?,
            result = work => if let Err(error) = result {
                writeln!(stderr(), "error: {}", describe_error(error.as_ref()))?;
            },
        }
    }
}

fn is_way_out(line: &str) -> bool {
    WAYS_OUT.contains(&line.trim().trim_end_matches(';'))
}

/// Also one of psql's commands, such as `\dt`, after which no semicolon would come.
fn wants_help(line: &str) -> bool {
    let line = line.trim().trim_end_matches(';');
    line.starts_with('\\') || line.eq_ignore_ascii_case("help")
}

/// What Tab can complete: keywords, functions, tables and columns.
struct Words(BTreeSet<String>);

impl Words {
    async fn load(service: &Channel) -> Self {
        let fixed = KEYWORDS
            .split_whitespace()
            .chain(quadlake_functions::names());
        let mut words = Self(fixed.map(Into::into).collect());
        // If the server is down, the first statement says so.
        drop(words.add_tables(service).await);
        words
    }

    async fn add_tables(&mut self, service: &Channel) -> Result<()> {
        let sql = "SELECT table_name, column_name FROM information_schema.columns";
        let mut rows = Rows::of(service, sql).await?;
        while let Some(batch) = rows.next().await? {
            let columns = batch
                .columns()
                .iter()
                .filter_map(|column| column.as_string_opt::<i32>());
            let names = columns
                .flatten()
                .flatten()
                .filter(|name| printable(name) == *name);
            self.0
                .extend(names.map(|name| quote_identifier(name).into_owned()));
        }
        Ok(())
    }
}

impl Completer for Words {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let start = line[..cursor]
            .trim_end_matches(|c: char| c.is_alphanumeric() || c == '_')
            .len();
        let typed = line[start..cursor].to_lowercase();
        let fits = |word: &&String| {
            word.trim_start_matches('"')
                .to_lowercase()
                .starts_with(&typed)
        };
        let words = self.0.iter().filter(|_| !typed.is_empty()).filter(fits);
        Ok((
            line[..start].trim_end_matches('"').len(),
            words.cloned().collect(),
        ))
    }
}

impl Validator for Words {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let input = context.input();
        Ok(
            match is_way_out(input) || wants_help(input) || statements::is_finished(input) {
                true => ValidationResult::Valid(None),
                false => ValidationResult::Incomplete,
            },
        )
    }
}

impl Hinter for Words {
    type Hint = String;
}

impl Highlighter for Words {}

impl Helper for Words {}
