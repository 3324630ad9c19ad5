//! The columns that `* EXCLUDE (…)` and `* REPLACE (…)` name.
//!
//! DataFusion takes those names letter for letter, and passes over a replacement that fits no column.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result, plan_datafusion_err};
use datafusion::sql::sqlparser::ast::{
    self, ExcludeSelectItem, Expr, Ident, ObjectNamePart, ReplaceSelectElement, Select, SelectItem,
    SelectItemQualifiedWildcardKind, VisitMut, VisitorMut, WildcardAdditionalOptions,
};

use super::walked;

/// Each wildcard of a select list, with the name of its table if it is a `t.*`.
pub(super) fn of(
    select: &mut Select,
) -> impl Iterator<Item = (Option<&Ident>, &mut WildcardAdditionalOptions)> {
    select.projection.iter_mut().filter_map(|item| match item {
        SelectItem::Wildcard(options) => Some((None, options)),
        SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(t), options) => {
            Some((t.0.last()?.as_ident(), options))
        }
        _ => None,
    })
}

pub(super) fn named_columns(options: &mut WildcardAdditionalOptions) -> Vec<&mut Ident> {
    let excluded = match &mut options.opt_exclude {
        Some(ExcludeSelectItem::Single(name)) => std::slice::from_mut(name),
        Some(ExcludeSelectItem::Multiple(names)) => names.as_mut_slice(),
        None => &mut [],
    };
    let excluded =
        (excluded.iter_mut().flat_map(|name| &mut name.0)).filter_map(|part| match part {
            ObjectNamePart::Identifier(name) => Some(name),
            ObjectNamePart::Function(_) => None,
        });
    let replaced = (options.opt_replace.iter_mut()).flat_map(|replace| &mut replace.items);
    excluded
        .chain(replaced.map(|item| &mut item.column_name))
        .collect()
}

/// Has the planner treat these names like any other: folded unless quoted, and an error if unknown.
pub(super) fn resolve_like_columns(statement: &mut ast::Statement) -> Result<()> {
    walked(statement.visit(&mut Resolve))
}

struct Resolve;

impl VisitorMut for Resolve {
    type Break = DataFusionError;

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Self::Break> {
        for (table, options) in of(select) {
            let mut seen = HashSet::new();
            for name in named_columns(options) {
                if name.quote_style.is_none() {
                    name.value.make_ascii_lowercase();
                }
                if !seen.insert(name.value.clone()) {
                    let error = plan_datafusion_err!("EXCLUDE and REPLACE name {name} twice");
                    return ControlFlow::Break(error);
                }
            }
            let Some(replace) = &mut options.opt_replace else {
                continue;
            };
            // Every replacement is planned, but only a column's first one is used.
            for mut by_itself in replace.items.clone() {
                let ReplaceSelectElement {
                    expr, column_name, ..
                } = &mut *by_itself;
                *expr = match table {
                    Some(table) => {
                        Expr::CompoundIdentifier(vec![table.clone(), column_name.clone()])
                    }
                    None => Expr::Identifier(column_name.clone()),
                };
                replace.items.push(by_itself);
            }
        }
        ControlFlow::Continue(())
    }
}
