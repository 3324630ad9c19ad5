//! The logical node of an `ST_KNN` join.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::{DFSchemaRef, JoinType, Result, internal_err};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{
    Expr, LogicalPlan, UserDefinedLogicalNode, UserDefinedLogicalNodeCore, build_join_schema,
};
use datafusion::physical_expr::split_conjunction;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::utils as physical_joins;
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};

use super::condition::AnyJoin;

/// A join that DataFusion's rules do not see as one. They would move filters into the searched
/// side, and so change which rows are the nearest.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct NearestJoin {
    pub inputs: [Arc<LogicalPlan>; 2],
    pub join_type: JoinType,
    /// The whole `ON` clause.
    pub condition: Expr,
    schema: DFSchemaRef,
}

impl NearestJoin {
    pub fn try_new(
        inputs: [Arc<LogicalPlan>; 2],
        join_type: JoinType,
        condition: Expr,
    ) -> Result<Self> {
        let schema = Arc::new(build_join_schema(
            inputs[0].schema(),
            inputs[1].schema(),
            &join_type,
        )?);
        Ok(Self {
            inputs,
            join_type,
            condition,
            schema,
        })
    }
}

impl PartialOrd for NearestJoin {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let order = (&self.inputs, self.join_type, &self.condition).partial_cmp(&(
            &other.inputs,
            other.join_type,
            &other.condition,
        ));
        order.filter(|order| order.is_ne() || self == other)
    }
}

impl UserDefinedLogicalNodeCore for NearestJoin {
    fn name(&self) -> &str {
        "NearestJoin"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        self.inputs.iter().map(Arc::as_ref).collect()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        vec![self.condition.clone()]
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} NearestJoin: {}", self.join_type, self.condition)
    }

    fn with_exprs_and_inputs(&self, exprs: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Result<Self> {
        let (Ok([condition]), Ok(inputs)) = (<[_; 1]>::try_from(exprs), <[_; 2]>::try_from(inputs))
        else {
            return internal_err!("a nearest-neighbour join has one condition and two inputs");
        };
        Self::try_new(inputs.map(Arc::new), self.join_type, condition)
    }

    fn necessary_children_exprs(&self, output_columns: &[usize]) -> Option<Vec<Vec<usize>>> {
        let columns = self.schema.columns();
        let needed_of = |input: &Arc<LogicalPlan>| {
            let needed = output_columns.iter().map(|&index| &columns[index]);
            needed
                .filter_map(|column| input.schema().maybe_index_of_column(column))
                .collect()
        };
        Some(self.inputs.iter().map(needed_of).collect())
    }
}

/// Plans the logical node of an `ST_KNN` join.
#[derive(Debug)]
pub struct NearestJoinPlanner;

#[async_trait]
impl ExtensionPlanner for NearestJoinPlanner {
    async fn plan_extension(
        &self,
        planner: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _logical_inputs: &[&LogicalPlan],
        physical_inputs: &[Arc<dyn ExecutionPlan>],
        session: &dyn Session,
        planning: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let (Some(node), [left, right]) =
            (node.as_any().downcast_ref::<NearestJoin>(), physical_inputs)
        else {
            return Ok(None);
        };
        let both = node.inputs[0].schema().join(node.inputs[1].schema())?;
        let condition = planner.create_physical_expr(&node.condition, &both, session, planning)?;
        let (schema, _) =
            physical_joins::build_join_schema(&left.schema(), &right.schema(), &node.join_type);
        let join = AnyJoin {
            left: Arc::clone(left),
            right: Arc::clone(right),
            join_type: node.join_type,
            terms: split_conjunction(&condition).into_iter().cloned().collect(),
            projection: None,
            schema: Arc::new(schema),
        };
        Ok(Some(Arc::new(join.on_nearest()?)))
    }
}
