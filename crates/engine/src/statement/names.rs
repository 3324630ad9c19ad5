//! Unquoted names match in any letter case, where only one name fits.
//!
//! DataFusion folds an unquoted name to lower case and looks for exactly that. Only it knows
//! which columns are in scope where, and lists them when it finds none: then the name is
//! respelled and the statement planned again.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::utils::quote_identifier;
use datafusion::common::{Column, DataFusionError, Result, SchemaError, plan_err};
use datafusion::logical_expr::{self, LogicalPlan};
use datafusion::sql::parser::Statement as Syntax;
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, JoinConstraint, JoinOperator, ObjectNamePart, Select, VisitMut, VisitorMut,
};

use super::{body, wildcards};

const MAX_PLANS: usize = 1000;

/// A name that no column has.
const PROBE: &str = "\0";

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

/// The one of `candidates` that `name` is likeliest to be a misspelling of, as SQL spells it.
pub(super) fn nearest(name: &str, candidates: &[String]) -> Option<String> {
    let name = name.to_lowercase();
    let likeness = |candidate: &str| strsim::jaro_winkler(&name, &candidate.to_lowercase());
    let alike = candidates
        .iter()
        .filter(|candidate| likeness(candidate) > 0.8);
    let nearest = alike.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    Some(quote_identifier(nearest).into_owned())
}

/// Calls `plan` until no unknown column is left that can be respelled. `capitalized` are the
/// columns of the statement's tables whose names are not in lower case.
pub(super) fn plan_in_any_case(
    mut syntax: Syntax,
    capitalized: &[String],
    plan: impl Fn(Syntax) -> Result<LogicalPlan>,
) -> Result<LogicalPlan> {
    let mut plans = 0;
    let mut try_plan = |mut syntax: Syntax| {
        wildcards::resolve_like_columns(body(&mut syntax)?)?;
        super::fields::quote(body(&mut syntax)?);
        plans += 1;
        if plans > MAX_PLANS {
            return plan_err!(
                "too many names differ in case from their columns; put them in double quotes"
            );
        }
        Ok(plan(syntax))
    };
    loop {
        let errors = match try_plan(syntax.clone())? {
            Ok(plan) => return prefer_inner_columns(syntax, plan, capitalized, try_plan),
            Err(errors) => errors,
        };
        let mut respelled = false;
        let mut seen = HashSet::new();
        let unknown = errors.iter().filter_map(unknown_column);
        for (column, scope) in unknown.filter(|(column, _)| seen.insert(*column)) {
            let Some(spelling) = spelling(column, scope, capitalized)? else {
                continue;
            };
            let count = uses(&mut syntax, column, None)?;
            // Last first, since a use that is mended no longer counts.
            for index in (0..count).rev() {
                // The error does not say which use is meant, and elsewhere the name may be an
                // alias or another table's column. A name that cannot be found shows its scope.
                let in_scope = count == 1 || {
                    let mut probe = syntax.clone();
                    uses(&mut probe, column, Some((index, PROBE)))?;
                    try_plan(probe)?.is_err_and(|errors| {
                        let mut unknown = errors.iter().filter_map(unknown_column);
                        unknown.any(|(name, found)| name.name == PROBE && found == scope)
                    })
                };
                if in_scope {
                    uses(&mut syntax, column, Some((index, spelling)))?;
                    respelled = true;
                }
            }
        }
        if !respelled {
            return Err(errors);
        }
    }
}

/// In a subquery, `id` means its own table's "ID" before it means the outer query's "id".
fn prefer_inner_columns(
    mut syntax: Syntax,
    mut plan: LogicalPlan,
    capitalized: &[String],
    mut try_plan: impl FnMut(Syntax) -> Result<Result<LogicalPlan>>,
) -> Result<LogicalPlan> {
    if capitalized.is_empty() {
        return Ok(plan);
    }
    let mut outer = outer_references(&plan)?;
    for spelling in capitalized {
        let column = Column::new_unqualified(spelling.to_ascii_lowercase());
        if !outer.contains(&column.name) {
            continue;
        }
        for index in (0..uses(&mut syntax, &column, None)?).rev() {
            let mut respelled = syntax.clone();
            uses(&mut respelled, &column, Some((index, spelling)))?;
            if let Ok(other) = try_plan(respelled.clone())? {
                let left = outer_references(&other)?;
                if left.len() < outer.len() {
                    (syntax, plan, outer) = (respelled, other, left);
                }
            }
        }
    }
    Ok(plan)
}

fn outer_references(plan: &LogicalPlan) -> Result<Vec<String>> {
    let mut names = Vec::new();
    plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| {
            expr.apply(|expr| {
                if let logical_expr::Expr::OuterReferenceColumn(_, column) = expr {
                    names.push(column.name.clone());
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })
    })?;
    Ok(names)
}

/// The column that `error` could not find, and those in scope.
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

fn table(column: &Column) -> Option<&str> {
    column.relation.as_ref().map(|relation| relation.table())
}

fn spelling<'a>(
    column: &Column,
    scope: &'a [Column],
    capitalized: &'a [String],
) -> Result<Option<&'a str>> {
    let candidates = scope
        .iter()
        .filter(|c| table(column).is_none() || table(c) == table(column));
    match only_match(&column.name, candidates.map(Column::name))? {
        // The scope that a subquery reports leaves out the outer query's columns.
        None => only_match(&column.name, capitalized.iter().map(String::as_str)),
        found => Ok(found),
    }
}

/// Counts the unquoted uses of `column`, and gives the one at an index another spelling.
fn uses(syntax: &mut Syntax, column: &Column, respell: Option<(usize, &str)>) -> Result<usize> {
    let mut uses = Uses {
        column,
        respell,
        count: 0,
    };
    let _ = body(syntax)?.visit(&mut uses);
    Ok(uses.count)
}

struct Uses<'a> {
    column: &'a Column,
    respell: Option<(usize, &'a str)>,
    count: usize,
}

impl Uses<'_> {
    fn see(&mut self, ident: &mut Ident) {
        if ident.quote_style.is_none() && ident.value.eq_ignore_ascii_case(&self.column.name) {
            if let Some((_, spelling)) = self.respell.filter(|(index, _)| *index == self.count) {
                *ident = Ident::with_quote('"', spelling);
            }
            self.count += 1;
        }
    }
}

impl VisitorMut for Uses<'_> {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        match (expr, table(self.column)) {
            (Expr::Identifier(name), None) => self.see(name),
            (Expr::CompoundIdentifier(parts), Some(table)) => {
                if let [.., qualifier, name] = &mut parts[..]
                    && qualifier.value.eq_ignore_ascii_case(table)
                {
                    self.see(name);
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        for (qualifier, options) in wildcards::of(select) {
            let qualifier = qualifier.map(|name| name.value.to_ascii_lowercase());
            if qualifier == table(self.column).map(str::to_ascii_lowercase) {
                (wildcards::named_columns(options).into_iter()).for_each(|name| self.see(name));
            }
        }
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
                        self.see(name);
                    }
                }
            }
        }
        ControlFlow::Continue(())
    }
}
