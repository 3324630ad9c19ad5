//! All that a scan knows about the rows that are wanted, from planning to execution.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, internal_err, plan_err};
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_expr_common::physical_expr::snapshot_physical_expr;
use quadlake_geometry::{Bbox, Predicate, Shape};

use super::compile::{compile, is_planar};
use super::spatial::Relation;
use super::{BoxFilter, Condition, Spatial, UNKNOWN_SELECTIVITY};

type Expr = Arc<dyn PhysicalExpr>;

/// Expressions and columns refer to the table's schema.
#[derive(Debug, Clone)]
pub(crate) struct Filter {
    schema: SchemaRef,
    /// The part that is known while planning: `exprs`, or a window.
    condition: Condition,
    exprs: Vec<Expr>,
    /// Expressions with a scalar subquery, whose value is known when the scan starts.
    deferred: Vec<Expr>,
    /// What a sort or a hash join learns as it runs. It tests the rows itself.
    dynamic: Vec<Expr>,
    boxes: Vec<(usize, Arc<BoxFilter>)>,
    is_window: bool,
}

impl Filter {
    /// Wants the rows for which all of the expressions are true.
    pub fn new(schema: &SchemaRef, exprs: Vec<Expr>) -> Result<Self> {
        let mut filter = Self {
            schema: Arc::clone(schema),
            condition: Condition::and([]),
            exprs: Vec::new(),
            deferred: Vec::new(),
            dynamic: Vec::new(),
            boxes: Vec::new(),
            is_window: false,
        };
        filter.extend(exprs)?;
        Ok(filter)
    }

    /// Wants the rows whose geometry intersects a box that is not empty.
    pub fn window(schema: &SchemaRef, column: usize, bbox: &Bbox) -> Result<Self> {
        let field = schema.field(column);
        if !is_planar(field) {
            return plan_err!(
                "a bbox needs straight edges, which {:?} lacks",
                field.name()
            );
        }
        let intersects = Relation::Predicate(Predicate::Intersects);
        let spatial = Spatial::new(column, Shape::from_bbox(bbox), intersects, false);
        Ok(Self {
            condition: Condition::Spatial(Arc::new(spatial)),
            is_window: true,
            ..Self::new(schema, Vec::new())?
        })
    }

    pub fn extend(&mut self, exprs: Vec<Expr>) -> Result<()> {
        let mut conditions = vec![self.condition.clone()];
        for expr in exprs {
            if expr.exists(|e| Ok(e.is::<ScalarSubqueryExpr>()))? {
                self.deferred.push(expr);
            } else {
                conditions.push(compile(&expr, false, &self.schema));
                self.exprs.push(expr);
            }
        }
        self.condition = Condition::and(conditions);
        Ok(())
    }

    pub fn add_dynamic(&mut self, exprs: Vec<Expr>) {
        self.dynamic.extend(exprs);
    }

    pub fn add_boxes(&mut self, column: usize, boxes: Arc<BoxFilter>) {
        self.boxes.push((column, boxes));
    }

    /// Drops the dynamic filters and the joins' boxes, which changes no answer.
    pub fn forget_hints(&mut self) {
        self.dynamic.clear();
        self.boxes.clear();
    }

    /// What can be used while planning.
    pub fn condition(&self) -> &Condition {
        &self.condition
    }

    pub fn has_subquery(&self) -> bool {
        !self.deferred.is_empty()
    }

    /// Whether rows that satisfy [`condition`](Self::condition) may yet be dropped.
    pub fn narrows_later(&self) -> bool {
        self.has_subquery() || !self.dynamic.is_empty() || !self.boxes.is_empty()
    }

    /// A guess at the share of rows that subqueries will keep.
    pub fn deferred_selectivity(&self) -> f64 {
        self.deferred.iter().map(|_| UNKNOWN_SELECTIVITY).product()
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.exprs.iter().chain(&self.deferred).chain(&self.dynamic)
    }

    /// The condition that a scan which starts now must apply.
    pub fn start(&self) -> Condition {
        let deferred = self
            .deferred
            .iter()
            .map(|e| compile(e, false, &self.schema));
        let boxes = (self.boxes.iter()).map(|(c, boxes)| Condition::Boxes(*c, Arc::clone(boxes)));
        Condition::and(
            [self.condition.clone()]
                .into_iter()
                .chain(deferred)
                .chain(boxes),
        )
    }

    /// The cheap part of what the dynamic filters say now.
    pub fn hint(&self) -> Result<Condition> {
        let current = |expr: &Expr| {
            let expr = snapshot_physical_expr(Arc::clone(expr))?;
            Ok(compile(&expr, false, &self.schema).by_ranges_only())
        };
        let terms: Result<_> = self.dynamic.iter().map(current).collect();
        Ok(Condition::And(terms?))
    }

    /// Expressions that give the same rows in another process. Subqueries must have run.
    pub fn portable_exprs(&self) -> Result<Vec<Expr>> {
        if self.is_window {
            return internal_err!("a window scan runs where it is planned");
        }
        let no_rows = RecordBatch::new_empty(Arc::clone(&self.schema));
        let fold = |expr: Expr| {
            if expr.is::<ScalarSubqueryExpr>()
                && let ColumnarValue::Scalar(value) = expr.evaluate(&no_rows)?
            {
                return Ok(Transformed::yes(Arc::new(Literal::new(value)) as _));
            }
            Ok(Transformed::no(expr))
        };
        let deferred = (self.deferred.iter()).map(|e| Arc::clone(e).transform_up(fold).data());
        self.exprs.iter().cloned().map(Ok).chain(deferred).collect()
    }
}

/// As further items of a plan's line.
impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for expr in self.exprs.iter().chain(&self.deferred) {
            write!(f, ", filter={expr}")?;
        }
        for expr in &self.dynamic {
            write!(f, ", hint={expr}")?;
        }
        for (column, _) in &self.boxes {
            write!(f, ", join_boxes={}", self.schema.field(*column).name())?;
        }
        Ok(())
    }
}
