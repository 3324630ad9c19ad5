//! What one statement can name: the warehouse's tables, each at one commit, and functions.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::cte_worktable::CteWorkTable;
use datafusion::catalog::information_schema::{INFORMATION_SCHEMA, InformationSchemaProvider};
use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList,
    MemorySchemaProvider, SchemaProvider, TableFunctionArgs, TableProvider,
};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{DFSchema, DataFusionError, Result, TableReference, plan_datafusion_err};
use datafusion::datasource::empty::EmptyTable;
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner, TypePlanner};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    AggregateUDF, Expr, HigherOrderUDF, ScalarUDF, TableSource, WindowUDF,
};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::sql::parser::Statement as Syntax;
use datafusion::sql::sqlparser::ast::visit_relations;

use super::versions::{ADDRESSED, snapshot_of};
use super::{body, names};
use crate::catalog::{Table, Tables};
use crate::session::{CATALOG, FileTables, SCHEMA};
use crate::unknown_table;

/// The commits that a plan reads.
#[derive(Default)]
pub(crate) struct Snapshots {
    pinned: HashMap<String, Arc<Table>>,
    /// The plan also depends on which tables exist.
    lists_tables: bool,
}

impl Snapshots {
    /// Whether planning again would see the same commits.
    pub(crate) async fn are_latest(&self, tables: &Tables) -> Result<bool> {
        for (name, table) in &self.pinned {
            let latest = tables.table(name).await?;
            if !latest.is_some_and(|latest| Arc::ptr_eq(&latest, table)) {
                return Ok(false);
            }
        }
        Ok(!self.lists_tables)
    }

    async fn table(&mut self, tables: &Tables, name: &str) -> Result<Option<Arc<Table>>> {
        if !self.pinned.contains_key(name)
            && let Some(table) = tables.table(name).await?
        {
            self.pinned.insert(name.to_owned(), table);
        }
        Ok(self.pinned.get(name).cloned())
    }

    async fn table_in_any_case(
        &mut self,
        tables: &Tables,
        name: &str,
    ) -> Result<Option<Arc<Table>>> {
        let names = tables.names().await?;
        let Some(name) = names::only_match(name, names.iter().map(String::as_str))? else {
            return Ok(None);
        };
        self.lists_tables = true;
        self.table(tables, name).await
    }

    async fn information_schema(
        &mut self,
        tables: &Arc<Tables>,
    ) -> Result<InformationSchemaProvider> {
        self.lists_tables = true;
        let catalog = MemoryCatalogProvider::new();
        let listed = MemorySchemaProvider::new();
        for (name, schema) in tables.schemas().await? {
            listed.register_table(name, Arc::new(EmptyTable::new(schema)))?;
        }
        catalog.register_schema(SCHEMA, Arc::new(listed))?;
        let catalogs = MemoryCatalogProviderList::new();
        catalogs.register_catalog(CATALOG.to_owned(), Arc::new(catalog));
        Ok(InformationSchemaProvider::new(Arc::new(catalogs)))
    }
}

pub(super) struct Context<'a> {
    state: &'a SessionState,
    planners: Vec<Arc<dyn ExprPlanner>>,
    providers: HashMap<TableReference, Arc<dyn TableProvider>>,
    /// The warehouse's tables, if the statement names one that it lacks.
    known_tables: Vec<String>,
    snapshots: Snapshots,
}

impl<'a> Context<'a> {
    /// Fetches the tables that `syntax` names, since the planner cannot wait for the catalog.
    pub(super) async fn load(
        state: &'a SessionState,
        tables: &Arc<Tables>,
        syntax: &mut Syntax,
    ) -> Result<Self> {
        let mut providers = HashMap::new();
        let mut snapshots = Snapshots::default();
        let mut information_schema = None;
        let mut known_tables = Vec::new();
        for reference in state.resolve_table_references(syntax)? {
            let name = reference.table();
            if reference
                .catalog()
                .is_some_and(|catalog| catalog != CATALOG)
            {
                continue;
            }
            let table = match reference.schema().unwrap_or(SCHEMA) {
                SCHEMA
                    if let Some(files) = state.config().get_extension::<FileTables>()
                        && files.0.table_exist(name) =>
                {
                    files.0.table(name).await?
                }
                schema @ (SCHEMA | ADDRESSED) => match snapshots.table(tables, name).await? {
                    None if !is_quoted(syntax, name)? => {
                        snapshots.table_in_any_case(tables, name).await?
                    }
                    table => table,
                }
                .map(|table| match schema {
                    ADDRESSED => Arc::new(table.with_addresses()),
                    _ => table as Arc<dyn TableProvider>,
                }),
                schema if let Some(snapshot) = snapshot_of(schema) => {
                    // So that each execution asks for it, with its own caller's rights.
                    snapshots.lists_tables = true;
                    tables
                        .table_at(name, snapshot)
                        .await?
                        .map(|table| table as _)
                }
                INFORMATION_SCHEMA => {
                    match &mut information_schema {
                        Some(provider) => provider,
                        empty => empty.insert(snapshots.information_schema(tables).await?),
                    }
                    .table(name)
                    .await?
                }
                _ => None,
            };
            if table.is_none() && known_tables.is_empty() {
                known_tables = tables.names().await?;
            }
            providers.extend(table.map(|table| (reference, table)));
        }
        Ok(Self {
            state,
            planners: state.expr_planners().to_vec(),
            providers,
            known_tables,
            snapshots,
        })
    }

