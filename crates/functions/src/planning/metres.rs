//! Conditions in metres, put in the terms that the planar index answers.

use std::collections::HashSet;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, TableReference};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, lit};
use datafusion::optimizer::AnalyzerRule;

use super::map_conditions;
use crate::algorithm::globe::reach::write_reach;
use crate::families::predicates::INTERSECTS;
use crate::families::{geography, globe};
use crate::framework::Parameter::{Double, Geometry};
use crate::framework::{Declaration, Function, Returns};

/// What a function of two geometries says of the distance between them on the globe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metres {
    /// It is that distance.
    Distance,
    /// It is true only if the distance is at most its third argument.
    Within,
    /// It is true only if the distance is zero.
    Meets,
}

impl Metres {
    /// For the function that DataFusion knows by `name`, called with so many arguments.
    pub fn of(name: &str, argument_count: usize) -> Option<Self> {
        let is = |function: &Function| function.declaration.name.eq_ignore_ascii_case(name);
        // A third argument may name a smaller spheroid than the Earth's.
        if is(&geography::DISTANCE)
            || is(&globe::DISTANCE_SPHERE)
            || (is(&globe::DISTANCE_SPHEROID) && argument_count == 2)
        {
            Some(Self::Distance)
        } else if is(&geography::WITHIN_DISTANCE) {
            Some(Self::Within)
        } else {
            let meeting = [
                &geography::INTERSECTS,
                &geography::COVERS,
                &geography::COVERED_BY,
            ];
            meeting.into_iter().any(is).then_some(Self::Meets)
        }
    }
}

/// Boxes of longitude and latitude around all that is within some metres of a geography.
pub(super) static REACH: Function = Function {
    declaration: Declaration {
        name: "reach",
        parameters: &[("geom", Geometry), ("metres", Double)],
        returns: Returns::Retyped(|_| Ok(Default::default())),
        ..Declaration::DEFAULT
    },
    kernel: |rows| {
        let metres = rows.double(1);
        rows.edit(|row, geometry, out| write_reach(geometry, metres(row), out))
    },
};

/// Adds to each condition in metres between two tables a planar one that it implies.
#[derive(Debug)]
pub(crate) struct IndexMetres;

impl AnalyzerRule for IndexMetres {
    fn name(&self) -> &str {
        "index_metres"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        map_conditions(plan, |condition| {
            let terms = split_conjunction(&condition).into_iter();
            let hints: Vec<_> = terms.filter_map(implied).collect();
            let changed = !hints.is_empty();
            let hinted = hints.into_iter().fold(condition, |all, hint| hint.and(all));
            Ok(Transformed::new_transformed(hinted, changed))
        })
    }
}

fn implied(term: &Expr) -> Option<Expr> {
    let (call, limit) = match term {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: Operator::Lt | Operator::LtEq,
            right,
        }) => (&**left, Some(&**right)),
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: Operator::Gt | Operator::GtEq,
            right,
        }) => (&**right, Some(&**left)),
        _ => (term, None),
    };
    let Expr::ScalarFunction(call) = call else {
        return None;
    };
    let (a, b, metres) = match (
        Metres::of(call.name(), call.args.len())?,
        &call.args[..],
        limit,
    ) {
        (Metres::Distance, [a, b, ..], Some(metres))
        | (Metres::Within, [a, b, metres, ..], None) => (a, b, metres.clone()),
        (Metres::Meets, [a, b], None) => (a, b, lit(0.0)),
        _ => return None,
    };
    let (of_a, of_b) = (tables(a), tables(b));
    if of_a.is_empty() || of_b.is_empty() || !of_a.is_disjoint(&of_b) || term.is_volatile() {
        return None;
    }
    let (near, far) = if tables(&metres).is_subset(&of_b) {
        (a, b)
    } else {
        (b, a)
    };
    let reach = |(side, metres): (&Expr, Expr)| REACH.call(vec![side.clone(), metres]);
    Some(INTERSECTS.call([(near, lit(0.0)), (far, metres)].map(reach).into()))
}

/// The tables that an expression reads, and whether each belongs to an outer query.
fn tables(expr: &Expr) -> HashSet<(Option<TableReference>, bool)> {
    let mut tables = HashSet::new();
    let _ = expr.apply(|part| {
        if let Expr::Column(column) | Expr::OuterReferenceColumn(_, column) = part {
            tables.insert((column.relation.clone(), !matches!(part, Expr::Column(_))));
        }
        Ok(TreeNodeRecursion::Continue)
    });
    tables
}
