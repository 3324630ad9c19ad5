//! Conditions on distance that boxes can only rule out, and so rows must still be tested for.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column};
use datafusion::physical_expr::{PhysicalExprRef, ScalarFunctionExpr};
use quadlake_functions::{Metres, Reach};
use quadlake_geometry::wkb::Wkb;
use quadlake_geometry::{Bbox, Shape};

use super::Spatial;
use super::compile::{constant, is_planar};
use super::spatial::Relation;

/// A function of the distance between a column and a constant geometry.
struct Call<'a> {
    column: usize,
    wkb: Vec<u8>,
    /// `None` for a planar distance.
    metres: Option<Metres>,
    arguments: &'a [PhysicalExprRef],
}

impl<'a> Call<'a> {
    fn of(expr: &'a PhysicalExprRef) -> Option<Self> {
        let call = expr.downcast_ref::<ScalarFunctionExpr>()?;
        let arguments = call.args();
        let metres = Metres::of(call.name(), arguments.len());
        let [a, b, ..] = arguments else {
            return None;
        };
        if metres.is_none() && call.name() != "st_distance" {
            return None;
        }
        let column = |expr: &PhysicalExprRef| {
            let inner = argument_of(expr, "geography").unwrap_or(expr);
            inner.downcast_ref::<Column>().map(Column::index)
        };
        let (column, other) = column(a).zip(Some(b)).or_else(|| column(b).zip(Some(a)))?;
        let ScalarValue::BinaryView(Some(wkb)) = constant(other)? else {
            return None;
        };
        Some(Self {
            column,
            wkb,
            metres,
            arguments,
        })
    }
}

/// The argument, if `expr` calls a function of one argument with this name.
pub(super) fn argument_of<'a>(
    expr: &'a PhysicalExprRef,
    name: &str,
) -> Option<&'a PhysicalExprRef> {
    let call = expr.downcast_ref::<ScalarFunctionExpr>()?;
    call.args().first().filter(|_| call.name() == name)
}

/// A condition that holds for at least the rows for which `expr` is true.
pub(super) fn implied(expr: &PhysicalExprRef, schema: &Schema) -> Option<Arc<Spatial>> {
    let (call, limit) = match expr.downcast_ref::<BinaryExpr>() {
        Some(binary) => match binary.op() {
            Operator::Lt | Operator::LtEq | Operator::Eq => (binary.left(), Some(binary.right())),
            Operator::Gt | Operator::GtEq => (binary.right(), Some(binary.left())),
            _ => return None,
        },
        None => (expr, None),
    };
    let call = Call::of(call)?;
    let limit = match (call.metres, limit) {
        (None | Some(Metres::Distance), Some(limit)) => constant(limit)?,
        (Some(Metres::Within), None) => constant(call.arguments.get(2)?)?,
        (Some(Metres::Meets), None) => 0.0.into(),
        _ => return None,
    };
    let ScalarValue::Float64(Some(limit @ 0.0..f64::INFINITY)) = limit else {
        return None;
    };
    let relation = match call.metres {
        Some(_) => Relation::Reaches(Reach::of(&Wkb::parse(&call.wkb).ok()?, limit)),
        None if is_planar(schema.field(call.column)) => Relation::WithinDistance(limit),
        None => return None,
    };
    let shape = Shape::from_wkb(&call.wkb)
        .ok()
        .filter(|shape| !shape.is_empty())?;
    Some(Arc::new(Spatial::new(call.column, shape, relation, false)))
}

/// The column and the box of the constant, if `expr` is the distance between them.
pub(crate) fn distance_origin(expr: &PhysicalExprRef) -> Option<(usize, Bbox)> {
    let call =
        Call::of(expr).filter(|call| matches!(call.metres, None | Some(Metres::Distance)))?;
    Some((call.column, Wkb::parse(&call.wkb).ok()?.bbox()))
}
