//! PostGIS's syntax: its types, its operators, and names that are both a function and an aggregate.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{DFSchema, Result, plan_err};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawAggregateExpr, RawBinaryExpr, TypePlanner,
};
use datafusion::logical_expr::{Expr, ExprSchemable, lit};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator};
use quadlake_geometry::field::{Edges, GeometryType};

use crate::aggregates::Aggregate;
use crate::families::constructors::{COLLECT, MAKE_LINE};
use crate::families::measures::DISTANCE;
use crate::families::overlay::UNION;
use crate::families::predicates::INTERSECTS;
use crate::families::processing::ENVELOPE;

/// Knows the SQL types `geometry` and `geography`.
#[derive(Debug)]
pub struct GeometryTypes;

impl TypePlanner for GeometryTypes {
    fn plan_type_field(&self, sql_type: &ast::DataType) -> Result<Option<FieldRef>> {
        let ast::DataType::Custom(name, modifiers) = sql_type else {
            return Ok(None);
        };
        let edges = match name.to_string().to_lowercase().as_str() {
            "geometry" => Edges::Planar,
            "geography" => Edges::Spherical,
            _ => return Ok(None),
        };
        if !modifiers.is_empty() {
            return plan_err!("cast to {name} with nothing in brackets; ST_SetSRID sets a CRS");
        }
        // Planning later puts a function, which also knows the CRS, in the place of the cast.
        let target = GeometryType { crs: None, edges };
        Ok(Some(Arc::new(target.to_field("", DataType::BinaryView))))
    }
}

#[derive(Debug)]
pub(crate) struct Spellings;

impl ExprPlanner for Spellings {
    fn plan_binary_op(
        &self,
        expr: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        if !matches!(
            expr.op,
            BinaryOperator::PGOverlap | BinaryOperator::LtDashGt
        ) {
            return Ok(PlannerResult::Original(expr));
        }
        let fields = [&expr.left, &expr.right].map(|side| side.to_field(schema).ok());
        let mut fields = fields.into_iter().flatten().map(|(_, field)| field);
        Ok(match expr.op {
            BinaryOperator::PGOverlap if fields.any(|field| field.data_type().is_binary()) => {
                let boxes = [expr.left, expr.right].map(|side| ENVELOPE.call(vec![side]));
                PlannerResult::Planned(INTERSECTS.call(boxes.into()))
            }
            BinaryOperator::LtDashGt => {
                let mut types = fields.filter_map(|field| GeometryType::from_field(&field).ok()?);
                let use_spheroid = types
                    .any(|ty| ty.edges != Edges::Planar)
                    .then(|| lit(false));
                let arguments = [expr.left, expr.right].into_iter().chain(use_spheroid);
                PlannerResult::Planned(DISTANCE.call(arguments.collect()))
            }
            _ => PlannerResult::Original(expr),
        })
    }

    fn plan_aggregate(&self, call: RawAggregateExpr) -> Result<PlannerResult<RawAggregateExpr>> {
        let name = Aggregate::of(&call.func).map(|aggregate| aggregate.declaration.name);
        let scalar = [&COLLECT, &MAKE_LINE, &UNION]
            .into_iter()
            .find(|f| Some(f.declaration.name) == name);
        let is_plain = !call.distinct && call.filter.is_none() && call.order_by.is_empty();
        let Some(scalar) = scalar.filter(|_| is_plain) else {
            return Ok(PlannerResult::Original(call));
        };
        Ok(PlannerResult::Planned(match &call.args[..] {
            [_, _, ..] => scalar.call(call.args),
            [Expr::ScalarFunction(list)] if list.name() == "make_array" => {
                scalar.call(list.args.clone())
            }
            [Expr::AggregateFunction(list)] if list.func.name() == "array_agg" => {
                Expr::AggregateFunction(AggregateFunction {
                    params: list.params.clone(),
                    func: call.func,
                })
            }
            _ => return Ok(PlannerResult::Original(call)),
        }))
    }
}
