//! The merged column of an outer `JOIN … USING`.
//!
//! DataFusion 55 gives one side's column for it, which is null wherever that side has no row: the
//! left one for the bare name, and for `*` the one whose table comes first in the alphabet.

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result, not_impl_err};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Ident, JoinConstraint, JoinOperator, Query, ReplaceSelectElement,
    ReplaceSelectItem, Select, SelectItem, SetExpr, Statement, TableFactor, TableWithJoins,
    VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::parser::Parser;

use super::{walked, wildcards};

/// Puts the merged value wherever a query names such a column without its table.
pub(super) fn merge_columns(statement: &mut Statement) -> Result<()> {
    walked(statement.visit(&mut Queries))
}

struct Queries;

impl VisitorMut for Queries {
    type Break = DataFusionError;

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        let mut unselected = match in_body(&mut query.body) {
            Ok(unselected) => unselected,
            Err(error) => return ControlFlow::Break(error),
        };
        let _ = query.order_by.visit(&mut unselected);
        ControlFlow::Continue(())
    }
}

/// Gives the merged columns that are left for `ORDER BY` to find.
fn in_body(body: &mut SetExpr) -> Result<Merged> {
    match body {
        SetExpr::Select(select) => return in_select(select),
        SetExpr::SetOperation { left, right, .. } => drop((in_body(left)?, in_body(right)?)),
        _ => {}
    }
    Ok(Merged::default())
}

fn in_select(select: &mut Select) -> Result<Merged> {
    let has_star = wildcards::of(select).any(|(table, _)| table.is_none());
    let mut merged = Merged::default();
    for tables in &mut select.from {
        merged.add_joins(tables, has_star)?;
    }
    // After any kind of join, DataFusion finds the bare name ambiguous in `WHERE`, and in a
    // subquery takes it for the outer query's.
    let mut plain = Merged::default();
    plain.columns.append(&mut merged.first_keys);
    plain.columns.retain(|(name, _)| !merged.is_computed(name));
    plain.replace_in(select);
    if merged.columns.is_empty() {
        return Ok(merged);
    }
    for item in &mut select.projection {
        if let SelectItem::UnnamedExpr(Expr::Identifier(name)) = item
            && merged.value_of(name).is_some()
        {
            let (expr, alias) = (Expr::Identifier(name.clone()), name.clone());
            *item = SelectItem::ExprWithAlias { expr, alias };
        }
    }
    merged.replace_in(select);

    for (_, options) in wildcards::of(select).filter(|(table, _)| table.is_none()) {
        for (name, value) in &merged.columns {
            if !(wildcards::named_columns(options).iter()).any(|named| is_same(named, name)) {
                let none = || ReplaceSelectItem { items: Vec::new() };
                let replaced = &mut options.opt_replace.get_or_insert_with(none).items;
                replaced.push(Box::new(ReplaceSelectElement {
                    expr: value.clone(),
                    column_name: name.clone(),
                    as_keyword: true,
                }));
            }
        }
    }
    let is_selected = |name: &Ident| {
        let names = |item: &_| matches!(item, SelectItem::ExprWithAlias { alias, .. } if is_same(alias, name));
        has_star || select.projection.iter().any(names)
    };
    merged.columns.retain(|(name, _)| !is_selected(name));
    Ok(merged)
}

/// As a visitor, it replaces the columns' names by their values, except in subqueries.
#[derive(Default)]
struct Merged {
    columns: Vec<(Ident, Expr)>,
    /// The keys of each first join, as columns of its left table.
    first_keys: Vec<(Ident, Expr)>,
    subqueries_entered: usize,
}

impl Merged {
    fn value_of(&self, name: &Ident) -> Option<&Expr> {
        let mut latest_first = self.columns.iter().rev();
        latest_first.find_map(|(own, value)| is_same(own, name).then_some(value))
    }

    fn replace_in(&mut self, select: &mut Select) {
        if !self.columns.is_empty() {
            let from = std::mem::take(&mut select.from);
            let _ = select.visit(self);
            select.from = from;
        }
    }

    fn set(&mut self, name: &Ident, value: Expr) {
        self.columns.retain(|(own, _)| !is_same(own, name));
        self.columns.push((name.clone(), value));
    }

