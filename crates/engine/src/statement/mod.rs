//! From a client's SQL text to a logical plan.

mod context;
mod describe;
mod dialect;
mod fields;
mod limits;
mod names;
mod parameter_table;
mod parameters;
mod read_only;
mod using;
mod values;
mod versions;
mod wildcards;
mod write;

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::metadata::ScalarAndMetadata;
use datafusion::common::{DataFusionError, Result, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::{DFParserBuilder, Statement as Syntax};
use datafusion::sql::planner::{ParserOptions, SqlToRel};
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::Tokenizer;

use crate::catalog::Tables;
use context::Context;
pub(crate) use context::Snapshots;
pub use describe::type_name;
use dialect::LinearPostgres;
pub use parameters::parameters_in_row;
pub use write::{Load, Request, Write};

/// One parsed SQL statement that only reads, and is within the limits on size.
#[derive(Debug)]
pub struct Statement {
    syntax: Syntax,
    parameter_count: usize,
    parameter_table: Option<Arc<dyn TableProvider>>,
    is_large: bool,
}

impl Statement {
    /// Parses `sql` in the PostgreSQL dialect.
    pub fn parse(sql: &str) -> Result<Self> {
        let (syntax, is_large) = parse_syntax(sql)?;
        Self::check(syntax, is_large)
    }

    fn check(mut syntax: Syntax, is_large: bool) -> Result<Self> {
        let body = body(&mut syntax)?;
        read_only::check(body)?;
        limits::check_tables(body)?;
        using::merge_columns(body)?;
        values::select_subqueries(body)?;
        versions::name_snapshots(body)?;
        let parameter_count = parameters::count(body)?;
        if parameter_count > 0 {
            parameters::name_columns(body);
        }
        Ok(Self {
            syntax,
            parameter_count,
            parameter_table: None,
            is_large,
        })
    }

    /// The highest `n` among the statement's `$n`.
    pub fn parameter_count(&self) -> usize {
        self.parameter_count
    }

    /// Whether planning may take long, or need more than a thread's usual stack.
    pub fn is_large(&self) -> bool {
        self.is_large
    }

    /// Plans the statement over the latest commit of each table. Without `values`, parameters
    /// stay in the plan as placeholders.
    pub(crate) async fn plan(
        &self,
        state: &SessionState,
        tables: &Arc<Tables>,
        values: Option<&[ScalarAndMetadata]>,
    ) -> Result<(LogicalPlan, Snapshots)> {
        let mut syntax = self.syntax.clone();
        let mut context = Context::load(state, tables, &mut syntax).await?;
        if let Some(table) = &self.parameter_table {
            context.add_table(parameter_table::reference(), Arc::clone(table));
        }
        if let Some(values) = values {
            if values.len() != self.parameter_count {
                return plan_err!(
                    "the statement takes {} parameter{}, but got {}",
                    self.parameter_count,
                    if self.parameter_count == 1 { "" } else { "s" },
                    values.len()
                );
            }
            if !values.is_empty() {
                context.add_planner(parameters::bind(body(&mut syntax)?, values));
            }
        }
        let plan = names::plan_in_any_case(syntax, &context.capitalized_columns(), |syntax| {
            let options = ParserOptions::from(&state.config_options().sql_parser);
            SqlToRel::new_with_options(&context, options).statement_to_plan(syntax)
        })?;
        let plan = match plan {
            LogicalPlan::DescribeTable(table) => describe::columns(&table.schema)?,
            plan => plan,
        };
        Ok((plan, context.into_snapshots()))
    }
}

/// The one statement of a text, and whether that is large.
fn parse_syntax(sql: &str) -> Result<(Syntax, bool)> {
    limits::check_length(sql)?;
    let dialect = LinearPostgres::for_text(sql);
    let tokens = Tokenizer::new(&dialect, sql)
        .tokenize_with_location()
        .map_err(ParserError::from)?;
    let is_large = limits::check_tokens(&tokens)?;
    let mut statements = DFParserBuilder::new(tokens)
        .with_dialect(&dialect)
        .with_recursion_limit(limits::MAX_NESTING)
        .build()?
        .parse_statements()
        .map_err(limits::explain_nesting)?;
    if statements.len() > 1 {
        return plan_err!(
            "send one statement at a time; this text has {}",
            statements.len()
        );
    }
    let syntax = statements
        .pop_front()
        .ok_or_else(|| plan_datafusion_err!("the SQL text has no statement"))?;
    Ok((syntax, is_large))
}

/// The standard SQL statement, from under any `EXPLAIN`.
fn body(syntax: &mut Syntax) -> Result<&mut ast::Statement> {
    match syntax {
        Syntax::Statement(statement) => Ok(statement),
        Syntax::Explain(explain) => body(&mut explain.statement),
        Syntax::CreateExternalTable(_) | Syntax::CopyTo(_) | Syntax::Reset(_) => {
            Err(read_only::refusal())
        }
    }
}

/// The outcome of a walk over the syntax that breaks at the first error.
fn walked(flow: ControlFlow<DataFusionError>) -> Result<()> {
    flow.break_value().map_or(Ok(()), Err)
}