    /// The tables' columns that an unquoted name does not match as it is folded.
    pub(super) fn capitalized_columns(&self) -> Vec<String> {
        let mut names = Vec::new();
        for table in self.providers.values() {
            let schema = table.schema();
            let all = schema.fields().iter().map(|field| field.name());
            names.extend(
                all.filter(|name| name.bytes().any(|b| b.is_ascii_uppercase()))
                    .cloned(),
            );
        }
        names
    }

    pub(super) fn add_table(&mut self, name: TableReference, table: Arc<dyn TableProvider>) {
        self.providers.insert(name, table);
    }

    pub(super) fn add_planner(&mut self, planner: Arc<dyn ExprPlanner>) {
        self.planners.insert(0, planner);
    }

    pub(super) fn into_snapshots(self) -> Snapshots {
        self.snapshots
    }
}

fn is_quoted(syntax: &mut Syntax, table: &str) -> Result<bool> {
    let found = visit_relations(body(syntax)?, |relation| {
        match relation.0.last().and_then(|part| part.as_ident()) {
            Some(name) if name.quote_style.is_some() && name.value == table => {
                ControlFlow::Break(())
            }
            _ => ControlFlow::Continue(()),
        }
    });
    Ok(found.is_break())
}

impl ContextProvider for Context<'_> {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        match self.providers.get(&name) {
            Some(table) => Ok(provider_as_source(Arc::clone(table))),
            None => {
                let mut error = unknown_table(&name);
                if let quadlake_rpc::Error::NotFound(message) = &mut error
                    && let Some(nearest) = names::nearest(name.table(), &self.known_tables)
                {
                    message.push_str(&format!("; did you mean {nearest}?"));
                }
                Err(DataFusionError::External(error.into()))
            }
        }
    }

    fn get_table_function_source(
        &self,
        name: &str,
        args: Vec<Expr>,
    ) -> Result<Arc<dyn TableSource>> {
        let function = (self.state.table_functions().get(name))
            .ok_or_else(|| plan_datafusion_err!("there is no table function named {name}"))?;
        let simplifier = ExprSimplifier::new(SimplifyContext::builder().build());
        let args = args
            .into_iter()
            .map(|arg| simplifier.simplify(simplifier.coerce(arg, &DFSchema::empty())?))
            .collect::<Result<Vec<_>>>()?;
        function
            .create_table_provider_with_args(TableFunctionArgs::new(&args, self.state))
            .map(provider_as_source)
    }

    fn create_cte_work_table(&self, name: &str, schema: SchemaRef) -> Result<Arc<dyn TableSource>> {
        Ok(provider_as_source(Arc::new(CteWorkTable::new(
            name, schema,
        ))))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.planners
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        Some(Arc::new(quadlake_functions::GeometryTypes))
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        self.state.scalar_functions().get(name).cloned()
    }

    fn get_higher_order_meta(&self, name: &str) -> Option<Arc<HigherOrderUDF>> {
        self.state.higher_order_functions().get(name).cloned()
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        self.state.aggregate_functions().get(name).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        self.state.window_functions().get(name).cloned()
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        self.state.config_options()
    }

    fn udf_names(&self) -> Vec<String> {
        self.state.scalar_functions().keys().cloned().collect()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        self.state
            .higher_order_functions()
            .keys()
            .cloned()
            .collect()
    }

    fn udaf_names(&self) -> Vec<String> {
        self.state.aggregate_functions().keys().cloned().collect()
    }

    fn udwf_names(&self) -> Vec<String> {
        self.state.window_functions().keys().cloned().collect()
    }
}