    fn add_joins(&mut self, tables: &mut TableWithJoins, has_star: bool) -> Result<()> {
        self.add_nested(&mut tables.relation, has_star)?;
        let mut earlier = vec![name_of(&tables.relation)];
        for join in &mut tables.joins {
            self.add_nested(&mut join.relation, has_star)?;
            let right = name_of(&join.relation);
            let (constraint, keeps_left, keeps_right) = match &mut join.join_operator {
                JoinOperator::Join(on) | JoinOperator::Inner(on) => (on, false, false),
                JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (on, true, false),
                JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (on, false, true),
                JoinOperator::FullOuter(on) => (on, true, true),
                _ => (&mut JoinConstraint::None, false, false),
            };
            let sorts_first =
                |other: &Option<Ident>| other.as_ref().map(folded) > right.as_ref().map(folded);
            let misleads_star = has_star && keeps_left && earlier.iter().any(sorts_first);
            let keys: Vec<Ident> = match constraint {
                JoinConstraint::Using(keys) => Vec::from_iter(
                    keys.iter()
                        .filter_map(|key| key.0.last()?.as_ident().cloned()),
                ),
                JoinConstraint::Natural
                    if keeps_right || misleads_star || !self.columns.is_empty() =>
                {
                    return not_impl_err!("this outer NATURAL JOIN; name its columns with USING");
                }
                _ => Vec::new(),
            };
            if let [first] = &earlier[..] {
                let own = |key: &Ident| Some((key.clone(), column(first, key)?));
                self.first_keys.extend(keys.iter().filter_map(own));
            }
            let follows_merge = keys.iter().any(|key| self.is_computed(key));
            if keeps_right || follows_merge {
                let mut pairs = Vec::new();
                for key in &keys {
                    let left = self
                        .value_of(key)
                        .filter(|_| self.is_computed(key))
                        .cloned();
                    let left = left
                        .or_else(|| column(earlier.first()?, key).filter(|_| earlier.len() == 1));
                    let (Some(left), Some(right), false) =
                        (left, column(&right, key), follows_merge && has_star)
                    else {
                        return not_impl_err!(
                            "USING ({key}) in this chain of outer joins, or on a subquery with no name; write ON"
                        );
                    };
                    self.set(
                        key,
                        match (keeps_left, keeps_right) {
                            (true, true) => coalesce(&left, &right)?,
                            (false, true) => right.clone(),
                            (_, false) => left.clone(),
                        },
                    );
                    pairs.push(binary(left, BinaryOperator::Eq, right));
                }
                let all = pairs
                    .into_iter()
                    .reduce(|a, b| binary(a, BinaryOperator::And, b));
                if let Some(all) = all.filter(|_| follows_merge) {
                    *constraint = JoinConstraint::On(all);
                }
            } else if misleads_star {
                (keys.iter()).for_each(|key| self.set(key, Expr::Identifier(key.clone())));
            }
            if let JoinConstraint::On(condition) = constraint {
                let _ = condition.visit(self);
            }
            earlier.push(right);
        }
        Ok(())
    }

    fn add_nested(&mut self, table: &mut TableFactor, has_star: bool) -> Result<()> {
        match table {
            TableFactor::NestedJoin {
                table_with_joins, ..
            } => self.add_joins(table_with_joins, has_star),
            _ => Ok(()),
        }
    }

    /// Whether the bare name would not give the column's value.
    fn is_computed(&self, name: &Ident) -> bool {
        (self.value_of(name)).is_some_and(|value| !matches!(value, Expr::Identifier(_)))
    }
}

impl VisitorMut for Merged {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.subqueries_entered += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.subqueries_entered -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let (Expr::Identifier(name), 0) = (&*expr, self.subqueries_entered)
            && let Some(value) = self.value_of(name)
        {
            *expr = value.clone();
        }
        ControlFlow::Continue(())
    }
}

fn name_of(table: &TableFactor) -> Option<Ident> {
    match table {
        TableFactor::Table {
            alias: Some(alias), ..
        }
        | TableFactor::Derived {
            alias: Some(alias), ..
        }
        | TableFactor::Function {
            alias: Some(alias), ..
        }
        | TableFactor::UNNEST {
            alias: Some(alias), ..
        } => Some(alias.name.clone()),
        TableFactor::Table {
            name, args: None, ..
        } => name.0.last()?.as_ident().cloned(),
        _ => None,
    }
}

fn column(table: &Option<Ident>, name: &Ident) -> Option<Expr> {
    Some(Expr::CompoundIdentifier(vec![table.clone()?, name.clone()]))
}

fn folded(name: &Ident) -> String {
    match name.quote_style {
        None => name.value.to_lowercase(),
        Some(_) => name.value.clone(),
    }
}

fn is_same(a: &Ident, b: &Ident) -> bool {
    folded(a) == folded(b)
}

fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    let (left, right) = (Box::new(left), Box::new(right));
    Expr::BinaryOp { left, op, right }
}

/// Both are names or calls of this, so their text reads back as it was.
fn coalesce(left: &Expr, right: &Expr) -> Result<Expr> {
    let text = format!("coalesce({left}, {right})");
    let mut parser = Parser::new(&PostgreSqlDialect {}).try_with_sql(&text)?;
    Ok(parser.parse_expr()?)
}
