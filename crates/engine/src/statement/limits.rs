//! Limits on a statement's size, which keep planning within its stack.

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result, plan_datafusion_err, plan_err};
use datafusion::sql::sqlparser::ast::{Statement, TableFactor, Visit, Visitor};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

const MAX_BYTES: usize = 1 << 20;
pub(super) const MAX_NESTING: usize = 64;
const MAX_CHAIN: usize = 2000;
const MAX_TABLES: usize = 256;

/// A statement with no more tokens, and no longer chain, plans quickly on any thread.
const SMALL_TOKENS: usize = 1000;
const SMALL_CHAIN: usize = 64;

pub(super) fn check_length(sql: &str) -> Result<()> {
    if sql.len() > MAX_BYTES {
        return plan_err!(
            "the SQL text has {} bytes, and the limit is {MAX_BYTES}; pass large values as parameters",
            sql.len()
        );
    }
    Ok(())
}

/// The operators within one pair of brackets.
#[derive(Default)]
struct Level {
    /// Since the last comma.
    operators: usize,
    /// The longest chain in a nested pair since the last comma.
    nested: usize,
    /// The longest chain before the last comma.
    longest: usize,
}

impl Level {
    fn chain(&self) -> usize {
        self.longest.max(self.operators + self.nested)
    }
}

/// Bounds the depth of the syntax tree before it exists, and says whether the statement is large.
///
/// The parser builds `a + b + …` in a loop, which its own limit does not see, but cloning or
/// dropping that tree recurses, and an overflow of the stack would end the process.
pub(super) fn check_tokens(tokens: &[TokenWithSpan]) -> Result<bool> {
    let mut outer = Vec::new();
    let mut level = Level::default();
    let mut set_operators = 0;
    let mut longest = 0;
    for token in tokens {
        match &token.token {
            Token::Whitespace(_) | Token::Number(..) | Token::SingleQuotedString(_) => {}
            Token::Word(word) if word.keyword == Keyword::NoKeyword => {}
            Token::Word(word) if is_set_operator(word.keyword) => set_operators += 1,
            Token::Comma => {
                level = Level {
                    longest: level.chain(),
                    ..Level::default()
                }
            }
            Token::LParen | Token::LBracket | Token::LBrace => {
                level.operators += 1;
                outer.push(std::mem::take(&mut level));
            }
            Token::RParen | Token::RBracket | Token::RBrace => {
                let nested = level.chain();
                level = outer.pop().unwrap_or_default();
                level.nested = level.nested.max(nested);
            }
            _ => level.operators += 1,
        }
        longest = longest.max(level.chain());
        if outer.len() > MAX_NESTING {
            return Err(too_nested());
        }
    }
    if longest > MAX_CHAIN {
        return plan_err!(
            "an expression has {longest} operators and keywords in a row, and the limit is {MAX_CHAIN}"
        );
    }
    if set_operators > MAX_TABLES {
        return plan_err!(
            "the statement has {set_operators} set operators, and the limit is {MAX_TABLES}"
        );
    }
    Ok(tokens.len() > SMALL_TOKENS || longest + set_operators > SMALL_CHAIN)
}

fn is_set_operator(keyword: Keyword) -> bool {
    matches!(
        keyword,
        Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT | Keyword::MINUS
    )
}

/// Bounds the depth of the plan, to which every table of a `FROM` list can add a join.
pub(super) fn check_tables(statement: &Statement) -> Result<()> {
    struct Count(usize);
    impl Visitor for Count {
        type Break = ();
        fn pre_visit_table_factor(&mut self, _: &TableFactor) -> ControlFlow<()> {
            self.0 += 1;
            ControlFlow::Continue(())
        }
    }
    let mut count = Count(0);
    let _ = statement.visit(&mut count);
    if count.0 > MAX_TABLES {
        return plan_err!(
            "the statement reads {} tables and subqueries, and the limit is {MAX_TABLES}",
            count.0
        );
    }
    Ok(())
}

/// Names the limit, if `error` is the parser's own refusal to go deeper.
pub(super) fn explain_nesting(error: DataFusionError) -> DataFusionError {
    match error.find_root() {
        DataFusionError::SQL(cause, _) if **cause == ParserError::RecursionLimitExceeded => {
            too_nested()
        }
        _ => error,
    }
}

fn too_nested() -> DataFusionError {
    plan_datafusion_err!(
        "the statement nests too deeply (the limit is {MAX_NESTING} levels), or has a syntax error deep inside"
    )
}
