//! Making each argument of a spatial function what its parameter asks for.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, DataFusionError, Result, plan_err};
use datafusion::logical_expr::expr::Placeholder;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, ExprSchemable};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use quadlake_geometry::field::is_geometry;
use quadlake_raster::field::is_raster;

use super::advice::mending_transform;
use crate::families::crs::KNOWN_SRID;
use crate::families::encodings::{FROM_TEXT, FROM_WKB};
use crate::framework::{Declaration, Function, Parameter};

/// Resolves the arguments in place, checks them, and gives their fields.
pub(super) fn resolve(
    declaration: &Declaration,
    arguments: &mut [Expr],
    schema: &DFSchema,
) -> Result<Transformed<Vec<FieldRef>>> {
    let mut fields = Transformed::no(Vec::with_capacity(arguments.len()));
    for (argument, kind) in arguments.iter_mut().zip(declaration.kinds()) {
        // A function called by another of its names comes wrapped in an alias.
        if matches!(argument, Expr::Alias(_)) {
            *argument = std::mem::take(argument).unalias();
            fields.transformed = true;
        }
        fields.transformed |= match kind {
            Parameter::Geometry => make_geometry(argument, schema)?,
            _ if matches!(argument, Expr::Placeholder(_)) => type_placeholder(argument, kind),
            Parameter::Srid => make_constant(argument, declaration)?,
            _ => false,
        };
        if matches!(
            kind,
            Parameter::Geometry | Parameter::Raster | Parameter::Binary
        ) {
            let (_, field) = argument.to_field(schema)?;
            if kind == Parameter::Raster {
                crate::rasters::planning::check_is_raster(argument, &field, declaration)?;
            }
            fields.data.push(field);
        }
    }
    match declaration.check(&fields.data) {
        Err(DataFusionError::Plan(cause))
            if let Some(call) = mending_transform(arguments, schema) =>
        {
            plan_err!("{cause}; use {call}")
        }
        checked => checked.map(|()| fields),
    }
}

/// Whether a field holds geometry as kernels read it.
pub(super) fn is_ready(field: &Field) -> bool {
    is_geometry(field) && *field.data_type() == DataType::BinaryView
}

/// Reads WKT or WKB as a geometry, and says whether the expression changed.
pub(super) fn make_geometry(expr: &mut Expr, schema: &DFSchema) -> Result<bool> {
    // What it becomes is left until its value is bound, which may be text after all.
    if matches!(expr, Expr::Placeholder(_)) {
        return Ok(type_placeholder(expr, Parameter::Geometry));
    }
    let (_, field) = expr.to_field(schema)?;
    let is_text = match field.data_type() {
        DataType::Dictionary(_, values) => values.is_string(),
        other => other.is_string(),
    };
    let reader = match is_text {
        _ if is_ready(&field) => return Ok(false),
        _ if is_raster(&field) => {
            return plan_err!(
                "{} is a raster, not a geometry; use the tile's geometry column",
                field.name()
            );
        }
        true => &FROM_TEXT,
        false => &FROM_WKB,
    };
    *expr = reader.call(vec![std::mem::take(expr)]);
    Ok(true)
}

fn type_placeholder(expr: &mut Expr, kind: Parameter) -> bool {
    let Expr::Placeholder(Placeholder {
        field: field @ None,
        ..
    }) = expr
    else {
        return false;
    };
    // Clients bind the plain types.
    let data_type = match kind.data_type() {
        DataType::BinaryView => DataType::Binary,
        DataType::Utf8View => DataType::Utf8,
        other => other,
    };
    *field = Some(Arc::new(Field::new("", data_type, true)));
    true
}

/// Turns an SRID into a literal, as it is part of the result's type.
fn make_constant(srid: &mut Expr, declaration: &Declaration) -> Result<bool> {
    let is_known =
        |function| function == &KNOWN_SRID || crate::rasters::planning::KNOWN.contains(&function);
    let constant = match &*srid {
        Expr::Literal(..) => return Ok(false),
        Expr::ScalarFunction(call) if Function::of(&call.func).is_some_and(is_known) => {
            Ok(call.args[1].clone())
        }
        other => ExprSimplifier::new(SimplifyContext::default()).simplify(other.clone()),
    };
    match constant {
        Ok(literal @ Expr::Literal(..)) => *srid = literal,
        _ if srid.exists(|part| Ok(matches!(part, Expr::Placeholder(_))))? => return Ok(false),
        _ => {
            let cause = "the SRID must be a constant, because a CRS belongs to a whole column";
            return Err(declaration.planning_error(cause));
        }
    }
    Ok(true)
}
