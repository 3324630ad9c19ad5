//! Finds, in a physical expression, the conditions that statistics can answer.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr::expressions::{
    BinaryExpr, CastExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, Literal, NotExpr,
};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use quadlake_geometry::field::{Edges, GeometryType};
use quadlake_geometry::{Predicate, Shape};
use quadlake_layout::read::Bound;

use super::attribute::{Test, bound};
use super::proximity::{argument_of, implied};
use super::spatial::Relation;
use super::{Attribute, Condition, Expression, Spatial};

type Expr = Arc<dyn PhysicalExpr>;

/// The condition that `expr` is true or, if `negated`, false. Subqueries must have run.
pub(super) fn compile(expr: &Expr, negated: bool, schema: &SchemaRef) -> Condition {
    if let Some(not) = expr.downcast_ref::<NotExpr>() {
        return compile(not.arg(), !negated, schema);
    }
    if let Some(binary) = expr.downcast_ref::<BinaryExpr>()
        && matches!(binary.op(), Operator::And | Operator::Or)
    {
        let mut terms = Vec::new();
        chain(expr, *binary.op(), &mut terms);
        let terms = terms.into_iter().map(|term| compile(term, negated, schema));
        return match (*binary.op() == Operator::And) != negated {
            true => Condition::and(terms),
            false => Condition::Or(terms.collect()),
        };
    }
    match constant(expr) {
        Some(ScalarValue::Boolean(answer)) => return Condition::Constant(answer == Some(!negated)),
        Some(ScalarValue::Null) => return Condition::Constant(false),
        _ => {}
    }
    if let Some(condition) = spatial(expr, negated, schema) {
        return condition;
    }
    let expression = Expression::new(expr, negated, schema);
    match attribute(expr, schema) {
        Some((column, test)) => Condition::Attribute(Arc::new(Attribute {
            column,
            test,
            expression,
        })),
        None if !negated && let Some(near) = implied(expr, schema) => Condition::and([
            Condition::Spatial(near),
            Condition::Other(Arc::new(expression)),
        ]),
        None => Condition::Other(Arc::new(expression)),
    }
}

/// Lists the operands of a chain of one operator, without recursion: chains can be long.
fn chain<'a>(expr: &'a Expr, op: Operator, terms: &mut Vec<&'a Expr>) {
    let mut pending = vec![expr];
    while let Some(expr) = pending.pop() {
        match expr.downcast_ref::<BinaryExpr>() {
            Some(binary) if *binary.op() == op => pending.extend([binary.right(), binary.left()]),
            _ => terms.push(expr),
        }
    }
}

/// The value of an expression that is the same for every row. One that fails is left for the rows
/// to report, since there may be none.
pub(super) fn constant(expr: &Expr) -> Option<ScalarValue> {
    if let Some(literal) = expr.downcast_ref::<Literal>() {
        return Some(literal.value().clone());
    }
    let varies = expr.exists(|e| Ok(e.is::<Column>() || e.is_volatile_node()));
    if varies.ok()? {
        return None;
    }
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    let batch = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), vec![], &one_row);
    match expr.evaluate(&batch.ok()?).ok()? {
        ColumnarValue::Scalar(value) => Some(value),
        ColumnarValue::Array(array) => ScalarValue::try_from_array(&array, 0).ok(),
    }
}

