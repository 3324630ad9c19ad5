//! Cutting a script into statements.

use anyhow::{Result, anyhow};
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, Tokenizer};

#[derive(Debug, PartialEq)]
pub struct Statement<'a> {
    /// From its first token to its last.
    pub sql: &'a str,
    /// The line of the script that it starts on.
    pub line: u64,
}

/// Cuts at semicolons outside strings, quoted names and comments, and leaves out empty statements.
pub fn split(script: &str) -> Result<Vec<Statement<'_>>> {
    let script = script.trim_start_matches('\u{feff}');
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, script)
        .tokenize_with_location()
        .map_err(|error| anyhow!("cannot read the SQL: {error}"))?;
    let mut cursor = Cursor {
        script,
        offset: 0,
        location: Location::new(1, 1),
    };
    let statements = tokens
        .split(|token| token.token == Token::SemiColon)
        .filter_map(|tokens| {
            let mut words = tokens
                .iter()
                .filter(|token| !matches!(token.token, Token::Whitespace(_)));
            let first = words.next()?.span;
            let last = words.next_back().map_or(first, |token| token.span);
            Some(Statement {
                sql: &script[cursor.advance_to(first.start)..cursor.advance_to(last.end)],
                line: first.start.line,
            })
        });
    Ok(statements.collect())
}

/// Whether the script is blank, or ends with a semicolon outside strings and comments.
pub fn is_finished(script: &str) -> bool {
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, script).tokenize();
    tokens.is_ok_and(|tokens| {
        let last = tokens
            .iter()
            .rfind(|token| !matches!(token, Token::Whitespace(_)));
        last.is_none_or(|token| *token == Token::SemiColon)
    })
}

/// Turns the tokenizer's lines and characters into byte offsets, in one pass.
struct Cursor<'a> {
    script: &'a str,
    offset: usize,
    location: Location,
}

impl Cursor<'_> {
    fn advance_to(&mut self, target: Location) -> usize {
        for character in self.script[self.offset..].chars() {
            if self.location >= target {
                break;
            }
            self.offset += character.len_utf8();
            self.location = match character {
                '\n' => Location::new(self.location.line + 1, 1),
                _ => Location::new(self.location.line, self.location.column + 1),
            };
        }
        self.offset
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_bare_semicolons_end_a_statement() {
        let script = "-- é;\r\nSELECT 'é'';' /* ; */, \"a;\";;\n\n  SELECT\n$$;$$ -- ;\n; x";
        let found: Vec<_> = split(script)
            .unwrap()
            .iter()
            .map(|s| (s.line, s.sql))
            .collect();
        assert_eq!(
            found,
            [
                (2, "SELECT 'é'';' /* ; */, \"a;\""),
                (4, "SELECT\n$$;$$"),
                (6, "x")
            ]
        );
        assert_eq!(split(" ; -- nothing").unwrap(), []);
        assert!(split("SELECT 'open").is_err());
    }
}
