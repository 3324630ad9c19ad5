//! Geometry and raster types in the plan nodes that lose or mix them.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, plan_datafusion_err};
use datafusion::logical_expr::{
    Aggregate, Expr, ExprSchemable, LogicalPlan, Projection, Union, Unnest, Values,
};
use quadlake_geometry::field::is_geometry;
use quadlake_raster::field::is_raster;

use super::expressions::unify;
use super::spatial_type::SpatialType;

/// The aggregate and window functions that return one of the values of their first argument.
const PICKERS: [&str; 8] = [
    "min",
    "max",
    "first_value",
    "last_value",
    "nth_value",
    "any_value",
    "lag",
    "lead",
];

/// For each column of a node, the type to give it, if any.
type Types = Vec<Option<SpatialType>>;

pub(super) fn restore_types(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let types = match node {
        LogicalPlan::Union(union) => return unify_union(union),
        LogicalPlan::Values(values) => return unify_values(values),
        LogicalPlan::RecursiveQuery(ref query) => {
            column_types(&[&query.static_term, &query.recursive_term])?;
            return Ok(Transformed::no(node));
        }
        LogicalPlan::Aggregate(ref aggregate) => {
            picked_types(&aggregate.aggr_expr, aggregate.input.schema(), &node)?
        }
        LogicalPlan::Window(ref window) => {
            picked_types(&window.window_expr, window.input.schema(), &node)?
        }
        LogicalPlan::Unnest(ref unnest) => unnested_types(unnest)?,
        _ => return Ok(Transformed::no(node)),
    };
    with_types(node, &types)
}

/// The types that the `calls`, which are the last columns of `node`, should have.
fn picked_types(calls: &[Expr], input: &DFSchema, node: &LogicalPlan) -> Result<Types> {
    let mut types = vec![None; node.schema().fields().len() - calls.len()];
    for mut call in calls {
        while let Expr::Alias(alias) = call {
            call = &alias.expr;
        }
        let (name, arguments) = match call {
            Expr::AggregateFunction(call) => (call.func.name(), &call.params.args[..]),
            Expr::WindowFunction(call) => (call.fun.name(), &call.params.args[..]),
            _ => ("", &[][..]),
        };
        let mut fields = Vec::new();
        if PICKERS.contains(&name) {
            // Those after the first are offsets, and the default of `lag` and `lead`.
            for argument in arguments {
                fields.push(argument.to_field(input)?.1);
            }
        }
        let common = SpatialType::common(fields.iter().map(AsRef::as_ref));
        types.push(common.map_err(|error| plan_datafusion_err!("in {name}, {error}"))?);
    }
    Ok(types)
}

/// The types of the items of lists, which DataFusion drops as it unnests them.
fn unnested_types(unnest: &Unnest) -> Result<Types> {
    let mut types = vec![None; unnest.schema.fields().len()];
    for (list, output) in &unnest.list_type_columns {
        if let DataType::List(item) = unnest.input.schema().field(*list).data_type()
            && let Some(column) = unnest.schema.maybe_index_of_column(&output.output_column)
        {
            types[column] = SpatialType::common([&**item].into_iter())
                .map_err(|error| plan_datafusion_err!("in unnest, {error}"))?;
        }
    }
    Ok(types)
}

fn column_types(inputs: &[&Arc<LogicalPlan>]) -> Result<Types> {
    let names = inputs[0].schema().fields().iter().map(|field| field.name());
    let types = names.enumerate().map(|(column, name)| {
        let fields = inputs.iter().map(|input| input.schema().field(column));
        SpatialType::common(fields.map(AsRef::as_ref))
            .map_err(|error| plan_datafusion_err!("in column `{name}` of a UNION, {error}"))
    });
    types.collect()
}

fn unify_union(union: Union) -> Result<Transformed<LogicalPlan>> {
    let mut fields = union.inputs.iter().flat_map(|i| i.schema().fields());
    if !fields.any(|field| is_geometry(field) || is_raster(field)) {
        return Ok(Transformed::no(LogicalPlan::Union(union)));
    }
    // UNION BY NAME has given its inputs its own schema, which hides their types.
    let own_schemas = union.inputs.into_iter().map(|input| {
        let input = Arc::unwrap_or_clone(input).recompute_schema()?;
        Ok(Arc::new(input))
    });
    let inputs = own_schemas.collect::<Result<Vec<_>>>()?;
    let types = column_types(&inputs.iter().collect::<Vec<_>>())?;
    let typed = inputs.into_iter().map(|input| {
        let input = with_types(Arc::unwrap_or_clone(input), &types)?;
        Ok(Arc::new(input.data))
    });
    Ok(Transformed::yes(LogicalPlan::Union(Union {
        inputs: typed.collect::<Result<_>>()?,
        schema: retyped(&union.schema, &types)?,
    })))
}

fn unify_values(mut node: Values) -> Result<Transformed<LogicalPlan>> {
    let no_columns = DFSchema::empty();
    let mut types = Types::new();
    for (column, field) in node.schema.fields().iter().enumerate() {
        let cells = node.values.iter_mut().map(|row| &mut row[column]);
        types.push(match field.data_type().is_binary() {
            true => unify("VALUES", cells.collect(), &no_columns)?,
            false => None,
        });
    }
    let has_geometry = types.iter().any(Option::is_some);
    if has_geometry {
        node.schema = retyped(&node.schema, &types)?;
    }
    let node = LogicalPlan::Values(node);
    Ok(Transformed::new_transformed(node, has_geometry))
}

fn retyped(schema: &DFSchema, types: &Types) -> Result<Arc<DFSchema>> {
    let fields = schema.iter().zip(types).map(|((table, field), wanted)| {
        let field = wanted.as_ref().map_or(Arc::clone(field), |wanted| {
            Arc::new(wanted.to_field(field.name()))
        });
        (table.cloned(), field)
    });
    DFSchema::new_with_metadata(fields.collect(), schema.metadata().clone()).map(Arc::new)
}

/// Puts a projection on a node if its columns lack their types.
fn with_types(node: LogicalPlan, types: &Types) -> Result<Transformed<LogicalPlan>> {
    let schema = Arc::clone(node.schema());
    let missing = |column: usize| {
        let field = schema.field(column);
        let lacks = |wanted: &&SpatialType| {
            *field.data_type() != DataType::BinaryView
                || field.metadata() != wanted.to_field("").metadata()
        };
        types[column].as_ref().filter(lacks)
    };
    if (0..types.len()).all(|column| missing(column).is_none()) {
        return Ok(Transformed::no(node));
    }
    let mut columns = Vec::with_capacity(types.len());
    for (column, (table, field)) in schema.iter().enumerate() {
        // A later rule takes this column away once it has answered `grouping()`.
        if field.name() == Aggregate::INTERNAL_GROUPING_ID {
            continue;
        }
        let mut expr = Expr::from((table, field));
        if let Some(wanted) = missing(column) {
            wanted.convert(&mut expr, &schema)?;
            expr = wanted
                .label(expr)
                .alias_qualified(table.cloned(), field.name());
        }
        columns.push(expr);
    }
    let projection = Projection::try_new(columns, Arc::new(node))?;
    Ok(Transformed::yes(LogicalPlan::Projection(projection)))
}