fn attribute(expr: &Expr, schema: &Schema) -> Option<(usize, Test)> {
    // Ranges are in the column's unit, so only a constant of the operand's very type will do.
    let comparable = |operand: &Expr, other: &Expr| {
        let value = constant(other)?;
        let same_type = value.data_type() == operand.data_type(schema).ok()?;
        (same_type && bound(&value).is_some()).then_some(value)
    };
    let compare = |operand: &Expr, op: Operator, other: &Expr| {
        let column = column(operand, schema)?;
        Some((column, Test::Compare(op, comparable(operand, other)?)))
    };
    if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
        use Operator::*;
        let (left, op, right) = (binary.left(), *binary.op(), binary.right());
        if !matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq) {
            return None;
        }
        compare(left, op, right).or_else(|| compare(right, op.swap()?, left))
    } else if let Some(list) = expr.downcast_ref::<InListExpr>() {
        let column = column(list.expr(), schema)?;
        let values = list.list().iter().map(|item| comparable(list.expr(), item));
        let values: Vec<_> = values.collect::<Option<_>>()?;
        // Unlike `=`, DataFusion's `IN` tells -0.0 from 0.0, which ranges do not.
        if (values.iter()).any(|value| bound(value) == Some(Bound::Float(0.0))) {
            return None;
        }
        Some((
            column,
            Test::In {
                values,
                negated: list.negated(),
            },
        ))
    } else if let Some(is_null) = expr.downcast_ref::<IsNullExpr>() {
        Some((column(is_null.arg(), schema)?, Test::IsNull))
    } else if let Some(is_not_null) = expr.downcast_ref::<IsNotNullExpr>() {
        Some((column(is_not_null.arg(), schema)?, Test::IsNotNull))
    } else {
        let is_true = Test::Compare(Operator::Eq, ScalarValue::from(true));
        Some((expr.downcast_ref::<Column>()?.index(), is_true))
    }
}

/// The column that an operand is, perhaps behind a cast that changes no value.
fn column(operand: &Expr, schema: &Schema) -> Option<usize> {
    use DataType::*;
    let Some(cast) = operand.downcast_ref::<CastExpr>() else {
        return Some(operand.downcast_ref::<Column>()?.index());
    };
    let column = cast.expr().downcast_ref::<Column>()?.index();
    let lossless = match (schema.field(column).data_type(), cast.cast_type()) {
        (Int8 | Int16 | Int32 | UInt8 | UInt16 | UInt32, Int64) | (Float32, Float64) => true,
        (from, to) => from.is_string() && to.is_string(),
    };
    lossless.then_some(column)
}

fn spatial(expr: &Expr, negated: bool, schema: &Schema) -> Option<Condition> {
    let call = expr.downcast_ref::<ScalarFunctionExpr>()?;
    let (a, b, relation) = match (call.name(), call.args()) {
        ("st_dwithin", [a, b, distance]) => match constant(distance)? {
            ScalarValue::Float64(Some(distance)) if (0.0..f64::INFINITY).contains(&distance) => {
                (a, b, Relation::WithinDistance(distance))
            }
            _ => return None,
        },
        // What `&&` becomes, when the other side is a constant.
        ("st_intersects", [a, b])
            if let Some(a) = boxed_column(a)
                && constant(b).is_some() =>
        {
            (a, b, Relation::BoxMeets)
        }
        ("st_intersects", [a, b])
            if let Some(b) = boxed_column(b)
                && constant(a).is_some() =>
        {
            (a, b, Relation::BoxMeets)
        }
        (name, [a, b]) => (a, b, Relation::Predicate(Predicate::from_sql_name(name)?)),
        _ => return None,
    };
    let (column, shape, relation) = match (a.downcast_ref::<Column>(), relation) {
        (Some(column), Relation::Predicate(p)) => (column, b, Relation::Predicate(p.converse())),
        (Some(column), _) => (column, b, relation),
        (None, _) => (b.downcast_ref::<Column>()?, a, relation),
    };
    if !is_planar(schema.field(column.index())) {
        return None;
    }
    let shape = match constant(shape)? {
        value if value.is_null() => return Some(Condition::Constant(false)),
        ScalarValue::BinaryView(wkb) | ScalarValue::Binary(wkb) => Shape::from_wkb(&wkb?).ok()?,
        _ => return None,
    };
    let spatial =
        (!shape.is_empty()).then(|| Spatial::new(column.index(), shape, relation, negated));
    Some(Condition::Spatial(Arc::new(spatial?)))
}

fn boxed_column(expr: &Expr) -> Option<&Expr> {
    argument_of(expr, "st_envelope").filter(|argument| argument.is::<Column>())
}

/// Whether a column is geometry whose edges stay inside the box of its vertices.
pub(super) fn is_planar(field: &Field) -> bool {
    matches!(GeometryType::from_field(field), Ok(Some(geometry)) if geometry.edges == Edges::Planar)
}
