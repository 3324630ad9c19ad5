//! Geometry types within the expressions of one plan node.

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, DFSchemaRef, Result, plan_datafusion_err};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    BinaryExpr, Cast, Expr, ExprSchemable, LogicalPlan, Operator, WindowFunctionDefinition,
};
use quadlake_geometry::field::{Edges, GeometryType};

use super::arguments::{self, is_ready};
use super::fusion::fuse;
use super::label::LABEL;
use super::spatial_type::SpatialType;
use super::substitution::{for_geography, with_crs};
use crate::aggregates::Aggregate;
use crate::families::encodings::FROM_WKB;
use crate::families::globe::{GEOGRAPHY, GEOMETRY};
use crate::framework::Function;
use crate::rasters::{self, aggregates::ZonalAggregate};

pub(super) fn resolve(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let schema = match (&node, node.inputs().as_slice()) {
        (LogicalPlan::TableScan(_) | LogicalPlan::Union(_), _) => return Ok(Transformed::no(node)),
        (_, [input]) => Arc::clone(input.schema()),
        (_, inputs) => DFSchemaRef::new(merge_schema(inputs)),
    };
    let names = NamePreserver::new(&node);
    let resolve_named = |expr: Expr| {
        if matches!(expr, Expr::Column(_)) {
            return Ok(Transformed::no(expr));
        }
        let name = names.save(&expr);
        let resolved = expr.transform_up(|part| resolve_one(part, &schema))?;
        Ok(match resolved.transformed {
            true => resolved.update_data(|expr| name.restore(expr)),
            false => resolved,
        })
    };
    node.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(resolve_named),
        _ => resolve_named(expr),
    })
}

fn resolve_one(mut expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let resolve_aggregate = |udaf, arguments: &mut [Expr]| {
        let of_geometries = Aggregate::of(udaf).map(|aggregate| &aggregate.declaration);
        match of_geometries.or_else(|| ZonalAggregate::declaration_of(udaf)) {
            Some(declaration) => {
                Ok(arguments::resolve(declaration, arguments, schema)?.transformed)
            }
            None => Result::<_>::Ok(false),
        }
    };
    let changed = match &mut expr {
        Expr::ScalarFunction(ScalarFunction { func, args }) => match Function::of(func) {
            Some(function) => {
                if let Some(call) = for_geography(function, args, schema)? {
                    return resolve_anew(call, schema);
                }
                let fields = arguments::resolve(&function.declaration, args, schema)?;
                if let Some(simpler) = simplify(function, args, &fields.data)? {
                    return Ok(Transformed::yes(simpler));
                }
                fields.transformed
            }
            None => {
                let choices = match func.name() {
                    "coalesce" | "nvl" | "nullif" | "greatest" | "least" => &mut args[..],
                    "nvl2" if !args.is_empty() => &mut args[1..],
                    _ => return Ok(Transformed::no(expr)),
                };
                let common = unify(func.name(), choices.iter_mut().collect(), schema)?;
                return Ok(labelled(expr, common));
            }
        },
        Expr::Cast(Cast { expr: value, field })
            if let Ok(Some(target)) = GeometryType::from_field(field) =>
        {
            let cast = match target.edges {
                Edges::Planar => &GEOMETRY,
                _ => &GEOGRAPHY,
            };
            return resolve_anew(cast.call(vec![std::mem::take(&mut **value)]), schema);
        }
        Expr::Case(case) => {
            let results = case.when_then_expr.iter_mut().map(|(_, then)| then);
            let choices = results.chain(&mut case.else_expr).map(AsMut::as_mut);
            let common = unify("CASE", choices.collect(), schema)?;
            return Ok(labelled(expr, common));
        }
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: Operator::Eq | Operator::NotEq,
            right,
        }) => unify("a comparison", vec![left, right], schema)?.is_some(),
        Expr::AggregateFunction(call) => resolve_aggregate(&call.func, &mut call.params.args)?,
        Expr::WindowFunction(call) => match &call.fun {
            WindowFunctionDefinition::AggregateUDF(udaf) => {
                resolve_aggregate(udaf, &mut call.params.args)?
            }
            WindowFunctionDefinition::WindowUDF(_) => false,
        },
        _ => false,
    };
    Ok(Transformed::new_transformed(expr, changed))
}

fn resolve_anew(call: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    Ok(Transformed::yes(resolve_one(call, schema)?.data))
}

/// A cheaper expression with the same value and type, if there is one.
fn simplify(
    function: &Function,
    arguments: &mut [Expr],
    fields: &[FieldRef],
) -> Result<Option<Expr>> {
    let is_identity = match arguments {
        [_] => *function == FROM_WKB && is_ready(&fields[0]),
        // A plan that is resolved twice is labelled once.
        [Expr::ScalarFunction(inner), _] => {
            [&LABEL, &rasters::planning::LABEL].contains(&function)
                && Function::of(&inner.func) == Some(function)
        }
        _ => false,
    };
    Ok(if is_identity {
        Some(std::mem::take(&mut arguments[0]))
    } else if let Some(call) = with_crs(function, arguments, fields)? {
        Some(call)
    } else if let Some(call) = rasters::planning::with_crs(function, arguments, fields)? {
        Some(call)
    } else {
        fuse(function, arguments)
    })
}

/// If any of the expressions is a geometry or a raster, makes them all so and gives their type.
pub(super) fn unify(
    place: &str,
    mut choices: Vec<&mut Expr>,
    schema: &DFSchema,
) -> Result<Option<SpatialType>> {
    let common = |choices: &[&mut Expr]| {
        // An expression that has no type yet is left for type coercion to mend or refuse.
        let fields = choices.iter().filter_map(|expr| expr.to_field(schema).ok());
        let fields: Vec<_> = fields.map(|(_, field)| field).collect();
        SpatialType::common(fields.iter().map(AsRef::as_ref))
            .map_err(|error| plan_datafusion_err!("in {place}, {error}"))
    };
    let Some(first) = common(&choices)? else {
        return Ok(None);
    };
    for choice in &mut choices {
        first.convert(choice, schema)?;
    }
    common(&choices)
}

fn labelled(expr: Expr, common: Option<SpatialType>) -> Transformed<Expr> {
    match common {
        Some(common) => Transformed::yes(common.label(expr)),
        None => Transformed::no(expr),
    }
}
