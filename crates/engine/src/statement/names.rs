//! Unquoted names match in any letter case, where only one name fits.
//!
//! DataFusion folds an unquoted name to lower case and looks for exactly that. Only it knows
//! which columns are in scope where, and says so when it finds none: then the name is respelled
//! and the statement planned again.

use std::ops::ControlFlow;

use datafusion::common::utils::quote_identifier;
use datafusion::common::{Column, DataFusionError, Result, SchemaError, Span, plan_err};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement as Syntax;
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, JoinConstraint, JoinOperator, ObjectNamePart, Select, VisitMut, VisitorMut,
};

use super::body;

/// Each round mends at least one name; a select list's names are all mended in one.
const MAX_ROUNDS: usize = 200;

/// The one of `candidates` that `name` spells in another letter case.
pub(super) fn only_match<'a>(
    name: &str,
    candidates: impl Iterator<Item = &'a str>,
) -> Result<Option<&'a str>> {
    let folded = name.to_lowercase();
    let mut matches: Vec<&str> = candidates.filter(|c| c.to_lowercase() == folded).collect();
    matches.sort_unstable();
    matches.dedup();
    match matches[..] {
        [first, second, ..] => plan_err!(
            "the name {name} could be {} or {}; put it in double quotes",
            quote_identifier(first),
            quote_identifier(second)
        ),
        _ => Ok(matches.pop()),
    }
}

/// Calls `plan(syntax, collect_spans)` until no unknown column is left that can be respelled.
pub(super) fn plan_in_any_case(
    mut syntax: Syntax,
    plan: impl Fn(Syntax, bool) -> Result<LogicalPlan>,
) -> Result<LogicalPlan> {
    // Spans slow down every later step, so the first try goes without.
    match plan(syntax.clone(), false) {
        Err(error) if error.iter().any(|e| unknown_column(e).is_some()) => {}
        outcome => return outcome,
    }
    for _ in 0..MAX_ROUNDS {
        let Err(errors) = plan(syntax.clone(), true) else {
            return plan(syntax, false);
        };
        let mut respelled = false;
        for error in errors.iter() {
            respelled |= respell(&mut syntax, error)?;
        }
        if !respelled {
            return Err(errors);
        }
    }
    plan_err!(
        "over {MAX_ROUNDS} names differ in case from their columns; put them in double quotes"
    )
}

fn unknown_column(error: &DataFusionError) -> Option<(&Column, &[Column])> {
    match error.find_root() {
        DataFusionError::SchemaError(cause, _) => match cause.as_ref() {
            SchemaError::FieldNotFound {
                field,
                valid_fields,
            } => Some((field, valid_fields)),
            _ => None,
        },
        _ => None,
    }
}

/// Mends the name that `error` is about, and says whether there was one to mend.
fn respell(syntax: &mut Syntax, error: &DataFusionError) -> Result<bool> {
    let Some((column, in_scope)) = unknown_column(error) else {
        return Ok(false);
    };
    let table = column.relation.as_ref().map(|relation| relation.table());
    let candidates = in_scope
        .iter()
        .filter(|c| table.is_none() || c.relation.as_ref().map(|r| r.table()) == table)
        .map(Column::name);
    let Some(spelling) = only_match(&column.name, candidates)? else {
        return Ok(false);
    };
    let mut respell = Respell {
        table,
        name: &column.name,
        spelling,
        span: error.diagnostic().and_then(|diagnostic| diagnostic.span),
        done: false,
    };
    let _ = body(syntax)?.visit(&mut respell);
    Ok(respell.done)
}

struct Respell<'a> {
    table: Option<&'a str>,
    name: &'a str,
    spelling: &'a str,
    /// Where the name stands. If that is not known, it is mended wherever it stands.
    span: Option<Span>,
    done: bool,
}

impl Respell<'_> {
    fn mend(&mut self, ident: &mut Ident) {
        let end = Span::try_from_sqlparser_span(ident.span).map(|span| span.end);
        if ident.quote_style.is_none()
            && ident.value.eq_ignore_ascii_case(self.name)
            && self.span.is_none_or(|span| Some(span.end) == end)
        {
            *ident = Ident::with_quote_and_span('"', ident.span, self.spelling);
            self.done = true;
        }
    }
}

impl VisitorMut for Respell<'_> {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        match (expr, self.table) {
            (Expr::Identifier(name), None) => self.mend(name),
            (Expr::CompoundIdentifier(parts), Some(table)) => {
                if let [.., qualifier, name] = &mut parts[..]
                    && qualifier.value.eq_ignore_ascii_case(table)
                {
                    self.mend(name);
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        for join in select.from.iter_mut().flat_map(|from| &mut from.joins) {
            if let JoinOperator::Join(constraint)
            | JoinOperator::Inner(constraint)
            | JoinOperator::Left(constraint)
            | JoinOperator::LeftOuter(constraint)
            | JoinOperator::Right(constraint)
            | JoinOperator::RightOuter(constraint)
            | JoinOperator::FullOuter(constraint) = &mut join.join_operator
                && let JoinConstraint::Using(columns) = constraint
            {
                for part in columns.iter_mut().flat_map(|column| &mut column.0) {
                    if let ObjectNamePart::Identifier(name) = part {
                        self.mend(name);
                    }
                }
            }
        }
        ControlFlow::Continue(())
    }
}
