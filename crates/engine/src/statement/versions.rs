//! Tables as they were, and tables with their rows' addresses.
//!
//! The planner asks for tables by name alone, so each of these is named as a schema of its own.

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result, plan_datafusion_err};
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, Ident, Statement, TableAlias, TableFactor, Value, VisitMut,
    VisitorMut,
};

use super::walked;

/// Its tables have two more columns, by which an update or a delete names rows.
pub(super) const ADDRESSED: &str = "quadlake:addressed";

const SNAPSHOT_PREFIX: &str = "quadlake:snapshot:";

/// The snapshot that a schema stands for.
pub(super) fn snapshot_of(schema: &str) -> Option<u64> {
    schema.strip_prefix(SNAPSHOT_PREFIX)?.parse().ok()
}

/// Turns each `snapshot('t', N)` into the table `t` of that snapshot's schema.
pub(super) fn name_snapshots(statement: &mut Statement) -> Result<()> {
    walked(statement.visit(&mut Snapshots))
}

/// Has a table factor read from another schema, and gives the name that it goes by.
pub(super) fn move_to(schema: &str, table: Ident, factor: &mut TableFactor) -> Option<Ident> {
    let TableFactor::Table {
        name, alias, args, ..
    } = factor
    else {
        return None;
    };
    *args = None;
    *name = vec![Ident::with_quote('"', schema), table.clone()].into();
    let own_name = TableAlias {
        explicit: true,
        name: table,
        columns: Vec::new(),
        at: None,
    };
    Some(alias.get_or_insert(own_name).name.clone())
}

struct Snapshots;

impl VisitorMut for Snapshots {
    type Break = DataFusionError;

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Self::Break> {
        if let TableFactor::Table {
            name,
            args: Some(args),
            ..
        } = factor
            && name.to_string().eq_ignore_ascii_case("snapshot")
        {
            let Some((table, snapshot)) = arguments(&args.args) else {
                return ControlFlow::Break(plan_datafusion_err!(
                    "snapshot takes a table's name and a number, written out: snapshot('roads', 7)"
                ));
            };
            let schema = format!("{SNAPSHOT_PREFIX}{snapshot}");
            move_to(&schema, Ident::with_quote('"', table), factor);
        }
        ControlFlow::Continue(())
    }
}

fn arguments(args: &[FunctionArg]) -> Option<(String, u64)> {
    let literal = |arg: &FunctionArg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(value))) => {
            Some(value.value.clone())
        }
        _ => None,
    };
    match &args.iter().map(literal).collect::<Option<Vec<_>>>()?[..] {
        [Value::SingleQuotedString(table), Value::Number(number, _)] => {
            Some((table.clone(), number.parse().ok()?))
        }
        _ => None,
    }
}
